"""What forgetting a user or a unit, and letting text expire, change in each log file."""

import json
import re
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from liftgate.decide.wording import counted, listed
from liftgate.design.log_columns import FACT_LOGS, LOG_COLUMNS, USER_LOGS, column_key
from liftgate.design.project import Project
from liftgate.design.secrets import is_distinct_id
from liftgate.errors import LiftgateError
from liftgate.ingest.batches import log_batches
from liftgate.ingest.readers import blaming
from liftgate.ingest.sources import mapped_keys
from liftgate.ingest.typed_rows import USER_HASH
from liftgate.logs.files import find_files
from liftgate.logs.hashing import salted_hash
from liftgate.logs.ids import as_uuid, spellings
from liftgate.logs.marks import NOT_KEPT
from liftgate.logs.records import SESSION, TURN, unit_mark
from liftgate.logs.values import as_id
from liftgate.warehouse.privacy.editing import Changed, Dropped, EditableFile
from liftgate.warehouse.privacy.edits import Edit, Erasure
from liftgate.warehouse.privacy.lines import Stray
from liftgate.warehouse.privacy.mentions import Mentions
from liftgate.warehouse.privacy.reading import Fields, cell, connected, holds_text
from liftgate.warehouse.privacy.requests import request_ids
from liftgate.warehouse.privacy.search import Found, Search
from liftgate.warehouse.privacy.units import UnitRows, named_unit, search_for
from liftgate.warehouse.working import fetch_arrow

RAW_TEXT = {
    "trials": ("input", "expected_output", "output", "rationale", "state"),
    "scores": ("rationale",),
    "tool_calls": ("arguments", "result"),
    "transcripts": ("input", "output"),
}
EXPIRED = "expired:"


def _places(mask: pa.ChunkedArray) -> list[int]:
    return list(pc.indices_nonzero(pc.fill_null(mask, False)).to_pylist()) if len(mask) else []


def forgetting(project: Project, user_id: str, request_logs: Sequence[Path] = (), unit: str | None = None) -> Erasure:
    """Drops the user's rows, their turns' calls and their shadow pairs, and blots their id out of other rows' text.

    `unit` names the column that has the id. Without it, an id that is no user's may be that of a design's unit.
    """
    user_id = as_id(user_id) or user_id
    mentions = Mentions(user_id) if is_distinct_id(user_id) else None
    requests = {id_ for path in request_logs for id_ in request_ids(path, user_id)}
    with connected(project) as connection:
        if unit:
            search, warnings = Search(connection, project, user_id, mentions, named_unit(project, unit)), list[str]()
        else:
            search, warnings = search_for(connection, project, user_id, mentions)
        if search.unit:
            if request_logs:
                raise LiftgateError("--requests finds the requests of a user, not of another unit. Leave it out.")
            return _forgetting_unit(search, search.unit, warnings)
        found = search.of_user(requests)

    def erase(file: EditableFile) -> Edit:
        # The first of these that a row has tells whose it is.
        if file.log in USER_LOGS:
            tiers = [["user_id"]]
        elif file.log == "trials":
            tiers = [["user_id"], [USER_HASH], ["invocation_id", "case_id"]]
        else:
            tiers = [["user_id"], ["invocation_id"]]
        rows = _places(pc.coalesce(*(_among(file, tier, found.ids) for tier in tiers)))
        ids = {name: found.ids[name] for tier in tiers for name in tier}
        return _edit(project, file, _with_sessions_calls(file, rows, found), ids, mentions)

    if request_logs and not requests:
        warnings.append(f"No request in {listed(list(map(str, request_logs)))} has this user_id.")
    if found.unlinked_pairs and not request_logs:
        warnings.append(
            f"The logs keep {counted(found.unlinked_pairs, 'shadow pair')} with no link to any user, and this user's "
            "may be among them. To find those, run this again with `--requests FILE`, naming the shadow's request log."
        )
    return _erasure(erase, found, sorted(found.ids["user_id"]), warnings, mentions)


