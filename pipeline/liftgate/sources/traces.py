"""Turning traces into rows of the logs, as they arrive.

Each file is read once, into a table of records. A turn is made from all its records, whichever files brought them. The
rows are stored by the hour in which their turn began, and an hour is made again when its records change.
A record's text is redacted before it is stored, and the turns of forgotten users are left blank.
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

from liftgate.agent.redaction.transcripts import TranscriptFilter, checked_patterns
from liftgate.design.digests import digest
from liftgate.design.project import Folder, Project
from liftgate.ingest.database import OFFLINE, out_of_room
from liftgate.logs.copies import Copies, copy_path, drafting
from liftgate.logs.files import TRACES_LABEL
from liftgate.logs.forgotten import ForgottenIds, add_late_turns
from liftgate.logs.importers.formats import MISREADINGS, blaming, importer, redacted, without_forgotten
from liftgate.logs.importers.runs import Importing, Invocation, Redact, passed_over_sentences
from liftgate.logs.importers.trace_rows import redact_rows, tables_of
from liftgate.logs.marks import PROBLEM
from liftgate.logs.records import Forgotten, read_records
from liftgate.logs.stores import download
from liftgate.logs.values import as_id, encodable
from liftgate.sources.collected import read_collected
from liftgate.sources.objects import ending_of
from liftgate.sql import literal

RECORDS_AT_ONCE, TURNS_IN_A_FILE = 10_000, 20_000
# A run refuses a log in which an invocation id has this many sessions.
SHARING_SESSIONS = 10
SHARED_ID = "its invocation_id is in many sessions: give each turn an id of its own"
SCHEMA = """
    create table if not exists files (id text, passed_over text);
    create table if not exists records (
        file text, format text, key text, hour text, record blob, is_blank bool, turn text, person text, session text
    );
    create table if not exists hours (hour text, version text, copies text, passed_over text)
