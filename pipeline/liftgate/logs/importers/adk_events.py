"""Exports of ADK's BigQuery analytics table, as JSON, CSV or Parquet."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Self

from liftgate.design.digests import digest
from liftgate.logs.forgotten import USER, ForgottenIds
from liftgate.logs.importers.documents import as_object, table_rows
from liftgate.logs.importers.runs import (
    ODD_VALUES,
    UNREADABLE,
    Importing,
    Invocation,
    Redact,
    as_text,
    instant_or_no_time,
)
from liftgate.logs.importers.turns import NO_USER
from liftgate.logs.records import TURN
from liftgate.logs.usage import gemini_usage, tool_status
from liftgate.logs.values import encodable

Event = dict[str, Any]
TOOL_ENDINGS = ("TOOL_COMPLETED", "TOOL_ERROR")
# A tool whose end was never logged must not take in its user's later turns.
LONGEST_TOOL_START = timedelta(minutes=1)
# ADK writes a response as `text: 'Hello' | call: lookup`, and may cut it short.
REPLY_TEXT = re.compile(
    r"(?s)(?:^|\| )text: '(.*?)(?:' (?=\| (?:text: '|call: |resp: |Executable code|Code execution|other))|'?\Z)"
)
PAUSE = "This tool call requires confirmation"
STATE_PREFIX = "user:liftgate:"


@dataclass(frozen=True)
class Record:
    key: str
    """Its user and day, because only those join an AgentTool's run to its turn."""
    began: datetime
    event: Event
    is_blank = False

    @property
    def ids(self) -> tuple[Any, Any, Any]:
        """They are the turn, the user and the session that it names."""
        return self.event["invocation_id"], self.event["user_id"], self.event["session_id"]

    def redacted(self, user: object, redact: Redact) -> Self:
        content = {key: redact(as_text(said), user) for key, said in self.event["content"].items() if said}
        return replace(self, event=self.event | {"content": content})


def read(path: Path, importing: Importing) -> Iterator[Record]:
    for row in table_rows(path, importing):
        try:
            parsed = {name: as_object(row.get(name)) for name in ("content", "attributes")}
            whole = row | parsed | {"ts": instant_or_no_time(row["timestamp"]), "event_type": row["event_type"]}
            if not row.get("invocation_id"):
                importing.passed_over["events of no invocation"] += 1
                continue
            key = f"{row['user_id']} {whole['ts']:%F}" if row.get("user_id") else row["invocation_id"]
            yield Record(encodable(key), whole["ts"], _kept(whole, importing.texts))
        except ODD_VALUES:
            importing.passed_over[UNREADABLE] += 1


def _kept(event: Event, texts: bool) -> Event:
    """Only what Liftgate reads, so that prompts and tools' results are stored nowhere."""
    content, attributes = event["content"], event["attributes"]
    state, result = (attributes.get("session_metadata") or {}).get("state") or {}, as_object(content.get("result"))
    plain = "ts", "event_type", "invocation_id", "user_id", "session_id", "agent", "span_id"
    usage: dict[str, int] = {}
    # Counts that cannot be read leave the call's tokens unknown.
    with suppress(*ODD_VALUES):
        usage = _usage(event)
    is_error = event["event_type"] in ("LLM_ERROR", "TOOL_ERROR") or event.get("status") == "ERROR"
    ended_badly = _is_blocked(event) if event["event_type"] == "LLM_RESPONSE" else tool_status(result) != "ok"
    return {name: event.get(name) for name in plain} | {
        "id": digest(event),
        "failed": is_error or ended_badly,
        "is_pause": str(result.get("error")).startswith(PAUSE),
        "tool": content.get("tool"),
        "paused_tool": as_object(as_object(content.get("args")).get("originalFunctionCall")).get("name"),
        "usage": usage,
        "model_version": attributes.get("model_version"),
        "arms": {key: arm for key, arm in state.items() if key.startswith(STATE_PREFIX)},
        "content": {key: content.get(key) for key in ("text_summary", "response") if texts},
    }


def _is_blocked(event: Event) -> bool:
    """The table has no error code. ADK sets one on a reply with no content that did not end as usual."""
    reason = event["attributes"].get("finish_reason")
    is_empty = not event["content"].get("response")
    return bool(event.get("error_message")) or (is_empty and reason not in (None, "STOP"))


def without_forgotten(records: Sequence[Record], forgotten: ForgottenIds) -> tuple[list[Record], list[str]]:
    """Return the records that may be stored, and the ids of the turns that went."""
    ids = {(str(record.ids[0]), str(record.ids[1] or "")) for record in records}
    gone = {turn for turn, user in ids if forgotten.has(USER, user) or forgotten.has(TURN, turn)}
    return [record for record in records if str(record.ids[0]) not in gone], sorted(gone)


