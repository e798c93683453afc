"""The columns of each log that Liftgate reads. Files may hold further ones."""

import re
from typing import Literal

Kind = Literal["text", "name", "time", "number", "count"]
"""A name is text that is compared without regard to case."""

LOG_COLUMNS: dict[str, dict[str, Kind]] = {
    "exposures": {
        "user_id": "text",
        "ts": "time",
        "experiment": "name",
        "arm": "name",
        "session_id": "text",
        "invocation_id": "text",
        "assigned_arm": "name",
        "replied_at": "time",
    },
    "model_calls": {
        "invocation_id": "text",
        "ts": "time",
        "call_id": "text",
        "model_version": "text",
        "input_tokens": "count",
        "cached_tokens": "count",
        "cache_write_tokens": "count",
        "output_tokens": "count",
        "cost_usd": "number",
        "status": "name",
        "user_id": "text",
        "session_id": "text",
        "service_tier": "name",
        "reasoning_tokens": "count",
    },
    "tool_calls": {
        "invocation_id": "text",
        "ts": "time",
        "tool": "text",
        "call_id": "text",
        "status": "name",
        "effect": "name",
        "user_id": "text",
        "session_id": "text",
    },
    "outcomes": {
        "user_id": "text",
        "ts": "time",
        "event": "name",
        "session_id": "text",
        "event_id": "text",
        "value": "number",
    },
    "trials": {
        "experiment": "name",
        "arm": "name",
        "case_id": "text",
        "ts": "time",
        "trial": "text",
        "invocation_id": "text",
        "status": "name",
        "score": "number",
        "latency_ms": "number",
        "input": "text",
        "expected_output": "text",
        "output": "text",
        "rationale": "text",
        "variant_digest": "text",
        "code_digest": "text",
        "case_digest": "text",
        "recheck": "count",
        "retries": "count",
        "draw": "count",
        "draw_series": "text",
        "draw_prior": "number",
        "queue_ms": "number",
        "saw_later_state": "number",
    },
    "scores": {
        "invocation_id": "text",
        "grader": "name",
        "ts": "time",
        "score": "number",
        "rationale": "text",
        "label_for": "name",
        "rubric_digest": "text",
        "score_id": "text",
        "user_id": "text",
        "session_id": "text",
    },
    "assignments": {"user_id": "text", "ts": "time", "experiment": "name", "arm": "name"},
    "attributes": {"user_id": "text", "ts": "time"},
    "transcripts": {"invocation_id": "text", "ts": "time", "input": "text", "output": "text"},
}

# What an agent may say of its own calls. Their ids and times are Liftgate's.
CALL_COLUMNS = {
    log: {*LOG_COLUMNS[log], *further} - {"invocation_id", "ts", "call_id", "user_id", "session_id"}
    for log, further in (("model_calls", ()), ("tool_calls", ("arguments", "result")))
}

REQUIRED_COLUMNS = {
    "exposures": ("user_id", "ts", "experiment", "arm"),
    "model_calls": ("invocation_id", "ts"),
    "tool_calls": ("invocation_id", "ts", "tool"),
    "outcomes": ("user_id", "ts", "event"),
    "trials": ("experiment", "arm", "case_id", "ts"),
    "scores": ("invocation_id", "grader", "ts"),
    "assignments": ("user_id", "ts", "experiment", "arm"),
    "attributes": ("user_id",),
    "transcripts": ("invocation_id", "ts"),
}
USER_LOGS = tuple(log for log, required in REQUIRED_COLUMNS.items() if "user_id" in required)
"""Their rows belong to a user. Those of the other logs belong to a turn or a trial."""
TEXTS = ("input", "expected_output", "output", "rationale", "arguments", "result", "state")
"""These hold what people and agents wrote, and so are redacted, and expire."""
FACT_LOGS = ("attributes", "assignments")
"""Their further columns describe a unit, as those of its first exposure do."""


def column_key(name: str) -> str:
    """The form in which column names are compared: `User ID`, `userId` and `user_id` are one."""
    return re.sub(r"[\s_-]", "", name.casefold())
