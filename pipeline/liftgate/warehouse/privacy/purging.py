"""Taking files out of the working database for good, so that the next run reads only those again."""

import shutil
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa

from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.errors import LiftgateError
from liftgate.sql import literal
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.privacy.reading import scratch_folder
from liftgate.warehouse.readings import FILES_SCHEMA, read_as, reading_of
from liftgate.warehouse.working import SCHEMA, Connection, fetch_dicts


def purge(engine: Engine, labels: Collection[str], forgotten: list[tuple[str, str]]) -> None:
    """Keeps only the raw rows of the other files, which must hold none of those about to be `forgotten`.

    A database keeps the bytes of what is deleted from it, so these are copied to a new one. The models are built anew.
    """
    database, scratch = engine.database, scratch_folder(engine.project.folder)
    draft, is_copied = scratch / "kept.duckdb", False
    if engine.project.settings.engine == "duckdb" and database.path.exists():
        # It is a cache, so a copy that fails costs only time.
        with suppress(duckdb.Error, LiftgateError), closing(engine), engine.connect() as connection:
            _copy(connection, draft, _kept_files(engine, connection, labels, forgotten))
            is_copied = True
    engine.discard()
    if is_copied:
        database.folder.mkdir(parents=True)
        draft.replace(database.path)
    shutil.rmtree(scratch)


def _kept_files(
    engine: Engine, connection: Connection, labels: Collection[str], forgotten: list[tuple[str, str]]
) -> pa.Table:
    """A file that has gone or changed since it was read was not searched as the database has it."""
    kept = []
    for log in LOG_COLUMNS:
        reading = reading_of(engine.project, log)
        before = read_as(reading)
        after = read_as(replace(reading, forgotten=reading.forgotten + forgotten))
        files = {file.label: file for file in engine.find_files(log) if file.label not in labels}
        for entry in fetch_dicts(connection, f"from state.files where log = '{log}' and read_as = {literal(before)}"):
            file = files.get(entry["label"])
            if file and (entry["stamp"] == file.stamp or entry["checksum"] == engine.checksum(file)):
                kept.append(entry | {"read_as": after})
    return pa.Table.from_pylist(kept, FILES_SCHEMA)


def _copy(connection: Connection, draft: Path, files: pa.Table) -> None:
    with duckdb.connect(draft) as new:
        new.execute(SCHEMA)
    connection.register("kept_files", files)
    connection.execute(f"attach {literal(str(draft))} as kept; insert into kept.state.files from kept_files")
    for table in (*LOG_COLUMNS, "file_slots"):
        connection.execute(f"insert into kept.raw.{table} from raw.{table} semi join kept_files using (file_id)")
    keys = (f"select user_key from kept.raw.{log}" for log, columns in LOG_COLUMNS.items() if "user_id" in columns)
    connection.execute(f"""
        insert into kept.raw.users from raw.users semi join ({" union all ".join(keys)}) using (user_key);
        checkpoint kept;
        detach kept
    """)
