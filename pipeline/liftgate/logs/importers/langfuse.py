"""Langfuse's scheduled export: observations_v2 or traces with observations, and scores. A trace is a turn."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from liftgate.logs.importers import spans as names
from liftgate.logs.importers.documents import as_object, table_rows
from liftgate.logs.importers.runs import Importing, as_text, instant
from liftgate.logs.importers.spans import Score, Span, kept_attributes
from liftgate.logs.importers.turns import gather

__all__ = ["gather", "read"]

Row = dict[str, Any]
OPERATIONS = {"GENERATION": "chat", "EMBEDDING": "embeddings", "TOOL": "execute_tool"}


def read(path: Path, importing: Importing) -> Iterator[Span | Score]:
    for row in table_rows(path, importing):
        if "value" in row:
            yield from _score(row, importing)
        # A manifest lists the files of one export.
        elif "files" not in row:
            yield _span(row, importing)


def _score(row: Row, importing: Importing) -> Iterator[Score]:
    if not row.get("trace_id"):
        importing.passed_over["scores of no single trace"] += 1
    elif row.get("data_type", "NUMERIC") not in ("NUMERIC", "BOOLEAN") or row["value"] in (None, ""):
        # A category's value is only its place in a list.
        importing.passed_over["scores that are categories or text"] += 1
    else:
        # People's scores must not be mixed with a judge's of the same name.
        grader = row["name"] + "_annotation" * (row.get("source") == "ANNOTATION")
        rationale = row.get("comment") or None if importing.texts else None
        facts = instant(row["timestamp"]), grader, float(row["value"]), rationale
        yield Score(row["trace_id"], row["id"], *facts, str(row.get("updated_at") or ""))


def _span(row: Row, importing: Importing) -> Span:
    """A row of traces/ becomes the span above the trace's observations."""
    is_trace, kind, name = "trace_id" not in row, row.get("type") or "", row.get("name") or ""
    began = instant(row["timestamp" if is_trace else "start_time"])
    metadata = as_object(row.get("metadata"))
    # Langfuse keeps the attributes of an OpenTelemetry span in here, unless they were cut short.
    with suppress(ValueError):
        metadata = as_object(metadata.get("attributes")) | metadata
    attributes = {key: value for key, value in metadata.items() if key.startswith(names.OWN)}
    attributes |= {names.OWN + key: metadata[key] for key in ("experiment", "arm") if key in metadata}
    attributes |= {names.USER[0]: row.get("user_id"), names.SESSION[0]: row.get("session_id")}
    attributes |= {names.OPERATION: OPERATIONS.get(kind, "other"), names.MODEL[0]: row.get("provided_model_name")}
    attributes |= _usage(row)
    if kind == "TOOL":
        attributes |= {names.TOOL[0]: name, names.ARGUMENTS[0]: row.get("input")}
    elif kind == "GENERATION":
        for side, plain in zip(("input", "output"), names.TEXTS, strict=True):
            is_messages = (text := as_text(row.get(side)) or "").startswith(("[", "{"))
            attributes[f"gen_ai.{side}.messages" if is_messages else plain] = text
    else:
        attributes |= {f"{side}.value": as_text(row.get(side)) for side in ("input", "output")}
    trace = row["id"] if is_trace else row["trace_id"]
    id_, parent = f"trace {trace}" if is_trace else row["id"], row.get("parent_observation_id") or None
    ended, status = instant(row.get("end_time") or str(began)), "error" if row.get("level") == "ERROR" else "ok"
    kept = kept_attributes(name, attributes, texts=importing.texts)
    return Span(trace, id_, parent, name, began, ended, status, kept, str(row.get("updated_at") or ""))


def _usage(row: Row) -> Row:
    # It is 0 for a model whose price Langfuse does not know.
    cost = float(row.get("total_cost") or as_object(row.get("cost_details")).get("total") or 0)
    return names.langfuse_usage(as_object(row.get("usage_details"))) | {names.COST[0]: cost or None}
