"""Splitting a large build into several runs of dbt, each of which fits in memory. An ordinary day takes one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from liftgate.design.plan import Analysis
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.staleness import EVERY_DAY, Part
from liftgate.warehouse.working import Connection

# An analysis is summed by user, which takes far less memory than joining turns to their calls.
ANALYSED_PER_JOINED = 3
# A trigger can make a session count at any time in its window, which changes the fate of its earlier rows.
CHANGED_DAYS = """
    select scope_id, min(day) from plan.scope_days join plan.scopes using (scope_id)
    join state.steps on id = scope_id and first_open_day >= stale_from
    where not has_trigger group by all
"""


class Range(NamedTuple):
    """The days of a part to build. None is no bound."""

    id: int
    first: int | None
    last: int | None
    first_filed: int | None
    """For the rows that are filed by their own time, which a change reaches only from its own day."""


@dataclass(frozen=True)
class Pass:
    command: tuple[str, ...]
    scope_days: Sequence[Range] = ()
    analysis_days: Sequence[Range] = ()
    analyses: dict[int, Analysis] = field(default_factory=dict)

    @property
    def stale_days(self) -> list[dict[str, Any]]:
        """As macros/stale_days.sql reads them."""
        ids = defaultdict(list)
        for id_, *days in dict.fromkeys([*self.analysis_days, *self.scope_days]):
            ids[tuple(days)].append(id_)
        return [dict(zip(Range._fields[1:], days, strict=True), ids=sorted(own)) for days, own in ids.items()]


def plan_passes(
    engine: Engine, connection: Connection, plan: Plan, parts: Sequence[Part], *, is_first: bool
) -> list[Pass]:
    stale = [part for part in parts if part.stale_from is not None]
    # One that has left the plan may have been either.
    scopes = [part for part in stale if part.digest not in plan.analyses]
    analyses = [part for part in stale if part.digest not in plan.scopes]
    day_batches = list(_day_batches(connection, scopes, engine.exposures_in_a_batch))
    analysis_batches = list(_analysis_batches(engine, plan, analyses))

    is_needed = {
        "golden_sets": bool(plan.golden_sets),
        "contracts": plan.checks_turns,
        "scopes": is_first or bool(scopes),
        "analyses": is_first or bool(analyses),
        # These views depend on no variable, and Spark keeps a view for one session only.
        "analysts": is_first and plan.project.settings.engine == "duckdb",
    }
    unneeded = ["thorough", *(tag for tag, needed in is_needed.items() if not needed)]
    refresh = ("--full-refresh",) if is_first else ()

    def of_analyses(command: tuple[str, ...], batch: list[Part], scope_days: Sequence[Range] = ()) -> Pass:
        planned = {part.id: plan.analyses[part.digest].analysis for part in batch if part.digest}
        return Pass(command, scope_days, [*map(_whole_range, batch)], planned)

    if len(day_batches) == len(analysis_batches) == 1:
        return [of_analyses((*_all_but(unneeded), *refresh), analysis_batches[0], day_batches[0])]
    run = ("run",) if plan.checks_turns else ("run", "--exclude", "tag:contracts")
    passes = [Pass((*run, "--select", "tag:logs", "tag:views", "tag:scopes", *refresh), day_batches[0])]
    passes += [Pass((*run, "--select", "tag:scopes"), ranges) for ranges in day_batches[1:]]
    for number, batch in enumerate(analysis_batches, 1):
        is_last = number == len(analysis_batches)
        command = _all_but([*unneeded, "logs", "views", "scopes"]) if is_last else ("run", "--select", "tag:analyses")
        passes.append(of_analyses((*command, *(refresh if number == 1 else ())), batch))
    return passes


def _all_but(tags: Iterable[str]) -> tuple[str, ...]:
    excluded = (f"tag:{tag}" for tag in tags)
    return "build", "--exclude-resource-type", "unit_test", "--exclude", *excluded


def _whole_range(part: Part) -> Range:
    first = None if part.stale_from == EVERY_DAY else part.stale_from
    return Range(part.id, first, None, first)


def _day_batches(connection: Connection, scopes: Sequence[Part], most: int | None) -> Iterator[list[Range]]:
    """In order of time, because a day reads the days before it."""
    days = connection.execute(
        """
        with days as (
            select scope_id, day, first_slot, end_slot from plan.scope_days
            join state.steps on id = scope_id and day >= stale_from
        ),
        volumes as (
            select slot, sum(row_count) as row_count from raw.file_slots
            semi join days on slot >= first_slot and slot < end_slot
            where log = 'exposures' group by slot
        ),
        so_far as (select slot, sum(row_count) over (order by slot) as exposures from volumes)
        select scope_id, coalesce(exposures // ?::bigint, 0) as batch, min(day)
        from days asof left join so_far on first_slot > slot
        group by all order by batch
        """,
        [most],
    ).fetchall()
    starts: dict[int, list[tuple[int, int | None]]] = defaultdict(list)
    for id_, batch, day in days:
        starts[id_].append((batch, day))
    batches: dict[int, list[Range]] = defaultdict(list, {0: []})
    changed_days = dict(connection.execute(CHANGED_DAYS).fetchall())
    for id_, first, *_ in map(_whole_range, scopes):
        (batch, _), *later = starts[id_] or [(0, None)]
        for (own, start), (_, following) in pairwise([(batch, first), *later, (0, None)]):
            filed = start if start is None or first is None else max(start, changed_days.get(id_, start))
            batches[own].append(Range(id_, start, None if following is None else following - 1, filed))
    return (batches[number] for number in sorted(batches))


def _analysis_batches(engine: Engine, plan: Plan, analyses: Sequence[Part]) -> Iterator[list[Part]]:
    if not (most := engine.exposures_in_a_batch) or len(analyses) < 2:
        yield list(analyses)
        return
    counted = engine.rows("select experiment, count(*) as exposures from raw.exposures group by all")
    sizes = {row["experiment"]: row["exposures"] for row in counted}
    batch: list[Part] = []
    total = 0
    for part in analyses:
        size = sizes.get(plan.analyses[part.digest].analysis.scope.logged_as, 0) if part.digest else 0
        if batch and total + size > ANALYSED_PER_JOINED * most:
            yield batch
            batch, total = [], 0
        batch.append(part)
        total += size
    yield batch
