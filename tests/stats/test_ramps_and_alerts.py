"""Quick runs of benchmarks/ramps.py and alerts.py. The bounds are about three simulation errors wide."""

import numpy as np
import pytest

import alerts
import ramps
from liftgate.stats import changes

pytestmark = pytest.mark.slow


def test_a_drifting_rate_does_not_ship_a_ramp():
    assert ramps.rates(ramps.ramp_batch, (0, 0.1), 50)["fixed"] <= 0.1


def test_steady_production_seldom_alerts_and_a_doubled_rate_does_at_once():
    assert alerts.false_alerts(20) <= 0.5
    assert alerts.alerted_within(50, 2) >= 0.9


@pytest.mark.parametrize(("bad_days", "open_days"), [(1, 2), (10, 11), (40, changes.LONGEST_ALERT)])
def test_an_alert_opens_once_and_lasts_while_the_rate_is_worse(bad_days, open_days):
    days = alerts.simulated(np.random.RandomState(3), [0.05] * 28 + [0.2] * bad_days + [0.05] * 7)
    found = [alert for alert in changes.alerts(days, 1, lambda _: 0) if alert]
    assert ({alert.since for alert in found}, len(found)) == ({28}, open_days)


def test_a_far_worse_rate_is_a_new_alert():
    days = alerts.simulated(np.random.RandomState(3), [0.05] * 28 + [0.09] * 10 + [0.3] * 3)
    assert [alert.since for alert in changes.alerts(days, 1, lambda _: 0)[36:]] == [28, 28, 38, 38, 38]


@pytest.mark.parametrize(("bad_days", "good_days", "is_lasting"), [(40, 0, True), (40, 7, False), (10, 7, False)])
def test_an_alert_that_has_ended_is_remembered_only_while_the_rate_stays_worse(bad_days, good_days, is_lasting):
    days = alerts.simulated(np.random.RandomState(3), [0.05] * 28 + [0.2] * bad_days + [0.05] * good_days)
    assert bool(changes.lasting_change(changes.alerts(days, 1, lambda _: 0), days, 1)) == is_lasting
