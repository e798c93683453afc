"""Measures and units, against a plain Python count, on every day of seeded random logs."""

import json
import random
from collections import Counter

import numpy as np
import pytest

from helpers.random_measures import METRICS, SETUPS, fill_with_measures
from helpers.reference import residuals
from helpers.reference_measures import Measured
from helpers.scenarios import ARMS, World

pytestmark = pytest.mark.slow
world = World()
DESIGNS = {setup: fill_with_measures(world.new(setup), random.Random(setup), setup) for setup in SETUPS}


def count_on(name, as_of):
    return Measured(name, DESIGNS[name], world.scenarios[name].logs, as_of)


def ratio_of(pairs):
    return pairs[:, 0].sum() / pairs[:, 1].sum() if pairs[:, 1].sum() else None


@pytest.mark.parametrize("name", DESIGNS)
def test_every_metric_matches_on_every_day(published, name):
    compared = Counter()
    for decision in published.rows("decisions", experiment=name):
        count = count_on(name, decision.as_of)
        for row in published.rows("metric_results", experiment=name, as_of=decision.as_of):
            metric = METRICS[row.metric]
            if "quantile" in metric:
                values = [count.quantile(metric, arm) for arm in ARMS]
            else:
                arms = [count.pairs(metric, arm) for arm in ARMS]
                values = list(map(ratio_of, arms))
            if None in values:
                assert row.diff is None
                continue
            assert [row.control_value, row.treatment_value] == pytest.approx(values), (row.metric, row.as_of)
            compared[row.metric] += 1
            if "quantile" not in metric and min(map(len, arms)) > 1:
                se = np.sqrt(sum(residuals(pairs).var(ddof=1) / len(pairs) for pairs in arms))
                assert se < 1e-12 or row.raw_se is None or row.raw_se == pytest.approx(se), (row.metric, row.as_of)
    assert compared.keys() == METRICS.keys()


@pytest.mark.parametrize("name", DESIGNS)
def test_the_cutoff_and_the_units_follow_the_deciding_metric_that_takes_longest(published, name):
    design, decisions = DESIGNS[name], published.rows("decisions", experiment=name)
    for decision in decisions:
        count = count_on(name, decision.as_of)
        leading = max((METRICS[one] for one in ("m", *design.get("guardrails", ()))), key=count.window)
        assert decision.cutoff == count.cutoff(leading)
        assert [decision.control_units, decision.treatment_units] == [len(count.counted(leading, arm)) for arm in ARMS]
    assert [row.cutoff == design["end"] for row in decisions] == [False] * (len(decisions) - 1) + [True]


@pytest.mark.parametrize("name", ["triggered", "sessions"])
def test_a_triggered_test_also_reports_all_units(published, name):
    (row,) = published.rows("overall_results", experiment=name, metric="m")
    arms = [count_on(name, row.as_of).pairs(METRICS["m"], arm, triggered=False) for arm in ARMS]
    assert [row.control_value, row.treatment_value] == pytest.approx(list(map(ratio_of, arms)))
    assert [row.control_units, row.treatment_units] == list(map(len, arms))


@pytest.mark.parametrize("name", DESIGNS)
def test_the_fates_add_up_whatever_the_windows(published, name):
    scenario, now = world.scenarios[name], count_on(name, published.decision(name).as_of).now
    totals = Counter()
    for row in published.rows("row_fates", experiment=name):
        totals[row.log] += row.row_count
    assert totals.pop("scores") > 100
    assert totals == {log: sum(scenario.at(0) <= row["ts"] < now for row in scenario.logs[log]) for log in totals}
    assert len(totals) == 4


def test_user_sums_has_a_row_for_each_unit_with_each_metrics_sums(published):
    count = count_on("accounts", published.decision("accounts").as_of)
    rows = published.rows("user_sums", experiment="accounts", arm="control")
    assert {row.user_id for row in rows} == count.counted(METRICS["m"], "control").keys()
    for metric in ("csat", "came_back"):
        total = sum(getattr(row, f"{metric}_numerator") for row in rows)
        assert total == pytest.approx(count.pairs(METRICS[metric], "control")[:, 0].sum())


def test_a_secondary_metric_that_is_incomplete_on_the_final_day_says_so(published):
    assert "incomplete" in published.metric("users", "came_back").note
    assert "incomplete" not in (published.metric("accounts", "came_back").note or "")


def test_dimensions_come_from_the_attributes_log(published):
    assert {row.segment for row in published.rows("segment_results", experiment="users")} >= {"free", "paid"}


def test_size_and_aa_count_units_and_take_every_metric(published):
    checked = published.command("aa", "accounts", "--splits", "30", "--from", "accounts", "--json")
    assert {row["metric"] for row in json.loads(checked.out) if row["splits"]} >= METRICS.keys() - {"p80_session_cost"}
    sized = published.command("size", "accounts", "--effect", "0.1", "--from", "accounts", "--json")
    count = count_on("accounts", published.decision("accounts").as_of)
    assert json.loads(sized.out)["users_as_designed"] == sum(len(count.counted(METRICS["m"], arm)) for arm in ARMS)
