"""What an agent returned, as rows that can be logged."""

import json
import time
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from liftgate.design.log_columns import CALL_COLUMNS
from liftgate.logs.writer import to_table


@dataclass(frozen=True)
class Reply:
    output: str
    calls: dict[str, list[dict[str, Any]]]
    """By log."""
    latency_ms: float
    is_cut_off: bool = False


async def timed_reply(answering: Awaitable[Any]) -> Reply:
    """Raises TypeError for what could not be logged."""
    began = time.perf_counter()
    given = await answering
    latency_ms = 1000 * (time.perf_counter() - began)
    fields = given if isinstance(given, Mapping) else getattr(given, "__dict__", {})
    if not isinstance(output := given if isinstance(given, str) else fields.get("output"), str):
        raise TypeError(f"the agent returned {str(given)[:100]}, not text or a liftgate.Answer")
    calls = {}
    for log, columns in CALL_COLUMNS.items():
        listed = fields.get(log) or ()
        calls[log] = [{name: _loggable(name, one[name]) for name in one.keys() & columns} for one in listed]
        try:
            to_table(log, calls[log])
        except pa.ArrowException as error:
            raise TypeError(f"the agent's {log} cannot be logged: {error}") from None
    if not all(call.get("tool") for call in calls["tool_calls"]):
        raise TypeError("each of the agent's tool_calls needs a `tool`")
    return Reply(output, calls, latency_ms, fields.get("is_cut_off") is True)


def _loggable(name: str, value: Any) -> Any:
    if name == "arguments" and not isinstance(value, str | None):
        return json.dumps(value, default=str)
    value = value.item() if hasattr(value, "item") else value
    return value if isinstance(value, str | int | float | None) else str(value)
