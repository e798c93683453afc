"""The published account of every row, at a test's newest day."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

from liftgate.decide.live.evidence import FateCount, Look
from liftgate.tables.details import RowFate
from liftgate.tables.fates import FATES


def row_fates(name: str, look: Look) -> Iterator[RowFate]:
    design = look.design
    arms = dict(enumerate(design.arms))
    groups: dict[tuple[str, str, int | None], list[FateCount]] = defaultdict(list)
    for row in look.fates:
        is_open = row.fate == "counted" and row.look_day > look.cutoff
        groups[row.log, "still_open" if is_open else row.fate, row.arm_index].append(row)
    for log in design.read_logs:
        for fate in FATES:
            for index, arm in [*arms.items(), (None, None)]:
                if rows := groups.get((log, fate, index)):
                    yield RowFate(name, log, arm, fate, sum(row.row_count for row in rows), _example(rows))


def _example(rows: list[FateCount]) -> str | None:
    """It has no id, because `forget` does not reach an archive."""
    if dated := [(row.first_us, row.event or "a row") for row in rows if row.first_us is not None]:
        first_us, what = min(dated)
        return f"{what} at {datetime.fromtimestamp(first_us // 10**6, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return max(rows, key=lambda row: row.row_count).problem
