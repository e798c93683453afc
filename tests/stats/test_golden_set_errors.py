"""A quick run of benchmarks/golden_set_errors.py."""

from functools import partial

import numpy as np
import pytest

from golden_set_errors import breaks_cases, clustered, costs, design_of, latencies, noisy, share_shipped

USUAL = np.random.RandomState(0).lognormal(0, 0.4, (100, 10))
WORLDS = {
    "few cases, drawn one by one": (design_of("pass_rate", analysis="sequential"), partial(breaks_cases, cases=20)),
    "five candidates": (design_of("pass_rate", 6), partial(noisy, candidates=5)),
    "copies of cases": (design_of("pass_rate"), partial(clustered, sizes=np.full(20, 10))),
    "a long tail of costs": (design_of("cost_per_trial"), partial(costs, noise=0.18, tail=1.4, factor=1.1)),
    "a slower agent": (design_of("latency_ms"), partial(latencies, before=USUAL, after=USUAL, factor=1.1)),
}


@pytest.mark.parametrize("name", WORLDS)
def test_a_candidate_at_its_limit_seldom_ships(name):
    assert share_shipped(*WORLDS[name], runs=200) <= 0.05


def test_unchanged_ordinary_costs_clear_their_guardrail():
    assert share_shipped(design_of("cost_per_trial"), partial(costs, noise=0.18, tail=0.18, factor=1), runs=200) >= 0.8


def test_trying_until_it_passes_does_not_work():
    assert share_shipped(design_of("pass_rate"), noisy, runs=150, attempts=10) <= 0.09
