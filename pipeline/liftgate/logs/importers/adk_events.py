"""Exports of ADK's BigQuery analytics table, as JSON, CSV or Parquet."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow.csv
import pyarrow.parquet

from liftgate.design.digests import digest
from liftgate.logs.importers.runs import Invocation, Names, instant, json_documents
from liftgate.logs.usage import gemini_usage

Event = dict[str, Any]
TOOL_STATUSES = {"TOOL_COMPLETED": "ok", "TOOL_ERROR": "error"}


def read(path: Path, _: Names) -> Iterator[Event]:
    if path.suffix == ".parquet":
        rows = pyarrow.parquet.read_table(path).to_pylist()
    elif path.suffix == ".csv":
        texts = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(("user_id", "session_id", "span_id", "timestamp"), "string")
        )
        rows = pyarrow.csv.read_csv(
            path, parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True), convert_options=texts
        ).to_pylist()
    else:
        rows = json_documents(path)
    for row in rows:
        parsed = {name: _object(row.get(name)) for name in ("content", "attributes")}
        yield row | parsed | {"ts": instant(row["timestamp"]), "event_type": row["event_type"]}


def _object(value: Any) -> dict[str, Any]:
    """A JSON column is exported as an object, or as its text."""
    value = json.loads(value) if isinstance(value, str) and value.startswith("{") else value
    return value if isinstance(value, dict) else {}


def gather(events: Iterable[Event], names: Names) -> Iterator[Invocation]:
    turns = defaultdict(list)
    for event in sorted({digest(event): event for event in events}.values(), key=lambda event: event["ts"]):
        if event.get("invocation_id"):
            turns[event["invocation_id"]].append(event)
    for id_, own in turns.items():
        run, calls, requests = Invocation(id_), defaultdict[str, dict[str, Any]](dict), {}
        for event in own:
            kind, agent = event["event_type"], event.get("agent")
            if kind == "LLM_REQUEST":
                requests[agent] = event.get("span_id") or digest(event)
            elif kind in ("LLM_RESPONSE", "LLM_ERROR"):
                # Each chunk of a stream is a row, and repeats the counts so far.
                call = calls[requests.get(agent) or event.get("span_id") or digest(event)]
                failed = kind == "LLM_ERROR" or event.get("status") == "ERROR"
                call |= _usage(event) | {"ts": event["ts"], "status": "error" if failed else "ok"}
                call["model_version"] = event["attributes"].get("model_version") or call.get("model_version")
            elif kind in TOOL_STATUSES:
                status = "error" if event.get("status") == "ERROR" else TOOL_STATUSES[kind]
                run.add(
                    "tool_calls",
                    call_id=digest(event),
                    ts=event["ts"],
                    tool=event["content"].get("tool"),
                    status=status,
                )
        for call_id, call in calls.items():
            run.add("model_calls", call_id=call_id, **call)
        if user := next((event["user_id"] for event in own if event.get("user_id")), None):
            run.add(
                "exposures", user_id=user, ts=own[0]["ts"], session_id=own[0].get("session_id"), **_test(own, names)
            )
        yield run


def _usage(event: Event) -> dict[str, int]:
    if usage := gemini_usage(event["attributes"].get("usage_metadata") or {}):
        return usage
    counts = event["content"].get("usage") or {}
    if not (given := counts.get("prompt")):
        return {}
    return {
        "input_tokens": given,
        "output_tokens": max(counts.get("completion") or 0, (counts.get("total") or 0) - given),
    }


def _test(events: list[Event], names: Names) -> dict[str, str | None]:
    """The arm that was asked for, or the one that Liftgate's plugin keeps in the user's state."""
    states = ((event["attributes"].get("session_metadata") or {}).get("state") or {} for event in events)
    prefix = f"user:liftgate:{names.experiment}:"
    kept = [arm for state in states for key, arm in state.items() if key.startswith(prefix)]
    return {"experiment": names.experiment, "arm": names.arm or (kept[-1] if kept else None)}
