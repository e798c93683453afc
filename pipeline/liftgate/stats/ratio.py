"""Ratios of per-user sums: the delta method (Deng, Knoblich and Lu 2018) with CUPED (Deng et al. 2013)."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liftgate.stats.comparison import Z_95, Comparison, Estimate, Sides, Spread, unseen_variance, welch_df

Array = NDArray[np.floating[Any]]

RARE_EVENTS = 5
SKEWED_EVENTS, SKEWED_RATE = 100, 0.1
USERS_PER_COVARIATE = 10
ONE_USER = "An interval needs at least two users in each arm."
WIDENED = "An arm shows few events or no variation, so the interval is widened to allow for what was not seen."


@dataclass(frozen=True)
class Moments:
    """One arm's users, as the means and sample covariance of (numerator, denominator) pairs.

    Pair 0 is the metric. Further pairs are covariates: the metric's history, then each column with a flag for
    whether the user has it. A numerator may have had a constant times its denominator taken off, which changes no
    variance; `numerator` and `denominator` are the metric's true totals.
    """

    users: int
    numerator: float
    denominator: float
    mean: Array
    covariance: Array

    @property
    def value(self) -> float | None:
        return self.numerator / self.denominator if self.denominator else None

    @property
    def effective_users(self) -> float:
        """Kish's count. Users weigh as their denominators do, and those without one tell nothing."""
        square = self.mean[1] ** 2
        return float(self.users * square / (square + self.covariance[1, 1] * (1 - 1 / self.users)))

    def resized(self, users: int) -> "Moments":
        """As another number of such users would be."""
        factor = users / self.users
        return replace(self, users=users, numerator=self.numerator * factor, denominator=self.denominator * factor)


def covariate_p_values(control: Moments, treatment: Moments) -> dict[int, float]:
    """By pair, whether the arms differ on each covariate that varies."""
    pooled = _pooled_mean(control, treatment)
    (control_mean, control_cov), (treatment_mean, treatment_cov) = (_linearise(a, pooled) for a in (control, treatment))
    p_values = {}
    for pair in range(1, len(control_mean)):
        # Arms that were randomised share a variance, and the larger arm knows it better.
        shared = control_cov[pair, pair] * control.users**2 + treatment_cov[pair, pair] * treatment.users**2
        if se := math.sqrt(shared / (control.users * treatment.users)):
            gap = float(treatment_mean[pair] - control_mean[pair])
            p_values[pair] = Estimate(gap, se, se, max(min(control.users, treatment.users) - 1, 1)).p_value
    return p_values


def _pooled_mean(control: Moments, treatment: Moments) -> Array:
    return (control.users * control.mean + treatment.users * treatment.mean) / (control.users + treatment.users)


def compare_ratios(
    control: Moments | None, treatment: Moments | None, *, counts_events: bool, per_count: bool = True
) -> Comparison:
    """`counts_events` and `per_count` say whether the numerator and the denominator are counts, not amounts."""
    values = (control.value if control else None, treatment.value if treatment else None)
    if control is None or treatment is None:
        return Comparison(*values, note="An arm has no users yet.")
    if values[0] is None or values[1] is None:
        return Comparison(*values, note="The denominator is 0 in an arm.")
    arms = (control, treatment)
    if min(control.users, treatment.users) < 2:
        return Comparison(*values, note=ONE_USER)

    pooled = _pooled_mean(control, treatment)
    (control_mean, control_cov), (treatment_mean, treatment_cov) = (_linearise(arm, pooled) for arm in arms)
    both = control_cov + treatment_cov
    raw = (float(control_cov[0, 0]), float(treatment_cov[0, 0]))
    weights, inflation = _cuped_weights(both, raw, (control.users, treatment.users))
    variance = inflation * float(weights @ both @ weights)
    if variance < 1e-12 * sum(raw):
        variance = 0.0

    scale = max(abs(values[0]), abs(values[1]))
    if counts_events:
        # Amounts of opposite signs must not cancel.
        typical = (abs(control.denominator) + abs(treatment.denominator)) / (control.users + treatment.users)
        scale = max(scale, 1.0 if per_count else 1 / typical)
    floors = [unseen_variance(arm.effective_users, scale) for arm in arms]
    added = [
        max(floor - seen, 0.0) if not seen or (counts_events and _is_rare(arm)) else 0.0
        for arm, seen, floor in zip(arms, raw, floors, strict=True)
    ]
    if not variance and not any(added):
        added = floors
    if not variance and not any(added):
        return Comparison(*values, note="Every amount is 0 in both arms, which gives no scale for an interval.")

    sides = [
        _with_skew(arm, seen, even) if counts_events and per_count else Sides(even, even)
        for arm, seen, even in zip(arms, raw, added, strict=True)
    ]
    df = welch_df((raw[0] + added[0], raw[1] + added[1]), (control.effective_users, treatment.effective_users))
    return Comparison(
        *values,
        raw_se=math.sqrt(sum(raw) or sum(added)),
        adjustment=-float(weights[1:] @ (treatment_mean - control_mean)[1:]),
        se=math.sqrt(variance or sum(added)),
        spread=Spread(df, sides[0], sides[1], variance, raw[0], -float(weights @ control_cov[0])),
        note=WIDENED if any(map(any, sides)) else None,
    )


