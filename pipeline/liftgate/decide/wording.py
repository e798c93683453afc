"""Numbers and lists as reasons and details spell them."""

import math
from collections.abc import Iterable

from liftgate.design.metrics import Limit, Metric

MOST_LISTED = 5


def number(value: float, *, signed: bool = False) -> str:
    """Three significant digits, without an exponent at any ordinary size."""
    sign = "+" if signed else ""
    if not value:
        return "0"
    if not 1e-7 <= abs(value) < 1e15:
        return f"{value:{sign}.3g}"
    return f"{value:{sign},.{max(2 - math.floor(math.log10(abs(value))), 0)}f}"


def percent(share: float, *, signed: bool = False) -> str:
    digits = 2 if 0 < abs(share) < 0.001 else 1
    return f"{share:{'+' if signed else ''},.{digits}%}"


def p_value(p: float) -> str:
    return f"p = {p:.2g}" if p >= 1e-6 else "p < 0.000001"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[object]) -> str:
    items = [str(name) for name in names]
    if len(items) > MOST_LISTED:
        items[MOST_LISTED:] = [f"{len(items) - MOST_LISTED} more"]
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)


def level(metric: Metric, value: float) -> str:
    """A metric's value in its unit."""
    if metric.is_share:
        return percent(value)
    return f"{number(value)} ms" if metric.quantile else number(value)


def change(metric: Metric, diff: float, *, unit: bool = True) -> str:
    """A difference in a metric's unit. Shares differ by points."""
    text = number(diff * 100 if metric.is_share else diff, signed=True)
    suffix = " points" if metric.is_share else " ms" if metric.quantile else ""
    return text + suffix if unit else text


def limit(metric: Metric, allowed: Limit) -> str:
    if allowed.relative is not None:
        return f"{metric.worse_sign * allowed.relative * 100:+.4g}%"
    return change(metric, metric.worse_sign * (allowed.absolute or 0))
