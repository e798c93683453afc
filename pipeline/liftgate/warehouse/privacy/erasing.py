"""Finding what to erase in each log file."""

import hashlib
import re
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import reduce
from itertools import chain

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from liftgate.agent.shadow.sampling import pair_key
from liftgate.design.log_columns import LOG_COLUMNS, column_key
from liftgate.design.project import Project
from liftgate.design.secrets import is_distinct_id
from liftgate.logs.files import find_files
from liftgate.logs.records import TURN, Forgotten, read_records
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.ingest.values import WHOLE_FLOAT, as_instant
from liftgate.warehouse.privacy.editing import UNREADABLE, EditableFile
from liftgate.warehouse.sql import literal
from liftgate.warehouse.working import OFFLINE

RAW_TEXT = {
    "trials": ("input", "expected_output", "output", "rationale"),
    "scores": ("rationale",),
    "tool_calls": ("arguments",),
}
EXPIRED = "expired:"


@dataclass(frozen=True)
class Edit:
    file: EditableFile
    dropped: pa.ChunkedArray
    changed: dict[str, pa.ChunkedArray]

    @property
    def rows(self) -> int:
        masks = (
            pc.invert(
                pc.fill_null(pc.equal(self.file.text(name), new), pc.is_null(self.file.text(name)).combine_chunks())
            )
            for name, new in self.changed.items()
        )
        return int(pc.sum(reduce(pc.or_, masks, self.dropped)).as_py() or 0)


@dataclass(frozen=True)
class Erasure:
    edit: Callable[[str, EditableFile], Edit]
    logs: list[str]
    """Those that name the user come last, so that a run that is cut short can be repeated."""
    to_remember: list[str]
    """What must stay out of results, should it arrive later."""

    def edits(self, project: Project) -> Iterator[Edit]:
        """One file at a time."""
        for log, file in _files(project, self.logs):
            if (edit := self.edit(log, file)).rows:
                yield edit


def _files(project: Project, logs: list[str], *, remote_too: bool = False) -> Iterator[tuple[str, EditableFile]]:
    for log in logs:
        copies = engine_of(project).copies_of_remote_files(log) if remote_too else ()
        for found in chain(find_files(project, log), copies):
            if found.path.stat().st_size and (file := EditableFile(found, project.settings.of_log(log))).table.num_rows:
                yield log, file


def _as_id(text: str) -> str:
    return text.removesuffix(".0") if re.fullmatch(WHOLE_FLOAT, text) else text


def _among(file: EditableFile, values: dict[str, set[str]]) -> pa.ChunkedArray:
    masks = [pa.chunked_array([pa.repeat(False, file.table.num_rows)])]
    for column, wanted in values.items():
        spellings = pa.array([*wanted, *(f"{one}.0" for one in wanted if _as_id(f"{one}.0") == one)], pa.string())
        masks += [pc.is_in(pc.utf8_trim_whitespace(file.text(name)), spellings) for name in file.named(column)]
        if any(
            column_key(name) == column_key(column) and value in wanted for name, value in file.file.hive_values.items()
        ):
            masks.append(pa.repeat(True, file.table.num_rows))
    return reduce(pc.or_, masks)


def _values(file: EditableFile, column: str, rows: pa.ChunkedArray | None = None) -> set[str]:
    columns = (file.text(name) if rows is None else file.text(name).filter(rows) for name in file.named(column))
    return {_as_id(value.strip()) for own in columns for value in own.unique().to_pylist() if value} - {""}


def hashed(salt: str, value: str) -> str:
    return hashlib.sha256(f"{salt}{value}".encode()).hexdigest()


