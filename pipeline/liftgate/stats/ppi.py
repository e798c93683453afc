"""A judge's scores, corrected by a random sample of trusted ones: PPI++ (Angelopoulos, Duchi and Zrnic 2023).

An arm's value is the mean trusted score of its labelled turns, plus a weight times the judge's mean on all judged turns
less its mean on the labelled ones. Both of the judge's means have the same bias, so it cancels. Errors are by the delta
method, with the unit as the cluster.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from liftgate.stats.comparison import Comparison, Estimate, Sides, Spread, unseen_variance, welch_df
from liftgate.stats.ratio import Array
from liftgate.stats.uneven_units import hidden_variance

JUDGED, JUDGE_SUM, LABELLED, JUDGE_ON_LABELLED, TRUSTED_SUM = range(5)
"""The order of a unit's sums. A labelled turn has a score from both graders."""

FEWEST_LABELLED = 10
FEWEST_TO_FIT = 6
FEWEST_DEPARTURES, FEWEST_FAILURES = 1.2, 4
WIDEST = 1.15
"""The most variance that an arm has, over that of its labels alone, when those vary well."""


@dataclass(frozen=True)
class JudgedArm:
    """One arm's units, as the means of their five sums and the summed products of deviations from those means.

    The arrays that properties return hold the factors that turn a unit's sums into its share of an error.
    """

    units: int
    mean: Array
    products: Array

    @classmethod
    def of(cls, sums: Array) -> "JudgedArm":
        """`sums` has a row for each of the five, and a column for each unit."""
        centred = sums - sums.mean(axis=1, keepdims=True)
        return cls(sums.shape[1], sums.mean(axis=1), centred @ centred.T)

    @property
    def labels(self) -> int:
        return round(self.units * float(self.mean[LABELLED]))

    @cached_property
    def labelled_units(self) -> float:
        """Kish's count. Many labels of one unit tell little more than one."""
        total = self.units * self.mean[LABELLED]
        return float(total**2 / (self.products[LABELLED, LABELLED] + total**2 / self.units)) if total else 0.0

    @property
    def judge_value(self) -> float:
        """The judge's mean score, uncorrected."""
        return self._ratio(JUDGE_SUM, JUDGED)

    @cached_property
    def weight(self) -> float:
        """The one of least variance, from 0 for a judge that tells nothing to 1."""
        gap = self._error(JUDGE_SUM, JUDGED) - self._error(JUDGE_ON_LABELLED, LABELLED)
        variance = self._covariance(gap, gap)
        # The gap is only rounding when the judge's score is constant, or every turn is labelled.
        if self.labelled_units < FEWEST_TO_FIT or variance <= 1e-12 * self._size(gap):
            return 0.0
        return min(max(-self._covariance(self._error(TRUSTED_SUM, LABELLED), gap) / variance, 0.0), 1.0)

    @property
    def value(self) -> float:
        gap = self.judge_value - self._ratio(JUDGE_ON_LABELLED, LABELLED)
        return self._ratio(TRUSTED_SUM, LABELLED) + self.weight * gap

    @property
    def influence(self) -> Array:
        """Of `value`."""
        return self._residual(self.weight) + self.weight * self._error(JUDGE_SUM, JUDGED)

    @property
    def fitting_cost(self) -> float:
        """The factor on the variance for having fitted the weight to the same labels."""
        return (self.labelled_units - 1) / (self.labelled_units - 3) if self.weight else 1.0

    @cached_property
    def variance(self) -> float:
        """Of `value`."""
        return self.fitting_cost * self._variance(self.influence)

    @cached_property
    def label_variance(self) -> float:
        """The part of `variance` that more labels would shrink."""
        return min(self.fitting_cost * self._variance(self._residual(self.weight)), self.variance)

    def judge_bias(self, scale: float = 1.0) -> Estimate | None:
        """How much higher the judge scores a turn than the trusted grader does. None with too few labels."""
        if _too_few(self):
            return None
        seen = self._variance(self._residual(1.0))
        se = math.sqrt(seen + self.unseen(seen, scale))
        bias = self._ratio(JUDGE_ON_LABELLED, LABELLED) - self._ratio(TRUSTED_SUM, LABELLED)
        return Estimate(bias, se, se, self.labelled_units - 1)

    def sampling_gap(self) -> Estimate | None:
        """The judge's mean on all turns, less that on the labelled ones. A random sample leaves it near 0."""
        if _too_few(self):
            return None
        gap = self._error(JUDGE_SUM, JUDGED) - self._error(JUDGE_ON_LABELLED, LABELLED)
        # Labels that all have one score show no variance of their own, so that of all turns stands in.
        of_all = self._variance(self._error(JUDGE_SUM, JUDGED)) * (self.mean[JUDGED] / self.mean[LABELLED] - 1)
        if (variance := max(self._variance(gap), of_all)) <= 1e-12 * self._size(gap):
            return None
        se = math.sqrt(variance)
        return Estimate(self.judge_value - self._ratio(JUDGE_ON_LABELLED, LABELLED), se, se, self.labelled_units - 1)

    def unseen(self, seen: float, scale: float) -> float:
        """The variance to add to that `seen` in the labels, which may have missed a rare error or a large unit."""
        floor = unseen_variance(self.labels, scale)
        hidden = hidden_variance(min(self.units, self.labels), self.labelled_units)
        return floor**2 / (floor + seen) + hidden * seen

    def most_unseen(self, span: float) -> float:
        """Labels that vary well need no judge to be believed, so the judge must not leave them much less sure."""
        alone, mean = self._variance(self._residual(0.0)), self._ratio(TRUSTED_SUM, LABELLED)
        # As many labels at the far end of the span would vary as much.
        departures = alone * self.labelled_units**2 / span**2 if span else 0
        is_binary = span == 1 and alone * self.labelled_units > 0.9 * mean * (1 - mean) > 0
        if departures < (FEWEST_FAILURES if is_binary else FEWEST_DEPARTURES):
            return math.inf
        hidden = hidden_variance(min(self.units, self.labels), self.labelled_units)
        return max((WIDEST + hidden) * alone - self.variance, hidden * self.label_variance)

    def _ratio(self, top: int, bottom: int) -> float:
        return float(self.mean[top] / self.mean[bottom])

    def _error(self, top: int, bottom: int) -> Array:
        factors = np.zeros(len(self.mean))
        factors[[top, bottom]] = 1, -self._ratio(top, bottom)
        return factors / float(self.mean[bottom])

    def _residual(self, weight: float) -> Array:
        return self._error(TRUSTED_SUM, LABELLED) - weight * self._error(JUDGE_ON_LABELLED, LABELLED)

    def _covariance(self, one: Array, other: Array) -> float:
        return float(one @ self.products @ other) / self.units**2

    def _size(self, factors: Array) -> float:
        """The variance if no terms cancelled."""
        squares = self.products.diagonal() / self.units + self.mean**2
        return float(factors**2 @ squares) / self.units

    def _variance(self, factors: Array) -> float:
        # Only units with a label have a residual, and their mean was fitted.
        return max(self._covariance(factors, factors), 0.0) / (1 - 1 / min(self.units, self.labels))


