"""Arms that ran the same cases, compared case by case.

Bounded values get a score interval: each candidate truth is tested with the variance of the likeliest distribution that
has that mean (Owen 1988), which may put weight on an extreme that no case showed. For one pass or fail a case, that is
Wilson's (1927) interval in one arm and Tango's (1998) in two.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import optimize, special

from liftgate.stats.comparison import Comparison, Estimate, Tails, unseen_variance
from liftgate.stats.ppi import JudgedArm
from liftgate.stats.ratio import Array

# In standard errors, beyond any bound of a t interval.
FAR, MOST_Z = 1e9, 40.0


@dataclass(frozen=True)
class CaseValues:
    """A term for each case, whose mean is the arm's value."""

    terms: Array
    span: tuple[float, float] | None = (0.0, 1.0)
    """The least and the most that a term could be. None for an amount."""

    @property
    def mean(self) -> float:
        return float(self.terms.mean())

    def estimate(self) -> Estimate | None:
        return compare_cases(constant(0, len(self.terms)), self).difference()


def constant(value: float, cases: int) -> CaseValues:
    return CaseValues(np.full(cases, float(value)), (value, value))


def ratio_terms(numerators: Array, denominators: Array) -> CaseValues:
    """A share of the totals, by the delta method."""
    share, weights = numerators.sum() / denominators.sum(), denominators / denominators.mean()
    terms = share + numerators / denominators.mean() - share * weights
    # A case that could go wrong is as large as the cases that have calls are.
    reach = float(weights @ weights / weights.sum())
    return CaseValues(terms, (min(share - reach * share, terms.min()), max(share + reach * (1 - share), terms.max())))


def corrected(predicted: Array, sampled: Array, trusted: Array, weights: Array) -> CaseValues:
    """Cheap values, corrected by PPI++ with the case as the unit.

    `sampled` and `trusted` are the cheap and the trusted mean of a case's labelled trials, and NaN where it has none.
    `weights` are the share of each case's trials that were graded. The others failed, and score 0 whoever grades them.
    """
    labelled = weights * ~np.isnan(trusted)
    sums = np.array([weights, predicted, labelled, *(labelled * np.nan_to_num([sampled, trusted]))])
    arm = JudgedArm.of(sums)
    # A small sample can correct a rate to beyond 0 or 1, where the truth cannot be.
    value, reach = min(max(arm.value, 0.0), 1.0), float(weights.sum() / labelled.sum())
    terms = weights * value + weights.mean() * math.sqrt(arm.fitting_cost) * (arm.influence @ sums)
    # The terms of a labelled case on which the two disagree as far as they can.
    offset = value - arm.weight * arm.judge_value
    least, most = (1 - reach) * (offset + arm.weight), offset + reach * (1 - offset)
    return CaseValues(terms, (min(least, terms.min()), max(most, terms.max())))


def best_mix(dear: Array, cheap: Array, cost_ratio: float) -> tuple[float, float]:
    """The share of cases to run dearly for the least variance at one cost, and the saving over dear runs alone."""
    total, missed = float(dear.var()), float((dear - cheap).var())
    if missed >= total:
        return 1.0, 0.0
    share = min(math.sqrt(missed / (total - missed) * cost_ratio), 1.0)
    saving = 1 - (math.sqrt(missed) + math.sqrt((total - missed) * cost_ratio)) ** 2 / total
    return (share, saving) if saving > 0 and share < 1 else (1.0, 0.0)


