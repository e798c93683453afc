"""Bringing a raw table in line with its log's files, reading only those that are new or changed."""

import json
from dataclasses import dataclass

import pyarrow as pa

from liftgate.design.digests import digest
from liftgate.design.project import Project
from liftgate.ingest.readers import Files
from liftgate.ingest.typed_rows import FORGOTTEN_BY, Reading
from liftgate.logs.records import Forgotten, read_records
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.requirements import (
    log_warnings,
    require_columns,
    require_readable_dates,
    require_valid_format,
)
from liftgate.warehouse.working import Connection, fetch_dicts, scalar, transaction

FILES_SCHEMA = pa.schema(
    {"log": pa.string(), "file_id": pa.int32()}
    | dict.fromkeys(("label", "stamp", "checksum", "read_as"), pa.string())
    | {"columns": pa.list_(pa.string())}
)


@dataclass(frozen=True)
class Ingested:
    files: int
    files_read: int
    files_removed: int
    rows: int
    unusable_rows: int
    warnings: list[str]


def sync_log(engine: Engine, log: str) -> Ingested:
    """All or nothing: after an error the table is as it was."""
    with engine.connect() as connection:
        files, read, removed = _sync_files(engine, connection, reading_of(engine.project, log))
        rows, unusable = connection.execute(f"""
            select coalesce(sum(row_count), 0), coalesce(sum(row_count) filter (problem is not null), 0)
            from raw.file_slots where log = '{log}'
        """).fetchall()[0]
        return Ingested(files, read, removed, rows, unusable, list(log_warnings(engine, connection, log)))


def reading_of(project: Project, log: str) -> Reading:
    attributes = {"exposures": project.attribute_columns, "tool_calls": project.argument_names}.get(log, [])
    records = read_records(project.folder, Forgotten) if log in FORGOTTEN_BY else []
    return Reading(log, project.settings.of_log(log), attributes, [(one.salt, one.hash) for one in records])


def read_as(reading: Reading) -> str:
    """A file that was read in another way is read again."""
    return json.dumps([reading.settings.model_dump(exclude={"path"}), reading.attributes, digest(reading.forgotten)])


def _sync_files(engine: Engine, connection: Connection, reading: Reading) -> tuple[int, int, int]:
    """Returns how many files there are, how many were read, and how many were removed."""
    log, settings = reading.log, reading.settings
    manner = read_as(reading)
    known = {row["label"]: row for row in fetch_dicts(connection, f"from state.files where log = '{log}'")}
    # Ids only rise, so that the files above the last finished run's id are the new ones.
    taken = "select file_id from state.files union all select file_id from state.spark_removed"
    next_id = 1 + scalar(
        connection, f"select greatest(last_file_id, (select max(file_id) from ({taken}))) from state.progress"
    )
    entries = {}
    unread: Files = {}
    for file in engine.find_files(log):
        entry = known.get(file.label)
        checksum = entry["checksum"] if entry and entry["stamp"] == file.stamp else engine.checksum(file)
        if not entry or (entry["checksum"], entry["read_as"]) != (checksum, manner):
            entry = {"log": log, "file_id": next_id + len(unread), "label": file.label, "columns": []}
            unread[entry["file_id"]] = file
        entries[entry["file_id"]] = entry | {"stamp": file.stamp, "checksum": checksum, "read_as": manner}
    removed = [entry["file_id"] for entry in known.values() if entry["file_id"] not in entries]

    with transaction(connection):
        if removed:
            engine.remove_files(connection, log, removed)
            of_files = f"from raw.file_slots where file_id in (select unnest({removed}))"
            connection.execute(f"insert into state.removed_slots select distinct log, slot {of_files}")
            connection.execute(f"delete {of_files}")
        if unread:
            require_valid_format(connection, log, settings.timestamp_format)
            for file_id, names in engine.add_files(connection, reading, unread).items():
                entries[file_id]["columns"] = [*names, *unread[file_id].hive_values]
        connection.register("entries", pa.Table.from_pylist(list(entries.values()), FILES_SCHEMA))
        connection.execute(f"delete from state.files where log = '{log}'; insert into state.files from entries")
        require_columns(connection, engine.project, log)
        require_readable_dates(connection, log)
        if removed or unread:
            connection.execute("update state.progress set built_plan = null")
    return len(entries), len(unread), len(removed)
