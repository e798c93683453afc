"""Whether a running test is on course for enough users. It reads errors only, never the effect."""

import math

from liftgate.decide import wording
from liftgate.decide.comparisons import compare
from liftgate.decide.evidence import Look
from liftgate.design.online import OnlineDesign
from liftgate.stats.power import PLANNED_POWER, variance_left, z_sum

# How much more information a sequential test needs for the power of a fixed one.
SEQUENTIAL_INFLATION = 1.05


def inflation(design: OnlineDesign) -> float:
    return SEQUENTIAL_INFLATION if design.analysis == "sequential" and design.calendar.days > 1 else 1.0


def variance_after(look: Look, name: str, arm_index: int, days: int) -> float:
    """The share of a metric's variance at this look that is left after `days` in all."""
    metric = look.design.metrics[name]
    points = []
    for one in (look.at_cutoff(look.cutoff // 2), look):
        if metric.quantile:
            # A quantile's own error is too rough to show a trend.
            variance = 1 / max(one.users(0) + one.users(arm_index), 1)
        else:
            comparison = compare(one, name, arm_index)
            # A sum per user grows with the days, and so does any change in it.
            variance = ((comparison.se or 0) / ((comparison.control or 1) if metric.is_per_user else 1)) ** 2
        points.append((one.cutoff + 1, variance))
    return variance_left(points[0] if points[0][1] else points[1], points[1], days) if points[1][1] else 1.0


def outlook(look: Look, arm_index: int) -> list[str]:
    design = look.design
    if look.cutoff < 0:
        first = design.calendar.first_day_counting(design.start)
        return [f"Whether it is on course for enough users shows from {first}."]
    shortfalls, sentences = {}, []
    for name, metric in design.deciding_metrics.items():
        comparison = compare(look, name, arm_index)
        if not (estimate := comparison.difference()):
            shortfalls[name] = math.nan
            continue
        se = estimate.se_above if metric.worse_sign > 0 else estimate.se_below
        left = variance_after(look, name, arm_index, design.calendar.days) * inflation(design)
        shown = z_sum(design.alpha_of(name), PLANNED_POWER) * se * math.sqrt(left)
        wanted = design.min_effect if name == design.primary else design.guardrails[name]
        if wanted is None:
            size = wording.change(metric.unit, -metric.worse_sign * shown)
            if metric.is_per_user and comparison.control:
                size = wording.percent(-metric.worse_sign * shown / abs(comparison.control), signed=True)
            sentences.append(f"It is on course to find a change in {name} of about {size}, but not a smaller one.")
        elif shown > (amount := wanted.amount(comparison.control or 0)) > 0:
            shortfalls[name] = (shown / amount) ** 2
    if short := {name: factor for name, factor in shortfalls.items() if factor > 1}:
        needs = wording.listed(
            f"{name} needs about {math.ceil(10 * factor) / 10:,} times as many" for name, factor in short.items()
        )
        sentences.append(f"It is not on course for enough users: {needs}.")
    elif shortfalls:
        sentences.append(
            f"It has too little so far to tell whether {wording.listed(shortfalls)} will have enough users."
        )
    elif not sentences:
        sentences.append("It is on course for enough users.")
    elif design.guardrails:
        sentences.append("Its guardrails are on course for enough users.")
    return sentences
