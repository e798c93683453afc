"""The default engine, whose rows live in the working database itself."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from liftgate import sql
from liftgate.ingest.batches import log_batches
from liftgate.ingest.database import out_of_room
from liftgate.ingest.readers import Files, blaming
from liftgate.ingest.typed_rows import FILE_SLOTS, Reading, TypedRows
from liftgate.logs.files import LogFile
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.working import Connection, arrow_batches, fetch_arrow, fetch_dicts, scalar

MACHINE_FAULTS = (
    *("IO Error", "Out of Memory", "TransactionContext Error", "FATAL Error"),
    *("No space left", "File too large"),
)
COUNTED_ROWS = 50_000
# Each chunk waits for the interpreter's lock while dbt loads on another thread, so they are few.
CHUNK_BYTES = 16 * 2**20


class DuckEngine(Engine):
    # Their turns are joined to their calls within 1.5 GB.
    exposures_in_a_batch = 2_500_000

    def checksum(self, file: LogFile) -> str:
        digest = hashlib.sha1(usedforsecurity=False)
        with blaming({0: file}), file.path.open("rb") as opened:
            while chunk := opened.read(CHUNK_BYTES):
                digest.update(chunk)
        return digest.hexdigest()

    def add_files(self, connection: Connection, reading: Reading, files: Files) -> dict[int, list[str]]:
        log = reading.log
        names: dict[int, list[str]] = {}
        for batch in log_batches(connection, log, files, reading.settings, reading.further):
            rows = TypedRows(reading, batch)
            with blaming(batch.files):
                if rows.names_users:
                    _number_users(connection, rows.user_ids())
                connection.execute(f"insert into raw.{log} by name {rows.raw_rows(numbering='batch_users')}")
            names |= batch.names
        connection.execute(f"insert into raw.file_slots {FILE_SLOTS.format(log=log, first_id=min(files))}")
        return names

    def remove_files(self, connection: Connection, log: str, file_ids: list[int]) -> None:
        of_files = f"file_id between {min(file_ids)} and {max(file_ids)} and file_id in (select unnest({file_ids}))"
        connection.execute(f"delete from raw.{log} where {of_files}")

    def start_build(self, connection: Connection) -> None:
        """The models read the plan where it is."""

    def finish_build(self, connection: Connection) -> None:
        """The models are part of the same transaction's database."""

    def dbt_variables(self) -> dict[str, Any]:
        return {"warehouse_path": str(self.database.path), "duckdb_config": self.database.config}

    def build_failure(self, message: str) -> Exception:
        for line in message.splitlines():
            if any(fault in line for fault in MACHINE_FAULTS):
                return out_of_room(RuntimeError(line))
        return RuntimeError(f"dbt failed: {message}")

    def rows(self, query: str) -> list[dict[str, Any]]:
        with self.connect() as connection:
            return fetch_dicts(connection, query)

    def table(self, query: str) -> pa.Table:
        with self.connect() as connection:
            return fetch_arrow(connection, query)

    @contextmanager
    def scratch(self, name: str, query: str) -> Iterator[str]:
        # A temporary table would show only on this connection.
        with self.connect() as connection:
            connection.execute(f"attach if not exists ':memory:' as scratch; create table scratch.{name} as {query}")
            try:
                yield f"scratch.{name}"
            finally:
                connection.execute(f"drop table scratch.{name}")

    def require_views(self, connection: Connection) -> None:
        """They are stored with the tables."""

    def map_rows(self, query: str, convert: Callable[[pa.RecordBatch], pa.RecordBatch], schema: pa.Schema) -> pa.Table:
        with self.connect() as connection:
            return pa.Table.from_batches(list(map(convert, arrow_batches(connection, query, 1000))), schema)

    def model_tables(self) -> list[str]:
        return [row["table_name"] for row in self.rows("from duckdb_tables() where schema_name = 'main'")]

    @contextmanager
    def publishing_user_sums(
        self, connection: Connection, columns: dict[str, str], queries: Sequence[str]
    ) -> Iterator[None]:
        typed = ", ".join(f"{sql.identifier(name)} {type_}" for name, type_ in columns.items())
        connection.execute(f"create table draft.user_sums ({typed})")
        for query in queries:
            connection.execute(f"insert into draft.user_sums by name {query}")
        yield

    def literal(self, text: str) -> str:
        return sql.literal(text)

    def identifier(self, name: str) -> str:
        return sql.identifier(name)

    def commonest(self, column: str, rows: str, count: int) -> str:
        """Counts them in evenly spaced rows."""
        return f"""
            select {column} from (select rowid as position, {column} from {rows})
            where position % (select 1 + count(*) // {COUNTED_ROWS} from {rows}) = 0
            group by all order by count(*) desc, {column} limit {count}
        """


def _number_users(connection: Connection, user_ids: str) -> None:
    """Puts the keys of a batch's users in the table batch_users, and adds the new ones to raw.users.

    Users are numbered rather than hashed, so that no collision can ever merge two. Rows are joined to these few rather
    than to all users, because a join that outgrows memory would take the rows out of the order of time.
    """
    last_key = scalar(connection, "select coalesce(max(user_key), 0) from raw.users")
    connection.execute(f"""
        create or replace temp table batch_ids as {user_ids};
        insert into raw.users
        select {last_key} + row_number() over (), user_id
        from (select distinct user_id from batch_ids anti join raw.users using (user_id));
        create or replace temp table batch_users as from batch_ids join raw.users using (user_id);
        drop table batch_ids
    """)
