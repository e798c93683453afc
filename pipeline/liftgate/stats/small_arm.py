"""What the smaller arm of an uneven split borrows from the larger.

A small arm that happens to miss the long tail has a low value and a low variance together, so it looks surely better.
The larger arm has seen that tail. As in a score test, its variance is taken at the bound, not at the estimate.
"""

import math
from typing import NamedTuple

from liftgate.stats.comparison import Z_95, Sides

# Without these limits, a value near 0 or a very long tail would give an endless interval.
STEEPEST, MOST_GROWTH = 0.5, 1.5


class Arm(NamedTuple):
    users: float
    value: float
    variance: Sides
    """Of the value."""


def borrowed(arm: Arm, other: Arm, elasticity: float) -> Sides:
    """The variance to add to `arm`. It is never negative, and it fades to 0 as the split becomes even.

    `elasticity` says how the deviation grows with the value: 1 in proportion, 1/2 as its root, and 0 not at all.
    """
    if arm.users >= other.users:
        return Sides()
    share, added = arm.users / other.users, []
    for side, own, others in zip((-1, 1), arm.variance, other.variance, strict=True):
        se = math.sqrt(others / share)
        # A value that may be 0, such as a sum of gains and losses, gives no proportion to scale by.
        has_scale = abs(other.value) > Z_95 * math.sqrt(others)
        slope = min(max(elasticity * Z_95 * se / other.value, -STEEPEST), STEEPEST) if has_scale else 0.0
        at_bound = max(se + slope * (arm.value - other.value) / Z_95, 0.0) / (1 - side * slope)
        variance = min(at_bound**2, MOST_GROWTH**2 * max(se**2, own))
        added.append((1 - share) * max(variance - own, 0.0))
    return Sides(*added)
