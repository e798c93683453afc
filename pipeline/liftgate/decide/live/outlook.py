"""Whether a running test is on course for enough users. It reads errors only, never the effect."""

import math

from liftgate.decide import wording
from liftgate.decide.live.comparisons import compare
from liftgate.decide.live.evidence import Look
from liftgate.design.online import OnlineDesign
from liftgate.stats.power import PLANNED_POWER, variance_left, z_sum

# How much more information a sequential test needs for the power of a fixed one.
SEQUENTIAL_INFLATION = 1.05


def inflation(design: OnlineDesign) -> float:
    return SEQUENTIAL_INFLATION if design.analysis == "sequential" and design.calendar.days > 1 else 1.0


def variance_after(look: Look, name: str, arm_index: int, days: int) -> float:
    """The share of a metric's variance at this look that is left after `days` in all."""
    look, metric = look.of(name), look.design.metrics[name]
    # A ramp's later phases tell more for each user.
    information = look.design.information_in if look.design.phases else lambda _: 1.0
    points = []
    for then in (look.at_cutoff(look.cutoff // 2), look):
        if metric.quantile:
            # A quantile's own error is too rough to show a trend.
            variance = 1 / max(then.users(0) + then.users(arm_index), 1)
        else:
            comparison = compare(then, name, arm_index)
            # A sum per user grows with the days, and so does any change in it.
            variance = ((comparison.se or 0) / ((comparison.control or 1) if metric.is_per_user else 1)) ** 2
            variance *= information(then.cutoff + 1)
        points.append((then.cutoff + 1, variance))
    earlier, now = points
    if not now[1]:
        return 1.0
    left = variance_left(earlier if earlier[1] else now, now, days)
    return left * information(look.cutoff + 1) / information(days)


def level_after(look: Look, name: str, days: int) -> float:
    """The factor by which a metric grows until `days` in all. Sums per user grow as a power of the days."""
    look = look.of(name)
    earlier = look.at_cutoff(look.cutoff // 2)
    was, now = (compare(one, name, 0).control for one in (earlier, look))
    if not look.design.metrics[name].is_per_user or not was or not now or earlier.cutoff == look.cutoff:
        return 1.0
    exponent = math.log(abs(now / was), (look.cutoff + 1) / (earlier.cutoff + 1))
    return float((days / (look.cutoff + 1)) ** min(max(exponent, -1), 1))


def outlook(look: Look, arm_index: int) -> list[str]:
    design, calendar = look.design, look.design.calendar
    # One day does not show how often users return.
    if look.cutoff < 1:
        first = calendar.first_day_counting(calendar.date_of(1))
        return [f"From {first}, Liftgate can tell whether it will have enough users."] if calendar.days > 2 else []
    unknown, needs, sentences = [], [], []
    for name, metric in design.deciding_metrics.items():
        comparison = compare(look, name, arm_index)
        if not (estimate := comparison.difference()):
            unknown.append(name)
            continue
        level = level_after(look, name, calendar.days)
        se = level * (estimate.se_above if metric.worse_sign > 0 else estimate.se_below)
        left = variance_after(look, name, arm_index, calendar.days) * inflation(design)
        shown = z_sum(design.alpha_of(name), PLANNED_POWER) * se * math.sqrt(left)
        if (wanted := design.min_effect if name == design.primary else design.guardrails[name]) is None:
            size = wording.change(metric.display_unit, -metric.worse_sign * shown)
            sentences.append(f"It is on course for enough users to detect {size} in {name}, but not a smaller change.")
        elif not (amount := wanted.amount(level * (comparison.control or 0))):
            sentences.append(
                f"{name} is allowed a change of 0, so it must improve. An `absolute` limit would allow more."
            )
        elif shown > amount:
            needs.append(f"{name} needs about {math.ceil(10 * (shown / amount) ** 2) / 10:,} times as many")
    if needs:
        sentences.append(f"It is not on course for enough users: {wording.listed(needs)}.")
    elif unknown:
        sentences.append(f"It is too early to tell whether {wording.listed(unknown)} will have enough users.")
    return sentences or ["It is on course for enough users."]
