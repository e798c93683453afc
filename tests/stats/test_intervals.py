"""Intervals keep their error rate under skew, an uneven split, and few units of uneven size."""

import numpy as np
import pytest

from intervals import ACCOUNTS, counts, moments, wins
from liftgate.stats.uneven_units import hidden_variance


@pytest.mark.parametrize(
    ("world", "treated_share"),
    [
        ("Skewed cost at its limit, 2,000 users", 0.05),
        ("Skewed cost at its limit, 2,000 users", 0.95),
        ("Rare spend, 10,000 users", 0.95),
        ("p95 at its limit, 3,000 users", 0.05),
    ],
)
def test_a_small_arm_that_misses_the_tail_seldom_wins(world, treated_share):
    assert wins(world, treated_share, 600) <= 0.03


@pytest.mark.parametrize("world", ACCOUNTS)
def test_a_few_uneven_accounts_seldom_give_a_false_win(world):
    assert wins(world, 0.5, 1000) <= 0.035


def test_an_even_split_keeps_its_power():
    assert wins("Skewed cost at its limit, 2,000 users", 0.5, 600, with_gain=True) >= 0.76


def test_units_of_one_size_hide_no_variance():
    assert hidden_variance(20, 20) == pytest.approx(0)


def test_the_hidden_variance_is_near_the_exact_one_for_lognormal_sizes():
    sizes = np.random.default_rng(0).lognormal(0, 0.7, 400)
    shares = sizes / sizes.sum()
    # Each row turns the units' own values into one unit's weighted residual.
    residuals = shares[:, None] * (np.eye(400) - shares)
    exact = shares @ shares / ((residuals**2).sum() * 400 / 399) - 1
    assert hidden_variance(400, 1 / (shares @ shares)) == pytest.approx(exact, rel=0.3)


def test_an_earlier_treatment_that_was_never_logged_gives_no_false_win():
    random = np.random.default_rng(0)

    def arm(earlier_factor):
        sessions, ease = random.integers(2, 6, 2000), random.beta(2.4, 1.6, 2000)
        return moments(
            random.binomial(sessions, ease), sessions, random.binomial(sessions, ease * earlier_factor), sessions
        )

    lows = [counts(arm(1), arm(0.75)).difference().interval(0.05)[0] for _ in range(200)]
    assert np.mean(np.array(lows) > 0) <= 0.04
