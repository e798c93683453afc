"""How planned weights become hash buckets."""

import math
from collections.abc import Mapping

BUCKETS = 10_000


def bucket_ranges(weights: Mapping[str, float]) -> dict[str, range]:
    """Treatments fill the buckets from 0 upward, so that a ramp keeps its treated users. The control takes the rest."""
    total = sum(weights.values())
    if not 0 < total < math.inf or min(weights.values()) < 0:
        raise ValueError("arms must map each name to a weight of 0 or more, and at least one must be above 0")
    control, *treatments = weights
    ranges = {}
    taken = 0
    for arm in treatments:
        # Halves round up, as Java's Math.round does. Python's round() takes them to the even side.
        size = math.floor(BUCKETS * (weights[arm] / total) + 0.5)
        ranges[arm] = range(taken, min(taken + size, BUCKETS))
        taken = ranges[arm].stop
    return {control: range(taken, BUCKETS), **ranges}