@dataclass(frozen=True)
class ScoreEstimate(Estimate):
    """`deviations` from the value occur `counts` times, and can lie anywhere in `reach`."""

    deviations: Array = field(compare=False)
    counts: Array = field(compare=False)
    reach: tuple[float, float]

    def bounds(self, tails: Tails) -> tuple[float, float]:
        below, above = (self._distance(side, -float(special.ndtri(tail))) for side, tail in enumerate(tails))
        return self.value - below, self.value + above

    @cached_property
    def p_value(self) -> float:
        return 2 * float(special.ndtr(-self._z(int(self.value < 0), abs(self.value))))

    def _distance(self, side: int, z: float) -> float:
        most = abs(self.reach[side])
        if most < 1e-12 or self._z(side, most * (1 - 1e-9)) <= z:
            return most
        return float(optimize.brentq(lambda distance: self._z(side, distance) - z, 0, most * (1 - 1e-9), xtol=1e-10))

    def _z(self, side: int, distance: float) -> float:
        """For a truth this far below the value (side 0) or above it (side 1)."""
        if distance < 1e-12:
            return 0.0
        if (room := abs(self.reach[side]) - distance) <= 0:
            return math.inf
        # From that truth, with the data on the positive side and the extreme at -room.
        gaps = (distance + (-1) ** side * self.deviations).clip(-room)
        shares, steepest = self.counts / self.counts.sum(), (1 - 1e-12) / room

        def slope(tilt: float) -> float:
            return float(shares @ (gaps / (1 + tilt * gaps)))

        tilt = steepest if slope(steepest) >= 0 else optimize.brentq(slope, 0, steepest)
        weights = shares / (1 + tilt * gaps)
        variance = weights @ gaps**2 + max(1 - weights.sum(), 0) * room**2
        return distance * math.sqrt(self.counts.sum() / variance)


@dataclass(frozen=True)
class TailEstimate(ScoreEstimate):
    """A t interval whose bound on `side` also allows for a case that was not seen, at the end of `reach`."""

    side: int = 1

    def _z(self, side: int, distance: float) -> float:
        plain = -float(special.ndtri(special.stdtr(self.df, -distance / self.se_below)))
        return min(plain, MOST_Z, super()._z(side, distance) if side == self.side else math.inf)


@dataclass(frozen=True)
class PairedComparison(Comparison):
    arms: tuple[CaseValues, ...] = field(default=(), compare=False)
    unseen: float = 0.0
    """Of an amount: how much more than usual the treatment may take on a rare case that was not among these."""

    def _terms(self, by_diff: float, by_control: float) -> Array:
        control, treatment = self.arms
        return (by_control - by_diff) * control.terms + by_diff * treatment.terms

    def _linear(self, value: float, by_diff: float, by_control: float) -> Estimate | None:
        parts = list(zip((by_control - by_diff, by_diff), self.arms, strict=True))
        terms = self._terms(by_diff, by_control)
        cases, centre = len(terms), float(terms.mean())
        se = float(terms.std(ddof=1)) / math.sqrt(cases)
        if any(arm.span is None for arm in self.arms):
            scale = max(abs(factor * arm.mean) for factor, arm in parts)
            se = se if se > 1e-12 * scale else math.sqrt(unseen_variance(cases, scale))
            if not se:
                return None
            if not self.unseen:
                return Estimate(value, se, se, cases - 1)
            side, reach = int(by_diff > 0), [-FAR * se, FAR * se]
            reach[side] = math.copysign(max(abs(by_diff) * self.unseen, 2 * float(np.ptp(terms))), by_diff)
            return TailEstimate(value, se, se, cases - 1, terms - centre, np.ones(cases), (reach[0], reach[1]), side)
        ends = np.sort([factor * np.array(arm.span) for factor, arm in parts]).sum(axis=0) - centre
        deviations, counts = np.unique((terms - centre).round(12), return_counts=True)
        return ScoreEstimate(value, se, se, math.inf, deviations, counts * 1.0, (float(ends[0]), float(ends[1])))


def compare_cases(control: CaseValues, treatment: CaseValues, unseen: float = 0.0) -> Comparison:
    """The terms are of the same cases, in one order."""
    if (cases := len(control.terms)) < 2:
        note = "An interval needs at least two cases that have this metric in both arms."
        return Comparison(control.mean, treatment.mean, note=note) if cases else Comparison(note=note)
    scale = max(abs(control.mean), abs(treatment.mean), 1.0 if treatment.span else 0.0)
    if not scale:
        return Comparison(0.0, 0.0, note="Every amount is 0 in both arms, which gives no scale for an interval.")
    se = float((treatment.terms - control.terms).std(ddof=1)) / math.sqrt(cases)
    se = se if se > 1e-12 * scale else math.sqrt(unseen_variance(cases, scale))
    return PairedComparison(control.mean, treatment.mean, raw_se=se, se=se, arms=(control, treatment), unseen=unseen)


def pass_hat(passes: Array, trials: Array, k: int) -> float:
    """The chance that k trials of a case all pass, without bias (Yao et al. 2024). Each case has at least k."""
    return float(np.mean(special.comb(passes, k) / special.comb(trials, k)))
