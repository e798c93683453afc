"""Opening Parquet, JSON Lines and CSV files as relations. Dialects and decoding are DuckDB's job."""

import glob
import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection as Connection

from liftgate.design.log_columns import column_key
from liftgate.design.settings import LogSettings
from liftgate.errors import LiftgateError
from liftgate.ingest import stray_quotes, text_files
from liftgate.ingest.database import out_of_room
from liftgate.logs.files import LogFile
from liftgate.sql import first_line, identifier, literal

TEXT_OPTIONS = f"max_line_size = {text_files.MAX_LINE_BYTES}, hive_partitioning = false"
# The first group is what to keep: an escaped backslash, or both halves of a character.
HALVES = r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f].."
LATE_ESCAPE = 'it writes a quote as \\", which the first rows of the file do not. Write each such quote as ""'
MAX_COLUMNS = 1_000
# Limits on one batch, so that memory does not grow with the logs. A larger file is a batch of its own.
BATCH_BYTES = 256 * 2**20
BATCH_FILES = 2_000
SMALL_FILE_BYTES = 32 * 2**10
FORMATS = {".parquet": "parquet", ".pq": "parquet", ".csv": "csv", ".tsv": "csv"}
FORMATS |= dict.fromkeys((".jsonl", ".ndjson", ".json"), "json")

Files = dict[int, LogFile]
"""Files by their id in the warehouse."""


@dataclass(frozen=True)
class Column:
    name: str
    sql: str
    type: str = "VARCHAR"
    is_json: bool = False
    """Whether numbers in its text are written as JSON writes them."""

    @property
    def may_be_number(self) -> bool:
        """Whether text made of it may have been a number, which has a decimal point whatever the settings say."""
        return self.is_json or self.type != "VARCHAR"


@dataclass(frozen=True)
class Batch:
    """Files that one query reads. The relation has `file_id`, `malformed` and `line`, and what the columns name."""

    format: str
    files: Files
    relation: str
    columns: list[Column]
    names: dict[int, list[str]]
    """The columns that each file really has, with the nested ones."""
    nested: list[Column] = field(default_factory=list)
    computed: dict[str, Column] = field(default_factory=dict)
    """By their key."""

    @cached_property
    def alike_files(self) -> list[list[int]]:
        """Groups of files that have the same columns, and the same values from their folders."""
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for file_id, file in self.files.items():
            groups[tuple(self.names.get(file_id, ())), tuple(file.hive_values.items())].append(file_id)
        return list(groups.values())


def read_batches(
    connection: Connection, log: str | None, files: Files, settings: LogSettings, expected: Iterable[str] = ()
) -> Iterator[Batch]:
    """A batch can be read until the next is asked for. A header is known by some of the `expected` columns."""
    keys = set(map(column_key, expected))
    # The zone of times that name none.
    connection.execute(f"set timezone = {literal(settings.timezone)}")
    sizes = {file_id: file.path.stat().st_size for file_id, file in files.items()}
    with_bytes = {file_id: file for file_id, file in files.items() if sizes[file_id]}
    for format_, group in _grouped(with_bytes, file_format).items():
        for part in _parts(group, sizes):
            if format_ == "parquet":
                yield from _parquet_batches(connection, part, sizes)
                continue
            with _in_utf8(connection, log, part, settings.encoding) as texts:
                reader = partial(_csv_batches, expected=keys) if format_ == "csv" else _json_batches
                for batch in reader(connection, log, texts):
                    yield replace(batch, files={file_id: part[file_id] for file_id in batch.files})


def _parts(files: Files, sizes: dict[int, int]) -> Iterator[Files]:
    """In the files' order, which is usually that of time."""
    part: Files = {}
    part_bytes = 0
    for file_id, file in files.items():
        if part and (len(part) == BATCH_FILES or part_bytes + sizes[file_id] > BATCH_BYTES):
            yield part
            part, part_bytes = {}, 0
        part[file_id] = file
        part_bytes += sizes[file_id]
    yield part


