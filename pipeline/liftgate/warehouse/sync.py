"""Bringing a raw table in line with its log's files, reading only those that are new or changed."""

from dataclasses import dataclass, field

import pyarrow as pa

from liftgate.ingest.readers import Files
from liftgate.ingest.typed_rows import EXCLUDED, Reading
from liftgate.logs.files import LogFile
from liftgate.sql import literal
from liftgate.warehouse import steps
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.privacy.late_rows import keep_out_late_rows
from liftgate.warehouse.readings import FILES_SCHEMA, read_as, reading_of
from liftgate.warehouse.requirements import (
    log_warnings,
    require_columns,
    require_expression_columns,
    require_readable_dates,
    require_valid_format,
)
from liftgate.warehouse.working import Connection, scalar, transaction


@dataclass(frozen=True)
class Ingested:
    files: int
    files_read: int
    files_removed: int
    rows: int
    unusable_rows: int
    warnings: list[str]


@dataclass
class _Changes:
    """How a log's files differ from those that were read, by file id. A changed file is both removed and unread."""

    unread: Files = field(default_factory=dict)
    checksums: dict[int, str] = field(default_factory=dict)
    """Of the unread files."""
    touched: dict[int, str] = field(default_factory=dict)
    """The new stamps of files that were saved again with the same bytes."""
    removed: list[int] = field(default_factory=list)


def sync_log(engine: Engine, log: str) -> Ingested:
    """All or nothing: after an error the table is as it was."""
    warnings = keep_out_late_rows(engine.project, log)
    with engine.connect() as connection:
        files, read, removed = _sync_files(engine, connection, reading_of(engine.project, log))
        rows, unusable = connection.execute(f"""
            select coalesce(sum(row_count), 0), coalesce(sum(row_count) filter (problem != '{EXCLUDED}'), 0)
            from raw.file_slots where log = '{log}'
        """).fetchall()[0]
        return Ingested(files, read, removed, rows, unusable, [*warnings, *log_warnings(engine, connection, log)])


def _sync_files(engine: Engine, connection: Connection, reading: Reading) -> tuple[int, int, int]:
    """Returns how many files there are, how many were read, and how many were removed."""
    log, settings = reading.log, reading.settings
    manner, files = read_as(reading), engine.find_files(log)
    changes = _changes(engine, connection, log, manner, files)
    with transaction(connection):
        if changes.removed:
            _remove(engine, connection, log, changes.removed)
        if changes.touched:
            connection.register(
                "touched", pa.table({"id": list(changes.touched), "new": list(changes.touched.values())})
            )
            connection.execute("update state.files set stamp = touched.new from touched where file_id = touched.id")
        if changes.unread:
            require_valid_format(connection, log, settings.timestamp_format)
            names = engine.add_files(connection, reading, changes.unread)
            entries = [
                {"log": log, "file_id": file_id, "label": file.label, "stamp": file.stamp}
                | {"checksum": changes.checksums[file_id], "read_as": manner}
                | {"columns": [*names[file_id], *file.hive_values] if file_id in names else []}
                for file_id, file in changes.unread.items()
            ]
            connection.register("entries", pa.Table.from_pylist(entries, FILES_SCHEMA))
            connection.execute("insert into state.files from entries")
        require_columns(connection, engine.project, log)
        require_expression_columns(connection, engine.project, log)
        require_readable_dates(connection, log)
        if changes.removed or changes.unread:
            steps.mark_stale(connection, steps.MODELS)
    return len(files), len(changes.unread), len(changes.removed)


def _changes(engine: Engine, connection: Connection, log: str, manner: str, files: list[LogFile]) -> _Changes:
    """Opens only the files whose stamp is new."""
    known = connection.execute(
        f"select label, file_id, stamp, checksum, read_as = {literal(manner)} from state.files where log = '{log}'"
    ).fetchall()
    by_label = {label: entry for label, *entry in known}
    # Ids only rise, so that the files above the last finished run's id are the new ones.
    taken = "select file_id from state.files union all select file_id from state.spark_removed"
    next_id = 1 + scalar(
        connection, f"select greatest(last_file_id, (select max(file_id) from ({taken}))) from state.progress"
    )
    changes, kept = _Changes(), set()
    for file in files:
        file_id, stamp, old_checksum, is_read_alike = by_label.get(file.label, (0, "", "", False))
        checksum = old_checksum if stamp == file.stamp else engine.checksum(file)
        if is_read_alike and checksum == old_checksum:
            kept.add(file_id)
            if stamp != file.stamp:
                changes.touched[file_id] = file.stamp
        else:
            new_id = next_id + len(changes.unread)
            changes.unread[new_id], changes.checksums[new_id] = file, checksum
    changes.removed = [file_id for _, file_id, *_ in known if file_id not in kept]
    return changes


def _remove(engine: Engine, connection: Connection, log: str, file_ids: list[int]) -> None:
    engine.remove_files(connection, log, file_ids)
    of_files = f"where file_id in (select unnest({file_ids}))"
    connection.execute(f"""
        insert into state.removed_slots select distinct log, slot from raw.file_slots {of_files};
        delete from raw.file_slots {of_files};
        delete from state.files {of_files}
    """)
