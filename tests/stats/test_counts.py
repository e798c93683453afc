import pytest
from scipy import stats

from liftgate.stats.counts import independence, sample_ratio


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
