"""A treatment against its control, and the linear functions of that pair which decisions read."""

import math
from dataclasses import dataclass

from scipy import special

Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Estimate:
    """A value whose error is Student's t."""

    value: float
    se: float
    df: float

    def interval(self, alpha: float) -> tuple[float, float]:
        reach = -float(special.stdtrit(self.df, alpha / 2)) * self.se
        return self.value - reach, self.value + reach

    @property
    def p_value(self) -> float:
        return 2 * float(special.stdtr(self.df, -abs(self.value) / self.se))


@dataclass(frozen=True)
class Spread:
    """The covariance matrix of the difference and the control's value."""

    diff: float
    control: float
    between: float
    df: float

    @classmethod
    def of_arms(cls, control: float, treatment: float, units: tuple[float, float]) -> "Spread":
        """From the variances of two independent arms."""
        return cls(control + treatment, control, -control, welch_df((control, treatment), units))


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
    """What intervals use. It exceeds `se` squared where an arm shows too little variation to be trusted."""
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
        return Estimate(value, math.sqrt(variance), spread.df) if 0 < variance < math.inf else None


def welch_df(variances: tuple[float, float], units: tuple[float, float]) -> float:
    """Welch and Satterthwaite's degrees of freedom for a sum of two variances."""
    total = sum(variances)
    return 1 / sum((part / total) ** 2 / max(count - 1, 1) for part, count in zip(variances, units, strict=True))


def unseen_variance(units: float, scale: float) -> float:
    """The variance at which a 95% interval reaches Wilson's upper bound for 0 in `units`, times `scale`."""
    return (scale * Z_95 / (units + Z_95**2)) ** 2
