"""The warehouse's summaries, of users who are already in memory: a sample to re-randomise, or a simulation."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import special

from liftgate.stats.comparison import Z_95
from liftgate.stats.quantile import QuantileSummary
from liftgate.stats.ratio import Array, Moments


def moments_of(pairs: Array, numerators: Array) -> Moments | None:
    """`pairs` has a row for each variable and a column for each user. `numerators` are before any anchoring."""
    if not (users := pairs.shape[1]):
        return None
    mean = pairs.mean(axis=1)
    centred = pairs - mean[:, None]
    return Moments(users, float(numerators.sum()), float(pairs[1].sum()), mean, centred @ centred.T / max(users - 1, 1))


def quantile_of(ordered: Array, owners: NDArray[np.int64], share: float) -> QuantileSummary | None:
    """From latencies in rising order, and the number of the user who had each."""
    if not (size := len(ordered)):
        return None

    def at(part: float) -> float:
        return float(ordered[max(math.ceil(part * size * (1 - 1e-14)), 1) - 1])

    turns = np.bincount(owners)
    users, value = int(np.count_nonzero(turns)), at(share)
    first_tied, first_slower = np.searchsorted(ordered, value), np.searchsorted(ordered, value, "right")

    def clustered(first: np.intp, otherwise: float) -> float:
        rate = 1 - first / size
        residuals = np.bincount(owners[first:], minlength=len(turns)) - rate * turns
        return float(residuals @ residuals / (rate * (1 - rate))) if 0 < rate < 1 else otherwise

    spread = max(clustered(first_slower, float(turns @ turns)), clustered(first_tied, 0))
    reach = Z_95 * math.sqrt(spread * share * (1 - share) * users / max(users - 1, 1)) / size
    step = min((abs(float(ordered[i]) - value) for i in (first_tied - 1, first_slower) if 0 <= i < size), default=None)
    evenness = size**2 / float(turns @ turns) / users
    if reach >= min(share, 1 - share):
        return QuantileSummary(users, value, None, None, step, evenness)
    low, high = special.expit(special.logit(share) + np.array([-reach, reach]) / (share * (1 - share)))
    return QuantileSummary(users, value, at(low), at(high), step, evenness)
