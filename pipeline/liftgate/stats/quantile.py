"""Quantiles of values that cluster in users: the outer interval of Deng, Knoblich and Lu (2018)."""

import math
from dataclasses import dataclass, replace

from liftgate.stats.comparison import Z_95, Comparison, Sides, Spread, unseen_variance, welch_df
from liftgate.stats.ratio import ONE_USER
from liftgate.stats.small_arm import Arm, borrowed
from liftgate.stats.uneven_units import hidden_variance

ROUNDED = "The quantile is tied, so the interval allows for the rounding of its values."


@dataclass(frozen=True)
class QuantileSummary:
    """One arm's quantile and its surroundings."""

    users: int
    value: float
    low: float | None
    high: float | None
    """The quantiles 1.96 user-clustered standard errors of rank below and above. None when turns are too few."""
    step: float | None
    """The distance to the nearest other value. None when all are equal."""
    evenness: float = 1.0
    """Kish's count of the users, as a share of them all. It is 1 when each has as many turns."""

    def resized(self, users: int) -> "QuantileSummary":
        """As another number of such users would be."""
        factor = math.sqrt(self.users / users)
        low, high = (None if end is None else self.value + (end - self.value) * factor for end in (self.low, self.high))
        return replace(self, users=users, low=low, high=high)


def compare_quantiles(
    control: QuantileSummary | None, treatment: QuantileSummary | None, *, is_rounded: bool = True
) -> Comparison:
    """Times are rounded, so a tie may hide a change. A tie of ratings or counts hides nothing."""
    values = (control.value if control else None, treatment.value if treatment else None)
    if control is None or treatment is None:
        return Comparison(*values, note="An arm has no values yet.")
    if min(control.users, treatment.users) < 2:
        return Comparison(*values, note=ONE_USER)
    scale = max(abs(control.value), abs(treatment.value))
    control_sides, treatment_sides = (_sides(arm, scale, is_rounded) for arm in (control, treatment))
    if control_sides is None or treatment_sides is None:
        return Comparison(*values, note="An arm has too few values, or too few users, to bound this quantile.")
    variances = (_centred(control_sides), _centred(treatment_sides))
    if not sum(variances):
        note = "Every value is 0. For latency, log each exposure before its model call, and in the same zone."
        return Comparison(*values, note=note)
    sides = _widened(control_sides, control, treatment), _widened(treatment_sides, treatment, control)
    df = welch_df(variances, (control.users * control.evenness, treatment.users * treatment.evenness))
    se = math.sqrt(sum(variances))
    # Bounds that are one step from the quantile, or none, show the rounding and not the users.
    is_coarse = any(
        max((arm.high or 0) - arm.value, arm.value - (arm.low or 0)) <= (arm.step or 0) for arm in (control, treatment)
    )
    remark = ROUNDED if is_rounded and is_coarse else None
    return Comparison(*values, raw_se=se, se=se, spread=Spread(df, *sides), note=remark)


def _sides(arm: QuantileSummary, scale: float, is_rounded: bool) -> Sides | None:
    """Kept apart, because a quantile beside a gap between fast and slow turns is unsure in one direction only."""
    if arm.low is None or arm.high is None:
        return None
    if arm.step is None:
        floor = unseen_variance(arm.users, scale)
    elif not is_rounded and arm.low == arm.high:
        floor = unseen_variance(arm.users, arm.step)
    else:
        # A rounded value stands for anything within half a unit, which adds a uniform's variance.
        digit = 10.0 ** (math.ceil(math.log10(max(abs(arm.value), arm.step))) - 11)
        floor = (math.gcd(round(arm.value / digit), round(arm.step / digit)) * digit) ** 2 / 12
    return Sides(((arm.value - arm.low) / Z_95) ** 2 + floor, ((arm.high - arm.value) / Z_95) ** 2 + floor)


def _widened(sides: Sides, arm: QuantileSummary, other: QuantileSummary) -> Sides:
    lender = Arm(other.users, other.value, Sides(*((reach / Z_95) ** 2 for reach in _lent_reaches(other))))
    added = borrowed(Arm(arm.users, arm.value, sides), lender, elasticity=1)
    hidden = hidden_variance(arm.users, arm.users * arm.evenness)
    return Sides(sides.below * (1 + hidden) + added.below, sides.above * (1 + hidden) + added.above)


def _lent_reaches(arm: QuantileSummary) -> list[float]:
    """One step of a reach may be rounding, which fewer users do not enlarge."""
    step, reaches = arm.step or 0, [abs((end or 0) - arm.value) for end in (arm.low, arm.high)]
    # Bounds that span a step at all show some spread, though not on which side.
    least = step / 2 if arm.low != arm.high else 0
    return [max(reach - step, least) for reach in reaches]


def _centred(sides: Sides) -> float:
    return ((math.sqrt(sides.below) + math.sqrt(sides.above)) / 2) ** 2
