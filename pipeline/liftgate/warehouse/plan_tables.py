"""Writing the designs into the `plan` schema, with what of them is already built."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from liftgate.design.allocation import bucket_ranges
from liftgate.design.calendar import days_between
from liftgate.design.plan import Analysis, Experiment, Scope, Suite
from liftgate.design.project import Project
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.ingest.typed_rows import SLOT_US
from liftgate.warehouse.output_contracts import write_output_breaches
from liftgate.warehouse.suite_tables import TABLES as SUITE_TABLES
from liftgate.warehouse.suite_tables import suite_rows
from liftgate.warehouse.working import Connection, scalar, transaction, write_table

NEVER_US = 2**62
NEVER_SLOT = 2**30
# Machines' clocks differ a little.
CLOCK_GRACE = timedelta(minutes=5)
# A trial takes its calls, which may be a day older, out of production's volumes.
REACH = "slot - if(log = 'trials', 96, 0)"
# How far before `start` other tests count as recent, and log volumes as usual.
RECENT_TESTS = timedelta(days=60)
USUAL_VOLUMES = timedelta(days=14)

PRICE = "model_version varchar, input double, cached_input double, output double"
TABLES = {
    "scopes": """scope_id int, is_new boolean, logged_as varchar, role varchar, salt varchar,
        opens_us bigint, ends_us bigint, horizon_us bigint, window_us bigint""",
    "scope_days": "scope_id int, day int, first_slot int, end_slot int, next_outage_us bigint",
    "prices": PRICE,
    "default_price": PRICE,
    "analyses": """analysis_id int, is_new boolean, scope_id int, history_scope_id int, logged_as varchar,
        last_cutoff int, recent_slot int, horizon_slot int, has_quantiles boolean, same_model boolean,
        has_dimensions boolean""",
    "arms": "analysis_id int, arm_index int, arm varchar, first_bucket int, last_bucket int",
    "cutoffs": "analysis_id int, cutoff int, closes_us bigint, is_new boolean",
    "days": "analysis_id int, day int, first_slot int, last_slot int",
    "event_sums": "analysis_id int, event_index int, kind varchar, event varchar",
    "ratios": "analysis_id int, metric_index int, numerator varchar, denominator varchar, sums_values boolean",
    "caps": "analysis_id int, metric_index int, share double, value double",
    "dimensions": "analysis_id int, dimension_index int, position int",
    "quantiles": "analysis_id int, metric_index int, share double",
    "parts": "digest varchar, id int, last_cutoff int",
}


@dataclass(frozen=True)
class Plan:
    """The run's experiments, and the digests by which their parts are recognised from one run to the next."""

    project: Project
    experiments: list[Experiment]
    suites: list[Suite]
    future_us: int = NEVER_US
    """Rows from this instant on are dated after now, and decide nothing."""

    def without(self, problems: dict[str, str]) -> "Plan":
        experiments = [one for one in self.experiments if one.name not in problems]
        suites = [one for one in self.suites if one.name not in problems]
        return Plan(self.project.without(problems), experiments, suites, self.future_us)

    def digest(self, part: object) -> str:
        return hashlib.sha256(repr((part, sorted(self.project.settings.prices.items()))).encode()).hexdigest()

    def analysis_digest(self, experiment: Experiment) -> str:
        # Two designs that are alike but for `stopped` differ in their newest cutoff.
        return self.digest((experiment.analysis, experiment.design.stopped))

    @property
    def whole_digest(self) -> str:
        analyses = sorted((self.analysis_digest(one), one.last_cutoff) for one in self.experiments)
        return self.digest((analyses, self.project.attribute_columns, self.suites, self.future_us))

    @property
    def widths(self) -> dict[str, int]:
        analyses = [experiment.analysis for experiment in self.experiments]
        return {
            "event_slots": max([1, *(len(analysis.event_sums) for analysis in analyses)]),
            "covariate_slots": max([0, *(len(analysis.covariate_positions) for analysis in analyses)]),
            "capped_metrics": sum(len(analysis.caps) for analysis in analyses),
        }


