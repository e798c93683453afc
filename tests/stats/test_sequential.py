import numpy as np
import pytest
from scipy import stats

from helpers.reference import quantile_summary
from liftgate.stats.discoveries import q_values
from liftgate.stats.power import variance_left, wilson
from liftgate.stats.sequential import Boundary, obrien_fleming, quadratic
from liftgate.stats.summaries import quantile_of


def boundaries(spend, information):
    boundary, growths = Boundary(0.025), np.r_[1, information[1:] / information[:-1]]
    times = np.arange(1, len(information) + 1) / len(information)
    return stats.norm.isf([boundary.look(spend(0.025, t), g) for t, g in zip(times, growths, strict=True)])


def test_five_even_looks_give_the_published_lan_demets_boundaries():
    found = boundaries(obrien_fleming, np.arange(1.0, 6))
    assert found == pytest.approx([4.877, 3.357, 2.680, 2.290, 2.031], abs=0.001)


@pytest.mark.parametrize("spend", [obrien_fleming, quadratic])
@pytest.mark.parametrize("information", [np.arange(1.0, 15), np.log1p(np.arange(1.0, 15)), np.arange(1.0, 91)])
def test_a_brownian_motion_crosses_as_often_as_was_spent(spend, information):
    steps = np.random.RandomState(0).normal(size=(100_000, len(information))) * np.sqrt(np.diff(information, prepend=0))
    crossed = steps.cumsum(axis=1) / np.sqrt(information) > boundaries(spend, information)
    assert crossed.any(axis=1).mean() == pytest.approx(0.025, abs=0.0015)
    assert crossed[:, : len(information) // 2].any(axis=1).mean() == pytest.approx(spend(0.025, 0.5), abs=0.0008)


def test_a_year_of_looks_that_add_nothing_stays_finite_and_strict():
    found = boundaries(obrien_fleming, np.ones(366))
    assert np.all((found > 1.96) & (found < 8))


def test_q_values_agree_with_scipy_and_skip_missing_tests():
    p_values = np.random.RandomState(1).rand(30) ** 3
    assert q_values([None, *p_values]) == pytest.approx([None, *stats.false_discovery_control(p_values)])


def test_wilsons_interval_agrees_with_scipy():
    assert wilson(0.8, 30) == pytest.approx(tuple(stats.binomtest(24, 30).proportion_ci(method="wilson")))


def test_variance_is_projected_along_a_over_days_plus_b():
    assert variance_left((2, 10 / 2 + 1), (5, 10 / 5 + 1), 20) == pytest.approx((10 / 20 + 1) / (10 / 5 + 1))


@pytest.mark.parametrize("digits", [0, -2])
def test_a_quantile_in_memory_agrees_with_the_plain_count(digits):
    random = np.random.RandomState(2)
    turns = random.geometric(0.3, 300)
    values = random.lognormal(7, 0.5, turns.sum()).round(digits)
    order = np.argsort(values)
    found = quantile_of(values[order], np.repeat(np.arange(300), turns)[order], 0.95)
    assert tuple(vars(found).values())[:5] == quantile_summary(values, turns, 0.95)
