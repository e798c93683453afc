"""The private working database in .liftgate/. It holds nothing that the logs and designs cannot rebuild."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from liftgate.design.project import Project
from liftgate.ingest.database import OFFLINE, out_of_room
from liftgate.ingest.raw_tables import UNCOMPRESSED, create_raw_tables
from liftgate.sql import identifier

Connection = duckdb.DuckDBPyConnection
DatabaseError = duckdb.Error

PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package when installed from a wheel, beside it in a checkout.
DBT_PROJECT = next(path for path in (PACKAGE / "dbt_project", PACKAGE.parents[1] / "dbt_project") if path.is_dir())

MACHINE_ERRORS = (duckdb.IOException, duckdb.OutOfMemoryException, duckdb.TransactionException, duckdb.FatalException)

MOST_DELETED_SHARE = 0.25

FORMAT_VERSION = 19
"""Raise it when a file would be read into other rows than before, or a stored value changes its meaning.

The next run of every project then reads its logs again. A change to SCHEMA or to DuckDB's version does that by itself.
"""

SCHEMA = f"""
create schema raw;
create schema plan;
create schema state;
create schema summaries;
{create_raw_tables()}
create table raw.users (user_key bigint, user_id varchar {UNCOMPRESSED});
create table raw.file_slots (log varchar, file_id int, slot int, problem varchar, row_count bigint, example varchar);
create table state.files (
    log varchar, file_id int, label varchar, stamp varchar, checksum varchar, read_as varchar, columns varchar[]
);
create table state.spark_sizes (folder varchar primary key, size varchar);
create table state.spark_removed (log varchar, file_id int);
create table state.spark_tables (name varchar, definition varchar, is_partitioned boolean);
create table state.spark_views (name varchar, definition varchar);
create table state.removed_slots (log varchar, slot int);
create table state.steps (step varchar, id int, digest varchar, stale_from int, last_cutoff int, version varchar);
create table state.progress as select 0 as last_file_id, false as is_building;
"""


@cache
def code_digest() -> str:
    """Name all of Liftgate's code. Whatever other code made is made again, but for raw rows."""
    digest = hashlib.sha256()
    # Sorted apart, so that a checkout and a wheel agree.
    models = [*DBT_PROJECT.glob("[dp]*.yml"), *DBT_PROJECT.glob("m*/**/*.*")]
    for path in (*sorted(PACKAGE.rglob("*.py")), *sorted(PACKAGE.glob("report/templates/*.*")), *sorted(models)):
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def stored_format() -> str:
    """Names the working database's folder. One that is in another format is deleted, and built anew."""
    return f"v{FORMAT_VERSION}-{hashlib.sha256((duckdb.__version__ + SCHEMA).encode()).hexdigest()[:12]}"


class WorkingDatabase:
    """Use it only while holding the project's lock. Under Spark it holds no log rows, only what has been read."""

    def __init__(self, project: Project) -> None:
        engine = "" if project.settings.engine == "duckdb" else f"-{project.settings.engine}"
        self.folder = project.folder.state / "warehouse" / f"{stored_format()}{engine}"
        self.path = self.folder / "work.duckdb"
        # Checkpoints rewrite what was deleted from, so a run has one, at its end.
        self.config = OFFLINE | {"preserve_insertion_order": "false", "checkpoint_threshold": "1GB"}
        # Log files are read once, so a copy in memory would only push out tables.
        self.config["enable_external_file_cache"] = "false"
        # Two reads of a view would share one copy of all its rows, made before either's filters apply.
        self.config["disabled_optimizers"] = "common_subplan"
        # Merging row groups would take a tenth of a day's run, so it waits until there is much to free.
        self.config["max_vacuum_tasks"] = "0"
        if project.settings.memory_limit:
            self.config["memory_limit"] = project.settings.memory_limit
        self._held: Connection | None = None

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """The database stays open until `close`, and dbt's connections share it."""
        try:
            if self._held is None:
                self._held = self._open()
                if _deleted_share(self._held) > MOST_DELETED_SHARE:
                    self._held.execute("reset max_vacuum_tasks")
            with self._held.cursor() as connection:
                connection.execute("set timezone = 'UTC'; set enable_progress_bar = false")
                yield connection
        except MACHINE_ERRORS as error:
            raise out_of_room(error) from None

    def close(self) -> None:
        if self._held is not None:
            self._held.close()
            self._held = None

    def _open(self) -> Connection:
        if self.path.exists():
            # One that does not open is damaged, and is built anew.
            with suppress(duckdb.Error):
                return duckdb.connect(self.path, config=dict(self.config))
        shutil.rmtree(self.folder.parent, ignore_errors=True)
        self.folder.mkdir(parents=True)
        draft = self.folder / "draft.duckdb"
        with duckdb.connect(draft, config=dict(self.config)) as connection:
            connection.execute(SCHEMA + "checkpoint")
        draft.replace(self.path)
        return duckdb.connect(self.path, config=dict(self.config))


def _deleted_share(connection: Connection) -> float:
    """Return the share of the models' stored rows that have been deleted, and still take room."""
    stored = dict(
        connection.execute(
            "select table_name, estimated_size from duckdb_tables() where schema_name = 'main'"
        ).fetchall()
    )
    if not (total := sum(stored.values())):
        return 0
    live = scalar(connection, "select " + " + ".join(f"(select count(*) from {identifier(name)})" for name in stored))
    return float(1 - live / total)


@contextmanager
def transaction(connection: Connection) -> Iterator[None]:
    """Commits on success. After an error the connection is closed, which rolls back."""
    connection.execute("begin")
    yield
    connection.execute("commit")


def write_table(connection: Connection, name: str, columns: str, rows: Sequence[tuple[Any, ...]]) -> None:
    connection.execute(f"create or replace table {name} ({columns})")
    if rows:
        connection.register("given", pa.table({f"c{at}": list(one) for at, one in enumerate(zip(*rows, strict=True))}))
        connection.execute(f"insert into {name} from given")


def scalar(connection: Connection, query: str) -> Any:
    return connection.execute(query).fetchall()[0][0]


def fetch_dicts(connection: Connection, query: str) -> list[dict[str, Any]]:
    rows = connection.execute(query).fetchall()
    names = [column[0] for column in connection.description or ()]
    return [dict(zip(names, row, strict=True)) for row in rows]


def fetch_arrow(connection: Connection, query: str) -> pa.Table:
    return connection.sql(query).to_arrow_table()


def arrow_batches(connection: Connection, query: str, rows: int) -> pa.RecordBatchReader:
    return connection.sql(query).to_arrow_reader(rows)
