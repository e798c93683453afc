"""The columns that a design's expressions can read: those that Liftgate works out, and any other of the log."""

from typing import Literal

from liftgate.design.expressions import Expression, Kind
from liftgate.design.log_columns import column_key

Source = Literal["sessions", "turns", "model_calls", "tool_calls", "outcomes", "scores"]

LOG_OF_SUM = {
    **dict.fromkeys(("model_calls", "input_tokens", "output_tokens", "cost_usd"), "model_calls"),
    **dict.fromkeys(("latency_ms", "unanswered_turns", "unpriced_calls"), "model_calls"),
    **dict.fromkeys(("tool_calls", "tool_errors"), "tool_calls"),
}
"""What a turn has from its calls, and the log that gives it."""
COUNTS = {"turns", "model_calls", "tool_calls", "tool_errors", "unanswered_turns", "unpriced_calls", "soft_violation"}
USAGE = ("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens", "cost_usd")
WATCHED_COLUMNS = 62
"""How many columns of a `population` are checked for having values. Each takes one bit of a number."""


def _numbers(*names: str) -> dict[str, Kind]:
    return {"ts": "timestamp", **dict.fromkeys(names, "number")}


# The facts hold these. Any other column is kept as text in a row's `attributes`.
FACT_COLUMNS: dict[str, dict[str, Kind]] = {
    "exposures": _numbers(),
    "sessions": _numbers("turns", *(name for name in LOG_OF_SUM if name != "latency_ms")),
    "turns": _numbers(*LOG_OF_SUM),
    "model_calls": {**_numbers(*USAGE, "reasoning_tokens"), "model_version": "text", "service_tier": "name"},
    "tool_calls": {**_numbers("tool_errors"), "tool": "text", "status": "name", "effect": "name"},
    "outcomes": {**_numbers("value"), "event": "name"},
    "scores": {**_numbers("score", "trusted_score"), "grader": "name", "label_for": "name"},
    "turn_checks": _numbers("soft_violation"),
}


def log_of(source: str) -> str:
    return "exposures" if source in ("sessions", "turns") else source


def fact_column(name: str, source: str) -> str | None:
    return next((column for column in FACT_COLUMNS[source] if column_key(column) == column_key(name)), None)


def columns_of(expression: str, source: str) -> tuple[str, ...]:
    """A shorthand's value is one column, which needs no parser."""
    if expression in FACT_COLUMNS[source]:
        return (expression,)
    return tuple(fact_column(name, source) or name for name in Expression(expression).columns)
