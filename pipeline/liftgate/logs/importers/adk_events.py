"""Exports of ADK's BigQuery analytics table, as JSON, CSV or Parquet."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import pyarrow.csv
import pyarrow.parquet

from liftgate.design.digests import digest
from liftgate.logs.importers.runs import Invocation, Names, as_text, instant, json_documents
from liftgate.logs.usage import adk_tool_status, gemini_usage

Event = dict[str, Any]
TOOL_ENDINGS = ("TOOL_COMPLETED", "TOOL_ERROR")
# A tool whose end was never logged must not take in its user's later turns.
LONGEST_TOOL_START = timedelta(minutes=1)
# ADK writes a response as `text: 'Hello' | call: lookup`, and may cut it short.
REPLY_TEXT = re.compile(
    r"(?s)(?:^|\| )text: '(.*?)(?:' (?=\| (?:text: '|call: |resp: |Executable code|Code execution|other))|'?\Z)"
)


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
    for id_, own in _by_turn(events).items():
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
            elif kind in TOOL_ENDINGS:
                failed = kind == "TOOL_ERROR" or event.get("status") == "ERROR"
                status = "error" if failed else adk_tool_status(_object(event["content"].get("result")))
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
        _add_transcript(run, [event for event in own if event["invocation_id"] == id_], user)
        yield run


def _add_transcript(run: Invocation, events: list[Event], user: object) -> None:
    """`events` are the turn's own, without those of its AgentTools."""

    def texts(kind: str, key: str) -> list[str]:
        return list(filter(None, (as_text(one["content"].get(key)) for one in events if one["event_type"] == kind)))

    asked = texts("USER_MESSAGE_RECEIVED", "text_summary")
    # Older versions log only the model's responses, of which the last is whole even in a stream.
    responses = texts("AGENT_RESPONSE", "response") or texts("LLM_RESPONSE", "response")[-1:]
    # A structured answer is logged as an object.
    replies = (one if one.startswith("{") else "".join(REPLY_TEXT.findall(one)) for one in responses)
    answered = "\n\n".join(filter(None, replies))
    if asked or answered:
        run.add("transcripts", ts=events[0]["ts"], input="\n\n".join(asked), output=answered, user_id=user)


def _by_turn(events: Iterable[Event]) -> dict[str, list[Event]]:
    """An AgentTool's run has an invocation of its own, which starts while its user's tool of that name is running."""
    turns: dict[str, list[Event]] = defaultdict(list)
    turn_of: dict[str, str] = {}
    callers: dict[tuple[object, object], list[Event]] = defaultdict(list)
    for event in sorted({digest(event): event for event in events}.values(), key=lambda event: event["ts"]):
        if not (id_ := event.get("invocation_id")):
            continue
        if id_ not in turn_of:
            running = callers[event.get("user_id"), event.get("agent")]
            is_nested = running and event["ts"] - running[-1]["ts"] < LONGEST_TOOL_START
            turn_of[id_] = turn_of[running[-1]["invocation_id"]] if is_nested else id_
        running = callers[event.get("user_id"), event["content"].get("tool")]
        if event["event_type"] == "TOOL_STARTING":
            running.append(event)
        elif event["event_type"] in TOOL_ENDINGS and running:
            running.pop(0)
        turns[turn_of[id_]].append(event)
    return turns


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
