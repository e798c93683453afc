"""Ratios of per-user sums: the delta method (Deng, Knoblich and Lu 2018) with CUPED (Deng et al. 2013)."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from liftgate.stats.comparison import Z_95, Comparison, Estimate, Sides, Spread, unseen_variance, welch_df
from liftgate.stats.small_arm import Arm, borrowed
from liftgate.stats.uneven_units import hidden_variance

Array = NDArray[np.floating[Any]]

RARE_EVENTS = 5
SKEWED_EVENTS, SKEWED_RATE = 100, 0.1
USERS_PER_COVARIATE = 10
SPARE_DF = 3
HISTORY = 1
"""The pair that holds the metric's history."""
# Randomised arms are this many standard errors apart once in 200 tests.
PLAINLY_APART = 2.807
ONE_USER = "An interval needs at least two users in each arm."
WIDENED = "An arm shows few events or no variation, so the interval is widened to allow for what was not seen."
UNLIKE_HISTORY = (
    "The arms already differed in this metric before the test, so CUPED leaves out their history. "
    "The interval covers the result with it and without it."
)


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
    with_control: Array | None = None
    """Of a ramp's treatment: its variables times the control's, summed over the users who have been in both."""

    @property
    def value(self) -> float | None:
        return self.numerator / self.denominator if self.denominator else None

    @cached_property
    def effective_users(self) -> float:
        """Kish's count. Users weigh as their denominators do, and those without one tell nothing."""
        square = self.mean[1] ** 2
        return float(self.users * square / (square + self.covariance[1, 1] * (1 - 1 / self.users)))

    def resized(self, users: int) -> "Moments":
        """As another number of such users would be."""
        factor = users / self.users
        return replace(self, users=users, numerator=self.numerator * factor, denominator=self.denominator * factor)


class Linear(NamedTuple):
    """An arm's pairs as linear terms. The matrices are tiny, so lists are several times faster than arrays."""

    means: list[float]
    covariance: list[list[float]]
    """Of those means."""
    factors: list[tuple[int, float, float]]
    """Each pair that varies, with what its numerator and its denominator are multiplied by."""

    def gradient(self, weights: list[float]) -> Array:
        """Return what each variable is multiplied by, in a weighted sum of the terms."""
        found = np.zeros((len(weights), 2))
        for pair, *by_part in self.factors:
            found[pair] = np.multiply(by_part, weights[pair])
        return found.ravel()

    def covariances_with(self, weights: list[float]) -> list[float]:
        return [_dot(row, weights) for row in self.covariance]


def covariate_p_values(control: Moments, treatment: Moments) -> dict[int, float]:
    """By pair, whether the arms differ on each covariate that varies."""
    terms, users = _linearise_both(control, treatment), (control.users, treatment.users)
    gaps = {pair: _standardised_gap(terms, users, pair) for pair in range(1, len(terms[0].means))}
    df = max(min(users) - 1, 1)
    return {pair: Estimate(gap, 1, 1, df).p_value for pair, gap in gaps.items() if gap is not None}


def _standardised_gap(terms: tuple[Linear, Linear], users: tuple[int, int], pair: int) -> float | None:
    # Arms that were randomised share a variance, and the larger arm knows it better.
    shared = terms[0].covariance[pair][pair] * users[0] ** 2 + terms[1].covariance[pair][pair] * users[1] ** 2
    se = math.sqrt(shared / (users[0] * users[1]))
    return (terms[1].means[pair] - terms[0].means[pair]) / se if se else None


def compare_ratios(
    control: Moments | None,
    treatment: Moments | None,
    *,
    counts_events: bool,
    per_count: bool = True,
    use_history: bool = True,
) -> Comparison:
    """`counts_events` and `per_count` say whether the numerator and the denominator are counts, not amounts."""
    values = (control.value if control else None, treatment.value if treatment else None)
    if control is None or treatment is None:
        return Comparison(*values, note="An arm has no users yet.")
    if values[0] is None or values[1] is None:
        return Comparison(*values, note="The denominator is 0 in an arm.")
    if min(control.users, treatment.users) < 2:
        return Comparison(*values, note=ONE_USER)

    arms, terms = (control, treatment), _linearise_both(control, treatment)
    pairs = range(1, len(terms[0].means))
    varying = [pair for pair in pairs if terms[0].covariance[pair][pair] + terms[1].covariance[pair][pair]]
    columns = [pair for pair in varying if pair != HISTORY]
    comparison = _compare(arms, terms, varying if use_history else columns, counts_events, per_count)
    if use_history and HISTORY in varying and comparison.adjustment:
        gap = _standardised_gap(terms, (control.users, treatment.users), HISTORY)
        if gap and abs(gap) > PLAINLY_APART:
            return _covering(_compare(arms, terms, columns, counts_events, per_count), comparison)
    return comparison


