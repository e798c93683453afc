"""Whether two groups differ in any of many features: a regularised Hotelling's T², with p by permutation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from liftgate.stats.ratio import Array

PERMUTATIONS = 1999
# Added to the diagonal of the correlations, so that repeated features, or more features than traces, do no harm.
RIDGE = 0.5


@dataclass(frozen=True)
class Shift:
    p_value: float
    feature_p_values: Array
    """Each allows for all the features (Westfall and Young 1993)."""
    sizes: Array
    """How far each feature moved, in standard deviations."""


def shift(features: Array, is_candidate: NDArray[np.bool_], blocks: NDArray[np.int64]) -> Shift:
    """A row of `features` is a trace. Groups are permuted within each block, such as a case."""
    order = np.argsort(blocks, kind="stable")
    features, labels = features[order], is_candidate[order] * 1.0
    blocks = np.unique(blocks, return_inverse=True)[1][order]
    sizes = np.bincount(blocks)
    centred = features - (np.add.reduceat(features, np.cumsum(sizes) - sizes) / sizes[:, None])[blocks]
    spread = centred.std(axis=0)
    standard = centred / np.where(spread > 1e-9, spread, np.inf)
    # The covariance of both groups together is the same in every permutation, and orders them as T² does.
    inverse = np.linalg.inv(standard.T @ standard / len(labels) + RIDGE * np.eye(standard.shape[1]))

    random = np.random.RandomState(0)
    sums = np.vstack([labels @ standard, *(_permuted(labels, blocks, random) @ standard for _ in range(PERMUTATIONS))])
    statistics = np.einsum("ij,ij->i", sums @ inverse, sums)
    largest = np.abs(sums).max(axis=1)
    # Ties must count, whatever the last bits say.
    p_value = float(np.mean(statistics >= statistics[0] * (1 - 1e-9) - 1e-12))
    feature_p_values = np.mean(largest[:, None] >= np.abs(sums[0]) - 1e-9, axis=0)
    return Shift(p_value, feature_p_values, sums[0] * (1 / labels.sum() + 1 / (1 - labels).sum()))


def _permuted(labels: Array, blocks: NDArray[np.int64], random: np.random.RandomState) -> Array:
    if not blocks[-1]:
        return random.permutation(labels)
    return labels[np.argsort(blocks + random.rand(len(blocks)), kind="stable")]
