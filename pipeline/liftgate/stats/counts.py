"""Pearson's chi-square tests on counts of users."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special


@dataclass(frozen=True)
class ChiSquare:
    statistic: float
    df: int

    @property
    def p_value(self) -> float:
        return float(special.chdtrc(self.df, self.statistic))


def sample_ratio(counts: Sequence[int], weights: Sequence[float]) -> ChiSquare | None:
    """Users per arm against the planned weights. None without users."""
    if not sum(counts):
        return None
    expected = np.array(weights) / sum(weights) * sum(counts)
    return ChiSquare(float(((np.array(counts) - expected) ** 2 / expected).sum()), len(counts) - 1)


def independence(cells: Mapping[tuple[str, str], int]) -> ChiSquare | None:
    """Whether the two labels of each user are unrelated. None when either label hardly varies."""
    rows, columns = ({key[side] for key in cells} for side in (0, 1))
    table = np.array([[cells.get((row, column), 0) for column in sorted(columns)] for row in sorted(rows)], ndmin=2)
    return homogeneity(table)


def homogeneity(table: NDArray[np.int64]) -> ChiSquare | None:
    """Whether the rows of a table of counts split alike."""
    # The approximation fails on labels that only a handful of users carry.
    table = table[table.sum(axis=1) >= 10]
    table = table[:, table.sum(axis=0) >= 10]
    table = table[table.sum(axis=1) > 0]
    if min(table.shape) < 2:
        return None
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return ChiSquare(float(((table - expected) ** 2 / expected).sum()), (table.shape[0] - 1) * (table.shape[1] - 1))