def forgetting(project: Project, user_id: str) -> Erasure:
    """Drops the user's rows, their turns' calls and their shadow pairs, and blots their id out of other rows' text."""
    invocations, pairs = _turns_of(project, user_id)
    token = rf"(^|[^\pL\pN_]){re.escape(user_id)}($|[^\pL\pN_])"
    # In a line that is no row, a short id is only known by its key.
    in_broken_line = token if is_distinct_id(user_id) else rf'(?i:user.?id)"\s*:\s*"?{re.escape(user_id)}($|[",}}\s])'

    def erase(log: str, file: EditableFile) -> Edit:
        dropped, changed = _among(file, {"user_id": {user_id}}), {}
        if "user_id" not in LOG_COLUMNS[log]:
            by_turn = _among(file, {"invocation_id": invocations, "case_id": pairs})
            is_owned = (pc.is_valid(file.text(name)) for name in file.named("user_id"))
            dropped = pc.or_(dropped, reduce(pc.and_not, is_owned, by_turn))
        # Results are counted by these, and another user's row must count as before.
        fixed = file.named("user_id", *(name for name in LOG_COLUMNS[log] if name not in RAW_TEXT.get(log, ())))
        for name in file.table.column_names:
            if name == UNREADABLE:
                dropped = pc.or_(
                    dropped, pc.fill_null(pc.match_substring_regex(file.text(name), in_broken_line), False)
                )
            elif name not in fixed and is_distinct_id(user_id) and not pa.types.is_primitive(file.table[name].type):
                text = file.text(name)
                if pc.any(pc.match_substring_regex(text, token)).as_py():
                    # Twice, because two in a row share the character between them.
                    for _ in range(2):
                        changed[name] = text = pc.replace_substring_regex(text, token, r"\1[forgotten]\2")
        return Edit(file, dropped, changed)

    logs = ["model_calls", "tool_calls", "scores", "trials", "outcomes", "exposures"]
    return Erasure(erase, logs, [user_id, *(f"{TURN}{id_}" for id_ in sorted(invocations | pairs))])


def _turns_of(project: Project, user_id: str) -> tuple[set[str], set[str]]:
    """The ids of the user's turns and trials, and of their shadow pairs; also those of users forgotten before."""
    invocations, others, pairs = set[str](), set[str](), set[str]()
    for _, file in _files(project, ["exposures"], remote_too=True):
        invocations |= _values(file, "invocation_id", _among(file, {"user_id": {user_id}}))
    for _, file in _files(project, ["exposures"] if invocations else [], remote_too=True):
        strangers = pc.and_not(_among(file, {"invocation_id": invocations}), _among(file, {"user_id": {user_id}}))
        others |= _values(file, "invocation_id", strangers)
    # The calls of a turn that two users share are not only this one's.
    invocations -= others
    if known := read_records(project.folder, Forgotten):
        hashes = {one.hash for one in known}
        for _, file in _files(project, ["model_calls", "tool_calls", "trials"]):
            for found, column in ((invocations, "invocation_id"), (pairs, "case_id")):
                found |= {id_ for id_ in _values(file, column) if hashed(known[0].salt, f"{TURN}{id_}") in hashes}
    shadows = {design.logged_as for design in project.offline.values()}
    shadows = shadows.union(*(_values(file, "experiment") for _, file in _files(project, ["trials"])))
    pairs |= {pair_key(name, invocation) for name in shadows for invocation in invocations}
    for _, file in _files(project, ["trials"], remote_too=True):
        invocations |= _values(file, "invocation_id", _among(file, {"user_id": {user_id}, "case_id": pairs}))
    return invocations, pairs


def expiring(project: Project, before: date) -> Erasure:
    """Empties the raw text of rows from before a day."""
    salt = secrets.token_hex(16)

    def emptied(log: str, file: EditableFile, name: str) -> pa.ChunkedArray | None:
        """Calls without an id are told apart by their arguments, so those leave a meaningless mark."""
        if log != "tool_calls" or any(not file.text(ids).null_count for ids in file.named("call_id")):
            return None
        texts = file.text(name).to_pylist()
        marks = [text and (text if text.startswith(EXPIRED) else EXPIRED + hashed(salt, text)[:16]) for text in texts]
        return pa.chunked_array([marks], pa.string())

    def erase(log: str, file: EditableFile) -> Edit:
        nothing, names = _among(file, {}), file.named(*RAW_TEXT[log])
        if not names or not file.named("ts"):
            return Edit(file, nothing, {})
        with duckdb.connect(config=dict(OFFLINE | {"threads": "1"})) as connection:
            connection.execute(f"set timezone = {literal(file.settings.timezone)}")
            connection.register("given", pa.table({"ts": pc.coalesce(*map(file.text, file.named("ts")))}))
            instant = as_instant("trim(ts)", "VARCHAR", file.settings)
            rows = connection.execute(
                f"select coalesce({instant} < epoch_us(date '{before}'), false) from given"
            ).fetchall()
        is_old = pa.array([old for (old,) in rows])
        return Edit(
            file, nothing, {name: pc.if_else(is_old, emptied(log, file, name), file.text(name)) for name in names}
        )

    return Erasure(erase, list(RAW_TEXT), [])
