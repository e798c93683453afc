"""Building the published file in private, then putting it in place with one rename."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain

import duckdb

from liftgate.decide.registration import registered
from liftgate.design.basis import basis
from liftgate.design.canary import CanaryDesign
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Project
from liftgate.design.shadow import ShadowDesign
from liftgate.errors import LiftgateError
from liftgate.ingest.typed_rows import EXCLUDED, SLOT_US
from liftgate.logs.archives import is_archived
from liftgate.logs.files import replace_durably
from liftgate.logs.records import dataclass_table
from liftgate.sql import identifier, literal
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.marts import logs_present
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.publishing.comments import COMMENTS
from liftgate.warehouse.publishing.reader import attached, wal_of
from liftgate.warehouse.publishing.release import mark_release
from liftgate.warehouse.publishing.user_sums import UserSums
from liftgate.warehouse.result_tables import RESULT_TABLES, TABLES, ExperimentRow
from liftgate.warehouse.stored_results import in_order, without_zones
from liftgate.warehouse.working import Connection


@contextmanager
def publishing(engine: Engine, plan: Plan, rows: Iterable[object]) -> Iterator[None]:
    """Publishes the stored results and `rows`. The block runs when the new file is complete, and must succeed."""
    target = plan.project.folder.published
    # Beside its target, because a rename cannot cross file systems.
    draft = target.with_name(".liftgate-draft.duckdb")
    try:
        for leftover in (draft, wal_of(draft)):
            leftover.unlink(missing_ok=True)
        with engine.connect() as connection:
            # The format that every DuckDB since 1.0 reads.
            connection.execute(f"attach {literal(str(draft))} as draft (storage_version 'v1.0.0')")
            mark_release(connection, "draft")
            _write_results(connection, plan, rows)
            sums = UserSums(engine, logs_present(connection))
            queries = sums.queries(connection, plan)
            with engine.publishing_user_sums(connection, sums.types, queries):
                _finish(connection, _keep_earlier_rows(connection, plan.project) | sums.comments)
                yield
                # Left by an analyst who wrote to the old file, it would be replayed onto the new one.
                wal_of(target).unlink(missing_ok=True)
                replace_durably(draft, target)
    finally:
        for leftover in (draft, wal_of(draft)):
            leftover.unlink(missing_ok=True)


def _write_results(connection: Connection, plan: Plan, rows: Iterable[object]) -> None:
    by_type: dict[type, list[object]] = {kind: [] for kind in TABLES if kind not in RESULT_TABLES}
    for row in chain(rows, (ExperimentRow(name, problem=text) for name, text in plan.project.problems.items())):
        by_type[type(row)].append(row)
    connection.execute("set preserve_insertion_order = true")
    for name in RESULT_TABLES.values():
        connection.execute(f"create table draft.{name} as {in_order(name)}")
    for kind, of_kind in by_type.items():
        connection.register("given", without_zones(dataclass_table(kind, of_kind)))
        connection.execute(f"create table draft.{TABLES[kind]} as from given")
    # Calls are left out of this: one counts with its trial whatever its time.
    connection.execute(f"""
        set preserve_insertion_order = false;
        create table draft.data_quality as
        select
            log, label as file, coalesce(problem, 'ts is after now: check the clock and the time zone') as reason,
            sum(row_count)::bigint as row_count,
            min(coalesce(example, 'ts is near ' || make_timestamp(slot::bigint * {SLOT_US}))) as example
        from raw.file_slots join state.files using (log, file_id)
        where coalesce(problem != '{EXCLUDED}', slot >= {plan.future_us // SLOT_US} and not suffix(log, '_calls'))
        group by all order by all
    """)


def experiment_rows(project: Project) -> Iterator[ExperimentRow]:
    for name, design in project.designs.items():
        row = ExperimentRow(name, design.kind, design.hypothesis, design.control, registered=registered(design))
        row = replace(row, basis=json.dumps(basis(project, name)), archived=is_archived(project.folder, name))
        row = replace(row, owner=design.owner, tags=json.dumps(design.tags, ensure_ascii=False))
        if isinstance(design, OnlineDesign):
            row = replace(row, stopped=bool(design.stopped), is_holdout=design.is_holdout)
            row = replace(row, start_day=design.start, end_day=design.end, final_day=design.calendar.final_day)
        elif isinstance(design, CanaryDesign):
            row = replace(row, start_day=design.start.date())
        elif isinstance(design, ShadowDesign):
            row = replace(row, start_day=design.start, end_day=design.end, final_day=design.end)
        yield row


def _tables(connection: Connection, database: str) -> set[str]:
    """Under Spark, user_sums is not among them."""
    found = connection.execute("select table_name from duckdb_tables() where database_name = ?", [database]).fetchall()
    return {name for (name,) in found}


def _keep_earlier_rows(connection: Connection, project: Project) -> dict[str, str]:
    """A typing slip in a design must not empty its dashboards. Returns the comments of the user sums kept."""
    comments: dict[str, str] = {}
    if not project.problems:
        return comments
    of_experiments = f"where experiment in ({', '.join(map(literal, project.problems))})"
    with suppress(LiftgateError, duckdb.CatalogException, duckdb.BinderException), attached(connection, project.folder):
        for table in RESULT_TABLES.values():
            connection.execute(f"insert into draft.{table} by name from published.{table} {of_experiments}")
        if "user_sums" in _tables(connection, "draft"):
            for name, type_, comment in connection.execute("""
                select column_name, data_type, comment from duckdb_columns()
                where database_name = 'published' and schema_name = 'main' and table_name = 'user_sums'
            """).fetchall():
                connection.execute(f"alter table draft.user_sums add column if not exists {identifier(name)} {type_}")
                comments[name] = comment
            connection.execute(f"insert into draft.user_sums by name from published.user_sums {of_experiments}")
        connection.execute("""
            update draft.experiments as new set owner = old.owner, tags = old.tags from published.experiments as old
            where new.experiment = old.experiment and new.problem is not null
        """)
    connection.execute("detach database if exists published")
    return comments


def _finish(connection: Connection, user_sum_comments: dict[str, str]) -> None:
    statements = [
        """create table draft.latest_decisions as from draft.decisions
        qualify as_of = max(as_of) over (partition by experiment) order by rowid"""
    ]
    for table in sorted({*_tables(connection, "draft"), "latest_decisions"}):
        comment, columns = COMMENTS[table]
        statements.append(f"comment on table draft.{table} is {literal(comment)}")
        for column, text in (user_sum_comments if table == "user_sums" else columns).items():
            statements.append(f"comment on column draft.{table}.{identifier(column)} is {literal(text or column)}")
    connection.execute(f"begin; {'; '.join(statements)}; commit; checkpoint draft; detach draft")