@contextmanager
def blaming(files: Files, fix: str = "Replace the file, or start its name with _ to skip it.") -> Iterator[None]:
    """Turns a reader's error into one that names the file."""
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise out_of_room(error) from None
    except (duckdb.Error, pa.ArrowException, OSError, UnicodeError, EOFError, zlib.error) as error:
        if "Could not write" in str(error):
            raise out_of_room(error) from None
        named = [file.label for file in files.values() if str(file.path) in str(error)]
        labels = named or [file.label for file in files.values()]
        place = labels[0] if len(labels) == 1 else f"One of {len(labels)} files from {labels[0]} to {labels[-1]}"
        raise LiftgateError(f"{place}: cannot be read ({first_line(error)}). {fix}") from None


def _grouped(files: Files, key: Callable[[LogFile], Hashable]) -> dict[Hashable, Files]:
    groups: dict[Hashable, Files] = defaultdict(dict)
    for file_id, file in files.items():
        groups[key(file)][file_id] = file
    return groups


def file_format(file: LogFile) -> str:
    name = file.path.name.lower().removesuffix(".gz")
    for ending, format_ in FORMATS.items():
        if name.endswith(ending):
            return format_
    # Some warehouses export without an extension.
    with file.path.open("rb") as opened:
        start = opened.read(4)
    if start == b"PAR1" or start.startswith(b"{"):
        return "parquet" if start == b"PAR1" else "json"
    if start in text_files.WORKBOOK_STARTS:
        raise LiftgateError(f"{file.label}: {text_files.WORKBOOK}")
    raise LiftgateError(
        f"{file.label}: is not named as Parquet, JSON Lines or CSV. "
        "End its name with .parquet, .jsonl or .csv (.gz may follow the last two), or start it with _ to skip it."
    )


def _path(file: LogFile) -> str:
    # DuckDB takes every path as a pattern.
    return literal(glob.escape(str(file.path)))


def _listed(files: Files) -> tuple[str, str]:
    """The files as a reader's argument, and the SQL for the id of a row's file."""
    paths = f"[{', '.join(_path(file) for file in files.values())}]"
    return paths, f"{list(files)}[file_index::int + 1]" if len(files) > 1 else str(next(iter(files)))


def _describe(connection: Connection, files: Files, relation: str) -> list[tuple[str, str]]:
    described = [(name, type_) for name, type_, *_ in connection.execute(f"describe from {relation}").fetchall()]
    _limit_columns(files, len(described))
    return described


def _limit_columns(files: Files, count: int) -> None:
    if count > MAX_COLUMNS:
        label = next(iter(files.values())).label
        raise LiftgateError(f"{label}: has {count:,} columns, over the limit of {MAX_COLUMNS:,}. Export fewer.")


def _parquet_layout(file: LogFile) -> Hashable:
    with blaming({0: file}):
        schema = pq.read_metadata(file.path).schema
        # A column of this name hides DuckDB's own, by which files that are read together are told apart.
        alone = "file_index" in (name.lower() for name in schema.names)
        return file.label if alone else str(schema).partition("\n")[2]


def _parquet_batches(connection: Connection, files: Files, sizes: dict[int, int]) -> Iterator[Batch]:
    for group in _grouped(files, _parquet_layout).values():
        paths, file_id = _listed(group)
        source = f"read_parquet({paths}, hive_partitioning = false)"
        with blaming(group):
            described = _describe(connection, group, source)
        renamed = ", ".join(f"{identifier(name)} as c{at}" for at, (name, _) in enumerate(described))
        relation = (
            f"(select {file_id} as file_id, null::text as malformed, null::text as line, {renamed} from {source})"
        )
        if len(group) > 1 and sum(sizes[id_] for id_ in group) < len(group) * SMALL_FILE_BYTES:
            # Opening a small file costs more than its rows, so it is opened once, and typed with the others.
            with blaming(group):
                connection.execute(f"create or replace temp table staged as from {relation}")
            relation = "staged"
        yield Batch(
            "parquet",
            group,
            relation,
            [Column(name, f"c{at}", type_) for at, (name, type_) in enumerate(described)],
            {id_: [name for name, _ in described] for id_ in group},
        )


