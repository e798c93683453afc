"""Tests on counts of users."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

THIN_SHARE = 0.25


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


def merged(table: NDArray[np.int64], fewest: float) -> NDArray[np.int64]:
    """Add up neighbouring rows until each has this many in all. What is left over joins the last."""
    rows, pending = [], np.zeros_like(table[0])
    for row in table:
        if (pending := pending + row).sum() >= fewest:
            rows.append(pending)
            pending = np.zeros_like(pending)
    return np.array([*rows[:-1], rows[-1] + pending] if rows else [pending])


class Stretch(NamedTuple):
    first: int
    last: int


def thinnest_stretch(own: NDArray[Any], other: NDArray[Any], alpha: float) -> Stretch | None:
    """Find the periods in a row in which one series of counts has about THIN_SHARE of its usual rate against another.

    This is Page's (1954) cumulative sum. By Ville's inequality, each start has a chance of exp(-sum) of a false find.
    """
    if not own.sum() or not other.sum():
        return None
    usual = own.sum() / (own.sum() + other.sum())
    thin = THIN_SHARE * usual / (THIN_SHARE * usual + 1 - usual)
    sums = np.append(0, np.cumsum(own * math.log(thin / usual) + other * math.log((1 - thin) / (1 - usual))))
    rises = sums - np.minimum.accumulate(sums)
    end = int(rises.argmax())
    start = int(sums[: end + 1].argmin())
    is_found = rises[end] >= math.log(len(own) / alpha) and other[start:end].sum() < other.sum()
    return Stretch(start, end - 1) if is_found else None
