import json
import math
import random
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from helpers.projects import Project, liftgate
from helpers.scenarios import COST, P95, SPEND, Scenario
from liftgate.planning import aa, sizing
from liftgate.workflows import backtest

pytestmark = pytest.mark.slow

RATE = ("size", "--baseline", 0.61, "--effect", 0.02)


def test_two_points_on_a_rate_of_61_percent():
    assert "9,337 independent units" in liftgate(*RATE).out
    size = json.loads(liftgate(*RATE, "--sessions-per-user", 3, "--icc", 0.25, "--users-per-day", 1000, "--json").out)
    assert size["design_effect"] == 1.5
    assert size["days"] == math.ceil(2 * size["users_per_arm"] / 1000)

    # Users of three sessions, each of which repeats the user's own coin half of the time. That correlates them by 0.25.
    random, tests, users = np.random.RandomState(0), 400, size["users_per_arm"]
    rates = np.array([0.61, 0.63])[:, None, None]
    ships = 0
    for _ in range(tests):
        own, fresh = random.rand(2, users, 1) < rates, random.rand(2, users, 3) < rates
        sessions = np.where(random.rand(2, users, 3) < 0.5, own, fresh)
        whole, first = (stats.ttest_ind(*one[::-1]).statistic for one in (sessions.mean(2), sessions[..., 0] * 1.0))
        ships += whole > 1.96 and (first > 1.28 or random.rand() < 0.5)
    assert ships / tests == pytest.approx(0.8, abs=0.05)


def test_a_low_rate_that_rises_keeps_its_power():
    users = json.loads(liftgate("size", "--baseline", 0.02, "--effect", 0.015, "--json").out)["users_per_arm"]
    rates = np.random.RandomState(0).binomial(users, [0.02, 0.035], (20_000, 2)) / users
    z = (rates[:, 1] - rates[:, 0]) / np.sqrt((rates * (1 - rates)).sum(axis=1) / users)
    assert np.mean(z > stats.norm.isf(0.025)) == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["size"], "--baseline"),
        (["size", "--baseline", 61, "--effect", 2], "--baseline"),
        (["size", "--baseline", 0.61, "--effect", 0.4], "0.02"),
        (["size", "--baseline", 0.61, "--effect", 0], "not 0"),
        ([*RATE, "--sessions-per-user", 3], "--icc"),
        ([*RATE, "--traffic", 0.5], "only with"),
    ],
)
def test_mistakes_in_sizing_are_named(arguments, cause):
    outcome = liftgate(*arguments)
    assert outcome.code == 2
    assert cause in outcome.err


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """A test that has not begun, and eight days of history: 500 new users a day, 40% of them handed off."""
    s, rng = Scenario("t"), random.Random(1)
    others = {"cost": COST, "p95": P95, "spend": SPEND}
    s.design(days=4, others=others, guardrails={"cost": {"relative": 0.1}}, arms={"control": 1, "treatment": 3})
    for number in range(4000):
        hours = 24 * (number // 500 - 20) + 1
        s.turn(number, None, hours, latency_ms=rng.randrange(500, 3000), call={"output_tokens": rng.randrange(200)})
        if number % 10 < 4:
            s.outcome(number, "handoff", hours + 1)
    s.outcome(2100, "purchase", 24 * -16 + 2, value=5)
    return s.write(Project(tmp_path_factory.mktemp("planned"))).run()


def test_sizing_from_history_publishes_nothing_and_agrees_with_the_formula(planned):
    before = planned.folder.published.stat().st_mtime_ns
    size = json.loads(planned.command("size", "t", "--effect", 0.05, "--json").out)
    expected = 2.8016**2 * 0.24 * (4 + 4 / 3) / 0.05**2
    assert size["users"] == pytest.approx(expected, rel=0.01)
    assert size["users_per_arm"]["treatment"] == pytest.approx(0.75 * expected, rel=0.01)
    assert size["users_as_designed"] == 2000
    assert size["days"] == 9
    assert [row["metric"] for row in size["metrics"]] == ["m", "cost"]
    assert planned.folder.published.stat().st_mtime_ns == before


def test_aa_tells_sound_metrics_from_one_that_rests_on_one_purchase(planned):
    rows = {row["metric"]: row for row in json.loads(planned.command("aa", "--splits", 600, "--json").out)}
    assert [rows[name]["false_positive_rate"] for name in ("m", "cost")] == pytest.approx([0.05, 0.05], abs=0.03)
    assert [rows[name]["verdict"] for name in ("cost", "spend")] == ["sound", "not uniform"]
    assert rows["p95"]["splits"] == 600
    assert "False positives" in planned.command("aa", "t", "--splits", 20).out


@pytest.mark.parametrize("arguments", [("aa",), ("size", "t", "--effect", 0.05), RATE], ids=["aa", "design", "rate"])
def test_json_has_null_for_what_is_not_a_number(project, monkeypatch, arguments):
    s = Scenario("t")
    s.design()
    one = SimpleNamespace(name="t", design=None, look=None, samples=None)
    sized = sizing.RateSize(1, math.nan, 1, None)
    monkeypatch.setattr(backtest, "run_backtests", lambda *_: [one])
    monkeypatch.setattr(aa, "calibrations", lambda *_: [aa.Calibration("m", 20, "sound", uniformity_p=math.nan)])
    monkeypatch.setattr(sizing, "Sizer", lambda *_: SimpleNamespace(size=lambda *_: sized))
    monkeypatch.setattr(sizing, "size_from_rate", lambda *_, **__: sized)
    outcome = s.write(project).command(*arguments, "--json")
    assert outcome.code == 0, outcome.err
    printed = json.loads(outcome.out)
    assert (printed[0]["uniformity_p"] if arguments == ("aa",) else printed["design_effect"]) is None
