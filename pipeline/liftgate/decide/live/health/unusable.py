"""The part of `lost_rows` about unusable rows that are few in a whole log, but many in one arm."""

from collections import Counter

from scipy import special

from liftgate.decide.live.evidence import FateCount, Look
from liftgate.decide.live.health.logs import UNUSABLE_SHARE_TO_FAIL
from liftgate.decide.live.what_if import hold_or_warn
from liftgate.tables.results import Finding


def unusable_in_one_arm(look: Look, treatment: int) -> Finding | None:
    design = look.design
    if not (unusable := [row for row in look.fates if row.fate == "unusable" and row.arm_index in (0, treatment)]):
        return None
    events = {event for metric in design.deciding_metrics.values() for event in metric.events}

    def is_read(row: FateCount) -> bool:
        return row.log in design.needed_logs and (not row.event or not events or row.event in events)

    rows, users, kept = (Counter[tuple[str, int | None]]() for _ in range(3))
    for row in filter(is_read, unusable):
        rows[row.log, row.arm_index] += row.row_count
        users[row.log, row.arm_index] += row.users
    for row in look.fates:
        if row.fate == "counted" and is_read(row):
            kept[row.log, row.arm_index] += row.row_count
    for (log, arm), count in sorted(rows.items()):
        other = 0 if arm else treatment
        size, other_size = (rows[log, side] + kept[log, side] for side in (arm, other))
        other_share = max(other_size, 1) / (size + other_size + 1)
        # By users, so that one broken client is not taken for a pattern.
        chance = special.bdtr(users[log, other], users[log, arm] + users[log, other], other_share)
        if count > UNUSABLE_SHARE_TO_FAIL * size and chance < design.srm_alpha:
            own, others = design.arm_names[arm or 0], design.arm_names[other]
            found = f"{count:,} {log} of {own} cannot be read, against {rows[log, other]:,} of {others}."
            fix = "The result may rest on that. Fix the files that the table data_quality names, and run again."
            return Finding(hold_or_warn(look), count / size, f"{found} {fix}")
    return None
