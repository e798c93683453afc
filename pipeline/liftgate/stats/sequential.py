"""Group-sequential boundaries by alpha spending (Lan and DeMets 1983)."""

import math
from functools import cache
from itertools import zip_longest

import numpy as np
from scipy import optimize, special

from liftgate.stats.ratio import Array

# Taking two looks to be less alike than they are errs on the safe side, and keeps the grid small.
LEAST_GROWTH = 1.004
# Every look gets at least this share of alpha, so that its boundary is finite.
LEAST_SHARE = 1e-9
LOWEST_Z = -6.0
# A normal density this many deviations out is under 1e-15 of its peak.
REACH = 8.5
BLOCK = 48


def obrien_fleming(alpha: float, time: float) -> float:
    """The part of a one-sided `alpha` that is spent by this share of the test. It saves nearly all for the end."""
    return 2 * float(special.ndtr(special.ndtri(alpha / 2) / math.sqrt(time)))


def quadratic(alpha: float, time: float) -> float:
    """Kim and DeMets's (1987) power family. It can stop at the first looks, for a little power at the end."""
    return alpha * time**2


class Boundary:
    """One side of a test. A look's boundary depends on earlier looks only, so no later day changes it.

    It follows the density of the z statistics that have not crossed (Armitage, McPherson and Rowe 1969).
    """

    def __init__(self, alpha: float) -> None:
        self.least = alpha * LEAST_SHARE
        self.spent = 0.0
        self.critical: float | None = None
        # The newest look's z is normal around each centre, with this weight and deviation.
        self.centres, self.weights, self.deviation = np.zeros(1), np.ones(1), 1.0

    def look(self, spent: float, growth: float) -> float:
        """The one-sided level at which to test so that, in all, `spent` is used up.

        `growth` is the information now over that at the look before: 1 over their squared correlation.
        """
        if self.critical is not None:
            self._advance(self.critical, 1 / math.sqrt(max(growth, LEAST_GROWTH)))
        share = max(spent - self.spent, self.least)
        self.spent += share

        # It lies between the boundaries of a lone look that spends all so far, and one that spends only this share.
        low, high = -special.ndtri([self.spent, share])
        first = np.searchsorted(self.centres, low - 0.5 - 2 * REACH * self.deviation)
        centres, weights = self.centres[first:] / self.deviation, self.weights[first:] / share

        def excess(z: float) -> float:
            return float(weights @ special.ndtr(centres - z / self.deviation)) - 1

        self.critical = float(optimize.brentq(excess, low - 0.5, high + 0.5, xtol=1e-6))
        return float(special.ndtr(-self.critical))

    def _advance(self, critical: float, correlation: float) -> None:
        deviation = math.sqrt(1 - correlation**2)
        span = critical - LOWEST_Z
        nodes, widths = _gauss_legendre(16 * math.ceil(span / min(deviation, self.deviation) / 8))
        z = LOWEST_Z + span * (nodes + 1) / 2
        density = _mixture(z / self.deviation, self.centres / self.deviation, self.weights) / self.deviation
        self.centres, self.weights, self.deviation = correlation * z, density * widths * span / 2, deviation


def _mixture(points: Array, centres: Array, weights: Array) -> Array:
    """The density of weighted standard normals. Both arrays rise, so only nearby centres are looked at."""
    density = np.empty(len(points))
    firsts = np.searchsorted(centres, points[::BLOCK] - REACH).tolist()
    ends = np.searchsorted(centres, points[BLOCK - 1 :: BLOCK] + REACH).tolist()
    for start, first, end in zip_longest(range(0, len(points), BLOCK), firsts, ends):
        kernel = points[start : start + BLOCK, None] - centres[first:end]
        kernel *= -0.5 * kernel
        density[start : start + BLOCK] = np.exp(kernel, out=kernel) @ weights[first:end]
    return density / math.sqrt(2 * math.pi)


@cache
def _gauss_legendre(points: int) -> tuple[Array, Array]:
    nodes, widths = special.roots_legendre(points)
    return nodes, widths
