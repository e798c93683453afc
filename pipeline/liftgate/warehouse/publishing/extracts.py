"""Tables such as `sessions` are too large to publish on each run. Each is written as Parquet when asked for.

A run records which state of the warehouse it published. An extract is only written from that state.
"""

from collections.abc import Collection, Iterator
from datetime import date
from pathlib import Path

from liftgate.design.digests import inputs_digest
from liftgate.design.production import TYPED_NAME
from liftgate.design.project import Folder
from liftgate.design.row_columns import LOG_OF_SUM
from liftgate.errors import LiftgateError
from liftgate.logs.files import replace_durably
from liftgate.sql import identifier, literal
from liftgate.warehouse import steps
from liftgate.warehouse.building import analysis_ids
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.marts import files_version, logs_present
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.publishing.analyst_tables import SAID_AT, TABLES, further_columns, rows_of
from liftgate.warehouse.questions.columns import is_text
from liftgate.warehouse.working import Connection, scalar, transaction, write_table

ARMS = "experiment varchar, id_column varchar, id int, arm_index int, arm varchar, start_day date"
# A column is null, and not 0, in a project that lacks its log.
LOG_OF = LOG_OF_SUM | {"events": "outcomes", "event_values": "outcomes"}


def extract_path(folder: Folder, table: str) -> Path:
    """Inside the warehouse's folder, so that whatever erases rows there erases these too."""
    return folder.state / "warehouse" / f"{table}.parquet"


def record_published(engine: Engine, plan: Plan, left_out: Collection[str]) -> None:
    """Call it once the results of this plan are published. `left_out` names the experiments that had none."""
    for table in TABLES:
        extract_path(plan.project.folder, table).unlink(missing_ok=True)
    if plan.project.settings.engine == "duckdb":
        with engine.connect() as connection, transaction(connection):
            arms = [row for row in _arms(connection, plan) if row[0] not in left_out]
            write_table(connection, "state.published_arms", ARMS, arms)
            steps.mark_done(connection, {steps.EXTRACTS: _fingerprint(connection)})


def _arms(connection: Connection, plan: Plan) -> Iterator[tuple[str, str, int, int, str, date | None]]:
    ids = analysis_ids(connection, plan)
    for live in plan.experiments:
        for index, arm in enumerate(live.design.arms):
            yield live.name, "analysis_id", ids[live.name][live.window], index, arm, live.design.start
    # Beside a test's rows, these would be counted twice by a query that names no experiment.
    if (production := plan.production) and not plan.project.live:
        yield TYPED_NAME, "analysis_id", ids[production.name][production.window], 0, TYPED_NAME, production.design.start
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
        "select sum(hash(version)) from state.steps where id in "
        "(select id from state.published_arms where id_column = 'analysis_id')",
    ]
    if _has_trials(connection):
        parts.append("select sum(hash(golden_set_id, arm_index, case_id, logged_at, score)) from trials")
    built = steps.digest_of(connection, steps.LAYOUT), steps.digest_of(connection, steps.MODELS) is None
    return inputs_digest(built, files_version(connection), [scalar(connection, part) for part in parts])


def _has_trials(connection: Connection) -> bool:
    return bool(scalar(connection, "select count(*) from state.published_arms where id_column = 'golden_set_id'"))


def is_as_published(engine: Engine) -> bool:
    with engine.connect() as connection:
        published = steps.digest_of(connection, steps.EXTRACTS)
        return published is not None and published == _fingerprint(connection)


def write_extract(engine: Engine, table: str) -> None:
    target = extract_path(engine.project.folder, table)
    draft = target.with_suffix(".draft")
    with engine.connect() as connection:
        has_trials, present = _has_trials(connection), logs_present(connection)
        if table == "trials" and not has_trials:
            raise LiftgateError("There is no table trials, because no golden set or shadow is published.")
        connection.execute(f"create temp table extracted as {rows_of(table, has_trials=has_trials)}")
        stored = connection.table("extracted").columns
        columns = {name: name for name in stored if name not in ("further", SAID_AT)}
        if table in ("sessions", "turns", "trials"):
            absent = (name for name in columns if name in LOG_OF and LOG_OF[name] not in present)
            columns |= {name: f"case when false then {name} end" for name in absent}
        columns |= dict(further_columns(connection, "extracted", list(columns)))
        if kept_from_us := engine.project.settings.text_from_us:
            times = (f"extracted.{name}" for name in ("logged_at", "started_at", SAID_AT) if name in stored)
            is_kept = f"epoch_us(least({', '.join(times)})) >= {kept_from_us}"
            columns |= {name: f"case when {is_kept} then {sql} end" for name, sql in columns.items() if is_text(name)}
        selected = ", ".join(f"{sql} as {identifier(name)}" for name, sql in columns.items())
        connection.execute(f"copy (select {selected} from extracted) to {literal(str(draft))} (format parquet)")
    replace_durably(draft, target)
