"""The default engine, whose rows live in the working database itself."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from liftgate import sql
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.ingest.database import out_of_room
from liftgate.ingest.readers import Files, blaming, read_batches
from liftgate.ingest.typed_rows import FILE_SLOTS, Reading, TypedRows
from liftgate.logs.files import LogFile
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.working import Connection, arrow_batches, fetch_arrow, fetch_dicts

MACHINE_FAULTS = (
    *("IO Error", "Out of Memory", "TransactionContext Error", "FATAL Error"),
    *("No space left", "File too large"),
)


class DuckEngine(Engine):
    # Their turns are joined to their calls within 1.5 GB.
    exposures_in_a_batch = 2_500_000

    def checksum(self, file: LogFile) -> str:
        with blaming({0: file}), file.path.open("rb") as opened:
            return hashlib.file_digest(opened, lambda: hashlib.sha1(usedforsecurity=False)).hexdigest()

    def add_files(self, connection: Connection, reading: Reading, files: Files) -> dict[int, list[str]]:
        log = reading.log
        names: dict[int, list[str]] = {}
        for batch in read_batches(connection, log, files, reading.settings):
            rows = TypedRows(reading, batch)
            with blaming(batch.files):
                if "user_id" in LOG_COLUMNS[log]:
                    # Users are numbered rather than hashed, so that no collision can ever merge two.
                    connection.execute(f"""
                        insert into raw.users
                        select (select coalesce(max(user_key), 0) from raw.users) + row_number() over (), user_id
                        from ({rows.user_ids()}) anti join raw.users using (user_id)
                    """)
                connection.execute(f"insert into raw.{log} by name {rows.raw_rows(numbering='raw.users')}")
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

    def item_at(self, items: str, position: int) -> str:
        return f"{items}[{position}]"

    def commonest(self, column: str, rows: str, count: int) -> str:
        return f"select unnest(approx_top_k({column}, {count})) as {column} from {rows}"