"""


@dataclass(frozen=True)
class TraceFile:
    label: str
    format: str
    stamp: object
    path: Path | None = None
    """None for an object in a store, whose label is its address."""
    is_collected: bool = False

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
    records = read_records(project.folder, Forgotten)
    path, forgotten = _database(project, records), ForgottenIds(records)
    with closing(TranscriptFilter(checked_patterns(project.settings.traces.redact))) as privacy:
        with _connected(project, path) as connection:
            _read_new(project, connection, files, forgotten, privacy.text)
            draft = _without_late_spans(project.folder, connection, forgotten)
        if draft:
            draft.replace(path)
        with _connected(project, path) as connection:
            _make_hours(project, connection, privacy.text)
            return _copies(project, connection)


def _copies(project: Project, connection: Connection) -> tuple[dict[str, Copies], list[str]]:
    copies: dict[str, Copies] = defaultdict(dict)
    for (listed,) in connection.execute("select copies from hours order by hour").fetchall():
        for log, label, name in json.loads(listed):
            copies[log][label] = project.folder.copies / "files" / name
    counts = connection.execute("select passed_over from files union all select passed_over from hours").fetchall()
    passed_over = sum((Counter(json.loads(text)) for (text,) in counts), Counter[str]())
    return copies, [f"In the traces: {sentence}" for sentence in passed_over_sentences(passed_over)]


def _database(project: Project, forgotten: Sequence[Forgotten]) -> Path:
    """What was read by other code, under other settings or before someone was forgotten is read again."""
    package = Path(__file__).parents[1]
    sources = [Path(__file__), *package.glob("logs/**/*.py"), *package.glob("agent/redaction/*.py")]
    code = [path.read_text() for path in sorted(sources)]
    settings = project.settings.traces.model_dump(exclude={"path", "format"})
    manner = digest(
        code, duckdb.__version__, settings, sorted(project.span_attributes), [record.hash for record in forgotten]
    )
    if not (path := project.folder.copies / "traces" / f"read_{manner}.duckdb").exists():
        discard_traces(project.folder)
        path.parent.mkdir(parents=True)
    # A run that was killed may have left these.
    for draft in path.parent.glob("_*"):
        draft.unlink()
    return path


@contextmanager
def _connected(project: Project, path: Path) -> Iterator[Connection]:
    try:
        with duckdb.connect(path, config={**OFFLINE, "memory_limit": project.settings.memory_limit or "2GB"}) as opened:
            yield opened.execute(SCHEMA)
    except duckdb.OperationalError as error:
        raise out_of_room(error) from None


def _read_new(
    project: Project, connection: Connection, files: Sequence[TraceFile], forgotten: ForgottenIds, redact: Redact
) -> None:
    known = {id_ for (id_,) in connection.execute("select id from files").fetchall()}
    connection.begin()
    if gone := list(known - {file.id for file in files}):
        connection.execute("delete from records where file in (select unnest(?))", [gone])
        connection.execute("delete from files where id in (select unnest(?))", [gone])
    read: list[dict[str, str]] = []
    late_turns = set[str]()

    def rows() -> Iterator[dict[str, Any]]:
        for file in (file for file in files if file.id not in known):
            importing = Importing(texts=project.settings.traces.transcripts, attributes=project.span_attributes)
            with _on_disk(project.folder, file) as path, blaming(file.label, file.format):
                records = (read_collected if file.is_collected else importer(file.format).read)(path, importing)
                while part := list(islice(records, RECORDS_AT_ONCE)):
                    if forgotten:
                        part, turns = without_forgotten(file.format, part, forgotten)
                        late_turns.update(turns)
                    yield from (_row(file.id, file.format, record) for record in redacted(part, redact))
            read.append({"id": file.id, "passed_over": json.dumps(importing.passed_over)})

    _insert(connection, "records", rows())
    _insert(connection, "files", read)
    add_late_turns(project.folder, late_turns)
    connection.commit()


def _row(file_id: str, format_: str, record: Any) -> dict[str, Any]:
    ids = (None if value is None else as_id(encodable(value)) for value in record.ids)
    place = {"file": file_id, "format": format_, "key": record.key, "hour": f"{record.began:%Y-%m-%d %H}:00"}
    named = dict(zip(("turn", "person", "session"), ids, strict=True))
    return place | named | {"record": pickle.dumps(record), "is_blank": record.is_blank}


def _without_late_spans(folder: Folder, connection: Connection, forgotten: ForgottenIds) -> Path | None:
    """Blank the spans of forgotten turns that were read apart from those which name the user.

    A database keeps the bytes of what is deleted from it, so this returns a new one, if there were any such spans.
    """
    outdated, rows = list[int](), list[dict[str, Any]]()
    for format_, row_ids, file_ids, pickles in connection.execute("""
        select format, list(rowid order by rowid), list(file order by rowid), list(record order by rowid) from records
        where key in (select key from records where is_blank) group by format, key having not bool_and(is_blank)
    """).fetchall():
        records = list(map(pickle.loads, pickles))
        kept, turns = without_forgotten(format_, records, forgotten)
        add_late_turns(folder, turns)
        by_id = {(type(record), record.id): record for record in kept}
        for row_id, file_id, record in zip(row_ids, file_ids, records, strict=True):
            if not (new := by_id.get((type(record), record.id))) or new.is_blank != record.is_blank:
                outdated.append(row_id)
                if new:
                    rows.append(_row(file_id, format_, new))
    if not outdated:
        return None
    draft = folder.copies / "traces" / "_draft.duckdb"
    connection.execute(f"""
        attach {literal(str(draft))} as draft;
        create table draft.files as from files;
        create table draft.hours as from hours;
        create table draft.records as from records where rowid not in (select unnest({outdated}))
    """)
    _insert(connection, "draft.records", rows)
    connection.execute("checkpoint draft; detach draft")
    return draft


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
        download(file.label, path := folder.copies / "traces" / f"_download{ending_of(file.label)}")
        yield path
    finally:
        path.unlink(missing_ok=True)


def _make_hours(project: Project, connection: Connection, redact: Redact) -> None:
    hours = connection.execute("select hour, copies from hours").fetchall()
    files = project.folder.copies / "files"
    lost = [hour for hour, listed in hours if not all((files / name).exists() for *_, name in json.loads(listed))]
    connection.execute("delete from hours where hour in (select unnest(?::text[]))", [lost])
    shared = _shared_ids(project, connection)
    connection.execute("""
        create temp table turns as
        select format, key, min(hour) as hour, sum(hash(file, coalesce(turn in (from shared), false))) as sum
        from records group by all;
        create temp table wanted as select hour, sum(hash(key, sum))::text as version from turns group by all;
        delete from hours where (hour, version) not in (select (hour, version) from wanted)
    """)
    connection.execute("""
        select turns.hour, version, format, key, list(record order by records.rowid)
        from wanted anti join hours using (hour) join turns using (hour) join records using (format, key)
        group by all order by turns.hour, format, key
    """)
    turns = (turn for part in iter(lambda: connection.fetchmany(1000), []) for turn in part)
    by_hour = groupby(turns, lambda turn: turn[:2])
    made = [_make_hour(project, redact, shared, hour, version, group) for (hour, version), group in by_hour]
    _insert(connection, "hours", made)


def _shared_ids(project: Project, connection: Connection) -> set[str]:
    """Return the invocation ids, such as `turn-1`, whose calls have no one owner. They are put in the table shared."""
    query = f"""
        create temp table shared as
        with traces as (select format, key, min(person) as person, min(session) as session from records group by all)
        select turn from records join traces using (format, key)
        where turn is not null and turn not in (select unnest(?::text[])) group by turn
        having count(distinct (coalesce(records.person, traces.person), coalesce(records.session, traces.session)))
            >= {SHARING_SESSIONS}
    """
    connection.execute(query, [list(project.settings.of_log("exposures").null_values)])
    return {turn for (turn,) in connection.execute("from shared").fetchall()}


def _make_hour(
    project: Project, redact: Redact, shared: set[str], hour: str, version: str, turns: Iterator[Any]
) -> dict[str, str]:
    settings, copies, numbers = project.settings.traces, [], Counter[str]()
    importing = Importing(settings.experiment, texts=settings.transcripts, attributes=project.span_attributes)
    while part := list(islice(turns, TURNS_IN_A_FILE)):
        rows = defaultdict[str, list[dict[str, Any]]](list)
        for run in (run for *_, format_, _, records in part for run in _gathered(format_, records, importing)):
            for row in run.rows.get("exposures", ()):
                # A turn from before the test, or of a user outside it, is history.
                row["experiment"] = row["experiment"] if row["arm"] else None
                if shared and as_id(encodable(run.id)) in shared:
                    row[PROBLEM] = SHARED_ID
            # Again, because only now is the user known whose id must be taken out.
            redact_rows(run, redact)
            for log, added in run.rows.items():
                rows[log] += added
        for log, table in ((name, made) for name, added in rows.items() for made in tables_of(name, added)):
            numbers[log] += 1
            label = f"{TRACES_LABEL}{hour}, part {numbers[log]}" if numbers[log] > 1 else f"{TRACES_LABEL}{hour}"
            with drafting(path := copy_path(project.folder, label, (log, version))) as draft:
                pq.write_table(table, draft, compression="zstd")
            copies.append((log, label, path.name))
    passed_over = json.dumps(importing.passed_over)
    return {"hour": hour, "version": version, "copies": json.dumps(copies), "passed_over": passed_over}


def _gathered(format_: str, pickles: list[bytes], importing: Importing) -> list[Invocation]:
    try:
        return list(importer(format_).gather(map(pickle.loads, pickles), importing))
    except MISREADINGS:
        importing.passed_over["traces whose values cannot be made into turns"] += 1
        return []
