"""What an agent returned, as rows that can be logged. An agent's own Python runs this, so it imports no package."""

import json
import time
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from liftgate.design.log_columns import CALL_COLUMNS


@dataclass(frozen=True)
class Reply:
    output: str
    calls: dict[str, list[dict[str, Any]]]
    """By log."""
    latency_ms: float
    is_cut_off: bool = False
    state: str | None = None
    """As JSON."""

    @property
    def model_calls(self) -> list[dict[str, Any]]:
        return self.calls["model_calls"]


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
        calls[log] = [{name: _loggable(name, call[name]) for name in call.keys() & columns} for call in listed]
    if not all(call.get("tool") for call in calls["tool_calls"]):
        raise TypeError("each of the agent's tool_calls needs a `tool`")
    try:
        state = None if fields.get("state") is None else json.dumps(fields["state"], default=_plain)
    except (TypeError, ValueError) as error:
        raise TypeError(f"the agent's state cannot be written as JSON: {error}") from None
    return Reply(output, calls, latency_ms, fields.get("is_cut_off") is True, state)


def _plain(value: Any) -> Any:
    """A Decimal and NumPy's numbers stay numbers."""
    return float(value) if isinstance(value, Decimal) else value.tolist() if hasattr(value, "tolist") else str(value)


def _loggable(name: str, value: Any) -> Any:
    if name in ("arguments", "result") and not isinstance(value, str | None):
        return json.dumps(value, default=_plain)
    value = value.item() if hasattr(value, "item") else value
    return value if isinstance(value, str | int | float | None) else str(value)
