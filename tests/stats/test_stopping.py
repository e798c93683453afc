"""A quick run of benchmarks/stopping.py, and the tests behind it against their textbook forms."""

import math

import numpy as np
import pytest

from liftgate.evals.mutation import kill_test
from liftgate.stats.betting import Prior, at_any_time
from liftgate.stats.paired import CaseValues, compare_cases, constant
from stopping import PAIRED, false_kills, stops

RATES = np.random.RandomState(0).beta(0.3, 0.08, 100)


def test_an_unchanged_agent_passes_on_far_fewer_runs():
    passes, draws = stops(PAIRED, [RATES, RATES], 100, stored=5)
    assert passes >= 0.8
    assert draws <= 75


@pytest.mark.parametrize("prior", [None, 0.001])
def test_no_prior_makes_a_candidate_at_the_limit_pass_too_often(prior):
    assert (
        stops(PAIRED, [RATES, RATES * (1 - 0.1 / RATES.mean())], 300, stored=2, prior=prior, new_cases=150)[0] <= 0.04
    )


def test_the_test_against_a_minimum_is_walds():
    passes = (np.random.RandomState(1).rand(200) < 0.8) * 1.0
    comparison = at_any_time(compare_cases(constant(0.7, 200), CaseValues(passes)), Prior(0.1, pairs=math.inf))
    ratios = np.cumprod(np.where(passes, 0.8 / 0.7, 0.2 / 0.3))
    assert comparison.difference().rules_out(0, 0, 0.025).tolist() == (ratios >= 40).tolist()
    assert 0 < (ratios >= 40).sum() < 200


def test_an_amounts_interval_holds_at_all_times_together():
    random, misses = np.random.RandomState(2), []
    for _ in range(500):
        arms = (CaseValues(random.lognormal(0, 0.7, 300), None) for _ in range(2))
        estimate = at_any_time(compare_cases(*arms), Prior(0.1)).difference()
        misses.append(estimate.rules_out(0, 0, 0.025).any() or estimate.rules_out(0, 1, 0.025).any())
    assert 0 < np.mean(misses) <= 0.06


def test_neither_chance_nor_one_flaky_run_kills_a_mutant():
    steady = {case: [1, 1, 1] for case in range(30)}
    assert false_kills(RATES[:40], 60) <= 0.1
    assert not kill_test(steady, steady | {0: [1, 0, 1]}, 0.05)[-1]
    assert kill_test(steady, steady | {case: [0, 0, 0] for case in range(3)}, 0.05)[-1]
