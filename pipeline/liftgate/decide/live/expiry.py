"""Keeping a finished test from turning to `ship` because some of its logs have expired."""

import json
from collections import Counter
from collections.abc import Sequence

from liftgate.decide.live.evidence import Look
from liftgate.decide.wording import listed
from liftgate.design.digests import digest
from liftgate.design.online import OnlineDesign
from liftgate.design.settings import Settings
from liftgate.logs.records import VolumeRecord
from liftgate.tables.results import Finding

GONE = "Some of its logs have gone since the test finished"
HISTORY = "turns before the test"
# Forgetting a few users is no expiry.
SHARE_TO_HOLD, FEWEST_TO_HOLD = 0.01, 20
COUNTING_KEYS = {"logged_as", "arms", "phases", "start", "end", "timezone", "exclude", "stopped", "cuped", "unit"}


def counting_digest(design: OnlineDesign, settings: Settings) -> str:
    """Volumes can be compared only while this stays the same."""
    logs = {log: own.model_dump(exclude={"path"}, exclude_defaults=True) for log, own in settings.logs.items()}
    keys = design.model_dump(include=COUNTING_KEYS, exclude_defaults=True, mode="json")
    return digest(keys, design.calendar.window_us, {log: own for log, own in logs.items() if own})


def volumes(look: Look) -> dict[str, int]:
    """The test's own rows in each needed log, and the size of its CUPED history."""
    rows = Counter(dict.fromkeys(look.design.needed_logs, 0))
    for row in look.fates:
        if row.log in rows and row.arm_index is not None and row.fate not in ("repeat", "unusable"):
            rows[row.log] += row.row_count
    arms = (look.turn_moments(arm) for arm in range(len(look.design.arms)))
    return {**rows, HISTORY: round(sum(arm.users * float(arm.mean[3]) for arm in arms if arm))}


def most_seen(records: Sequence[VolumeRecord]) -> Counter[str]:
    most = Counter[str]()
    for record in records:
        most |= Counter(json.loads(record.volumes))
    return most


def logs_gone(name: str, now: dict[str, int], most: Counter[str]) -> Finding | None:
    lost = [
        f"{count:,} of {most[what]:,} {what}"
        for what, count in now.items()
        if most[what] - count >= max(FEWEST_TO_HOLD, SHARE_TO_HOLD * most[what])
    ]
    fix = (
        f"Restore them, or run `liftgate archive {name}` to keep the earlier results. "
        "If you removed wrong rows on purpose, say so under `accept: {log_gaps: REASON}`."
    )
    return Finding("hold", len(lost), f"{GONE}: only {listed(lost)} are left. {fix}") if lost else None