def _compare(
    arms: tuple[Moments, Moments], terms: tuple[Linear, Linear], covariates: list[int], counts: bool, per_count: bool
) -> Comparison:
    control, treatment = arms
    values = control.numerator / control.denominator, treatment.numerator / treatment.denominator
    raw = terms[0].covariance[0][0], terms[1].covariance[0][0]
    weights, inflation = _cuped_weights(terms, covariates, arms)
    products = [term.covariances_with(weights) for term in terms]
    left = [inflation * max(_dot(row, weights), 0.0) for row in products]
    alone = [1.0] + [0.0] * (len(weights) - 1)

    def between_arms(own: list[float], controls: list[float]) -> float:
        if treatment.with_control is None:
            return 0.0
        summed = terms[1].gradient(own) @ treatment.with_control @ terms[0].gradient(controls)
        return float(summed) / (control.users * treatment.users)

    if (variance := sum(left) - 2 * inflation * between_arms(weights, weights)) < 1e-12 * sum(raw):
        variance, left = 0.0, [0.0, 0.0]
    adjustment = _dot(weights[1:], terms[0].means[1:]) - _dot(weights[1:], terms[1].means[1:])

    scale = max(abs(values[0]), abs(values[1]))
    if counts:
        # Amounts of opposite signs must not cancel.
        typical = (abs(control.denominator) + abs(treatment.denominator)) / (control.users + treatment.users)
        scale = max(scale, 1.0 if per_count else 1 / typical)
    floors = [unseen_variance(arm.effective_users, scale) for arm in arms]
    added = [
        max(floor - seen, 0.0) if not seen or (counts and _is_rare(arm)) else 0.0
        for arm, seen, floor in zip(arms, raw, floors, strict=True)
    ]
    if not variance and not any(added):
        added = floors
    if not variance and not any(added):
        return Comparison(*values, note="Every amount is 0 in both arms, which gives no scale for an interval.")

    sides = [
        _with_skew(arm, seen, even) if counts and per_count else Sides(even, even)
        for arm, seen, even in zip(arms, raw, added, strict=True)
    ]
    note = WIDENED if any(map(any, sides)) else None

    # A ramp's users have unequal weights, so their number says little about an arm's size.
    sizes = [arm.users if treatment.with_control is None else arm.effective_users for arm in arms]
    small, large = (0, 1) if sizes[0] < sizes[1] else (1, 0)
    adjusted = values[0], values[1] - adjustment
    hidden = [own * hidden_variance(arm.users, arm.effective_users) for arm, own in zip(arms, left, strict=True)]
    # Theta fits the smaller arm best, so the larger arm's residuals already show its error.
    lent = left[large] / inflation
    borrower = Arm(sizes[small], adjusted[small], Sides(left[small], left[small]))
    lender = Arm(sizes[large], adjusted[large], Sides(lent, lent))
    loan = borrowed(borrower, lender, _elasticity(values[large], counts, per_count))
    sides[small] = Sides(*map(max, sides[small], loan))
    sides = [Sides(below + more, above + more) for (below, above), more in zip(sides, hidden, strict=True)]

    df = welch_df((raw[0] + added[0], raw[1] + added[1]), (control.effective_users, treatment.effective_users))
    return Comparison(
        *values,
        raw_se=math.sqrt(max(sum(raw) - 2 * between_arms(alone, alone), 0) or sum(added)),
        adjustment=adjustment,
        se=math.sqrt(variance or sum(added)),
        spread=Spread(df, sides[0], sides[1], variance, raw[0], between_arms(weights, alone) - products[0][0]),
        note=note,
    )


def _covering(plain: Comparison, adjusted: Comparison) -> Comparison:
    """`plain`, with an interval that also spans that of `adjusted`.

    Unlike histories come from an earlier treatment, and then adjusting is wrong, or from unlike users, and then it is
    needed. The data cannot tell which.
    """
    own, other = plain.difference(), adjusted.difference()
    if not (own and other and plain.spread):
        return plain
    shift, sides = (other.value - own.value) / Z_95, plain.spread.treatment_sides
    below = sides.below + max(own.se_below, other.se_below - shift) ** 2 - own.se_below**2
    above = sides.above + max(own.se_above, other.se_above + shift) ** 2 - own.se_above**2
    note = f"{UNLIKE_HISTORY} {plain.note or ''}".strip()
    return replace(plain, spread=replace(plain.spread, treatment_sides=Sides(below, above)), note=note)


