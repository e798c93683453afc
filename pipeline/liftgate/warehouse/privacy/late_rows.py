"""Rows of forgotten users that a source still has, or that arrived later.

Their exposures tell which new turns are theirs, and those turns' text stays out of the warehouse. All their rows are
taken out of the copies of outside sources. The sources themselves, and the user's own files, are left as they are.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Self

from liftgate.design.digests import digest
from liftgate.design.log_columns import USER_LOGS
from liftgate.design.project import Folder, Project
from liftgate.errors import LiftgateError
from liftgate.ingest.batches import log_batches
from liftgate.ingest.readers import blaming
from liftgate.ingest.typed_rows import Reading, TypedRows
from liftgate.logs.copies import drafting, read_copies
from liftgate.logs.files import LogFile, find_files
from liftgate.logs.forgotten import add_late_turns, forgotten_hashes
from liftgate.logs.records import Forgotten, record_files
from liftgate.warehouse.privacy.editing import Dropped, EditableFile
from liftgate.warehouse.privacy.reading import connected
from liftgate.warehouse.readings import read_as
from liftgate.warehouse.working import Connection


@dataclass
class Checks:
    """It saves a run from searching the same files again."""

    done: dict[str, list[str]] = field(default_factory=dict)
    """By log, it has a digest of each file's stamp and of how it was searched."""
    trimmed: list[str] = field(default_factory=list)
    """These are the names of the copies that lack rows which their source has."""

    @classmethod
    def read(cls, folder: Folder) -> Self:
        path = folder.copies / "checks.json"
        return cls(**json.loads(path.read_bytes())) if path.exists() else cls()

    def save(self, folder: Folder) -> None:
        with drafting(folder.copies / "checks.json") as draft:
            draft.write_text(json.dumps(asdict(self)))


def discard_trimmed_copies(folder: Folder) -> None:
    """An erasure writes a copy back to its store, so it needs that copy whole."""
    if (checks := Checks.read(folder)).trimmed:
        for name in checks.trimmed:
            (folder.copies / "files" / name).unlink(missing_ok=True)
        Checks(checks.done).save(folder)


def keep_out_late_rows(project: Project, log: str) -> list[str]:
    """Call it before the log is read, with the run's lock. Return a warning for each copy that keeps such rows."""
    folder, has_text = project.folder, log in ("transcripts", "scores")
    if not record_files(folder, Forgotten):
        return []
    if not (read_copies(folder, log) or (has_text and find_files(project, log))):
        return []
    checks, warnings = Checks.read(folder), list[str]()
    # The exposures come first, because they tell whose the turns are.
    for name in [log] if log in USER_LOGS else ["exposures", log]:
        units = project.unit_columns if name in ("exposures", "outcomes") else []
        reading = Reading(name, project.settings.of_log(name), [], forgotten_hashes(folder, name), units=units)
        files = [file for file in find_files(project, name) if file.is_copy or name == "exposures"]
        warnings = list(_check(project, reading, files, checks))
    return warnings


def _check(project: Project, reading: Reading, files: list[LogFile], checks: Checks) -> Iterator[str]:
    manner, done = read_as(reading), set(checks.done.get(reading.log, ()))
    keys = {file: digest(manner, file.label, file.stamp) for file in files}
    if not (new := [file for file in files if keys[file] not in done]):
        return
    with connected(project) as connection:
        holding, turns = _search(connection, reading, new)
        add_late_turns(project.folder, turns)
        copies = [file for file in holding if file.is_copy]
        checks.trimmed = sorted({*checks.trimmed, *(file.path.name for file in copies)})
        checks.save(project.folder)
        for file in copies:
            # It has a new stamp, or it still has the rows. Either way it is searched again.
            del keys[file]
            try:
                _trim(connection, reading, file)
            except LiftgateError as error:
                yield f"A forgotten user's rows stay in .liftgate/copies, and reach no result. {error}"
    checks.done[reading.log] = list(keys.values())
    checks.save(project.folder)


def _search(connection: Connection, reading: Reading, files: list[LogFile]) -> tuple[list[LogFile], list[str]]:
    """Return the files that have forgotten rows. Of exposures, also return the turns that no other user shares."""
    turn = "invocation_id" if reading.log == "exposures" else "null"
    connection.execute("create table seen (file_id int, turn text, is_forgotten bool)")
    for batch in log_batches(connection, reading.log, dict(enumerate(files)), reading.settings, reading.further):
        with blaming(batch.files):
            rows = TypedRows(reading, batch).with_forgotten()
            connection.execute(f"insert into seen select distinct file_id, {turn}, is_forgotten from ({rows})")
    holding = connection.execute("select distinct file_id from seen where is_forgotten order by 1").fetchall()
    turns = connection.execute("""
        select turn from seen where turn in (select turn from seen where is_forgotten)
        group by turn having bool_and(is_forgotten)
    """).fetchall()
    return [files[file_id] for (file_id,) in holding], [turn for (turn,) in turns]


def _trim(connection: Connection, reading: Reading, file: LogFile) -> None:
    editable = EditableFile(connection, reading.log, file, reading.settings, reading.further)
    rows = TypedRows(reading, editable.batch).with_forgotten()
    marks = connection.execute(f"select is_forgotten from ({rows}) where malformed is null").fetchall()
    editable.save(Dropped([row for row, (is_forgotten,) in enumerate(marks) if is_forgotten]), {}, upload=False)