def future_us(connection: Connection, now: datetime) -> int:
    """Where the rows that are dated after now begin. It stays the same until they are due, and so does the plan."""
    due_slot = int((now + CLOCK_GRACE).timestamp() * 10**6) // SLOT_US
    slot = scalar(connection, f"select min(slot) from raw.file_slots where slot > {due_slot} and problem is null")
    return NEVER_US if slot is None else int(slot) * SLOT_US


def write_plan(connection: Connection, plan: Plan) -> None:
    ((last_file_id, was_interrupted, _),) = connection.execute("from state.progress").fetchall()
    built = {
        digest: (id_, last_cutoff)
        for digest, id_, last_cutoff in connection.execute("from state.built").fetchall()
        # Scopes are safe to refresh twice. Analyses may have been left at another day, and are cheap to redo.
        if last_file_id and not (was_interrupted and last_cutoff is not None)
    }
    rows = _PlanRows(plan, built)
    slots = [f"event_{slot}_kind varchar" for slot in range(plan.widths["event_slots"])]
    slots += [f"covariate_{slot} int" for slot in range(plan.widths["covariate_slots"])]
    with transaction(connection):
        for name, columns in (TABLES | {"analyses": ", ".join([TABLES["analyses"], *slots])} | SUITE_TABLES).items():
            write_table(connection, f"plan.{name}", columns, rows.tables[name])
        connection.execute(f"""
            create or replace table plan.slots as
            select scope_id, day, unnest(range(first_slot, end_slot))::int as slot from plan.scope_days;
            delete from state.built where id not in (select unnest({rows.reused_ids}::int[]));
            update state.progress set built_plan = null;
        """)


def start_build(engine: Engine, connection: Connection, plan: Plan) -> dict[str, int]:
    """Returns dbt's variables."""
    write_output_breaches(engine, connection, plan.suites)
    last_file_id = scalar(connection, "update state.progress set is_building = true returning last_file_id")
    changed_from = scalar(
        connection,
        f"""select least(
            (select min({REACH}) from raw.file_slots where file_id > {last_file_id} and log != 'scores'),
            (select min({REACH}) from raw.removed_rows),
            {NEVER_SLOT}
        )""",
    )
    engine.start_build(connection)
    return plan.widths | {"last_file_id": last_file_id, "changed_from_slot": changed_from if last_file_id else 0}


def finish_build(engine: Engine, connection: Connection, plan: Plan) -> None:
    """Only now do changes count as absorbed, so that a run killed earlier is simply repeated."""
    with transaction(connection):
        connection.execute(f"""
            delete from raw.removed_rows;
            delete from state.built;
            insert into state.built from plan.parts;
            update state.progress set
                last_file_id = greatest(last_file_id, (select max(file_id) from state.files)),
                is_building = false,
                built_plan = '{plan.whole_digest}';
        """)
        engine.finish_build(connection)


def is_built(connection: Connection, plan: Plan) -> bool:
    return bool(scalar(connection, "select built_plan from state.progress") == plan.whole_digest)


def analysis_ids(connection: Connection, plan: Plan) -> dict[str, int]:
    ids = dict(connection.execute("select digest, id from state.built").fetchall())
    return {experiment.name: ids[plan.analysis_digest(experiment)] for experiment in plan.experiments}


