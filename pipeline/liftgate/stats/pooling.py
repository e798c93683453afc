"""Joining the moments of groups that share no user."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from liftgate.stats.ratio import Array, Moments


@dataclass(frozen=True)
class Groups:
    """Each array has a row for each group. A long test has a million groups, so they are not objects."""

    users: NDArray[np.int64]
    totals: Array
    """Of the numerator and the denominator."""
    products: Array
    """The 2 by 2 summed products of deviations from the group's own means."""

    def weighted(self, weights: Array) -> "Groups":
        return Groups(self.users, self.totals * weights[:, None], self.products * weights[:, None, None] ** 2)

    def pooled(self, keys: NDArray[np.int64], chosen: NDArray[np.bool_]) -> dict[int, Moments]:
        """The chosen groups that have the same key become one."""
        found, places = np.unique(keys[chosen], return_inverse=True)
        counts, own_totals = self.users[chosen], self.totals[chosen]

        def summed(values: Array) -> Array:
            totals = np.zeros((len(found), *values.shape[1:]))
            np.add.at(totals, places, values)
            return totals

        users, totals = summed(counts.astype(float)), summed(own_totals)
        mean = totals / users[:, None]
        away = own_totals / counts[:, None] - mean[places]
        products = summed(self.products[chosen] + counts[:, None, None] * away[:, :, None] * away[:, None, :])
        covariance = products / np.maximum(users - 1, 1)[:, None, None]
        return {
            int(key): Moments(int(users[at]), float(totals[at, 0]), float(totals[at, 1]), mean[at], covariance[at])
            for at, key in enumerate(found)
        }