def _elasticity(value: float, counts: bool, per_count: bool) -> float:
    """Amounts vary in proportion to their mean, counts as Poisson's do, and shares as the binomial's up to a half."""
    if not counts:
        return 1.0
    return max(0.5 - value, 0.0) / max(1 - value, 0.5) if per_count and 0 <= value <= 1 else 0.5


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


def _dot(one: list[float], other: list[float]) -> float:
    return sum(map(mul, one, other), 0.0)


def _linearise_both(control: Moments, treatment: Moments) -> tuple[Linear, Linear]:
    means, share = (control.mean.tolist(), treatment.mean.tolist()), control.users / (control.users + treatment.users)
    pooled = [share * one + (1 - share) * other for one, other in zip(*means, strict=True)]
    return _linearise(control, means[0], pooled), _linearise(treatment, means[1], pooled)


def _linearise(arm: Moments, mean: list[float], pooled: list[float]) -> Linear:
    """The metric is expanded at the arm's own means.

    Covariates are expanded at both arms' means, where a user without history or the column contributes exactly 0.
    """
    at, cells, count = mean[:2] + pooled[2:], arm.covariance.tolist(), len(mean) // 2
    means, covariance = [0.0] * count, [[0.0] * count for _ in range(count)]
    varying: list[tuple[int, float, float]] = []
    for pair in range(count):
        top, bottom = 2 * pair, 2 * pair + 1
        if not at[bottom]:
            continue
        by_top, by_bottom = 1 / at[bottom], -at[top] / at[bottom] ** 2
        means[pair] = by_top * mean[top] + by_bottom * mean[bottom]
        row = [by_top * one + by_bottom * other for one, other in zip(cells[top], cells[bottom], strict=True)]
        # What rounding alone can leave of a constant: from cancelling terms, and from adding up floats.
        size = abs(by_top) * math.sqrt(abs(cells[top][top])) + abs(by_bottom) * math.sqrt(abs(cells[bottom][bottom]))
        level = abs(by_top * mean[top]) + abs(by_bottom * mean[bottom]) + (0 if pair else abs(arm.value or 0))
        if by_top * row[top] + by_bottom * row[bottom] > 1e-13 * size**2 + (1e-13 * level) ** 2:
            varying.append((pair, by_top, by_bottom))
            for other, its_top, its_bottom in varying:
                product = its_top * row[2 * other] + its_bottom * row[2 * other + 1]
                covariance[pair][other] = covariance[other][pair] = product / arm.users
    return Linear(means, covariance, varying)


def _cuped_weights(
    terms: tuple[Linear, Linear], covariates: list[int], arms: tuple[Moments, Moments]
) -> tuple[list[float], float]:
    """The weights (1, -theta) of least variance, and the factor that pays for having fitted theta."""
    one, other = terms[0].covariance, terms[1].covariance
    weights, raw = [1.0] + [0.0] * (len(one) - 1), (one[0][0], other[0][0])
    if not covariates or not sum(raw):
        return weights, 1.0
    if len(covariates) == 1:
        (pair,) = covariates
        theta, rank = [(one[pair][0] + other[pair][0]) / (one[pair][pair] + other[pair][pair])], 1
    else:
        theta, rank = _least_squares(np.add(one, other), covariates)
    df = welch_df(raw, (arms[0].effective_users, arms[1].effective_users))
    # With few users df is often a whole number, and the order in which floats were added must not decide.
    if min(arms[0].users, arms[1].users) < USERS_PER_COVARIATE * rank or round(df, 9) < rank + SPARE_DF:
        return weights, 1.0
    for pair, coefficient in zip(covariates, theta, strict=True):
        weights[pair] = -coefficient
    # Fitted residuals are too small, and theta has an error of its own. A small arm dominates both.
    return weights, df / (df - rank) * (df - 1) / (df - rank - 1)


def _least_squares(covariance: Array, covariates: list[int]) -> tuple[list[float], int]:
    # On the scale of correlations, a repeated covariate shows as a lost rank whatever its unit.
    deviations = np.sqrt(covariance.diagonal()[covariates])
    correlation = covariance[covariates][:, covariates] / deviations / deviations[:, None]
    theta, _, rank, _ = np.linalg.lstsq(correlation, covariance[covariates, 0] / deviations, rcond=1e-9)
    return (theta / deviations).tolist(), int(rank)