def compare_judged(
    control: JudgedArm | None, treatment: JudgedArm | None, *, scale: float = 1.0, spans: Sequence[float] = (0, 0)
) -> Comparison:
    """The arms' mean trusted scores per turn.

    `scale` is the distance from the lowest possible score to the highest, and `spans` that between each arm's labels.
    """
    if control is None or treatment is None:
        return Comparison(note="An arm has no judged turns yet.")
    if _too_few(control) or _too_few(treatment):
        needs = f"Correcting the judge needs {FEWEST_LABELLED} trusted scores in each arm, spread over several units."
        return Comparison(note=f"{needs} The control has {control.labels}, and the treatment {treatment.labels}.")
    arms = control, treatment
    added = [
        min(arm.unseen(arm.label_variance, scale), arm.most_unseen(span)) for arm, span in zip(arms, spans, strict=True)
    ]
    variance = control.variance + treatment.variance
    df = welch_df(
        (control.variance + added[0], treatment.variance + added[1]),
        (control.labelled_units - bool(control.weight), treatment.labelled_units - bool(treatment.weight)),
    )
    sides = Sides(added[0], added[0]), Sides(added[1], added[1])
    se = math.sqrt(variance if variance > 1e-12 * sum(added) else sum(added))
    spread = Spread(df, *sides, variance, control.variance, -control.variance)
    return Comparison(control.value, treatment.value, raw_se=se, se=se, spread=spread)


def more_labels(control: JudgedArm, treatment: JudgedArm, se: float) -> int | None:
    """How many more labels, shared between the arms as those so far are, would bring the standard error down to `se`.

    None when too few labels exist to tell, or when labelling every judged turn would not be enough. New labels are
    taken to tell as much as the earlier ones did. With few units they tell less, so the count is then too low.
    """
    arms = control, treatment
    if any(map(_too_few, arms)):
        return None
    if (excess := sum(arm.variance for arm in arms) - se**2) <= 0:
        return 0
    shrinking = sum(arm.label_variance for arm in arms)
    most_growth = min(arm.mean[JUDGED] / arm.mean[LABELLED] for arm in arms)
    if shrinking - excess < shrinking / most_growth or not shrinking:
        return None
    return math.ceil((control.labels + treatment.labels) * excess / (shrinking - excess))


def _too_few(arm: JudgedArm) -> bool:
    return arm.labels < FEWEST_LABELLED or arm.labelled_units < 2
