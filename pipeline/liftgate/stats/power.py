"""What a test of a given size can show."""

from scipy import special

from liftgate.stats.comparison import Z_95

PLANNED_POWER = 0.8


def z_sum(alpha: float, power: float) -> float:
    """How many standard errors an effect must span for a two-sided test to find it this often."""
    return float(special.ndtri(power) - special.ndtri(alpha / 2))


def chance_to_clear(distance: float, se: float, alpha: float) -> float:
    """The chance that an interval lies wholly beyond a point that is `distance` from the truth."""
    return float(special.ndtr(distance / se + special.ndtri(alpha / 2)))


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
