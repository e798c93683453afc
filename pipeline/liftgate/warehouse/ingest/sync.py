"""Bringing a raw table in line with its log's files, reading only those that are new or changed."""

import hashlib
import json
from dataclasses import dataclass

import pyarrow as pa

from liftgate.design.digests import digest
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.project import Project
from liftgate.logs.files import LogFile, find_files
from liftgate.logs.records import Forgotten, read_records
from liftgate.warehouse.ingest.readers import Files, blaming, read_batches
from liftgate.warehouse.ingest.requirements import (
    doubts,
    require_columns,
    require_readable_dates,
    require_valid_format,
)
from liftgate.warehouse.ingest.typed_rows import FORGOTTEN_BY, TypedRows
from liftgate.warehouse.working import Connection, fetch_dicts, scalar, transaction

FILES_SCHEMA = pa.schema(
    {"log": pa.string(), "file_id": pa.int32()}
    | dict.fromkeys(("label", "stamp", "checksum", "read_as"), pa.string())
    | {"columns": pa.list_(pa.string())}
)
# For the models that are refreshed in part. Those of scores are built whole.
REMOVED_KEYS = {
    "exposures": "user_key",
    "model_calls": "invocation_key, row_key",
    "tool_calls": "invocation_key, row_key",
    "outcomes": "user_key, row_key",
    "trials": "invocation_key",
}


@dataclass(frozen=True)
class Ingested:
    files: int
    files_read: int
    files_removed: int
    rows: int
    unusable_rows: int
    doubts: list[str]


def sync_log(connection: Connection, project: Project, log: str) -> Ingested:
    """All or nothing: after an error the table is as it was."""
    attributes = {"exposures": project.attribute_columns, "tool_calls": project.argument_names}.get(log, [])
    records = read_records(project.folder, Forgotten) if log in FORGOTTEN_BY else []
    forgotten = [(one.salt, one.hash) for one in records]
    read_as = json.dumps([project.settings.of_log(log).model_dump(exclude={"path"}), attributes, digest(forgotten)])
    known = {row["label"]: row for row in fetch_dicts(connection, f"from state.files where log = '{log}'")}
    # Ids only rise, so that the files above the last finished run's id are the new ones.
    last_id = "select greatest(last_file_id, (select max(file_id) from state.files)) from state.progress"
    next_id = scalar(connection, last_id) + 1
    entries = {}
    unread: Files = {}
    for file in find_files(project, log):
        entry = known.get(file.label)
        checksum = entry["checksum"] if entry and entry["stamp"] == file.stamp else _checksum(file)
        if not entry or (entry["checksum"], entry["read_as"]) != (checksum, read_as):
            entry = {"log": log, "file_id": next_id + len(unread), "label": file.label, "columns": []}
            unread[entry["file_id"]] = file
        entries[entry["file_id"]] = entry | {"stamp": file.stamp, "checksum": checksum, "read_as": read_as}
    removed = [entry["file_id"] for entry in known.values() if entry["file_id"] not in entries]

    with transaction(connection):
        if removed:
            _remove(connection, log, removed)
        if unread:
            for file_id, names in _add(connection, project, log, unread, attributes, forgotten).items():
                entries[file_id]["columns"] = [*names, *unread[file_id].hive_values]
        connection.register("entries", pa.Table.from_pylist(list(entries.values()), FILES_SCHEMA))
        connection.execute(f"delete from state.files where log = '{log}'; insert into state.files from entries")
        require_columns(connection, project, log)
        require_readable_dates(connection, log)
        if removed or unread:
            connection.execute("update state.progress set built_plan = null")
    rows, unusable = connection.execute(f"""
        select coalesce(sum(row_count), 0), coalesce(sum(row_count) filter (problem is not null), 0)
        from raw.file_slots where log = '{log}'
    """).fetchall()[0]
    return Ingested(len(entries), len(unread), len(removed), rows, unusable, list(doubts(connection, project, log)))


def _checksum(file: LogFile) -> str:
    with blaming({0: file}), file.path.open("rb") as opened:
        return hashlib.file_digest(opened, lambda: hashlib.sha1(usedforsecurity=False)).hexdigest()


def _remove(connection: Connection, log: str, file_ids: list[int]) -> None:
    of_files = f"file_id between {min(file_ids)} and {max(file_ids)} and file_id in (select unnest({file_ids}))"
    if log in REMOVED_KEYS:
        connection.execute(f"""
            insert into raw.removed_rows by name
            select '{log}' as log, ts_us, slot, {REMOVED_KEYS[log]} from raw.{log} where {of_files} and problem is null
        """)
    connection.execute(f"""
        delete from raw.{log} where {of_files};
        delete from raw.file_slots where {of_files};
    """)


def _add(
    connection: Connection,
    project: Project,
    log: str,
    files: Files,
    attributes: list[str],
    forgotten: list[tuple[str, str]],
) -> dict[int, list[str]]:
    settings = project.settings.of_log(log)
    require_valid_format(connection, log, settings.timestamp_format)
    names: dict[int, list[str]] = {}
    for batch in read_batches(connection, log, files, settings):
        rows = TypedRows(log, batch, settings, attributes, forgotten)
        with blaming(batch.files):
            if "user_id" in LOG_COLUMNS[log]:
                # Users are numbered rather than hashed, so that no collision can ever merge two.
                connection.execute(f"""
                    insert into raw.users
                    select (select count(*) from raw.users) + row_number() over (), user_id
                    from ({rows.user_ids()}) anti join raw.users using (user_id)
                """)
            connection.execute(f"insert into raw.{log} by name {rows.raw_rows()}")
        names |= batch.names
    connection.execute(f"""
        insert into raw.file_slots
        select '{log}', file_id, slot, problem, count(*), min(example)
        from raw.{log} where file_id >= {min(files)} group by all
    """)
    return names