class _PlanRows:
    def __init__(self, plan: Plan, built: dict[str, tuple[int, int | None]]) -> None:
        self.plan, self.built = plan, built
        self.tables: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
        self.ids: dict[str, int] = {}
        self.reused_ids: list[int] = []
        self._add_prices()
        for experiment in plan.experiments:
            self._add_analysis(experiment)
        for table, row in suite_rows(plan.project, plan.suites, plan.future_us):
            self.tables[table].append(row)

    def _register(self, digest: str, last_cutoff: int | None) -> tuple[int, int | None]:
        """A part's id, and the cutoff through which it is built. A new part gets an id that no kept row has."""
        id_, built_cutoff = self.built.get(digest, (0, None))
        if id_ and (last_cutoff or 0) >= (built_cutoff or 0):
            self.reused_ids.append(id_)
        else:
            id_, built_cutoff = 1 + max([0, *self.ids.values(), *(known for known, _ in self.built.values())]), None
        self.ids[digest] = id_
        self.tables["parts"].append((digest, id_, last_cutoff))
        return id_, built_cutoff

    def _add_prices(self) -> None:
        for model, price in self.plan.project.settings.prices.items():
            cached = price.input if price.cached_input is None else price.cached_input
            self.tables["default_price" if model == "*" else "prices"].append(
                (model, price.input, cached, price.output)
            )
        self.tables["default_price"] = self.tables["default_price"] or [("*", None, None, None)]

    def _add_scope(self, scope: Scope) -> int:
        if (digest := self.plan.digest(scope)) in self.ids:
            return self.ids[digest]
        id_, _ = self._register(digest, None)
        calendar = scope.calendar
        bounds = calendar.starts_us(scope.first_day), *map(calendar.ends_us, (scope.last_session_day, scope.last_day))
        is_new = id_ not in self.reused_ids
        self.tables["scopes"].append(
            (id_, is_new, scope.logged_as, scope.role, scope.salt, *bounds, calendar.window_us)
        )
        next_outage_us = NEVER_US
        for day in reversed(days_between(scope.first_day, scope.last_day)):
            starts_us, ends_us = calendar.starts_us(day), calendar.ends_us(day)
            if day in scope.excluded_days:
                next_outage_us = starts_us
            else:
                slots = starts_us // SLOT_US, ends_us // SLOT_US
                self.tables["scope_days"].append((id_, calendar.index(day), *slots, next_outage_us))
        return id_

    def _add_analysis(self, experiment: Experiment) -> None:
        if (digest := self.plan.analysis_digest(experiment)) in self.ids:
            return
        analysis, calendar, widths = experiment.analysis, experiment.design.calendar, self.plan.widths
        if analysis.scope.role == "rehearsal":
            # Its users are read from models that hold only what a run computes anew.
            self.built.pop(digest, None)
        id_, built_cutoff = self._register(digest, experiment.last_cutoff)
        self.tables["analyses"].append(
            (
                id_,
                built_cutoff is None,
                self._add_scope(analysis.scope),
                self._add_scope(analysis.history) if analysis.history else None,
                analysis.scope.logged_as,
                experiment.last_cutoff,
                calendar.starts_us(calendar.start - RECENT_TESTS) // SLOT_US,
                calendar.ends_us(calendar.final_day) // SLOT_US,
                bool(analysis.quantiles),
                analysis.same_model,
                bool(analysis.dimension_positions),
                *_padded([part.kind for part in analysis.event_sums], widths["event_slots"]),
                *_padded(list(analysis.covariate_positions), widths["covariate_slots"]),
            )
        )
        for cutoff in range(experiment.last_cutoff + 1):
            closes_us = calendar.ends_us(calendar.date_of(cutoff)) + calendar.window_us
            self.tables["cutoffs"].append((id_, cutoff, closes_us, built_cutoff is None or cutoff > built_cutoff))
        for day in days_between(calendar.start - USUAL_VOLUMES, calendar.final_day):
            slots = calendar.starts_us(day) // SLOT_US, calendar.ends_us(day) // SLOT_US - 1
            self.tables["days"].append((id_, calendar.index(day), *slots))
        self._add_arms_and_metrics(id_, analysis)

    def _add_arms_and_metrics(self, id_: int, analysis: Analysis) -> None:
        for index, (arm, buckets) in enumerate(bucket_ranges(dict(analysis.arms)).items()):
            self.tables["arms"].append((id_, index, arm, buckets.start, buckets.stop - 1))
        for slot, part in enumerate(analysis.event_sums):
            self.tables["event_sums"] += [(id_, slot, part.kind, event) for event in part.events]
        for index, numerator, denominator in analysis.ratios:
            columns = analysis.column(numerator), analysis.column(denominator)
            self.tables["ratios"].append((id_, index, *columns, numerator.kind == "sum"))
        self.tables["quantiles"] += [(id_, index, share) for index, share in analysis.quantiles]
        self.tables["caps"] += [(id_, index, cap.quantile, cap.value) for index, cap in analysis.caps]
        self.tables["dimensions"] += [(id_, *dimension) for dimension in enumerate(analysis.dimension_positions)]


def _padded(values: list[Any], width: int) -> list[Any]:
    return values + [None] * (width - len(values))
