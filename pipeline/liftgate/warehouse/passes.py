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
SCOPE_DAYS = "select scope_id as id, day, first_slot, end_slot from plan.scope_days"
# All of history is one day of an analysis.
ANALYSIS_DAYS = """
    select analysis_id as id, own.day, min(first_slot) as first_slot, max(end_slot) as end_slot
    from plan.analysis_days as own
    join plan.scope_days as days on own.scope_id = days.scope_id and own.scope_day = days.day
    group by all
"""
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
    measure_days: Sequence[Range] = ()
    """Days whose measures alone are built. A later pass totals and summarises them."""

    @property
    def stale_days(self) -> list[dict[str, Any]]:
        """As macros/stale_days.sql reads them."""
        ids = defaultdict(list)
        for id_, *days in dict.fromkeys([*self.analysis_days, *self.measure_days, *self.scope_days]):
            ids[tuple(days)].append(id_)
        return [dict(zip(Range._fields[1:], days, strict=True), ids=sorted(own)) for days, own in ids.items()]


def plan_passes(
    engine: Engine, connection: Connection, plan: Plan, parts: Sequence[Part], *, is_first: bool
) -> list[Pass]:
    stale = [part for part in parts if part.stale_from is not None]
    # One that has left the plan may have been either.
    scopes = [part for part in stale if part.digest not in plan.analyses]
    analyses = [part for part in stale if part.digest not in plan.scopes]
    most_joined = engine.exposures_in_a_batch
    most_analysed = most_joined and ANALYSED_PER_JOINED * most_joined
    day_batches = _day_batches(connection, SCOPE_DAYS, scopes, most_joined)
    analysis_batches = list(_analysis_batches(engine, plan, analyses, most_analysed))
    measure_batches = [_day_batches(connection, ANALYSIS_DAYS, batch, most_analysed) for batch in analysis_batches]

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

    def planned(batch: list[Part]) -> dict[int, Analysis]:
        return {part.id: plan.analyses[part.digest].analysis for part in batch if part.digest}

    if len(day_batches) == len(analysis_batches) == len(measure_batches[0]) == 1:
        return [
            Pass((*_all_but(unneeded), *refresh), day_batches[0], [*map(_whole_range, analyses)], planned(analyses))
        ]
    run = ("run",) if plan.checks_turns else ("run", "--exclude", "tag:contracts")
    passes = [Pass((*run, "--select", "tag:logs", "tag:views", "tag:scopes", *refresh), day_batches[0])]
    passes += [Pass((*run, "--select", "tag:scopes"), ranges) for ranges in day_batches[1:]]
    for batch, days in zip(analysis_batches, measure_batches, strict=True):
        built = []
        if len(days) > 1:
            built = ["measures"]
            for ranges in days:
                command = ("run", "--select", "tag:measures", *(refresh if ranges is days[0] else ()))
                passes.append(Pass(command, analyses=planned(batch), measure_days=ranges))
        if batch is analysis_batches[-1]:
            command = _all_but([*unneeded, "logs", "views", "scopes", *built])
        else:
            command = ("run", "--select", "tag:analyses", *(f"--exclude=tag:{tag}" for tag in built))
        passes.append(Pass((*command, *refresh), (), [*map(_whole_range, batch)], planned(batch)))
        refresh = ()
    return passes


def _all_but(tags: Iterable[str]) -> tuple[str, ...]:
    excluded = (f"tag:{tag}" for tag in tags)
    return "build", "--exclude-resource-type", "unit_test", "--exclude", *excluded


def _whole_range(part: Part) -> Range:
    first = None if part.stale_from == EVERY_DAY else part.stale_from
    return Range(part.id, first, None, first)


def _day_batches(connection: Connection, every_day: str, parts: Sequence[Part], most: int | None) -> list[list[Range]]:
    """In order of time, because a day reads the days before it."""
    days = connection.execute(
        f"""
        with days as (
            select id, day, first_slot, end_slot from ({every_day}) join state.steps using (id)
            where day >= stale_from and id in (select unnest($ids::int[]))
        ),
        volumes as (
            select slot, sum(row_count) as row_count from raw.file_slots
            semi join days on slot >= first_slot and slot < end_slot
            where log = 'exposures' group by slot
        ),
        so_far as (select slot, sum(row_count) over (order by slot) as exposures from volumes)
        select id, coalesce(exposures // $most::bigint, 0) as batch, min(day)
        from days asof left join so_far on first_slot > slot
        group by all order by batch
        """,
        {"ids": [part.id for part in parts], "most": most},
    ).fetchall()
    starts: dict[int, list[tuple[int, int | None]]] = defaultdict(list)
    for id_, batch, day in days:
        starts[id_].append((batch, day))
    batches: dict[int, list[Range]] = defaultdict(list, {0: []})
    changed_days = dict(connection.execute(CHANGED_DAYS).fetchall())
    for id_, first, *_ in map(_whole_range, parts):
        (batch, _), *later = starts[id_] or [(0, None)]
        for (own, start), (_, following) in pairwise([(batch, first), *later, (0, None)]):
            filed = start if start is None or first is None else max(start, changed_days.get(id_, start))
            batches[own].append(Range(id_, start, None if following is None else following - 1, filed))
    return [batches[number] for number in sorted(batches)]


def _analysis_batches(engine: Engine, plan: Plan, analyses: Sequence[Part], most: int | None) -> Iterator[list[Part]]:
    if not most or len(analyses) < 2:
        yield list(analyses)
        return
    counted = engine.rows("select experiment, count(*) as exposures from raw.exposures group by all")
    sizes = {row["experiment"]: row["exposures"] for row in counted}
    batch: list[Part] = []
    total = 0
    for part in analyses:
        size = sizes.get(plan.analyses[part.digest].analysis.scope.logged_as, 0) if part.digest else 0
        if batch and total + size > most:
            yield batch
            batch, total = [], 0
        batch.append(part)
        total += size
    yield batch