def _is_rare(arm: Moments) -> bool:
    return min(arm.numerator, abs(arm.denominator - arm.numerator)) < RARE_EVENTS


def _with_skew(arm: Moments, seen: float, even: float) -> Sides:
    """A small rate has more variance where it is higher, so that side takes the score interval's. Likewise near 1."""
    rate = arm.numerator / arm.denominator
    distance = min(rate, 1 - rate)
    # The number of independent events that would vary as much.
    events = distance**2 / seen if seen else 0
    if not (0 < distance < SKEWED_RATE and 0 < events < SKEWED_EVENTS):
        return Sides(even, even)
    shift = Z_95 / (2 * math.sqrt(events))
    far = max(seen * (shift + math.hypot(1, shift)) ** 2 - seen, even)
    return Sides(even, far) if rate < 0.5 else Sides(far, even)


def _linearise(arm: Moments, pooled: Array) -> tuple[Array, Array]:
    """Each pair's ratio as a linear term, and the covariance of those terms' means.

    The metric is expanded at the arm's own means. Covariates are expanded at both arms' means, where a user without
    history or without the column contributes exactly 0.
    """
    at = np.concatenate([arm.mean[:2], pooled[2:]])
    gradient = np.zeros((len(at) // 2, len(at)))
    for pair, (top, bottom) in enumerate(at.reshape(-1, 2)):
        if bottom:
            gradient[pair, 2 * pair : 2 * pair + 2] = 1 / bottom, -top / bottom**2
    covariance = gradient @ arm.covariance @ gradient.T
    # What rounding alone can leave of a constant: from cancelling terms, and from adding up floats.
    size = np.abs(gradient)
    level = size @ np.abs(arm.mean)
    level[0] += abs(arm.value or 0)
    noise = 1e-13 * (size @ np.sqrt(np.diag(arm.covariance))) ** 2 + (1e-13 * level) ** 2
    varies = np.diag(covariance) > noise
    return gradient @ arm.mean, covariance * np.outer(varies, varies) / arm.users


def _cuped_weights(covariance: Array, raw: tuple[float, float], users: tuple[int, int]) -> tuple[Array, float]:
    """The weights (1, -theta) of least variance, and the factor that pays for having fitted theta."""
    weights = np.eye(len(covariance))[0]
    usable = np.flatnonzero(np.diag(covariance)[1:] > 0) + 1
    if not usable.size or not sum(raw):
        return weights, 1.0
    # On the scale of correlations, a repeated covariate shows as a lost rank whatever its unit.
    deviations = np.sqrt(np.diag(covariance)[usable])
    correlation = covariance[np.ix_(usable, usable)] / np.outer(deviations, deviations)
    theta, _, rank, _ = np.linalg.lstsq(correlation, covariance[usable, 0] / deviations, rcond=1e-9)
    if min(users) < USERS_PER_COVARIATE * rank:
        return weights, 1.0
    weights[usable] = -theta / deviations
    # Fitted residuals are too small, and theta has an error of its own. A small arm dominates both.
    df = welch_df(raw, users)
    return weights, float(df / (df - rank) * (df - 1) / (df - rank - 1))
