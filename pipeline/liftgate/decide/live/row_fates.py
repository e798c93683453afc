"""The published account of every row, at a test's newest day."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from liftgate.decide.live.evidence import FateCount, Look
from liftgate.tables.details import RowFate
from liftgate.tables.fates import FATES


def row_fates(name: str, look: Look) -> Iterator[RowFate]:
    design = look.design
    arms = dict(enumerate(design.arms))
    for log in design.read_logs:
        readers = [one for one, metric in design.metrics.items() if log == "exposures" or log in metric.logs]
        groups: dict[tuple[str, int | None], list[FateCount]] = defaultdict(list)
        for row in _fates(log, list({look.of(one).window: look.of(one) for one in readers}.values())):
            groups[row.fate, row.arm_index].append(row)
        for fate in FATES:
            for index, arm in [*arms.items(), (None, None)]:
                if rows := groups.get((fate, index)):
                    yield RowFate(name, log, arm, fate, sum(row.row_count for row in rows), _example(rows))


def _fates(log: str, looks: list[Look]) -> Iterator[FateCount]:
    """By the window that has room for the most rows. Some of its open rows count already in a shorter one."""
    widest = max(looks, key=lambda look: _counted(look, log, -1, look.day).total())
    in_shorter = Counter[int | None]()
    for look in looks:
        in_shorter |= _counted(look, log, widest.cutoff, look.cutoff)
    for row in widest.fates:
        if row.log == log and row.fate == "counted" and row.look_day > widest.cutoff:
            closed = min(in_shorter[row.arm_index], row.row_count)
            in_shorter[row.arm_index] -= closed
            parts = ("counted", closed), ("still_open", row.row_count - closed)
            yield from (replace(row, fate=fate, row_count=count) for fate, count in parts if count)
        elif row.log == log:
            yield row


def _counted(look: Look, log: str, after: int, through: int) -> Counter[int | None]:
    """By arm, the rows of the sessions of those days."""
    rows = Counter[int | None]()
    for row in look.fates:
        if row.log == log and row.fate == "counted" and after < row.look_day <= through:
            rows[row.arm_index] += row.row_count
    return rows


def _example(rows: list[FateCount]) -> str | None:
    """It has no id, because `forget` does not reach an archive."""
    if dated := [(row.first_us, row.event or "a row") for row in rows if row.first_us is not None]:
        first_us, what = min(dated)
        return f"{what} at {datetime.fromtimestamp(first_us // 10**6, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return max(rows, key=lambda row: row.row_count).problem
