"""A model call's cost, for budgets, which need it at once.

This repeats base_model_calls.sql, and a test holds the two together.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from liftgate.design.fields import fold
from liftgate.design.prices import STANDARD, Rates, prices_of, rates_on, tier_of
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
    lacks_input = call.get("input_tokens") is None or _has_false_zero(settings, call)
    return _is_ok(settings, call) and (lacks_input or _lacks_output(settings, call))


def lacks_cost(settings: Settings, call: Call) -> bool:
    if (logged := _logged_cost(settings, call)) is None:
        return lacks_tokens(settings, call)
    return logged == 0 and bool(call.get("model_version") and _token_cost(settings, call))


def cost_of_what_is_logged(settings: Settings, call: Call) -> float | None:
    """The logged cost, or else the cost of the logged tokens. None when those have no price."""
    logged = _logged_cost(settings, call)
    if logged is not None and (logged or not call.get("model_version")):
        return logged
    of_tokens = _token_cost(settings, call)
    return of_tokens if of_tokens is None or logged is None else logged


def price_name(call: Call) -> str:
    """Return what a message calls the price that a call needs."""
    model, tier = call.get("model_version") or "", tier_of(call.get("service_tier"))
    return model if tier == STANDARD else f"{model} with service_tier: {tier}"


def _token_cost(settings: Settings, call: Call) -> float | None:
    kinds = ("input", "cached", "cache_write", "output")
    given, read, written, output = (call.get(f"{kind}_tokens") or 0 for kind in kinds)
    if not given + output:
        return 0.0
    if (rates := _rates(settings, call)) is None:
        return None
    tokens = given - read - written, read, written, output
    return float(sum(count * rate for count, rate in zip(tokens, rates, strict=True))) / 1e6


def _rates(settings: Settings, call: Call) -> Rates | None:
    day = (call.get("ts") or datetime.now(UTC)).astimezone(UTC).date()
    prices = prices_of(settings.prices, call.get("model_version"))
    return rates_on(prices, day, call.get("input_tokens") or 0, tier_of(call.get("service_tier")))


def _lacks_output(settings: Settings, call: Call) -> bool:
    model, output, rates = call.get("model_version") or "", call.get("output_tokens"), _rates(settings, call)
    has_none = "embed" in model.lower() or (rates is not None and rates.output == 0)
    return not has_none and (output is None or (output == 0 and bool(model)))


def _is_ok(settings: Settings, call: Call) -> bool:
    return settings.of_log("model_calls").is_ok(call.get("status"))


def _has_false_zero(settings: Settings, call: Call) -> bool:
    return _is_ok(settings, call) and bool(call.get("model_version")) and call.get("input_tokens") == 0


def _logged_cost(settings: Settings, call: Call) -> float | None:
    cost = call.get("cost_usd")
    return None if cost is None or (cost == 0 and _has_false_zero(settings, call)) else float(cost)
