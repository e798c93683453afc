"""Bounds that hold however often they are read."""

import math
from dataclasses import dataclass
from functools import cached_property

from scipy import optimize, special

from liftgate.stats.comparison import Comparison, Estimate, Tails

MOST_Z = 37.0


def level_at(units: float, tuned_units: float, alpha: float) -> float:
    """The one-sided level at which to test now, so that chance crosses at any time with probability `alpha` at most.

    It is the boundary of a one-sided normal mixture (Robbins 1970), which is tightest near `tuned_units`.
    """
    growth = 1 + 8 * max(units, 1) / max(tuned_units, 1)
    return float(special.ndtr(-math.sqrt(2 * growth / (growth - 1) * math.log(1 + math.sqrt(growth) / (2 * alpha)))))


def _distance(count: float, total: float, z: float, direction: int) -> float:
    """How far a share can move before the likelihood ratio of its count reaches `z`."""
    share = count / total
    room = (1 - share if direction > 0 else share) * (1 - 1e-12)

    def excess(distance: float) -> float:
        truth = share + direction * distance
        return 2 * total * float(special.rel_entr(share, truth) + special.rel_entr(1 - share, 1 - truth)) - z**2

    return room if not room or excess(room) <= 0 else float(optimize.brentq(excess, 0, room, xtol=1e-12))


@dataclass(frozen=True)
class ShareEstimate(Estimate):
    """A weighted sum of shares. Each one's bound is its likelihood ratio's, and they add up as variances do."""

    parts: tuple[tuple[float, float, float], ...]
    """Each share's weight, count and total."""

    def _reach(self, z: float, direction: int) -> float:
        return math.hypot(
            *(w * _distance(count, total, z, direction if w > 0 else -direction) for w, count, total in self.parts)
        )

    def bounds(self, tails: Tails) -> tuple[float, float]:
        below, above = (min(-float(special.ndtri(tail)), MOST_Z) for tail in tails)
        return self.value - self._reach(below, -1), self.value + self._reach(above, 1)

    @cached_property
    def p_value(self) -> float:
        def excess(z: float) -> float:
            return self._reach(z, -1 if self.value > 0 else 1) - abs(self.value)

        z = MOST_Z if excess(MOST_Z) <= 0 else optimize.brentq(excess, 0, MOST_Z, xtol=1e-6)
        return 2 * float(special.ndtr(-z))


@dataclass(frozen=True)
class ShareComparison(Comparison):
    """Of units that each did something or did not. A few failures in a small arm are far from normal."""

    counts: tuple[tuple[float, float], ...] = ()
    """Each arm's units that did, and all its units."""

    def _linear(self, value: float, by_diff: float, by_control: float) -> Estimate | None:
        if not self.se:
            return None
        parts = tuple((weight, *arm) for weight, arm in zip((by_control - by_diff, by_diff), self.counts, strict=True))
        return ShareEstimate(value, self.se, self.se, math.inf, parts)
