"""Finding what to erase in each log file."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import reduce

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from liftgate.agent.shadow.sampling import pair_key
from liftgate.design.log_columns import LOG_COLUMNS, column_key
from liftgate.design.project import Project
from liftgate.logs.files import find_files
from liftgate.warehouse.ingest.values import as_instant
from liftgate.warehouse.privacy.editing import UNREADABLE, EditableFile
from liftgate.warehouse.working import OFFLINE

RAW_TEXT = {
    "trials": ("input", "expected_output", "output", "rationale"),
    "scores": ("rationale",),
    "tool_calls": ("arguments",),
}
# Shorter ids, and numbers, also stand for other things, so they are only looked for as a row's user.
SHORTEST_DISTINCT_ID = 5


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


Eraser = Callable[[str, EditableFile], Edit]


def edits(project: Project, eraser: Eraser, logs: list[str]) -> Iterator[Edit]:
    """One file at a time. Those that name the user come last, so that a run that is cut short can be repeated."""
    for log, file in _files(project, logs):
        if (edit := eraser(log, file)).rows:
            yield edit


def _files(project: Project, logs: list[str]) -> Iterator[tuple[str, EditableFile]]:
    for log in logs:
        for found in find_files(project, log):
            if found.path.stat().st_size and (file := EditableFile(found, project.settings.of_log(log))).table.num_rows:
                yield log, file


def _among(file: EditableFile, values: dict[str, set[str]]) -> pa.ChunkedArray:
    masks = [pa.chunked_array([pa.repeat(False, file.table.num_rows)])]
    for column, wanted in values.items():
        spellings = pa.array([*wanted, *(f"{one}.0" for one in wanted if one.isdecimal())], pa.string())
        masks += [pc.is_in(pc.utf8_trim_whitespace(file.text(name)), spellings) for name in file.named(column)]
        if any(
            column_key(name) == column_key(column) and value in wanted for name, value in file.file.hive_values.items()
        ):
            masks.append(pa.repeat(True, file.table.num_rows))
    return reduce(pc.or_, masks)


def _values(file: EditableFile, column: str, rows: pa.ChunkedArray) -> set[str]:
    found = (value for name in file.named(column) for value in file.text(name).filter(rows).to_pylist())
    return {value.strip().removesuffix(".0") for value in found if value and value.strip()}


def forgetting(project: Project, user_id: str) -> tuple[Eraser, list[str]]:
    """Drops the user's rows, their turns' calls and their shadow pairs, and blots their id out of other rows."""
    invocations, shadows = set[str](), {design.logged_as for design in project.offline.values()}
    for _, file in _files(project, ["exposures"]):
        invocations |= _values(file, "invocation_id", _among(file, {"user_id": {user_id}}))
    for _, file in _files(project, ["trials"]):
        shadows |= _values(file, "experiment", pa.repeat(True, file.table.num_rows))
    pairs = {pair_key(name, invocation) for name in shadows for invocation in invocations}
    for _, file in _files(project, ["trials"]):
        invocations |= _values(file, "invocation_id", _among(file, {"user_id": {user_id}, "case_id": pairs}))
    token = rf"(^|[^\pL\pN_]){re.escape(user_id)}($|[^\pL\pN_])"
    is_distinct = len(user_id) >= SHORTEST_DISTINCT_ID and not user_id.isdecimal()

    def erase(log: str, file: EditableFile) -> Edit:
        # Another user's turn may share an id with one of this user's.
        by_turn = {} if "user_id" in LOG_COLUMNS[log] else {"invocation_id": invocations, "case_id": pairs}
        dropped, changed = _among(file, {"user_id": {user_id}} | by_turn), {}
        ids = file.named(*(name for name in ("user_id", *LOG_COLUMNS[log]) if name.endswith("_id") or name == "ts"))
        for name in file.table.column_names:
            is_number = pa.types.is_primitive(file.table[name].type)
            if name in ids or is_number or not (is_distinct or name == UNREADABLE):
                continue
            if pc.any(hits := pc.fill_null(pc.match_substring_regex(text := file.text(name), token), False)).as_py():
                if name == UNREADABLE:
                    dropped = pc.or_(dropped, hits)
                else:
                    # Twice, because two in a row share the character between them.
                    changed[name] = reduce(
                        lambda own, _: pc.replace_substring_regex(own, token, r"\1[forgotten]\2"), range(2), text
                    )
        return Edit(file, dropped, changed)

    return erase, ["model_calls", "tool_calls", "scores", "trials", "outcomes", "exposures"]


def expiring(project: Project, before: date) -> tuple[Eraser, list[str]]:
    """Empties the raw text of rows from before a day."""

    def erase(log: str, file: EditableFile) -> Edit:
        nothing, names = _among(file, {}), file.named(*RAW_TEXT[log])
        if not names or not file.named("ts"):
            return Edit(file, nothing, {})
        with duckdb.connect(config=dict(OFFLINE | {"threads": "1"})) as connection:
            connection.execute("set timezone = 'UTC'")
            connection.register("given", pa.table({"ts": pc.coalesce(*map(file.text, file.named("ts")))}))
            instant = as_instant("trim(ts)", "VARCHAR", file.settings)
            rows = connection.execute(
                f"select coalesce({instant} < epoch_us(date '{before}'), false) from given"
            ).fetchall()
        is_old = pa.array([old for (old,) in rows])
        return Edit(file, nothing, {name: pc.if_else(is_old, None, file.text(name)) for name in names})

    return erase, list(RAW_TEXT)
