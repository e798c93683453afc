"""The logs as a run reads them, by which everything that is erased is found and checked."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from liftgate.design.project import Folder, Project
from liftgate.design.settings import LogSettings
from liftgate.ingest import values
from liftgate.ingest.database import OFFLINE
from liftgate.ingest.readers import Batch, Column
from liftgate.ingest.sources import Sources
from liftgate.ingest.typed_rows import USER_HASH
from liftgate.sql import literal
from liftgate.warehouse.working import Connection

IDS = ("user_id", "invocation_id", "case_id", USER_HASH)
"""The columns that tell whose a row is."""


def scratch_folder(folder: Folder) -> Path:
    """Emptied by each erasure, because one that was killed may have left rows here."""
    path = folder.state / "erasing"
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    return path


@contextmanager
def connected(project: Project) -> Iterator[Connection]:
    """Its queries keep the order of a file's rows."""
    scratch = scratch_folder(project.folder)
    config = OFFLINE | {"temp_directory": str(scratch)}
    if project.settings.memory_limit:
        config["memory_limit"] = project.settings.memory_limit
    try:
        with duckdb.connect(config=dict(config)) as connection:
            connection.execute("set enable_progress_bar = false")
            yield connection
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def holds_text(type_: str) -> bool:
    return type_ in ("VARCHAR", "JSON", "BLOB") or values.is_nested(type_)


def cell(column: Column) -> str:
    """SQL for the whole value as text."""
    if values.is_nested(column.type):
        return f"to_json({column.sql})::varchar"
    return values.as_text(column.sql, column.type) if column.type == "BLOB" else f"{column.sql}::varchar"


class Fields:
    """SQL for Liftgate's columns in a batch."""

    def __init__(self, batch: Batch, settings: LogSettings) -> None:
        self.batch, self.settings = batch, settings

    def columns(self, *names: str) -> list[Column]:
        """The files' own columns that give these."""
        sources = Sources(self.batch, self.settings)
        for name in names:
            sources.find(name)
        return [column for column in self.batch.columns if column.name in sources.used]

    def inside_others(self, *names: str) -> list[str]:
        """Those of these that are nested in a column of the files, or computed from some."""
        sources = Sources(self.batch, self.settings)
        computed = [name for name in names if sources.find(name) in self.batch.computed.values()]
        return [*computed, *(column.name.strip() for column in self.batch.nested if column.name in sources.used)]

    def files_holding(self, name: str) -> list[int]:
        return Sources(self.batch, self.settings).files_holding(name)

    def with_ids(self, *further: str, unit: str | None = None) -> str:
        """The batch's relation, with a column for each of IDS and of the further ones. The unit's is `unit_id`."""
        wanted = {name: name for name in (*IDS, *further)} | ({"unit_id": unit} if unit else {})
        found = {name: Sources(self.batch, self.settings).find(logged) for name, logged in wanted.items()}
        given = {name: column for name, column in found.items() if column.sql != literal(None)}
        return values.layered(
            self.batch.relation,
            [f"{values.as_text(column.sql, column.type)} as {name}_given" for name, column in given.items()],
            [f"{values.without_nulls(f'{name}_given', self.settings)} as {name}_text" for name in given],
            [f"{values.as_id(f'{name}_text') if name in given else 'null::text'} as {name}" for name in found],
        )

    def with_time(self) -> str:
        """The batch's relation, with `ts_us`."""
        source = Sources(self.batch, self.settings).find("ts")
        given, type_ = source.sql, source.type
        if not values.is_native("time", type_):
            given, type_ = values.as_text(f"({given})::{type_}", type_), "VARCHAR"
        return values.layered(
            self.batch.relation,
            [f"{given} as ts_given"],
            [f"{values.without_nulls('ts_given', self.settings) if type_ == 'VARCHAR' else 'ts_given'} as ts_present"],
            [f"{values.as_instant('ts_present', type_, self.settings)} as ts_read"],
            [f"case when ts_read between {values.FIRST_US} and {values.LAST_US} then ts_read end as ts_us"],
        )
