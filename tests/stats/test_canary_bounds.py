"""A quick run of benchmarks/canaries.py, and its bounds against independent computations."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from canaries import World, rollout
from liftgate.stats.anytime import ShareEstimate, level_at
from liftgate.stats.comparison import Tails


def test_the_boundary_is_that_of_a_mixture_of_likelihood_ratios():
    units, tuned, alpha = 900, 400, 0.025
    total = -special.ndtri(level_at(units, tuned, alpha)) * units**0.5
    prior = stats.halfnorm(scale=(8 / tuned) ** 0.5)
    ratio = integrate.quad(lambda drift: np.exp(drift * total - drift**2 * units / 2) * prior.pdf(drift), 0, 1)[0]
    assert 1 / alpha <= ratio <= 1.1 / alpha


def test_a_shares_bounds_are_where_the_likelihood_has_fallen_by_z():
    for bound in ShareEstimate(3 / 80, 1, 1, np.inf, ((1, 3, 80),)).bounds(Tails.even(0.05)):
        assert 2 * (stats.binom.logpmf(3, 80, 3 / 80) - stats.binom.logpmf(3, 80, bound)) == pytest.approx(
            1.96**2, 1e-3
        )


def test_a_tenfold_failure_rate_is_rolled_back_within_hours():
    assert np.median([rollout(World(0.1, ((0.05, 12),)), seed)[1] for seed in range(21)]) <= 3


def test_a_healthy_canary_is_seldom_rolled_back_and_one_at_its_limit_seldom_ships():
    assert sum(rollout(World(0.01, ((0.05, 24),)), seed)[0] == "rollback" for seed in range(60)) <= 2
    assert sum(rollout(World(0.02, ((0.05, 24),)), seed)[0] == "ship" for seed in range(60)) <= 2
