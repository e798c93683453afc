"""What a test of a given size can show."""

import math

import numpy as np
from scipy import special

from liftgate.stats.comparison import Z_95

PLANNED_POWER = 0.8
FIRST_SESSIONS_LEVEL = 0.1
"""The one-sided level at which a gain per session must also show in users' first sessions."""


def z_sum(alpha: float, power: float) -> float:
    """How many standard errors an effect must span for a two-sided test to find it this often."""
    return float(special.ndtri(power) - special.ndtri(alpha / 2))


def chance_to_clear(distance: float, se: float, alpha: float) -> float:
    """The chance that an interval lies wholly beyond a point that is `distance` from the truth."""
    return float(special.ndtr(distance / se + special.ndtri(alpha / 2)))


def chance_of_both(distance: float, se: float, alpha: float, part_se: float, covariance: float | None = None) -> float:
    """The same, if half of the time a part of the data must also lean that way at FIRST_SESSIONS_LEVEL.

    That is how often a treatment has more sessions per user by chance.

    The two are bivariate normal. Their covariance is by default the whole's variance, as it is when the whole is an
    efficient estimate (Hausman 1978).
    """
    correlation = min((covariance or se**2) / (se * part_se), 1 - 1e-9)
    # The whole's z is taken at evenly spaced quantiles of those that clear.
    clears = chance_to_clear(distance, se, alpha)
    errors = -special.ndtri(clears * (np.arange(200) + 0.5) / 200) if clears > 1e-12 else np.zeros(1)
    margins = distance / part_se + correlation * errors + special.ndtri(FIRST_SESSIONS_LEVEL)
    return clears * (1 + float(special.ndtr(margins / math.sqrt(1 - correlation**2)).mean())) / 2


def design_effect(per_user: float, correlation: float, variation: float = 0.0) -> float:
    """1 + (m - 1) rho. Users whose counts vary by this coefficient act as larger ones (Eldridge et al. 2006)."""
    return 1 + (per_user * (1 + variation**2) - 1) * correlation


def variance_left(earlier: tuple[int, float], now: tuple[int, float], days: int) -> float:
    """The share of today's variance that is left after `days` in all, from two (days, variance) pairs.

    Variance falls as a / days + b: users who return bring ever less news, and b is what they never settle.
    """
    (then, was), (today, variance) = earlier, now
    lasting = (today - then * was / variance) / (today - then) if today > then else 0.0
    lasting = min(max(lasting, 0.0), 1.0)
    return lasting + (1 - lasting) * today / days


def wilson(rate: float, units: float) -> tuple[float, float]:
    """Wilson's (1927) 95% score interval."""
    z = Z_95
    centre = (rate * units + z**2 / 2) / (units + z**2)
    reach = z * (rate * (1 - rate) * units + z**2 / 4) ** 0.5 / (units + z**2)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)
