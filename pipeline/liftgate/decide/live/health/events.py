"""Checks that both arms log the events that decide, and log their values."""

from collections import Counter
from collections.abc import Iterator

from scipy import special

from liftgate.decide.live.evidence import Look
from liftgate.decide.live.health.shares import share_gaps
from liftgate.decide.wording import counted, listed, p_value, percent
from liftgate.design.measures import UNANSWERED_TURN
from liftgate.design.metrics import Metric
from liftgate.tables.results import Finding, not_checked

VANISHED_SHARE = 0.05


def one_sided_event(look: Look) -> Finding:
    design = look.design
    metrics = [metric for name, metric in design.deciding_metrics.items() if design.windows[name] == look.window]
    if not (worse_signs := sorted({one for metric in metrics for one in _effects(metric)})):
        return not_checked("no deciding metric reads an event.")
    counts: Counter[tuple[str | None, int | None]] = Counter()
    for row in look.counted_rows:
        counts[row.event, row.arm_index] += row.row_count
    for treatment in range(1, len(design.arms)):
        for event, worse_sign in worse_signs:
            # A bad event flatters the treatment by leaving it, and a good one by leaving the control.
            few, many = (treatment, 0) if worse_sign > 0 else (0, treatment)
            if _has_vanished(
                counts[event, few], look.users(few), counts[event, many], look.users(many), design.srm_alpha
            ):
                arms = design.arm_names
                found = (
                    f"{event} was logged {counted(counts[event, many], 'time')} in {arms[many]}, "
                    f"but {counted(counts[event, few], 'time')} in {arms[few]}."
                )
                fix = (
                    f"Check that {arms[few]} still logs it under that name, and list any other name in the metric. "
                    "If the change is real, say so under `accept: {one_sided_event: REASON}`."
                )
                return Finding(
                    "hold", counts[event, few] / (counts[event, few] + counts[event, many]), f"{found} {fix}"
                )
    return Finding("pass", None, "No event that decides has vanished from an arm in a treatment's favour.")


def _effects(metric: Metric) -> Iterator[tuple[str, int]]:
    """Each logged event, with 1 if more of it makes the metric worse, and -1 if better."""
    for part, side in zip(metric.sums, (1, -1), strict=False):
        for event in set(part.events) - {UNANSWERED_TURN}:
            yield event, metric.worse_sign * side * (-1 if part.is_inverted else 1)


def _has_vanished(few: int, own_users: int, many: int, other_users: int, alpha: float) -> bool:
    if not many or not own_users or few * other_users > VANISHED_SHARE * many * own_users:
        return False
    return bool(special.bdtr(few, few + many, own_users / (own_users + other_users)) < alpha)


def missing_values(look: Look) -> Finding:
    design = look.design
    if not (gaps := list(share_gaps(look, "missing_values"))):
        return not_checked("no deciding metric with an estimate adds up values that may be empty.")
    ratio, gap = min(gaps, key=lambda one: one[1].p_value)
    if gap.p_value >= design.srm_alpha:
        return Finding("pass", gap.p_value, "No arm has significantly more empty values than another.")
    rows = ratio.sums[1]
    found = (
        f"{percent(gap.control)} of the {f'{listed(rows.names)} events' if rows.kind == 'count' else rows.name} in "
        f"{design.control} have no value, against {percent(gap.treatment)} in {gap.arm} ({p_value(gap.p_value)})."
    )
    effect = (
        "A quantile leaves those rows out. Log the values."
        if design.metrics[ratio.metric].quantile
        else "A sum takes an empty value for 0. Log the values, or use `mean`, which leaves those rows out."
    )
    fix = "If they are rightly empty, say so under `accept: {missing_values: REASON}`."
    return Finding("hold", gap.p_value, f"{found} {effect} {fix}")
