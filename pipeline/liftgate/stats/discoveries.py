"""Tests of many things at once."""

from collections.abc import Sequence

import numpy as np
from scipy import special


def q_values(p_values: Sequence[float | None]) -> list[float | None]:
    """Benjamini and Hochberg's (1995) adjustment. A test without a p-value is not one of the family."""
    tested = sorted(((p, at) for at, p in enumerate(p_values) if p is not None), reverse=True)
    adjusted: list[float | None] = [None] * len(p_values)
    lowest = 1.0
    for larger, (p, at) in enumerate(tested):
        adjusted[at] = lowest = min(lowest, p * len(tested) / (len(tested) - larger))
    return adjusted


def heterogeneity(effects: Sequence[tuple[float, float]]) -> float | None:
    """The p of Cochran's Q, that independent (value, standard error) pairs share one true value."""
    if len(effects) < 2:
        return None
    values, errors = np.array(effects).T
    deviations = (values - np.average(values, weights=errors**-2)) / errors
    return float(special.chdtrc(len(effects) - 1, deviations @ deviations))
