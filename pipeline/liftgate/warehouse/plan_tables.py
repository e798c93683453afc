"""The designs as rows of the `plan` schema. dbt_project/models/sources.yml says what each table holds."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import timedelta
from itertools import chain
from typing import Any

from liftgate.design.allocation import bucket_ranges
from liftgate.design.calendar import ONE_DAY, days_between, instant_us, midnight_us, quarter_floor
from liftgate.design.log_columns import column_key
from liftgate.design.plan import Experiment, Scope
from liftgate.design.prices import EVERY_CALL
from liftgate.ingest.typed_rows import SLOT_US
from liftgate.warehouse.contract_tables import PRODUCTION_SCOPE, contract_rows, contract_tables
from liftgate.warehouse.golden_set_tables import TABLES as GOLDEN_SET_TABLES
from liftgate.warehouse.golden_set_tables import golden_set_rows
from liftgate.warehouse.measures import ONE_US
from liftgate.warehouse.plan import NEVER_US, Plan
from liftgate.warehouse.working import Connection, write_table

# How far before `start` other tests count as recent, and log volumes as usual.
RECENT_TESTS = timedelta(days=60)
USUAL_VOLUMES = timedelta(days=28)
HISTORY_DAY = -1
WHOLE_WEIGHT = 10**7
"""Weights are whole numbers, so that a quantile can rank a value as if it came that many times."""

TABLES = {
    "prices": """model varchar, first_us bigint, end_us bigint, least_input_tokens bigint, end_input_tokens bigint,
        tier varchar, input double, cached_input double, cache_write double, output double""",
    "scopes": """scope_id int, logged_as varchar, role varchar, salt varchar, ends_us bigint, horizon_us bigint,
        window_us bigint, gap_us bigint, clock_skew_us bigint, joins_by_session boolean, unit_position int,
        since_first boolean, spans_sessions boolean, has_trigger boolean, reads_scores boolean, rubric_digests varchar,
        filing_days int""",
    "scope_days": """scope_id int, day int, first_slot int, end_slot int, is_excluded boolean, enrols boolean,
        first_open_day int, next_outage_us bigint, phase int""",
    "analyses": "analysis_id int, scope_id int, logged_as varchar, last_cutoff int, recent_slot int, horizon_slot int",
    "analysis_days": "analysis_id int, day int, scope_id int, scope_day int",
    "volume_days": "analysis_id int, day int, first_slot int, last_slot int",
    "arms": "analysis_id int, phase int, arm_index int, arm varchar, first_bucket int, last_bucket int, weight int",
    "dimensions": "analysis_id int, dimension_index int, position int",
    **contract_tables("turn_", "scope_id"),
}
Rows = Iterator[tuple[str, tuple[Any, ...]]]
"""Each row with the name of its table."""


def write_plan(connection: Connection, plan: Plan, ids: Mapping[str | None, int]) -> None:
    """`ids` has the id of each scope and analysis, by its digest."""
    tables = defaultdict(list)
    for table, row in chain(
        _prices(plan),
        contract_rows("turn_", PRODUCTION_SCOPE, plan.project.settings.contracts.values()),
        *(_scope(ids[digest], scope, plan.project.unit_columns) for digest, scope in plan.scopes.items()),
        *(_analysis(ids[digest], experiment, plan, ids) for digest, experiment in plan.analyses.items()),
        golden_set_rows(plan.project, plan.golden_sets, plan.future_us),
    ):
        tables[table].append(row)
    for name, columns in (TABLES | GOLDEN_SET_TABLES).items():
        write_table(connection, f"plan.{name}", columns, tables[name])
    connection.execute(f"""
        create or replace table plan.slots as
        select
            scope_id, logged_as, role, day, is_excluded, first_open_day, gap_us, unit_position, has_trigger, phase,
            case when since_first then first_open_day else day end as first_session_day,
            slot::int as slot, enrols and slot * {SLOT_US} < ends_us as enrols
        from (select *, unnest(range(first_slot, end_slot)) as slot from plan.scope_days)
        join plan.scopes using (scope_id);

        create or replace table plan.row_slots as
        with slots as (
            select scope_id, slot, day, first_open_day, is_excluded from plan.slots
            union all
            -- With `clock_skew`, the first sessions own outcomes from just before the first day.
            select
                scope_id, unnest(range(min(slot) - ceil(clock_skew_us / {SLOT_US})::int, min(slot))),
                min(day) - 1, 0, false
            from plan.slots join plan.scopes using (scope_id) group by scope_id, clock_skew_us
        )
        select
            scope_id, logged_as, role, clock_skew_us, horizon_us, slot::int as slot, is_excluded,
            day as row_day, day + filing_days as filed_day, first_open_day as look_day
        from slots join plan.scopes using (scope_id)
    """)


def _prices(plan: Plan) -> Rows:
    for model, prices in plan.project.settings.prices.items():
        for band in EVERY_CALL.split(prices):
            if rates := band.rates(prices):
                period = midnight_us(band.first_day), midnight_us(band.end_day)
                yield "prices", (model, *period, band.least_input_tokens, band.end_input_tokens, band.tier, *rates)


def _scope(id_: int, scope: Scope, units: list[str]) -> Rows:
    calendar = scope.calendar
    stop_us = instant_us(quarter_floor(scope.cut_short_at)) if scope.cut_short_at else NEVER_US
    ends = min(calendar.ends_us(scope.last_session_day), stop_us), calendar.ends_us(scope.last_day)
    durations = (
        one if one is None else one // ONE_US for one in (calendar.window, scope.session_gap, scope.clock_skew)
    )
    unit_position = 2 * units.index(scope.unit) + 1 if scope.unit else None
    spans_sessions = scope.since_first and scope.unit != column_key("session_id")
    rules = (
        scope.joins_by_session,
        unit_position,
        scope.since_first,
        spans_sessions,
        bool(scope.trigger),
        scope.reads_scores,
    )
    yield (
        "scopes",
        (
            id_,
            scope.logged_as,
            scope.role,
            scope.salt,
            *ends,
            *durations,
            *rules,
            " ".join(scope.rubric_digests),
            ONE_DAY // calendar.period,
        ),
    )
    yield from contract_rows("turn_", id_, scope.contracts.values())
    next_outage_us = NEVER_US
    for day in reversed(calendar.between(scope.first_day, scope.last_day)):
        starts_us, is_excluded = calendar.starts_us(day), day in scope.excluded_days
        next_outage_us = starts_us if is_excluded else next_outage_us
        slots = starts_us // SLOT_US, calendar.ends_us(day) // SLOT_US
        enrols = scope.role != "history" and day <= scope.last_session_day
        first_open_day = calendar.index(calendar.first_open_day(day))
        index = calendar.index(day)
        phase = bisect_right(scope.phase_days, index)
        yield "scope_days", (id_, index, *slots, is_excluded, enrols, first_open_day, next_outage_us, phase)


def _analysis(id_: int, experiment: Experiment, plan: Plan, ids: Mapping[str | None, int]) -> Rows:
    analysis, calendar, newest = experiment.analysis, experiment.design.calendar, experiment.last_cutoff
    scope_id = ids[plan.digest(analysis.scope)]
    slots = (
        calendar.starts_us(calendar.start - RECENT_TESTS) // SLOT_US,
        calendar.ends_us(calendar.final_day) // SLOT_US,
    )
    yield "analyses", (id_, scope_id, analysis.scope.logged_as, newest, *slots)
    for day in range(calendar.days):
        yield "analysis_days", (id_, day, scope_id, day)
    if history := analysis.history:
        history_id = ids[plan.digest(history)]
        for earlier in days_between(history.first_day, history.last_day):
            yield "analysis_days", (id_, HISTORY_DAY, history_id, history.calendar.index(earlier))
    for date in calendar.between(calendar.start - (ONE_DAY if analysis.looks else USUAL_VOLUMES), calendar.final_day):
        slots = calendar.starts_us(date) // SLOT_US, calendar.ends_us(date) // SLOT_US - 1
        yield "volume_days", (id_, calendar.index(date), *slots)
    for phase, period in enumerate(analysis.periods):
        for index, (arm, buckets) in enumerate(bucket_ranges(period.arms).items()):
            weight = math.ceil(WHOLE_WEIGHT * period.weight(index)) if analysis.is_ramp else 1
            yield "arms", (id_, phase, index, arm, buckets.start, buckets.stop - 1, weight)
    yield from (("dimensions", (id_, *dimension)) for dimension in enumerate(analysis.dimension_positions))
