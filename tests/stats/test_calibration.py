"""A quick run of benchmarks/calibration.py. The bounds are about three simulation errors wide."""

import pytest

from calibration import measure

pytestmark = pytest.mark.slow


def test_daily_looks_do_not_ship_or_stop_a_useless_change_too_often():
    rates = measure("No effect", 300)
    assert max(rates["fixed", "ship"], rates["sequential", "ship"], rates["sequential", "reject"]) <= 0.05
    assert rates["peeking"] > 0.06
    assert rates["invalid"] <= 0.03


def test_a_sized_test_has_its_power_and_a_sequential_one_stops_earlier():
    rates = measure("A gain, sized from history, with CUPED", 200)
    assert rates["fixed", "ship"] == pytest.approx(0.8, abs=0.08)
    assert rates["fixed", "ship"] - 0.06 <= rates["sequential", "ship"] > rates["always valid"] + 0.1
    assert 7 < rates["sequential", "days"] < 12.5 < rates["fixed", "days"]


def test_a_plainly_broken_guardrail_stops_within_the_first_looks():
    rates = measure("Cost up 40% against a limit of 10%", 50)
    assert rates["fixed", "reject"] == rates["sequential", "reject"] == 1
    assert max(rates["fixed", "days"], rates["sequential", "days"]) < 2


def test_lost_rows_that_flatter_the_treatment_do_not_ship_it():
    rates = measure("The treatment loses 10% of its handoffs", 50)
    assert rates["unchecked"] > 0.6
    assert rates["fixed", "ship"] <= 0.1
