"""PPI++ against a plain regression, a bootstrap of units, and simulations."""

import numpy as np
import pytest
from scipy import stats

from judges import WORLDS, golden_set_ships, real_judges, ships, simulate, unit_sums
from liftgate.stats.ppi import JudgedArm, compare_judged, more_labels

FAVOURS = "It favours the treatment"


def turns(seed, units=2000, per_unit=1, labelled=0.1):
    """Owners, the judge's scores, the trusted ones and which are known. The judge scores 0.1 too high."""
    random, count = np.random.default_rng(seed), units * per_unit
    owners = np.repeat(np.arange(units), per_unit)
    trusted = random.uniform(0, 0.4, units)[owners] + random.uniform(0, 0.4, count)
    return owners, trusted + random.uniform(-0.1, 0.3, count), trusted, random.random(count) < labelled


def arm(*sample):
    return JudgedArm.of(unit_sums(*sample))


def test_with_one_turn_a_unit_it_is_near_the_regression_estimate():
    owners, judged, trusted, known = turns(0)
    line = np.polyfit(judged[known], trusted[known], 1)
    assert arm(owners, judged, trusted, known).value == pytest.approx(np.polyval(line, judged.mean()), abs=0.001)


def test_the_variance_is_that_of_a_bootstrap_of_units():
    sums, random = unit_sums(*turns(1, units=300, per_unit=8, labelled=0.3)), np.random.default_rng(1)
    values = [JudgedArm.of(sums[:, random.integers(300, size=300)]).value for _ in range(1500)]
    assert JudgedArm.of(sums).variance == pytest.approx(np.var(values), rel=0.12)


def test_the_judges_bias_is_found():
    low, high = arm(*turns(2)).judge_bias().interval(0.05)
    assert 0.05 < low < 0.1 < high < 0.15


def test_a_constant_judge_gets_no_weight():
    owners, _, trusted, known = turns(3, per_unit=3)
    assert arm(owners, np.full(len(owners), 0.7), trusted, known).weight == 0


def test_when_every_turn_is_labelled_the_judge_changes_nothing():
    owners, judged, trusted, known = turns(4, labelled=1)
    assert arm(owners, judged, trusted, known).value == pytest.approx(trusted.mean())


@pytest.mark.parametrize("labels", [0, 9])
def test_too_few_labels_give_a_note_and_no_estimate(labels):
    owners, judged, trusted, known = turns(5)
    comparison = compare_judged(arm(owners, judged, trusted, known), arm(owners, judged, trusted, owners < labels))
    assert comparison.difference() is None
    assert comparison.note.endswith(f"the treatment {labels}.")


def test_labels_that_all_agree_are_not_certainty():
    perfect = arm(np.arange(500), np.ones(500), np.ones(500), np.arange(500) < 20)
    assert compare_judged(perfect, perfect).difference().interval(0.05)[1] > 0.15


@pytest.mark.parametrize("labels", [30, 200])
def test_a_judge_that_favours_the_treatment_seldom_ships_it(labels):
    assert ships(FAVOURS, labels, 600) <= 0.035


def test_a_judge_that_favours_the_candidate_seldom_ships_it_on_a_golden_set():
    assert golden_set_ships(FAVOURS, 100, 400) <= 0.04


def test_a_true_gain_ships():
    assert ships("A fair judge", 200, 200, gain=0.15) >= 0.7


def test_the_advised_labels_reach_the_standard_error():
    random, reached = np.random.default_rng(6), []
    for _ in range(40):
        more = more_labels(*simulate(WORLDS[FAVOURS], random, 200), se=0.04)
        reached.append(compare_judged(*simulate(WORLDS[FAVOURS], random, 200 + more)).se)
    assert np.mean(reached) == pytest.approx(0.04, rel=0.05)


@pytest.mark.parametrize(("se", "advice"), [(1, 0), (0.001, None)], ids=["reached", "out_of_reach"])
def test_labels_are_advised_only_when_they_would_help(se, advice):
    assert more_labels(arm(*turns(7)), arm(*turns(8)), se) == advice


def test_the_benchmark_finds_a_good_judge_narrower_than_the_labels_alone(tmp_path):
    _, judged, trusted, _ = turns(9)
    rows = (f"q,p,{3 * human},{3 * judge}\n" for human, judge in zip(trusted, judged, strict=True))
    (tmp_path / "grades.csv").write_text("query,passage,human,judge\n" + "".join(rows))
    (row,) = real_judges(tmp_path / "grades.csv", labels=600, draws=20)
    alone, corrected = map(float, row.split("|")[2:4])
    assert corrected < alone


def test_with_thirty_labels_a_judge_leaves_the_interval_little_wider_than_the_labels_alone():
    widths, covered = [], 0
    for seed in range(0, 400, 2):
        samples = [turns(own, labelled=0.015) for own in (seed, seed + 1)]
        labels = [trusted[known] for _, _, trusted, known in samples]
        spans = [np.ptp(own) for own in labels]
        low, high = compare_judged(*(arm(*sample) for sample in samples), spans=spans).difference().interval(0.05)
        welch = stats.ttest_ind(*labels, equal_var=False).confidence_interval()
        widths.append((high - low) / (welch.high - welch.low))
        covered += low < 0 < high
    assert np.mean(widths) < 1.12
    assert covered >= 186
