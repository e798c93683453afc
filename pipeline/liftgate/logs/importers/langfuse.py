"""Langfuse's scheduled export: observations_v2 or traces with observations, and scores. A trace is a turn."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from liftgate.design.log_columns import column_key
from liftgate.logs.importers import spans as names
from liftgate.logs.importers.documents import as_object, table_rows
from liftgate.logs.importers.forgotten_spans import without_forgotten
from liftgate.logs.importers.runs import ODD_VALUES, UNREADABLE, Importing, as_text, instant_or_no_time, number_or_given
from liftgate.logs.importers.spans import Score, Span, kept_attributes
from liftgate.logs.importers.turns import gather
from liftgate.logs.values import encodable

__all__ = ["gather", "read", "without_forgotten"]

Row = dict[str, Any]
OPERATIONS = {"GENERATION": "chat", "EMBEDDING": "embeddings", "TOOL": "execute_tool"}


def read(path: Path, importing: Importing) -> Iterator[Span | Score]:
    # Langfuse leaves notices among an export's files.
    for row in () if path.suffix.lower() in (".txt", ".md") else _rows(path, importing):
        try:
            if "value" in row:
                yield from _score(row, importing)
            # A manifest lists the files of one export.
            elif "files" not in row:
                yield _span(row, importing)
        except ODD_VALUES:
            importing.passed_over[UNREADABLE] += 1


def _rows(path: Path, importing: Importing) -> Iterator[Row]:
    """A trace that is downloaded from its page, or from the API, has its observations and scores inside it."""
    for row in table_rows(path, importing):
        if isinstance(row, dict) and isinstance(observations := row.get("observations"), list):
            trace = row.get("trace") or row
            parts = [trace, *observations, *(trace.get("scores") or ())]
            yield from (_as_exported(part) for part in parts if isinstance(part, dict))
        else:
            yield row


def _as_exported(part: Row) -> Row:
    row = {re.sub("[A-Z]", r"_\g<0>", key).lower(): value for key, value in part.items()}
    return {"provided_model_name": row.get("model")} | row


def _score(row: Row, importing: Importing) -> Iterator[Score]:
    if not row.get("trace_id"):
        importing.passed_over["scores of no single trace"] += 1
    elif row.get("data_type", "NUMERIC") not in ("NUMERIC", "BOOLEAN") or row["value"] in (None, ""):
        # A category's value is only its place in a list.
        importing.passed_over["scores that are categories or text"] += 1
    else:
        # People's scores must not be mixed with a judge's of the same name.
        suffix = "_annotation" if row.get("source") == "ANNOTATION" else ""
        yield Score(
            grader=row["name"] + suffix,
            began=instant_or_no_time(row["timestamp"]),
            key=encodable(row["trace_id"]),
            id=str(row["id"]),
            score=number_or_given(row["value"]),
            rationale=as_text(row.get("comment") or None) if importing.texts else None,
            revision=str(row.get("updated_at") or ""),
            step=row.get("observation_id") or None,
        )


def _span(row: Row, importing: Importing) -> Span:
    """A row of traces/ becomes the span above the trace's observations."""
    is_trace, kind, name = "trace_id" not in row, row.get("type") or "", str(row.get("name") or "")
    began = instant_or_no_time(row["timestamp" if is_trace else "start_time"])
    try:
        metadata = as_object(row.get("metadata"))
    except ValueError:
        metadata = {}
        importing.passed_over["metadata that is not whole JSON"] += 1
    # Langfuse keeps the attributes of an OpenTelemetry span in here, unless they were cut short.
    with suppress(ValueError):
        metadata = as_object(metadata.get("attributes")) | metadata
    attributes = {
        key: value
        for key, value in metadata.items()
        if key.startswith(names.OWN) or key in names.TIER or column_key(key) in importing.attributes
    }
    attributes |= {names.OWN + key: metadata[key] for key in ("experiment", "arm") if key in metadata}
    attributes |= {names.USER[0]: row.get("user_id"), names.SESSION[0]: row.get("session_id")}
    attributes |= {names.OPERATION: OPERATIONS.get(kind, "other"), names.MODEL[0]: row.get("provided_model_name")}
    attributes |= _usage(row)
    if kind == "TOOL":
        attributes |= {names.TOOL[0]: name, names.ARGUMENTS[0]: row.get("input"), names.RESULT: row.get("output")}
    elif kind == "GENERATION":
        for side, plain in zip(("input", "output"), names.TEXTS, strict=True):
            is_messages = (text := as_text(row.get(side)) or "").startswith(("[", "{"))
            attributes[f"gen_ai.{side}.messages" if is_messages else plain] = text
    else:
        attributes |= {f"{side}.value": as_text(row.get(side)) for side in ("input", "output")}
    trace = encodable((row["id"] if is_trace else row["trace_id"]) or "")
    id_ = f"trace {trace}" if is_trace else str(row["id"])
    parent = str(row.get("parent_observation_id") or "") or None
    ended = instant_or_no_time(row.get("end_time") or str(began))
    status = "error" if row.get("level") == "ERROR" else "ok"
    if status == "error" and names.PAUSE.search(str(row.get("status_message"))):
        status, attributes[names.PAUSED] = "ok", True
    kept = kept_attributes(name, attributes, importing)
    return Span(trace, id_, parent, name, began, ended, status, kept, str(row.get("updated_at") or ""))


def _usage(row: Row) -> Row:
    cost = row.get("total_cost") or as_object(row.get("cost_details")).get("total")
    return names.langfuse_usage(row.get("usage_details")) | {names.COST[0]: cost}