def _forgetting_unit(search: Search, unit: str, warnings: list[str]) -> Erasure:
    theirs = UnitRows(search, unit)
    found, unit_ids = theirs.found, {*spellings(search.user_id), *search.logged_as("unit_id")}
    # In text, the id may as well mean the user who has the same one.
    mentions = None if search.logged_as("user_id") else search.mentions

    def erase(file: EditableFile) -> Edit:
        if file.log in USER_LOGS:
            rows, ids = theirs.rows_of(file), {} if file.log in FACT_LOGS else {unit: unit_ids}
        else:
            columns = ["invocation_id", "case_id"] if file.log == "trials" else ["invocation_id"]
            rows, ids = _places(_among(file, columns, found.ids)), {name: found.ids[name] for name in columns}
            if file.log == "scores":
                rows = sorted({*rows, *theirs.rows_of(file)})
        return _edit(search.project, file, _with_sessions_calls(file, rows, found), ids, mentions)

    marked = [unit_mark(unit) + id_ for id_ in sorted(unit_ids)]
    return replace(_erasure(erase, found, marked, [*warnings, *theirs.warnings], mentions), unit=unit)


def _with_sessions_calls(file: EditableFile, rows: list[int], found: Found) -> list[int]:
    """Add the calls that name no user, but one of their sessions."""
    if not file.log.endswith("_calls"):
        return rows
    is_of_session = _among(file, ["session_id"], {"session_id": found.sessions})
    return sorted({*rows, *_places(pc.and_(pc.is_null(file.rows["user_id"]), is_of_session))})


def _edit(
    project: Project, file: EditableFile, rows: list[int], ids: dict[str, set[str]], mentions: Mentions | None
) -> Edit:
    """Drop the rows, and the broken lines that have one of the ids, and blot the mentions out of the rest."""
    strays = [stray for stray in file.lines.strays if _is_theirs(file, stray, ids, mentions)]
    return Edit(file, Dropped(rows, strays), _blots(project, file, mentions, set(rows)) if mentions else {})


def _erasure(
    erase: Callable[[EditableFile], Edit], found: Found, ids: list[str], warnings: list[str], mentions: Mentions | None
) -> Erasure:
    turns = {id_ for name, values in found.ids.items() if name != "user_id" for id_ in values}
    # A late transcript is compared in its usual spelling.
    turns |= {str(uuid) for uuid in map(as_uuid, found.ids["invocation_id"]) if uuid}
    # A short or numbered session id may be given to another user later.
    sessions = {str(as_uuid(id_) or id_) for id_ in found.sessions if is_distinct_id(id_)}
    to_remember = [*ids, *(f"{TURN}{id_}" for id_ in sorted(turns)), *(f"{SESSION}{id_}" for id_ in sorted(sessions))]
    blot = mentions.blot if mentions else None
    return Erasure(erase, found.files, to_remember, found.holding_ids, warnings, turns=turns, blot=blot)


def _among(file: EditableFile, columns: list[str], ids: dict[str, set[str]]) -> pa.ChunkedArray:
    """Null for a row that has none of the columns."""
    is_theirs = reduce(pc.or_, (pc.is_in(file.rows[name], pa.array(ids[name], pa.string())) for name in columns))
    return pc.if_else(reduce(pc.or_, (pc.is_valid(file.rows[name]) for name in columns)), is_theirs, None)


def _is_theirs(file: EditableFile, stray: Stray, ids: dict[str, set[str]], mentions: Mentions | None) -> bool:
    """Refuses a line that holds the user, unless it is plainly one row of theirs."""
    holds_user, is_owned = bool(mentions and mentions.are_in(stray.text)), False
    for name, theirs in ids.items():
        # A broken line of JSON gives a nested value under its own key.
        mapped = mapped_keys(name, file.settings)
        keys = (*mapped, column_key(name), *(key.rpartition(".")[2] for key in mapped))
        given = next((stray.values[key] for key in keys if key in stray.values), [""])
        values = [as_id(value) or "" for value in given]
        is_sure = len(values) == 1 or (file.batch.format == "csv" and is_distinct_id(values[0]))
        if values[0] in theirs and is_sure and stray.is_one_row and not is_owned:
            return True
        holds_user = holds_user or not theirs.isdisjoint(values)
        is_owned = is_owned or (name in ("user_id", USER_HASH) and any(values))
    if holds_user:
        raise file.refusal(
            "names the user, but is not one valid row, so erasing it could take other users' rows too", stray.span
        )
    return False


