"""Turning traces into rows of the logs, as they arrive.

Each file is read once, into a table of records. A turn is made from all its records, whichever files brought them. The
rows are stored by the hour in which their turn began, and an hour is made again when its records change.
"""

import json
import pickle
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection as Connection

from liftgate.agent.redaction.transcripts import TranscriptFilter, checked_patterns, unredacted
from liftgate.design.digests import digest
from liftgate.design.project import Folder, Project
from liftgate.ingest.database import OFFLINE, out_of_room
from liftgate.logs import importers
from liftgate.logs.copies import Copies, copy_path, drafting
from liftgate.logs.files import TRACES_LABEL
from liftgate.logs.importers.formats import blaming, importer
from liftgate.logs.importers.runs import Importing, passed_over_sentences
from liftgate.logs.stores import download
from liftgate.logs.writer import to_table
from liftgate.sources.objects import ending_of

RECORDS_AT_ONCE, TURNS_IN_A_FILE = 10_000, 20_000
SCHEMA = """
    create table if not exists files (id text, passed_over text);
    create table if not exists records (file text, format text, key text, hour text, record blob);
    create table if not exists hours (hour text, version text, copies text, passed_over text)
"""


@dataclass(frozen=True)
class TraceFile:
    label: str
    format: str
    stamp: object
    path: Path | None = None
    """None for an object in a store, whose label is its address."""

    @property
    def id(self) -> str:
        return digest(self.label, self.format, self.stamp)


def discard_traces(folder: Folder) -> None:
    shutil.rmtree(folder.copies / "traces", ignore_errors=True)


def copy_traces(project: Project, files: Sequence[TraceFile]) -> tuple[dict[str, Copies], list[str]]:
    """Returns each log's copies, and what was passed over."""
    if not files:
        discard_traces(project.folder)
        return {}, []
    with _connected(project) as connection:
        _read_new(project, connection, files)
        _make_hours(project, connection)
        copies: dict[str, Copies] = defaultdict(dict)
        for (listed,) in connection.execute("select copies from hours order by hour").fetchall():
            for log, label, name in json.loads(listed):
                copies[log][label] = project.folder.copies / "files" / name
        counts = connection.execute("select passed_over from files union all select passed_over from hours").fetchall()
    passed_over = sum((Counter(json.loads(text)) for (text,) in counts), Counter[str]())
    return copies, [f"In the traces: {sentence}" for sentence in passed_over_sentences(passed_over)]


@contextmanager
def _connected(project: Project) -> Iterator[Connection]:
    """What was read by other code or under other settings is read again."""
    code = [path.read_text() for path in sorted([Path(__file__), *Path(importers.__file__).parent.glob("*.py")])]
    manner = digest(code, duckdb.__version__, project.settings.traces.model_dump(exclude={"path", "format"}))
    if not (path := project.folder.copies / "traces" / f"read_{manner}.duckdb").exists():
        discard_traces(project.folder)
        path.parent.mkdir(parents=True)
    try:
        with duckdb.connect(path, config={**OFFLINE, "memory_limit": project.settings.memory_limit or "2GB"}) as opened:
            yield opened.execute(SCHEMA)
    except duckdb.OperationalError as error:
        raise out_of_room(error) from None


def _read_new(project: Project, connection: Connection, files: Sequence[TraceFile]) -> None:
    known = {id_ for (id_,) in connection.execute("select id from files").fetchall()}
    connection.begin()
    if gone := list(known - {file.id for file in files}):
        connection.execute("delete from records where file in (select unnest(?))", [gone])
        connection.execute("delete from files where id in (select unnest(?))", [gone])
    read: list[dict[str, str]] = []

    def records() -> Iterator[dict[str, Any]]:
        for file in (file for file in files if file.id not in known):
            importing, source = Importing(texts=project.settings.traces.transcripts), {"file": file.id}
            with _on_disk(project.folder, file) as path, blaming(file.label, file.format):
                for one in importer(file.format).read(path, importing):
                    place = {"format": file.format, "key": one.key, "hour": f"{one.began:%Y-%m-%d %H}:00"}
                    yield source | place | {"record": pickle.dumps(one)}
            read.append({"id": file.id, "passed_over": json.dumps(importing.passed_over)})

    _insert(connection, "records", records())
    _insert(connection, "files", read)
    connection.commit()


def _insert(connection: Connection, table: str, rows: Iterable[dict[str, Any]]) -> None:
    left = iter(rows)
    while part := list(islice(left, RECORDS_AT_ONCE)):
        connection.register("part", pa.Table.from_pylist(part))
        connection.execute(f"insert into {table} by name from part")


@contextmanager
def _on_disk(folder: Folder, file: TraceFile) -> Iterator[Path]:
    """No copy of an object is kept, because it has whole prompts."""
    if file.path:
        yield file.path
        return
    try:
        download(file.label, path := folder.copies / "traces" / f"download{ending_of(file.label)}")
        yield path
    finally:
        path.unlink(missing_ok=True)


def _make_hours(project: Project, connection: Connection) -> None:
    hours = connection.execute("select hour, copies from hours").fetchall()
    files = project.folder.copies / "files"
    lost = [hour for hour, listed in hours if not all((files / name).exists() for *_, name in json.loads(listed))]
    connection.execute("delete from hours where hour in (select unnest(?::text[]))", [lost])
    connection.execute("""
        create temp table turns as
        select format, key, min(hour) as hour, sum(hash(file)) as sum from records group by all;
        create temp table wanted as select hour, sum(hash(key, sum))::text as version from turns group by all;
        delete from hours where (hour, version) not in (select (hour, version) from wanted)
    """)
    connection.execute("""
        select turns.hour, version, format, key, list(record order by records.rowid)
        from wanted anti join hours using (hour) join turns using (hour) join records using (format, key)
        group by all order by turns.hour, format, key
    """)
    turns = (turn for part in iter(lambda: connection.fetchmany(1000), []) for turn in part)
    with closing(TranscriptFilter(checked_patterns(project.settings.traces.redact))) as privacy:
        by_hour = groupby(turns, lambda turn: turn[:2])
        made = [_make_hour(project, privacy, hour, version, own) for (hour, version), own in by_hour]
    _insert(connection, "hours", made)


def _make_hour(
    project: Project, privacy: TranscriptFilter, hour: str, version: str, turns: Iterator[Any]
) -> dict[str, str]:
    settings, copies, number = project.settings.traces, [], 0
    importing = Importing(settings.experiment, texts=settings.transcripts)
    while part := list(islice(turns, TURNS_IN_A_FILE)):
        rows, number = defaultdict[str, list[dict[str, Any]]](list), number + 1
        label = f"{TRACES_LABEL}{hour}" + f", part {number}" * (number > 1)
        for *_, format_, key, records in part:
            with blaming(f"{label}, {key}", format_):
                for run in importer(format_).gather(map(pickle.loads, records), importing):
                    for row in run.rows.get("exposures", ()):
                        # A turn from before the test, or of a user outside it, is history.
                        row["experiment"] = row["experiment"] if row["arm"] else None
                    for log, own in run.rows.items():
                        rows[log] += [privacy.redacted(unredacted(row)) for row in own] if log == "transcripts" else own
        for log, own in rows.items():
            with drafting(path := copy_path(project.folder, label, (log, version))) as draft:
                pq.write_table(to_table(log, own), draft, compression="zstd")
            copies.append((log, label, path.name))
    passed_over = json.dumps(importing.passed_over)
    return {"hour": hour, "version": version, "copies": json.dumps(copies), "passed_over": passed_over}
