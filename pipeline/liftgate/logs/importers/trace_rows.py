"""The rows of a traced turn, on their way to a file. No value in a trace can make a file that a run refuses."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from liftgate.design.log_columns import LOG_COLUMNS, column_key
from liftgate.logs.importers.runs import Invocation, Redact, redacted_arguments
from liftgate.logs.marks import PROBLEM
from liftgate.logs.values import as_instant, as_number, as_text
from liftgate.logs.writer import to_table

Row = dict[str, Any]
# A run reads files of up to 1,000 columns.
MOST_COLUMNS = 900
TEXT_COLUMNS = {"transcripts": ("input", "output"), "scores": ("rationale",)}


def redact_rows(run: Invocation, redact: Redact) -> None:
    """Redact the turn's text in place. Its user's id is taken out too."""
    rows = (row for log in ("exposures", "transcripts") for row in run.rows.get(log, ()))
    user = next((row["user_id"] for row in rows), None)
    for row in run.rows.get("transcripts", ()):
        del row["user_id"]
    for log, columns in TEXT_COLUMNS.items():
        for row in run.rows.get(log, ()):
            row |= {name: redact(row[name], user) for name in columns if row[name]}
    for row in run.rows.get("tool_calls", ()):
        row |= {name: redacted_arguments(row[name], user, redact) for name in ("arguments", "result") if row.get(name)}


def tables_of(log: str, rows: Iterable[Row]) -> Iterator[pa.Table]:
    """Yield a table for each file. There are several only if the rows have too many different columns for one."""
    part: list[Row] = []
    spellings: dict[str, str] = {}
    for given in rows:
        row = _with_types(log, _with_plain_columns(log, given))
        further = {column_key(name): name for name in row if name not in LOG_COLUMNS[log]}
        if part and len(spellings) + len(further.keys() - spellings.keys()) > MOST_COLUMNS:
            yield to_table(log, part, any_count=True)
            part, spellings = [], {}
        for key, name in further.items():
            row[spellings.setdefault(key, name)] = row.pop(name)
        part.append(row)
    if part:
        yield to_table(log, part, any_count=True)


def _with_plain_columns(log: str, given: Row) -> Row:
    """Names are compared as in any log's file, so that `Arm` is `arm`."""
    row = {name: value for name, value in given.items() if name in LOG_COLUMNS[log]}
    further = {name: value for name, value in given.items() if name not in row}
    if len(further) > MOST_COLUMNS:
        return row | {PROBLEM: f"the turn has over {MOST_COLUMNS} liftgate.NAME attributes"}
    names = {column_key(name): name for name in (*LOG_COLUMNS[log], PROBLEM)} if further else {}
    for spelled, value in further.items():
        name = names.setdefault(key := column_key(spelled), spelled)
        if not (key and spelled.isprintable()):
            row[PROBLEM] = "a liftgate.NAME attribute has a name that is not printable text"
        elif row.get(name) is None and spelled.strip() == name.strip():
            row[name] = value
        elif as_text(row.get(name)) != as_text(value):
            row[PROBLEM] = f"the attribute liftgate.{spelled.strip()} collides with the column {name}"
    return row


def _with_types(log: str, row: Row) -> Row:
    for name, kind in LOG_COLUMNS[log].items():
        if kind in ("number", "count"):
            try:
                row[name] = as_number(row.get(name))
            except ValueError:
                row |= {name: None, PROBLEM: f"{name} is not a number"}
        elif kind == "time" and isinstance(row.get(name), str | float | int | bytes | list | dict):
            try:
                row[name] = as_instant(row[name])
            except (ValueError, ArithmeticError):
                row |= {name: None, PROBLEM: f"{name} is not a time"}
    return row
