"""How much a rare case that a sample missed may add to an amount.

No interval for a mean holds without some such bound (Bahadur and Savage 1956). This is a rule of thumb, and
benchmarks/golden_set_errors.py measures it.
"""

import numpy as np

from liftgate.stats.ratio import Array

SKEWED_RATIO, OUTLIER_FACTOR = 6, 3
# A run stops early just when its draws have missed the tail, so it takes a slighter sign of one. By number of cases.
EARLY_SKEWED_RATIOS = (40, 100), (2.5, SKEWED_RATIO)


def unseen_outlier(control: Array, treatment: Array, *, may_stop_early: bool) -> float:
    """For cost and tokens, whose long tails show. It is 0 for a sample that has none."""
    ratio = np.interp(len(treatment), *EARLY_SKEWED_RATIOS) if may_stop_early else SKEWED_RATIO
    if treatment.max() <= ratio * np.median(treatment):
        return 0.0
    gaps = treatment - control
    return OUTLIER_FACTOR * float(np.abs(gaps - np.median(gaps)).max())
