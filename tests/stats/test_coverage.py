"""95% intervals cover the truth 94 to 96.5% of the time, with users whose sessions and turns are correlated.

The summaries come from the plain count that tests/warehouse holds the SQL to.
"""

import itertools

import numpy as np
import pytest
from scipy.stats import binom

from helpers.reference import quantile_summary
from liftgate.stats.quantile import QuantileSummary, compare_quantiles
from liftgate.stats.ratio import Moments, compare_ratios

TESTS = 10_000
RATE, GAIN = 0.6, 0.03


def covers(estimate, truth):
    low, high = estimate.interval(0.05)
    return low <= truth <= high


def arm(random, users, gain, history):
    ease = random.beta(1.8, 1.2, users)
    sessions, earlier = 1 + random.poisson(random.gamma(1, 2, users)), random.poisson(2, users) * history
    resolved = random.binomial(sessions, ease + gain * (1 - ease) / (1 - RATE))
    pairs = np.array([resolved, sessions, random.binomial(earlier, ease), earlier], float)
    return Moments(users, resolved.sum(), sessions.sum(), pairs.mean(axis=1), np.cov(pairs))


@pytest.mark.parametrize("history", [False, True], ids=["ratio", "cuped"])
def test_ratios_lifts_and_limits(history):
    random = np.random.RandomState(1)
    tests = [
        compare_ratios(arm(random, 700, 0, history), arm(random, 300, GAIN, history), counts_events=True)
        for _ in range(TESTS)
    ]
    assert 0.94 <= np.mean([covers(test.difference(), GAIN) for test in tests]) <= 0.965
    assert 0.94 <= np.mean([covers(test.relative_difference(), GAIN / RATE) for test in tests]) <= 0.965
    assert 0.94 <= np.mean([covers(test.excess(-1, relative=0.5), -GAIN - 0.5 * RATE) for test in tests]) <= 0.965
    narrowing = np.mean([test.se / test.raw_se for test in tests])
    assert narrowing < 0.95 if history else narrowing == 1


def latencies(random, users, factor):
    turns = random.geometric(0.25, users)
    values = factor * np.exp(7 + np.repeat(random.normal(0, 0.4, users), turns) + random.normal(0, 0.3, turns.sum()))
    return values, turns


def summary(values, turns, share):
    return QuantileSummary(*quantile_summary(values, turns, share))


def test_quantiles():
    random = np.random.RandomState(2)
    truth = 0.1 * np.exp(7 + 0.5 * 1.6448536)
    tests = [
        compare_quantiles(*(summary(*latencies(random, 600, factor), 0.95) for factor in (1, 1.1)))
        for _ in range(TESTS)
    ]
    assert 0.94 <= np.mean([covers(test.difference(), truth) for test in tests]) <= 0.965


def test_quantiles_of_whole_seconds_cover_the_unrounded_truth():
    random = np.random.RandomState(3)
    hits = []
    for _ in range(400):
        scale = random.uniform(1, 2)
        arms = (latencies(random, 600, scale * factor) for factor in (1, 1.1))
        test = compare_quantiles(*(summary(values.round(-3), turns, 0.95) for values, turns in arms))
        hits.append(covers(test.difference(), 0.1 * scale * np.exp(7 + 0.5 * 1.6448536)))
    assert np.mean(hits) >= 0.94


@pytest.mark.parametrize("rate", [0.0005, 0.002, 0.01])
def test_rare_events_are_covered_at_least_as_often_as_promised(rate):
    random = np.random.RandomState(4)

    def flags(chance):
        pairs = np.array([random.rand(500) < chance, np.ones(500)], float)
        return Moments(500, pairs[0].sum(), 500, pairs.mean(axis=1), np.cov(pairs))

    tests = [compare_ratios(flags(rate), flags(3 * rate), counts_events=True) for _ in range(1500)]
    assert np.mean([covers(test.difference(), 2 * rate) for test in tests]) >= 0.94


@pytest.mark.parametrize("slow_share", [0.045, 0.05, 0.055])
def test_a_quantile_beside_a_gap_between_fast_and_slow_turns(slow_share):
    random = np.random.RandomState(5)

    def two_paths():
        values = np.where(random.rand(2000) < slow_share, 9000, 1500) * random.lognormal(0, 0.1, 2000)
        return summary(values, np.ones(2000, int), 0.95)

    assert np.mean([covers(compare_quantiles(two_paths(), two_paths()).difference(), 0) for _ in range(1500)]) >= 0.93


def test_a_rare_harm_at_its_limit_seldom_passes_in_a_small_arm():
    def flags(events, users):
        rate = events / users
        return Moments(users, events, users, np.array([rate, 1]), np.diag([rate * (1 - rate) * users / (users - 1), 0]))

    false_passes = 0
    for control, treated in itertools.product(range(25, 95), range(25)):
        comparison = compare_ratios(flags(control, 19_000), flags(treated, 1000), counts_events=True)
        if comparison.excess(1, absolute=0.005).interval(0.05)[1] < 0:
            false_passes += binom.pmf(control, 19_000, 0.003) * binom.pmf(treated, 1000, 0.008)
    assert 0.005 < false_passes <= 0.025


def test_cuped_with_many_columns_and_a_small_arm():
    random = np.random.RandomState(6)

    def users(count):
        columns = random.normal(size=(5, count))
        pairs = np.ones((12, count))
        pairs[0], pairs[2::2] = columns[0] + random.normal(size=count), columns
        return Moments(count, pairs[0].sum(), count, pairs.mean(axis=1), np.cov(pairs))

    tests = [compare_ratios(users(950), users(50), counts_events=False) for _ in range(4000)]
    assert 0.94 <= np.mean([covers(test.difference(), 0) for test in tests]) <= 0.965
