"""A log from a database query.

PostgreSQL sums a hash of each day's rows. Only the days whose sum changed are fetched. That picks up late, changed and
deleted rows, and the table needs no column that says when a row changed.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from liftgate.design.log_columns import column_key
from liftgate.design.outside_sources import DatabaseSettings
from liftgate.design.project import Project
from liftgate.errors import LiftgateError
from liftgate.ingest.sources import mapped_keys
from liftgate.logs.copies import Copies, copy_path, drafting
from liftgate.sql import identifier, literal

UNDATED, DAY = "all other rows", "liftgate_day"
SQLITE, POSTGRESQL = "sqlite:///", ("postgresql://", "postgres://")
KEPT_TYPES = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_timestamp, pa.types.is_date)


class DatabaseLog:
    def __init__(self, project: Project, log: str, settings: DatabaseSettings) -> None:
        self.project, self.log, self.variable = project, log, settings.url_env
        self.place = f"liftgate.yaml, key logs.{log}.database"
        # On lines of its own, because it may end with a comment.
        self.query = "(\n" + re.sub(r";\s*(--.*\s*)*\Z", "", settings.query) + "\n) as given"
        self._url = os.environ.get(self.variable, "").strip()
        if not self._url.startswith((SQLITE, *POSTGRESQL)):
            state = "has no address that Liftgate knows" if self._url else "is not set"
            raise LiftgateError(
                f"{self.place}: the variable {self.variable} {state}. "
                "Set it to postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE."
            )
        self._file = project.folder.root / self._url.removeprefix(SQLITE) if self._url.startswith(SQLITE) else None

    def versions(self) -> dict[str, str]:
        """By day. One changes whenever that day's rows do."""
        with self._cursor() as cursor:
            if self._file:
                files = filter(Path.exists, (self._file, Path(f"{self._file}-wal")))
                return {UNDATED: repr([(path.stat().st_size, path.stat().st_mtime_ns) for path in files])}
            schema = self._schema(cursor)
            cursor.execute(f"""
                select {self._day(schema)}, count(*) || ' ' || sum(hashtextextended(given::text, 0))
                from {self.query} group by 1 order by 1
            """)
            return {day: f"{version} {schema.names}" for day, version in cursor.fetchall()}

    def copy(self, versions: Mapping[str, str]) -> Copies:
        labels = {day: f"the database's {self.log}, {day}" for day in versions}
        paths = {day: copy_path(self.project.folder, labels[day], (self.query, versions[day])) for day in versions}
        if missing := {day: path for day, path in paths.items() if not path.exists()}:
            with self._cursor() as cursor:
                for day, pairs in groupby(self._batches(cursor, list(missing)), lambda pair: pair[0]):
                    _write(missing[day], (batch for _, batch in pairs))
        # A day may have lost its last row since its version was taken.
        return {labels[day]: path for day, path in paths.items() if path.exists()}

    def _batches(self, cursor: Any, days: list[str]) -> Iterator[tuple[str, pa.RecordBatch]]:
        if self._file:
            # SQLite's columns have no types, so the driver takes them from the first batch. That must have all rows.
            cursor.execute(f"select count(*) + 1 from {self.query}")
            cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(cursor.fetchall()[0][0])})
            cursor.execute(f"select * from {self.query}")
            yield from ((UNDATED, batch) for batch in cursor.fetch_record_batch() if len(batch))
            return
        schema = self._schema(cursor)
        cursor.execute(f"""
            select {", ".join(map(_selected, schema))}, {self._day(schema)} as {DAY} from {self.query}
            where {self._day(schema)} in ({", ".join(map(literal, days))}) order by {DAY}
        """)
        for batch in cursor.fetch_record_batch():
            for day in pc.unique(batch[DAY]).to_pylist():
                yield day, batch.filter(pc.equal(batch[DAY], day)).drop_columns(DAY)

    def _schema(self, cursor: Any) -> pa.Schema:
        cursor.execute(f"select * from {self.query} limit 0")
        return cursor.fetch_arrow_table().schema

    def _day(self, schema: pa.Schema) -> str:
        keys = (*mapped_keys("ts", self.project.settings.of_log(self.log)), "ts")
        for field in schema:
            if column_key(field.name) in keys and (pa.types.is_timestamp(field.type) or pa.types.is_date(field.type)):
                return f"coalesce(to_char({identifier(field.name)}, 'YYYY-MM-DD'), '{UNDATED}')"
        return f"'{UNDATED}'::text"

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        from adbc_driver_manager import Error
        from adbc_driver_postgresql import dbapi as postgresql
        from adbc_driver_sqlite import dbapi as sqlite

        # libpq would wait for ever.
        os.environ.setdefault("PGCONNECT_TIMEOUT", "20")
        try:
            if self._file:
                opened = sqlite.connect(f"file:{quote(str(self._file))}?mode=ro")
            else:
                opened = postgresql.connect(self._url)
            with opened as connection, connection.cursor() as cursor:
                if not self._file:
                    cursor.execute("set transaction read only")
                    cursor.execute("set local timezone = 'UTC'")
                yield cursor
        except (Error, OSError, pa.ArrowException) as error:
            cause = self._without_secrets(" ".join(str(error).partition("\nQuery")[0].split()))
            raise LiftgateError(
                f"{self.place}: cannot be read ({cause}). Check {self.variable} and the query."
            ) from None

    def _without_secrets(self, message: str) -> str:
        """A driver that misreads an address repeats pieces of it, so each piece of a password goes."""
        passwords = re.findall(r"://[^:]*:(.*)@", self._url) + re.findall(r"password=([^&]*)", self._url)
        forms = [*passwords, *map(unquote, passwords)]
        pieces = {piece for form in forms for piece in re.findall(r"[^\W_]+", form)}
        message = message.replace(self._url, f"${self.variable}")
        return re.sub(r"[^\W_]+", lambda word: "***" if word[0] in pieces else word[0], message)


def _selected(field: pa.Field) -> str:
    """As text, a numeric, a uuid or JSON is read as it would be from a file."""
    return identifier(field.name) + ("" if any(is_kept(field.type) for is_kept in KEPT_TYPES) else "::text")


def _write(path: Path, batches: Iterator[pa.RecordBatch]) -> None:
    first = next(batches)
    with drafting(path) as draft, pq.ParquetWriter(draft, first.schema, compression="zstd") as writer:
        writer.write(first)
        for batch in batches:
            writer.write(batch)
