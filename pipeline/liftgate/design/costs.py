"""A model call's cost, for budgets, which need it at once.

This repeats base_model_calls.sql, and a test holds the two together.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from liftgate.design.fields import fold
from liftgate.design.prices import prices_of, rates_on
from liftgate.design.settings import Settings

Call = Mapping[str, Any]
UNFINISHED = "unfinished"
"""The status of a call that was cut off. Its provider bills for tokens that were never reported."""


def cost_of(settings: Settings, call: Call) -> float | None:
    """The whole cost of one row of model_calls, or None when it is not known."""
    return None if lacks_cost(settings, call) else cost_of_what_is_logged(settings, call)


def lacks_tokens(settings: Settings, call: Call) -> bool:
    """A failed call need not log its tokens. Those of an unfinished call are at most a part."""
    if fold(str(call.get("status"))) == UNFINISHED:
        return True
    is_missing = None in (call.get("input_tokens"), call.get("output_tokens"))
    return _is_ok(settings, call) and (is_missing or _has_false_zero(settings, call))


def lacks_cost(settings: Settings, call: Call) -> bool:
    return lacks_tokens(settings, call) and _logged_cost(settings, call) is None


def cost_of_what_is_logged(settings: Settings, call: Call) -> float | None:
    """The logged cost, or else the cost of the logged tokens. None when those have no price."""
    logged = _logged_cost(settings, call)
    if logged is not None and (logged or not call.get("model_version")):
        return logged
    kinds = ("input", "cached", "cache_write", "output")
    given, read, written, output = (call.get(f"{kind}_tokens") or 0 for kind in kinds)
    if not given + output:
        return 0.0
    day = (call.get("ts") or datetime.now(UTC)).astimezone(UTC).date()
    if (rates := rates_on(prices_of(settings.prices, call.get("model_version")), day, given)) is None:
        return None
    if logged is not None:
        return logged
    tokens = given - read - written, read, written, output
    return float(sum(count * rate for count, rate in zip(tokens, rates, strict=True))) / 1e6


def _is_ok(settings: Settings, call: Call) -> bool:
    return settings.of_log("model_calls").is_ok(call.get("status"))


def _has_false_zero(settings: Settings, call: Call) -> bool:
    return _is_ok(settings, call) and bool(call.get("model_version")) and call.get("input_tokens") == 0


def _logged_cost(settings: Settings, call: Call) -> float | None:
    cost = call.get("cost_usd")
    return None if cost is None or (cost == 0 and _has_false_zero(settings, call)) else float(cost)
