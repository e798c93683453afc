"""Bringing the dbt models up to date with the raw rows and the plan. A build that is cut short is simply repeated."""

from collections.abc import Callable
from dataclasses import astuple, replace
from datetime import date
from typing import TYPE_CHECKING, Any

from liftgate.design.calendar import midnight_us
from liftgate.design.digests import inputs_digest
from liftgate.design.log_columns import FACT_LOGS
from liftgate.design.metrics import MetricWindow
from liftgate.design.project import Project
from liftgate.ingest.typed_rows import SLOT_US
from liftgate.warehouse import steps
from liftgate.warehouse.contract_tables import never_markers
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.measures import measure_variables, reads_turn_attributes, scope_variables
from liftgate.warehouse.output_contracts import write_output_breaches, write_turn_breaches
from liftgate.warehouse.passes import plan_passes
from liftgate.warehouse.plan import NEVER_US, Plan
from liftgate.warehouse.plan_tables import write_plan
from liftgate.warehouse.staleness import (
    DAY_US,
    EVERY_DAY,
    Part,
    changed_from_us,
    checks_changed_from_us,
    first_stale_utc_day,
    has_owned_calls,
    log_changed_from_us,
    stale_parts,
    turns_changed_from_us,
)
from liftgate.warehouse.summaries.days import StaleDays
from liftgate.warehouse.summaries.store import Summaries, Summarising
from liftgate.warehouse.working import Connection, code_digest, scalar, transaction

if TYPE_CHECKING:
    from liftgate.warehouse.dbt_runner import DbtProject, NodeResult


def is_built(connection: Connection, plan: Plan) -> bool:
    has_plan = steps.digest_of(connection, steps.MODELS) == plan.whole_digest
    return has_plan and steps.digest_of(connection, steps.LAYOUT) == _layout(connection, plan)


def reopen_from(connection: Connection, day: date) -> None:
    """As if a file of that day had changed."""
    steps.mark_stale(connection, steps.MODELS)
    connection.execute(f"insert into state.removed_slots values ('exposures', {midnight_us(day) // SLOT_US})")


def store_plan(engine: Engine, connection: Connection, plan: Plan) -> int:
    """Writes the `plan` schema, and records what is stale before any is deleted. Returns the first changed time."""
    changed_us = changed_from_us(engine, connection)
    if changed_us < NEVER_US and (has_owned_calls(engine) or _has_files(connection, "assignments")):
        # A new turn can take a call from an earlier one, and an assignment can reach a turn that was under way.
        changed_us -= DAY_US
    reads_scores = any(scope.reads_scores for scope in plan.scopes.values())
    scores_us = turns_changed_from_us(engine, connection, "scores") if reads_scores else NEVER_US
    checks_us = checks_changed_from_us(engine, connection, plan)
    with transaction(connection):
        has_files = scalar(connection, "select last_file_id > 0 from state.progress")
        if not has_files or steps.digest_of(connection, steps.LAYOUT) != _layout(connection, plan):
            steps.mark_stale(connection, steps.PART, steps.LAYOUT)
        parts = stale_parts(plan, built_parts(connection), changed_us, scores_us, checks_us)
        write_plan(connection, plan, {part.digest: part.id for part in parts})
        steps.mark_stale(connection, steps.PART, steps.MODELS)
        columns = [[astuple(part)[at] for part in parts] for at in range(5)]
        connection.execute(f"insert into state.steps select '{steps.PART}'{', unnest(?)' * 5}", columns)
    return changed_us


def dbt_project(project: Project) -> "DbtProject":
    # Imported here because it takes seconds, which a run that builds nothing need not spend.
    from liftgate.warehouse.dbt_runner import DbtProject

    return DbtProject(project.folder, project.settings.engine)


def build(engine: Engine, plan: Plan, on_start: Callable[[str], None]) -> list["NodeResult"]:
    """Returns what ran. The changes count as absorbed only if every test passed."""
    with engine.connect() as connection:
        changed_us = store_plan(engine, connection, plan)
        write_output_breaches(engine, connection, plan.golden_sets)
        connection.execute("update state.progress set is_building = true")
        is_first = steps.digest_of(connection, steps.LAYOUT) is None
        if any(one.reads_output for one in plan.project.settings.contracts.values()):
            changed_us = min(changed_us, log_changed_from_us(connection, "transcripts"))
        utc_day = 0 if is_first else first_stale_utc_day(changed_us)
        write_turn_breaches(engine, connection, plan, built_parts(connection), utc_day)
        passes = plan_passes(engine, connection, plan, built_parts(connection), is_first=is_first)
        shared = _shared_variables(engine, connection, plan) | {"first_stale_utc_day": utc_day}
        engine.start_build(connection)
        if is_first:
            connection.execute("drop schema summaries cascade; create schema summaries")
    models = dbt_project(plan.project)
    results: dict[str, NodeResult] = {}
    for one in passes:
        variables = measure_variables(plan.project, one.analyses) | shared | {"stale_days": one.stale_days}
        for result in models.run(engine, variables, on_start, one.command):
            earlier = results.get(result.unique_id, replace(result, seconds=0))
            results[result.unique_id] = replace(result, seconds=earlier.seconds + result.seconds)
        if not all(result.passed for result in results.values()):
            return list(results.values())
        on_start("summaries")
        with engine.connect() as connection:
            summaries = summarising(engine, connection, plan)
            if one is passes[0]:
                summaries.logs(utc_day)
            summaries.scope_days(StaleDays(one.scope_days))
            summaries.analysis_days(StaleDays(one.analysis_days))
            if one is passes[-1]:
                summaries.undated_rows()
                if plan.golden_sets:
                    summaries.golden_sets()
                _finish(engine, connection, plan)
    return list(results.values())


