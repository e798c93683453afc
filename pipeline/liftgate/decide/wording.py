"""Numbers and lists as reasons and details spell them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from liftgate.design.metrics import Limit
from liftgate.design.project import Design
from liftgate.tables.details import SegmentResult
from liftgate.tables.results import CLEARS, MetricResult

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
    digits = 2 if 0 < min(abs(share), abs(1 - share)) < 0.001 else 1
    return f"{share:{'+' if signed else ''},.{digits}%}"


def p_value(p: float) -> str:
    return f"p = {p:.2g}" if p >= 1e-6 else "p < 0.000001"


def counted(count: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("ly") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def listed(names: Iterable[object]) -> str:
    items = [str(name) for name in names]
    if len(items) > MOST_LISTED:
        items[MOST_LISTED:] = [f"{len(items) - MOST_LISTED} more"]
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)


def level(unit: str, value: float) -> str:
    """A metric's value. `unit` is the metric's `display_unit`."""
    if unit == "share":
        return percent(value)
    return number(value) if unit == "number" else f"{number(value)} {unit}"


def level_or_blank(unit: str, value: float | None) -> str:
    return "" if value is None else level(unit, value)


def scale_of_change(unit: str) -> tuple[int, str]:
    """What a difference is multiplied by, and the name of its unit then. Shares differ by points."""
    return {"share": (100, "points"), "number": (1, "")}.get(unit, (1, unit))


def change(unit: str, diff: float, *, suffix: bool = True) -> str:
    """A difference in a metric's unit. A lift is a percentage."""
    if unit == "lift":
        return percent(diff, signed=True)
    factor, name = scale_of_change(unit)
    text = number(diff * factor, signed=True)
    return f"{text} {name}" if suffix and name else text


def size(unit: str, diff: float) -> str:
    """A difference without its sign."""
    return change(unit, abs(diff)).removeprefix("+")


def interval(unit: str, low: float, high: float) -> str:
    return " to ".join(change(unit, end, suffix=False) for end in (low, high))


def effect(unit: str, diff: float, low: float | None, high: float | None) -> str:
    is_bare = low is None or high is None or low == high
    return change(unit, diff) if is_bare else f"{change(unit, diff)} ({interval(unit, low or 0, high or 0)})"


def unguarded(losses: Sequence[tuple[MetricResult, str]]) -> list[str]:
    """Each loss comes with its metric's unit."""
    if not losses:
        return []
    metrics = [row.metric if row.diff is None else f"{row.metric} ({change(unit, row.diff)})" for row, unit in losses]
    verb, pronoun = ("is", "it") if len(metrics) == 1 else ("are", "them")
    return [f"Note that {listed(metrics)} {verb} clearly worse, and no guardrail covers {pronoun}."]


def worse_segments(segments: Iterable[SegmentResult], design: Design) -> list[str]:
    """The metrics that decide come first, and each one's largest loss."""
    places: dict[str, list[str]] = defaultdict(list)
    for row in sorted(segments, key=lambda row: (design.role(row.metric) == "secondary", -abs(row.diff or 0))):
        moved = change(design.metrics[row.metric].display_unit, row.diff or 0)
        places[row.metric].append(f"{row.dimension} is {row.segment} ({moved})")
    return [f"{metric} is clearly worse where {listed(where)}." for metric, where in places.items()]


def causes(metrics: Iterable[str]) -> str:
    return f"Find out why it fails on {listed(metrics)}"


def limit(unit: str, sign: int, allowed: Limit) -> str:
    if allowed.relative is not None:
        return f"{sign * allowed.relative * 100:+.4g}%"
    return change(unit, sign * (allowed.absolute or 0))


def finding(unit: str, worse_sign: int, allowed: Limit | None, result: MetricResult, *, is_held: bool = False) -> str:
    """One metric's verdict, with its numbers. What a check doubts is not called a gain."""
    if result.diff is None or result.ci_low is None or result.ci_high is None:
        return f"{result.metric} has no interval: {result.note}"
    values = " to ".join(level(unit, value or 0) for value in (result.control_value, result.treatment_value))
    if allowed and allowed.relative is not None and result.lift is not None:
        bounds = interval("lift", result.lift_ci_low or 0, result.lift_ci_high or 0)
        moved = percent(result.lift, signed=True)
    else:
        bounds = interval(unit, result.ci_low, result.ci_high)
        moved = change(unit, result.diff)
    adjusted = " allowing for users' history" if result.diff != result.raw_diff else ""
    numbers = f"{values}, {moved}{adjusted} (interval {bounds})"
    if is_held and result.verdict in CLEARS:
        return f"As logged, {result.metric} goes from {numbers}, but the hold puts that in doubt."
    if allowed:
        states = {"pass": "is within", "fail": "is beyond", "inconclusive": "may be beyond"}
        return f"{result.metric} {states[result.verdict]} its limit of {limit(unit, worse_sign, allowed)}: {numbers}."
    state = "shows no clear change" if result.verdict == "inconclusive" else f"is {result.verdict}"
    if result.verdict == "better":
        state += f", very likely by at least {size(unit, min(result.ci_low, result.ci_high, key=abs))}"
    return f"{result.metric} {state}: {numbers}."
