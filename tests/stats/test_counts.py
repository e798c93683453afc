import numpy as np
import pytest
from scipy import stats

from liftgate.stats.counts import independence, sample_ratio, thinnest_stretch
from liftgate.stats.power import chance_of_both


@pytest.mark.parametrize(("counts", "p", "digits"), [((10_012, 9_580), 0.002, 3), ((10_012, 9_988), 0.87, 2)])
def test_srm_figures(counts, p, digits):
    assert round(sample_ratio(counts, (0.5, 0.5)).p_value, digits) == p


def test_srm_is_pearsons_test_for_any_arms_and_weights():
    expected = stats.chisquare([520, 290, 190], [500, 300, 200])
    test = sample_ratio([520, 290, 190], [5, 3, 2])
    assert test.statistic == pytest.approx(expected.statistic)
    assert test.p_value == pytest.approx(expected.pvalue)


def test_independence_is_pearsons_test_without_rare_labels():
    cells = {("a", "x"): 30, ("a", "y"): 20, ("b", "x"): 15, ("b", "y"): 35, ("b", "stray"): 1}
    expected = stats.chi2_contingency([[30, 20], [15, 35]], correction=False)
    assert independence(cells).p_value == pytest.approx(expected.pvalue)
    assert independence({("a", "x"): 30, ("b", "x"): 30}) is None


def test_a_thin_stretch_is_found_where_it_is_and_seldom_by_chance():
    random, found = np.random.default_rng(0), 0
    for _ in range(300):
        traffic = random.gamma(2, 5, 336)
        own, other = random.poisson(traffic), random.poisson(9 * traffic)
        found += thinnest_stretch(own, other, 0.05) is not None
    assert found <= 15
    own[100:110] = 0
    assert thinnest_stretch(own, other, 0.005) == pytest.approx((100, 109), abs=2)


def test_the_chance_that_the_whole_and_a_part_both_clear_is_that_of_a_simulation():
    random = np.random.default_rng(0)
    part, rest = random.normal(0.2, [[0.1], [0.1]], (2, 200_000))
    whole_se = 0.1 / 2**0.5
    both = ((part + rest) / 2 / whole_se > 1.96) & ((part / 0.1 > 1.2816) | (random.random(200_000) < 0.5))
    assert chance_of_both(0.2, whole_se, 0.05, 0.1) == pytest.approx(both.mean(), abs=0.005)