@contextmanager
def _in_utf8(connection: Connection, log: str | None, files: Files, encoding: str) -> Iterator[Files]:
    """The files, or copies of them. Those lie with the database's own scratch files, which erasing removes."""
    if encoding == "utf-8":
        yield files
        return
    scratch = Path(connection.execute("select current_setting('temp_directory')").fetchall()[0][0])
    scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=scratch) as folder:
        copies = {file_id: replace(file, path=Path(folder, f"{file_id}.txt")) for file_id, file in files.items()}
        for file_id, file in files.items():
            with blaming({file_id: file}, f"Check that it is in {encoding}, as logs.{log}.encoding says."):
                text_files.copy_as_utf8(file, encoding, copies[file_id].path)
        yield copies


@contextmanager
def _explained(log: str | None, files: Files, *, is_csv: bool) -> Iterator[None]:
    """The reader's own errors seldom name the cause, so the files are then searched for it."""
    try:
        with blaming(files):
            yield
    except LiftgateError:
        for file in files.values():
            if fault := text_files.fault_in_bytes(file, log, is_csv=is_csv):
                raise LiftgateError(f"{file.label}: {fault}") from None
        raise


def json_pointer(key: str) -> str:
    return literal("/" + key.replace("~", "~0").replace("/", "~1"))


def _stage_json(connection: Connection, log: str | None, files: Files) -> None:
    """`mended` is a line without the halves of characters that a cut text can end with, and which JSON forbids."""
    sources, lines = [], dict(files)
    for file_id, file in files.items():
        with blaming({file_id: file}):
            if text_files.is_json_array(file):
                del lines[file_id]
                sources.append(f"""
                    select {file_id} as file_id, json::varchar as line
                    from read_json_objects({_path(file)}, format = 'array', hive_partitioning = false)
                """)
    if lines:
        paths, id_sql = _listed(lines)
        # Read as lines, because DuckDB's JSON reader drops the text of a line that it cannot parse.
        sources.append(f"""
            select {id_sql} as file_id, line from read_csv(
                {paths}, columns = {{line: 'varchar'}}, auto_detect = false, header = false,
                delim = '\x1e', quote = '', escape = '', strict_mode = false, {TEXT_OPTIONS}
            )
            where regexp_matches(line, '\\S')
        """)
    connection.execute(
        "create or replace temp table staged (file_id int, line varchar, is_object boolean, mended varchar)"
    )
    with _explained(log, lines, is_csv=False), blaming(files):
        for source in sources:
            connection.execute(f"""
                insert into staged
                select file_id, line, coalesce(type, try(json_type(mended)), '') = 'OBJECT', mended from (
                    select *, case when type is null then regexp_replace(line, '{HALVES}', '\\1', 'g') end as mended
                    from (select *, try(json_type(line)) as type from ({source}))
                )
            """)


def _json_batches(connection: Connection, log: str | None, files: Files) -> Iterator[Batch]:
    _stage_json(connection, log, files)
    with blaming(files):
        keys_by_file = connection.execute("""
            select file_id, list(key order by key) from (
                select distinct file_id, unnest(keys) as key
                from (select distinct file_id, json_keys(coalesce(mended, line)) as keys from staged where is_object)
            ) group by all
        """).fetchall()
    names = dict(keys_by_file)
    for id_, found in names.items():
        _limit_columns({id_: files[id_]}, len(found))
    keys = sorted({key for found in names.values() for key in found})
    pointers = ", ".join(map(json_pointer, keys or [""]))
    yield Batch(
        "json",
        files,
        f"""(
            select file_id, line, case when not is_object then 'the line is not a JSON object' end as malformed,
                case when is_object then json_extract_string(coalesce(mended, line), [{pointers}]) end as fields
            from staged
        )""",
        [Column(key, f"fields[{at}]", is_json=True) for at, key in enumerate(keys, 1)],
        names,
    )