def summarising(engine: Engine, connection: Connection, plan: Plan) -> Summarising:
    ids = part_ids(connection)
    scopes = {ids[digest]: scope for digest, scope in plan.scopes.items()}
    analyses = {ids[digest]: test for digest, test in plan.analyses.items()}
    scope_ids = {id_: ids[plan.digest(test.analysis.scope)] for id_, test in analyses.items()}
    return Summarising(engine, Summaries(connection), scopes, analyses, scope_ids)


def every_day_variables(engine: Engine, connection: Connection, plan: Plan) -> dict[str, Any]:
    """For running dbt by hand on a built warehouse, where no day is stale and a full refresh builds them all."""
    ids = part_ids(connection)
    analyses = {ids[digest]: one.analysis for digest, one in plan.analyses.items()}
    return measure_variables(plan.project, analyses) | _shared_variables(engine, connection, plan)


def write_every_days_breaches(engine: Engine, connection: Connection, plan: Plan) -> None:
    """A full refresh by hand would otherwise forget the outputs of the days that were not stale."""
    write_turn_breaches(engine, connection, plan, [part.reopened(EVERY_DAY) for part in built_parts(connection)], 0)


def built_parts(connection: Connection) -> list[Part]:
    rows = connection.execute(f"select * exclude (step) from state.steps where step = '{steps.PART}' order by id")
    return [Part(*row) for row in rows.fetchall()]


def part_ids(connection: Connection) -> dict[str | None, int]:
    """Of the scopes and analyses, by their digest."""
    return {part.digest: part.id for part in built_parts(connection)}


def analysis_ids(connection: Connection, plan: Plan) -> dict[str, dict[MetricWindow, int]]:
    """By experiment and window."""
    ids = part_ids(connection)
    return {
        whole.name: {window: ids[plan.analysis_digest(one)] for window, one in whole.by_window.items()}
        for whole in plan.counted
    }


def _has_files(connection: Connection, log: str) -> bool:
    return bool(scalar(connection, f"select count(*) from state.files where log = '{log}'"))


def _layout(connection: Connection, plan: Plan) -> str:
    """Tables that were built under another are of no use."""
    # Production's checks are kept by day, so they must not outlive its contracts or the prices that they used.
    contracts = plan.checks_turns, plan.project.settings.contracts and plan.digest(plan.project.settings.contracts)
    # Only the assignments of these experiments become exposures.
    assigned = _has_files(connection, "assignments") and sorted(
        {scope.logged_as or "" for scope in plan.scopes.values()}
    )
    return inputs_digest(code_digest(), plan.copies, keeps_turn_attributes(plan), contracts, assigned)


def keeps_turn_attributes(plan: Plan) -> bool:
    return reads_turn_attributes(test.analysis for test in plan.analyses.values())


def _shared_variables(engine: Engine, connection: Connection, plan: Plan) -> dict[str, Any]:
    ids, has_facts = part_ids(connection), any(_has_files(connection, log) for log in FACT_LOGS)
    return {
        "copies": plan.copies,
        "has_assignments": _has_files(connection, "assignments"),
        "never_markers": never_markers(plan.project),
        "has_owned_calls": has_owned_calls(engine),
        "has_production_contracts": bool(plan.project.settings.contracts),
        "reads_turn_attributes": keeps_turn_attributes(plan),
        "fact_count": len(plan.project.attribute_columns("attributes")) if has_facts else 0,
        **scope_variables(plan.project, {ids[digest]: scope for digest, scope in plan.scopes.items()}),
    }


def _finish(engine: Engine, connection: Connection, plan: Plan) -> None:
    with transaction(connection):
        connection.execute("""
            delete from state.removed_slots;
            delete from state.steps where digest is null;
            update state.steps set stale_from = null;
            update state.progress set
                last_file_id = greatest(last_file_id, (select max(file_id) from state.files)), is_building = false
        """)
        steps.mark_done(connection, {steps.MODELS: plan.whole_digest, steps.LAYOUT: _layout(connection, plan)})
        engine.finish_build(connection)
