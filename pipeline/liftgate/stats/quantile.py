"""Quantiles of turns that cluster in users: the outer interval of Deng, Knoblich and Lu (2018)."""

import math
from dataclasses import dataclass

from liftgate.stats.comparison import Z_95, Comparison, Spread, unseen_variance
from liftgate.stats.ratio import ONE_USER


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


def compare_quantiles(control: QuantileSummary | None, treatment: QuantileSummary | None) -> Comparison:
    values = (control.value if control else None, treatment.value if treatment else None)
    if control is None or treatment is None:
        return Comparison(*values, note="An arm has no answered turns yet.")
    if min(control.users, treatment.users) < 2:
        return Comparison(*values, note=ONE_USER)
    scale = max(control.value, treatment.value)
    control_variance, treatment_variance = _variance(control, scale), _variance(treatment, scale)
    if control_variance is None or treatment_variance is None:
        return Comparison(*values, note="An arm has too few turns to bound this quantile.")
    if not control_variance + treatment_variance:
        return Comparison(*values, note="Every latency is 0. Log each exposure before its model call.")
    spread = Spread.of_arms(control_variance, treatment_variance, (control.users, treatment.users))
    se = math.sqrt(spread.diff)
    tied = any(arm.low == arm.high for arm in (control, treatment))
    note = "The quantile is tied, so the interval allows for the rounding of latencies." if tied else None
    return Comparison(*values, raw_se=se, se=se, spread=spread, note=note)


def _variance(arm: QuantileSummary, scale: float) -> float | None:
    if arm.low is None or arm.high is None:
        return None
    if arm.step is None:
        return unseen_variance(arm.users, scale)
    # A rounded value stands for anything within half a step, which adds a uniform's variance.
    return ((arm.high - arm.low) / (2 * Z_95)) ** 2 + arm.step**2 / 12