def gather(records: Iterable[Record], importing: Importing) -> Iterator[Invocation]:
    for id_, events in _by_turn(record.event for record in records).items():
        run, calls, requests = Invocation(id_), defaultdict[str, dict[str, Any]](dict), {}
        tools: list[Event] = []
        for event in events:
            kind, agent = event["event_type"], event["agent"]
            if kind == "LLM_REQUEST":
                requests[agent] = event["span_id"] or event["id"]
            elif kind in ("LLM_RESPONSE", "LLM_ERROR"):
                # Each chunk of a stream is a row, and repeats the counts so far.
                call = calls[requests.get(agent) or event["span_id"] or event["id"]]
                call |= event["usage"] | {"ts": event["ts"], "status": "error" if event["failed"] else "ok"}
                call["model_version"] = event["model_version"] or call.get("model_version")
            elif kind in TOOL_ENDINGS:
                tools.append(event)
            elif kind == "HITL_CONFIRMATION_REQUEST":
                for paused in [tool for tool in tools if tool["tool"] == event["paused_tool"]][-1:]:
                    paused["is_pause"] = True
        # After a pause for a person's consent, the call itself follows.
        for event in (tool for tool in tools if not tool["is_pause"]):
            status = "error" if event["failed"] else "ok"
            run.add("tool_calls", call_id=event["id"], ts=event["ts"], tool=event["tool"], status=status)
        for call_id, call in calls.items():
            run.add("model_calls", call_id=call_id, **call)
        if user := next((event["user_id"] for event in events if event.get("user_id")), None):
            test = _test(events, importing)
            run.add("exposures", user_id=user, ts=events[0]["ts"], session_id=events[0].get("session_id"), **test)
        else:
            importing.passed_over[NO_USER] += 1
        _add_transcript(run, [event for event in events if event["invocation_id"] == id_], user)
        yield run


def _add_transcript(run: Invocation, events: list[Event], user: object) -> None:
    """`events` are the turn's own, without those of its AgentTools."""

    def texts(kind: str, key: str) -> list[str]:
        said = (as_text(event["content"].get(key)) for event in events if event["event_type"] == kind)
        return list(filter(None, said))

    asked = texts("USER_MESSAGE_RECEIVED", "text_summary")
    # Older versions log only the model's responses, of which the last is whole even in a stream.
    responses = texts("AGENT_RESPONSE", "response") or texts("LLM_RESPONSE", "response")[-1:]
    # A structured answer is logged as an object.
    replies = (reply if reply.startswith("{") else "".join(REPLY_TEXT.findall(reply)) for reply in responses)
    answered = "\n\n".join(filter(None, replies))
    if asked or answered:
        run.add("transcripts", ts=events[0]["ts"], input="\n\n".join(asked), output=answered, user_id=user)


def _by_turn(events: Iterable[Event]) -> dict[str, list[Event]]:
    """An AgentTool's run has an invocation of its own, which starts while its user's tool of that name is running."""
    turns: dict[str, list[Event]] = defaultdict(list)
    turn_of: dict[str, str] = {}
    callers: dict[tuple[object, object], list[Event]] = defaultdict(list)
    for event in sorted({event["id"]: event for event in events}.values(), key=lambda event: event["ts"]):
        if (id_ := event["invocation_id"]) not in turn_of:
            running = callers[event.get("user_id"), event.get("agent")]
            is_nested = running and event["ts"] - running[-1]["ts"] < LONGEST_TOOL_START
            turn_of[id_] = turn_of[running[-1]["invocation_id"]] if is_nested else id_
        running = callers[event.get("user_id"), event["tool"]]
        if event["event_type"] == "TOOL_STARTING":
            running.append(event)
        elif event["event_type"] in TOOL_ENDINGS and running:
            running.pop(0)
        turns[turn_of[id_]].append(event)
    return turns


def _usage(event: Event) -> dict[str, int]:
    given = as_object(event["attributes"].get("usage_metadata"))
    if usage := gemini_usage(given):
        return usage
    # Java's plugin uses these short names in both places.
    counts = given | as_object(event["content"].get("usage"))
    if not (prompt := counts.get("prompt")):
        return {}
    usage = {
        "input_tokens": prompt,
        "output_tokens": max(counts.get("completion") or 0, (counts.get("total") or 0) - prompt),
    }
    if cached := counts.get("cached_content_token_count"):
        usage["cached_tokens"] = cached
    return usage


def _test(events: list[Event], importing: Importing) -> dict[str, str | None]:
    """The arm that was asked for, or the one that Liftgate's plugin keeps in the user's state."""
    prefix = f"{STATE_PREFIX}{importing.experiment}:"
    kept = [arm for event in events for key, arm in event["arms"].items() if key.startswith(prefix)]
    return {"experiment": importing.experiment, "arm": importing.arm or (kept[-1] if kept else None)}
