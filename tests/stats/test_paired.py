import numpy as np
import pytest
from scipy import optimize, stats

from golden_sets import BASELINES, false_ships
from liftgate.decide.fingerprints import Trace, compare_traces
from liftgate.stats.agreement import agreement_and_kappa
from liftgate.stats.paired import CaseValues, compare_cases, corrected


def tango_z(gained, lost, cases, truth):
    """Tango's (1998) closed form."""
    b, c = -gained - lost + (2 * cases - gained + lost) * truth, -lost * truth * (1 - truth)
    share = (np.sqrt(b**2 - 8 * cases * c) - b) / (4 * cases)
    return (gained - lost - cases * truth) / np.sqrt(cases * (2 * share + truth * (1 - truth)))


@pytest.mark.parametrize(("gained", "lost", "cases"), [(0, 4, 30), (7, 2, 50), (1, 0, 12), (20, 25, 300)])
def test_one_pass_or_fail_a_case_gives_tangos_interval_and_mcnemars_p(gained, lost, cases):
    control, treatment = np.ones((2, cases))
    control[:gained], treatment[gained : gained + lost] = 0, 0
    estimate = compare_cases(CaseValues(control), CaseValues(treatment)).difference()
    ends = [
        optimize.brentq(lambda d, z=z: tango_z(gained, lost, cases, d) - z, -0.99, 0.99) for z in (1.959964, -1.959964)
    ]
    assert estimate.interval(0.05) == pytest.approx(ends, abs=1e-6)
    assert estimate.p_value == pytest.approx(stats.chi2.sf((gained - lost) ** 2 / (gained + lost), 1))


@pytest.mark.parametrize("baseline", BASELINES)
def test_a_candidate_at_the_limit_seldom_ships(baseline):
    assert false_ships(baseline, 100, True, golden_sets=400) <= 0.045


def test_a_pass_rates_interval_allows_for_repeated_trials():
    random = np.random.RandomState(0)
    rates = (random.binomial(10, random.beta(0.8, 0.2, 30)) / 10 for _ in range(1000))
    ends = np.array([CaseValues(own).estimate().interval(0.05) for own in rates])
    assert 0.935 <= np.mean((ends[:, 0] <= 0.8) & (ends[:, 1] >= 0.8)) <= 0.98


def test_a_corrected_interval_covers_the_trusted_truth_and_beats_the_sample_alone():
    random, ends, alone = np.random.RandomState(1), [], []
    for _ in range(500):
        truth = random.rand(600) < 0.6
        judged = np.where(random.rand(600) < 0.15, 1.0, truth)
        trusted = np.where(np.arange(600) < 100, truth, np.nan)
        ends.append(corrected(judged, judged, trusted, np.ones(600)).estimate().interval(0.05))
        alone.append(CaseValues(truth[:100] * 1.0).estimate().interval(0.05))
    assert np.mean([low <= 0.6 <= high for low, high in ends]) >= 0.93
    assert np.diff(ends).mean() < 0.8 * np.diff(alone).mean()


def test_a_judge_that_tells_nothing_leaves_the_labels_alone():
    trusted = np.where(np.arange(200) < 40, np.arange(200) % 4 > 0, np.nan)
    ends = corrected(np.ones(200), np.ones(200), trusted, np.ones(200)).estimate().interval(0.05)
    assert ends == pytest.approx(stats.binomtest(30, 40).proportion_ci(method="wilson"), abs=0.015)


def test_failed_trials_stay_at_0_when_the_judge_is_corrected():
    ran = np.arange(100) < 50
    trusted = np.where(np.arange(100) < 20, np.arange(100) % 2, np.nan)
    assert corrected(ran * 1.0, np.ones(100), trusted, ran * 1.0).mean == pytest.approx(0.25)


def test_kappa_on_a_textbook_table():
    assert agreement_and_kappa({(1, 1): 20, (1, 0): 5, (0, 1): 10, (0, 0): 15}) == pytest.approx((0.7, 0.4))
    assert agreement_and_kappa({(1, 1): 9}) == (1, None)


def test_fingerprints_seldom_alarm_on_one_agent_and_see_a_changed_order():
    random = np.random.RandomState(2)

    def traces(order):
        steps = [order * (1 + case % 3 + (random.rand() < 0.3)) for case in range(10) for _ in range(2)]
        return [
            Trace(str(at // 2), own, [True] * len(own), True, latency_ms=random.lognormal(at // 2, 1))
            for at, own in enumerate(steps)
        ]

    p_values = [compare_traces(traces(["a", "b"]), traces(["a", "b"])).p_value for _ in range(150)]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    assert compare_traces(traces(["a", "b"]), traces(["b", "a"])).p_value < 0.001
