"""The published account of every row, at a test's newest day."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from liftgate.decide.live.evidence import FateCount, Look
from liftgate.tables.details import RowFate
from liftgate.tables.fates import FATES


def row_fates(name: str, *looks: Look) -> Iterator[RowFate]:
    """A canary has a look for each of its steps."""
    design = looks[-1].design
    for log in design.read_logs:
        groups: dict[tuple[str, int | None], list[FateCount]] = defaultdict(list)
        for row in _of_steps(log, looks):
            groups[row.fate, row.arm_index].append(row)
        for fate in FATES:
            for index, arm in [*enumerate(design.arms), (None, None)]:
                if rows := groups.get((fate, index)):
                    causes = Counter[str]()
                    for row in rows if fate in ("unusable", "excluded") else ():
                        causes[row.problem or _why_excluded(looks[-1], row)] += row.row_count
                    listed = json.dumps(dict(causes.most_common()), ensure_ascii=False) if causes else None
                    yield RowFate(name, log, arm, fate, sum(row.row_count for row in rows), _example(rows), listed)


def _of_steps(log: str, looks: Sequence[Look]) -> Iterator[FateCount]:
    """Each row has the fate that its own time's step gives it, unless it counts in a session of an earlier step."""
    carried = 0
    for look in looks:
        readers = [name for name, metric in look.design.metrics.items() if log == "exposures" or log in metric.logs]
        by_window = {reader.window: reader for reader in map(look.of, readers)}
        late = 0
        for row in _fates(log, list(by_window.values())):
            if look is not looks[-1] and row.row_day >= look.calendar.days:
                if row.fate not in ("counted", "still_open"):
                    continue
                late += row.row_count
            taken = min(carried, row.row_count) if row.fate == "not_in_test" else 0
            carried -= taken
            if row.row_count > taken:
                yield replace(row, row_count=row.row_count - taken)
        carried += late


def _why_excluded(look: Look, row: FateCount) -> str:
    design = look.design
    if row.first_us is None:
        return f"`where` under logs.{row.log} in liftgate.yaml leaves them out"
    if row.row_day >= 0 and design.calendar.date_of(row.row_day) in design.excluded_days:
        return "their day is under `exclude`"
    may_apply = {
        "their session started after the end": row.row_day >= design.calendar.days or design.cut_short_at,
        "their user is outside the `population`": design.population,
        "their session came before the `trigger`": design.trigger,
        "their session's window touches a day under `exclude`": design.excluded_days,
        "they lack the design's `unit`": look.evidence.users_without_unit,
        "their arm is not in the design": row.arm_index is None and any(own.unplanned_arm for own in look.enrolments),
        "they were scored under another rubric or model": row.log == "scores",
    }
    return ", or ".join(cause for cause, applies in may_apply.items() if applies) or "their session does not count"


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
