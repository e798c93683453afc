"""A treatment against its control, and the linear functions of that pair which decisions read."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from scipy import special

Z_95 = 1.959963984540054


class Tails(NamedTuple):
    """The one-sided levels of an interval's lower and upper bound."""

    below: float
    above: float

    @classmethod
    def even(cls, alpha: float) -> "Tails":
        return cls(alpha / 2, alpha / 2)

    def signed(self, sign: int) -> "Tails":
        """For the value times `sign`."""
        return self if sign > 0 else Tails(self.above, self.below)


@dataclass(frozen=True)
class Estimate:
    """A value whose error is Student's t, on a scale that may differ below and above it."""

    value: float
    se_below: float
    se_above: float
    df: float

    def interval(self, alpha: float) -> tuple[float, float]:
        return self.bounds(Tails.even(alpha))

    def bounds(self, tails: Tails) -> tuple[float, float]:
        below, above = special.stdtrit(self.df, tails).tolist()
        return self.value + below * self.se_below, self.value - above * self.se_above

    def p_value_among_looks(self, tails: Tails, alpha: float) -> float:
        """Scaled so that it is below `alpha` exactly when the bounds leave out 0."""
        return min(self.p_value * alpha / 2 / (tails.below if self.value > 0 else tails.above), 1.0)

    @property
    def p_value(self) -> float:
        toward_zero = self.se_below if self.value > 0 else self.se_above
        return 2 * float(special.stdtr(self.df, -abs(self.value) / toward_zero))


def gap_between(one: Estimate, other: Estimate) -> Estimate:
    """Return the first less the second, which is independent of it."""
    errors = math.hypot(one.se_below, other.se_above), math.hypot(one.se_above, other.se_below)
    return Estimate(one.value - other.value, *errors, min(one.df, other.df))


class Sides(NamedTuple):
    """Variance of an arm's value that applies only where the truth lies below it, or only above."""

    below: float = 0.0
    above: float = 0.0

    def scaled(self, factor: float) -> "Sides":
        below, above = self if factor > 0 else reversed(self)
        return Sides(factor**2 * below, factor**2 * above)


@dataclass(frozen=True)
class Spread:
    """The covariance matrix of the difference and the control's value, and each arm's lopsided part.

    Those parts add up by Zou and Donner's (2008) method of variance estimates recovery.
    """

    df: float
    control_sides: Sides
    treatment_sides: Sides
    diff: float = 0.0
    control: float = 0.0
    between: float = 0.0


@dataclass(frozen=True)
class Comparison:
    """What cannot be estimated is None, and `note` says why."""

    control: float | None = None
    treatment: float | None = None
    raw_se: float | None = None
    adjustment: float = 0.0
    """What CUPED takes off the raw difference."""
    se: float | None = None
    spread: Spread | None = None
    """What intervals use. It departs from `se` where an arm's error is lopsided, or shows too little variation."""
    note: str | None = None

    @property
    def raw_diff(self) -> float | None:
        return None if self.control is None or self.treatment is None else self.treatment - self.control

    @property
    def diff(self) -> float | None:
        return None if self.raw_diff is None else self.raw_diff - self.adjustment

    @property
    def lift(self) -> float | None:
        return self.diff / abs(self.control) if self.diff is not None and self.control else None

    def difference(self) -> Estimate | None:
        return None if self.diff is None else self._linear(self.diff, 1, 0)

    def control_level(self) -> Estimate | None:
        return None if self.control is None else self._linear(self.control, 0, 1)

    def relative_difference(self) -> Estimate | None:
        """The lift, by the delta method."""
        if self.lift is None or not self.control:
            return None
        return self._linear(self.lift, 1 / abs(self.control), -self.lift / self.control)

    def excess(self, worse_sign: int, *, absolute: float = 0.0, relative: float = 0.0) -> Estimate | None:
        """The worsening less its limit. Being linear in the control, it holds up when the control is near 0."""
        if self.diff is None or self.control is None:
            return None
        value = worse_sign * self.diff - absolute - relative * abs(self.control)
        return self._linear(value, worse_sign, -math.copysign(relative, self.control))

    def _linear(self, value: float, by_diff: float, by_control: float) -> Estimate | None:
        if (spread := self.spread) is None:
            return None
        variance = by_diff**2 * spread.diff + 2 * by_diff * by_control * spread.between + by_control**2 * spread.control
        arms = spread.control_sides.scaled(by_control - by_diff), spread.treatment_sides.scaled(by_diff)
        below, above = (variance + sum(side) for side in zip(*arms, strict=True))
        if not all(0 < side < math.inf for side in (below, above)):
            return None
        return Estimate(value, math.sqrt(below), math.sqrt(above), spread.df)


def welch_df(variances: tuple[float, float], units: tuple[float, float]) -> float:
    """Welch and Satterthwaite's degrees of freedom for a sum of two variances."""
    total = sum(variances)
    return 1 / sum((part / total) ** 2 / max(count - 1, 1) for part, count in zip(variances, units, strict=True))


def unseen_variance(units: float, scale: float) -> float:
    """The variance at which a 95% interval reaches Wilson's upper bound for 0 in `units`, times `scale`."""
    return (scale * Z_95 / (units + Z_95**2)) ** 2
