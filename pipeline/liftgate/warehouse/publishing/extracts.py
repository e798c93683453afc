"""`sessions`, `turns` and `trials` are too large to publish on each run. Each is written as Parquet when asked for.

A run records which state of the warehouse it published. An extract is only written from that state.
"""

from collections.abc import Collection, Iterator
from datetime import UTC, date, datetime
from pathlib import Path

import duckdb

from liftgate.design.calendar import ONE_DAY
from liftgate.design.project import Folder
from liftgate.design.row_columns import LOG_OF_SUM
from liftgate.errors import LiftgateError
from liftgate.logs.files import replace_durably
from liftgate.sql import literal
from liftgate.warehouse.building import analysis_ids
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.marts import files_version, logs_present
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.working import Connection, scalar, transaction, write_table

# Each mart, and its column that stands for the experiment.
EXTRACTS = {"sessions": "analysis_id", "turns": "analysis_id", "trials": "golden_set_id"}
ARMS = "experiment varchar, id_column varchar, id int, arm_index int, arm varchar, start_day date"
# A column is null, and not 0, in a project that lacks its log.
LOG_OF = LOG_OF_SUM | {"events": "outcomes", "event_values": "outcomes"}
TEXTS = ("input", "expected_output", "output", "rationale")


def extract_path(folder: Folder, table: str) -> Path:
    """Inside the warehouse's folder, so that whatever erases rows there erases these too."""
    return folder.state / "warehouse" / f"{table}.parquet"


def record_published(engine: Engine, plan: Plan, left_out: Collection[str]) -> None:
    """Call it once the results of this plan are published. `left_out` names the experiments that had none."""
    for table in EXTRACTS:
        extract_path(plan.project.folder, table).unlink(missing_ok=True)
    if plan.project.settings.engine == "duckdb":
        with engine.connect() as connection, transaction(connection):
            arms = [row for row in _arms(connection, plan) if row[0] not in left_out]
            write_table(connection, "state.published_arms", ARMS, arms)
            write_table(connection, "state.published", "fingerprint varchar", [(_fingerprint(connection),)])


def _arms(connection: Connection, plan: Plan) -> Iterator[tuple[str, str, int, int, str, date | None]]:
    ids = analysis_ids(connection, plan)
    for live in plan.experiments:
        for index, arm in enumerate(live.design.arms):
            yield live.name, "analysis_id", ids[live.name][live.window], index, arm, live.design.start
    for canary in plan.canaries:
        for step in canary.tests:
            for index, arm in enumerate(step.design.arms):
                yield canary.name, "analysis_id", ids[step.name][step.window], index, arm, None
    for id_, golden_set in enumerate(plan.golden_sets):
        for index, arm in enumerate(golden_set.design.logged_arms):
            yield golden_set.name, "golden_set_id", id_, index, arm, None


def _fingerprint(connection: Connection) -> str:
    """Changes when the published experiments' rows may have. Golden sets have no version, so their rows stand in."""
    parts = [
        "select hash(models, built_plan is null) from state.progress",
        "select sum(hash(version)) from state.built where id in "
        "(select id from state.published_arms where id_column = 'analysis_id')",
    ]
    if _has_trials(connection):
        parts.append("select sum(hash(golden_set_id, arm_index, case_id, logged_at, score)) from trials")
    return repr([files_version(connection), *(scalar(connection, part) for part in parts)])


def _has_trials(connection: Connection) -> bool:
    return bool(scalar(connection, "select count(*) from state.published_arms where id_column = 'golden_set_id'"))


def is_as_published(engine: Engine) -> bool:
    with engine.connect() as connection:
        try:
            return bool(scalar(connection, "from state.published") == _fingerprint(connection))
        except duckdb.CatalogException:
            # Nothing was published from this database.
            return False


def write_extract(engine: Engine, table: str) -> None:
    target, id_column = extract_path(engine.project.folder, table), EXTRACTS[table]
    draft = target.with_suffix(".draft")
    with engine.connect() as connection:
        if table == "trials" and not _has_trials(connection):
            raise LiftgateError("There is no table trials, because no golden set or shadow is published.")
        names = [name for name in connection.table(table).columns if name not in (id_column, "arm_index")]
        present, text_days = logs_present(connection), engine.project.settings.raw_text_days
        columns = [f"{_value(name, present, text_days)} as {name}" for name in names]
        connection.execute(f"""
            copy (
                select arms.experiment, arms.arm, {", ".join(columns)}
                from {table} as mart join state.published_arms as arms
                    on arms.id_column = '{id_column}' and arms.id = mart.{id_column} and arms.arm_index = mart.arm_index
            ) to {literal(str(draft))} (format parquet)
        """)
    replace_durably(draft, target)


def _value(name: str, logs: frozenset[str], text_days: int | None) -> str:
    if name == "day":
        return "coalesce(arms.start_day + mart.day, mart.started_at::date)"
    if name in LOG_OF and LOG_OF[name] not in logs:
        return f"case when false then mart.{name} end"
    if name in TEXTS and text_days:
        return f"case when logged_at >= date '{datetime.now(UTC).date() - text_days * ONE_DAY}' then mart.{name} end"
    return f"mart.{name}"