def _csv_batches(connection: Connection, log: str | None, files: Files, expected: set[str]) -> Iterator[Batch]:
    """Each file has its own dialect, but those with one header are typed together."""
    header: list[str] = []
    staged: Files = {}

    def batch() -> Batch:
        columns = [Column(name, f"c{at}") for at, name in enumerate(header)]
        return Batch("csv", staged, "staged", columns, dict.fromkeys(staged, header))

    for file_id, file in files.items():
        with _explained(log, {file_id: file}, is_csv=True):
            names = _stage_csv(connection, log, file, expected)
        if names != header:
            if staged:
                yield batch()
            header, staged = names, {}
            fields = ", ".join(f"c{at} varchar" for at in range(len(names)))
            connection.execute(
                f"create or replace temp table staged (file_id int, malformed varchar, line varchar, {fields})"
            )
        staged[file_id] = file
        with blaming({file_id: file}):
            _add_csv_rows(connection, log, file_id, names)
    yield batch()


def _add_csv_rows(connection: Connection, log: str | None, file_id: int, names: list[str]) -> None:
    if connection.execute(f"from one_file where {stray_quotes.has_line_end(names)} limit 1").fetchall():
        connection.execute(f"""
            create or replace temp table joined as {stray_quotes.joined_rows("one_file", names)};
            insert into staged (file_id, malformed, line)
            select {file_id}, '{stray_quotes.PROBLEM}', unnest(lines) from joined;
            delete from one_file where rowid in (select row_id from joined)
        """)
    connection.execute(f"""
        insert into staged select {file_id}, null, null, * from one_file
        where regexp_matches(concat(*columns(*)), '\\S');
        insert into staged (file_id, malformed, line)
        select
            {file_id},
            'the line is not valid CSV: ' || case
                when bool_or(error_type = 'INVALID ENCODING') then 'it is not UTF-8. {text_files.encoding_fix(log)}'
                when contains(min(csv_line), '\\"') then '{LATE_ESCAPE}'
                else lower(min(error_type::varchar))
            end,
            min(csv_line)
        from reject_errors where regexp_matches(csv_line, '\\S') group by line
    """)


def _stage_csv(connection: Connection, log: str | None, file: LogFile, expected: set[str]) -> list[str]:
    connection.execute(f"""
        drop table if exists reject_errors;
        drop table if exists reject_scans;
        create or replace temp table one_file as from read_csv(
            {_path(file)}, all_varchar = true, header = true, quote = '"', comment = '', store_rejects = true,
            {TEXT_OPTIONS}
        )
    """)
    names = [name for name, _ in _describe(connection, {0: file}, "one_file")]
    if expected.isdisjoint(map(column_key, names)) and (
        fault := text_files.fault_in_bytes(file, log, is_csv=True) or text_files.misplaced_header(file, expected)
    ):
        raise LiftgateError(f"{file.label}: {fault}")
    # An open quote swallows the lines after it, which could then not be counted.
    for line, has_escape in connection.execute("""
        select line, regexp_matches(csv_line, '^\\s*[^\\n]*\\\\"') from reject_errors
        where error_type = 'UNQUOTED VALUE' and regexp_matches(csv_line, '\\S.*\\n\\s*\\S') order by line limit 1
    """).fetchall():
        cause = f"is not valid CSV: {LATE_ESCAPE}" if has_escape else "opens a quote that it does not close. Close it"
        raise LiftgateError(f"{file.label}: line {line} {cause}.")
    is_one_column = len(names) == 1 and connection.execute("select count(columns(*)) from one_file").fetchall()[0][0]
    if "\0" in "".join(names) or is_one_column:
        raise LiftgateError(
            f"{file.label}: has no columns to tell apart. "
            "Separate them with commas, semicolons or tabs, and look for an unclosed quote."
        )
    return names