def _blots(project: Project, file: EditableFile, mentions: Mentions, dropped: set[int]) -> Changed:
    if file.batch.format == "parquet":
        metadata = pq.read_metadata(file.file.path).metadata or {}
        if any(mentions.are_in(value.decode(errors="replace")) for value in metadata.values()):
            raise file.refusal("names the user in its metadata")
    if file.batch.format == "json":
        for row in set(_places(pc.match_substring_regex(file.rows["line"], mentions.pattern))) - dropped:
            read = (texts[row].as_py() or "" for texts in file.cells.values())
            if mentions.are_in(file.rows["line"][row].as_py()) and not any(map(mentions.are_in, read)):
                span = file.lines.rows[row] if len(file.lines.rows) == len(file.rows) else None
                raise file.refusal("names the user in a key, or under a key that it repeats", span)
    # Results are counted by these, and another user's row must count as before.
    counted_by = (name for name in LOG_COLUMNS[file.log] if name not in RAW_TEXT.get(file.log, ()))
    units = project.unit_columns if file.log in ("exposures", "outcomes") else []
    fixed, blots = file.fields.columns("user_id", *counted_by, *units), {}
    for column in file.batch.columns:
        if column not in fixed and holds_text(column.type):
            texts = file.cells[column.name]
            near = _places(pc.match_substring_regex(texts, mentions.pattern))
            if rows := [row for row in near if row not in dropped and mentions.are_in(texts[row].as_py())]:
                blots[column.name] = rows
        if file.batch.format == "parquet" and mentions.are_in(column.name):
            raise file.refusal("has the user's id in the name of a column")
    return {name: (rows, mentions.blot) for name, rows in blots.items()}


def _nothing(_: str) -> str | None:
    return None


def expiring(project: Project, before: date) -> Erasure:
    """Empties the raw text of rows from before a day."""
    salt, start_us = secrets.token_hex(16), f"epoch_us(date '{before}')"
    mark_pattern = f"^{EXPIRED}[0-9a-f]{{16}}$|^{re.escape(NOT_KEPT)}$"

    def mark(text: str) -> str:
        with suppress(ValueError, RecursionError):
            text = json.dumps(json.loads(text))
        return EXPIRED + salted_hash(salt, text)[:16]

    def erase(file: EditableFile) -> Edit:
        query = f"select ts_us < {start_us} from {file.fields.with_time()} where malformed is null"
        is_old = fetch_arrow(file.connection, query)[0]
        # Calls without an id are told apart by their arguments, so those leave a meaningless mark.
        has_ids = any(not file.cells[ids.name].null_count for ids in file.fields.columns("call_id"))
        changed: Changed = {}
        for column in file.fields.columns(*RAW_TEXT[file.log]):
            texts = file.cells[column.name]
            has_text = pc.invert(pc.match_substring_regex(texts, f"^$|{mark_pattern}"))
            if rows := _places(pc.and_(is_old, has_text)):
                is_marked = file.log == "tool_calls" and not has_ids and column.type == "VARCHAR"
                changed[column.name] = rows, mark if is_marked else _nothing
        return Edit(file, Dropped(), changed)

    files, undated, inside = [], dict[str, int](), set[str]()
    with connected(project) as connection:
        for log, names in RAW_TEXT.items():
            settings = project.settings.of_log(log)
            for batch in log_batches(connection, log, dict(enumerate(find_files(project, log))), settings):
                fields = Fields(batch, settings)
                inside.update(f"{name} of {log}" for name in fields.inside_others(*names))
                texts = (f"not regexp_matches({cell(text)}, '^$|{mark_pattern}')" for text in fields.columns(*names))
                with blaming(batch.files):
                    counts = connection.execute(f"""
                        select file_id, count(*) filter (ts_us < {start_us}), count(*) filter (ts_us is null)
                        from {fields.with_time()} where {" or ".join(["malformed is not null", *texts])}
                        group by all order by 1
                    """).fetchall()
                files += [(log, batch.files[file_id]) for file_id, old, _ in counts if old]
                undated |= {batch.files[file_id].label: count for file_id, _, count in counts if count}
    warnings = []
    if undated:
        warnings.append(
            f"Text was left in {counted(sum(undated.values()), 'line')} whose time cannot be read, in "
            f"{listed(undated)}. Fix or remove those lines, which the table data_quality describes."
        )
    if inside:
        warnings.append(
            f"Text was left in {listed(sorted(inside))}, because only a whole column can be emptied. "
            "Log that text in a column of its own, or delete the old files."
        )
    return Erasure(erase, files, warnings=warnings, text_before=before)
