"""Paired tests that hold at any stopping time, by betting against each candidate truth (Waudby-Smith and Ramdas 2024).

A bet on a pair uses only earlier pairs and a prior, so if the truth is as claimed, wealth is a fair game and reaches
1 / level with at most that chance (Ville 1939). A prior can therefore make the test faster or slower, but never wrong.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from liftgate.stats.comparison import Comparison, Estimate, Tails
from liftgate.stats.paired import PairedComparison, ScoreEstimate, TailEstimate
from liftgate.stats.ratio import Array

# The most that one pair can lose of the wealth.
STAKE = 0.85
# Amounts have no bounds to bet within, and get a normal approximation that is tightest near this many pairs.
TUNED_PAIRS, FEWEST_AMOUNTS = 100, 20


@dataclass(frozen=True)
class Prior:
    distance: float
    """How far from a claim the truth is expected to lie."""
    variance: float = 0.1
    pairs: float = 15
    """How many pairs it weighs as. Infinity gives Wald's (1945) test between a rate and one `distance` from it."""


@dataclass(frozen=True)
class AnytimeEstimate(Estimate):
    terms: Array = field(compare=False)
    """In the order drawn. Their mean is the value."""
    span: tuple[float, float] | None
    prior: Prior
    tail: tuple[int, float] | None = None
    """Of an amount: the side on which a rare case may lie, and how far from the value."""

    def rules_out(self, truth: float, side: int, level: float) -> NDArray[np.bool_]:
        """After each pair, whether the mean is clearly above `truth` (side 0), or clearly below it (side 1)."""
        gaps = (self.terms - truth) * (-1) ** side
        return (self._log_wealth(gaps, truth, side) >= -math.log(level)) & (np.cumsum(gaps) > 0)

    def bounds(self, tails: Tails) -> tuple[float, float]:
        return self._bound(0, tails.below), self._bound(1, tails.above)

    @property
    def p_value(self) -> float:
        side = int(self.value < 0)
        return min(2 * math.exp(min(-float(self._log_wealth(self.terms * (-1) ** side, 0, side)[-1]), 0)), 1.0)

    def _bound(self, side: int, level: float) -> float:
        outer = self.span[side] if self.span else self.value - (-1) ** side * 1e3 * self.se_below
        inner = self.value
        # 0 is tried first, so that the bound and a test of 0 can never disagree.
        for step in range(40):
            middle = 0.0 if not step and min(outer, inner) < 0 < max(outer, inner) else (outer + inner) / 2
            outer, inner = (middle, inner) if self.rules_out(middle, side, level)[-1] else (outer, middle)
        return outer if outer or not self.rules_out(0, side, level)[-1] else inner / 2

    def _log_wealth(self, gaps: Array, truth: float, side: int) -> Array:
        counts, prior = np.arange(1, len(gaps) + 1), self.prior
        if self.span is None:
            mixture = self._normal_mixture(gaps, counts)
            if not self.tail or self.tail[0] != side:
                return mixture
            # It must also win a bet that such a case could make it lose.
            room = max(self.tail[1] - float(gaps.mean()), 1e-12)
            gains, risks = np.cumsum(gaps) - gaps, np.cumsum(gaps**2) - gaps**2
            bets = (gains / np.maximum(risks, 1e-300)).clip(0, STAKE / room)
            return mixture.clip(max=np.cumsum(np.log1p(bets * gaps.clip(-room))))
        room, ahead = max(abs(truth - self.span[side]), 1e-12), max(abs(self.span[1 - side] - truth), 1e-12)
        if math.isinf(prior.pairs):
            bets = np.full(len(gaps), min(prior.distance, ahead / 2) / (room * ahead))
        else:
            gains = prior.pairs * prior.distance + np.cumsum(gaps) - gaps
            risks = prior.pairs * (prior.variance + prior.distance**2) + np.cumsum(gaps**2) - gaps**2
            bets = gains / risks
        wealth: Array = np.cumsum(np.log1p(bets.clip(0, STAKE / room) * gaps.clip(-room)))
        return wealth

    def _normal_mixture(self, gaps: Array, counts: NDArray[np.int64]) -> Array:
        """Robbins's (1970) mixture, with the variance so far. It holds only approximately."""
        centred = gaps - gaps[0]
        variance = (np.cumsum(centred**2) - np.cumsum(centred) ** 2 / counts) / np.maximum(counts - 3, 1)
        variance = np.where(variance > 1e-20, variance, self.se_below**2 * len(gaps))
        weight = counts + TUNED_PAIRS / 8
        wealth = np.cumsum(gaps).clip(0) ** 2 / (2 * variance * weight) - np.log(weight / (TUNED_PAIRS / 8)) / 2
        return np.where(counts >= FEWEST_AMOUNTS, wealth + math.log(2), 0)


@dataclass(frozen=True)
class AnytimeComparison(PairedComparison):
    prior: Prior = Prior(0.1)

    def _linear(self, value: float, by_diff: float, by_control: float) -> Estimate | None:
        if (fixed := super()._linear(value, by_diff, by_control)) is None:
            return None
        terms = self._terms(by_diff, by_control)
        tail = (fixed.side, abs(fixed.reach[fixed.side])) if isinstance(fixed, TailEstimate) else None
        span = (value + fixed.reach[0], value + fixed.reach[1]) if type(fixed) is ScoreEstimate else None
        if span is None and len(terms) < FEWEST_AMOUNTS:
            return None
        return AnytimeEstimate(
            value, fixed.se_below, fixed.se_above, math.inf, terms - terms.mean() + value, span, self.prior, tail
        )


def at_any_time(comparison: Comparison, prior: Prior) -> Comparison:
    if not isinstance(comparison, PairedComparison):
        return comparison
    anytime = AnytimeComparison(**vars(comparison), prior=prior)
    if anytime.difference() is None:
        note = f"A cost, a latency or a token count needs {FEWEST_AMOUNTS} pairs for an interval."
        return Comparison(anytime.control, anytime.treatment, note=note)
    return anytime
