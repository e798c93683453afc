"""The SQL and the statistics, against a plain Python count, on every day of seeded random logs."""

import random
from collections import Counter, defaultdict
from datetime import date

import numpy as np
import pytest
from scipy import stats

from helpers.random_logs import fill_at_random
from helpers.reference import Count, quantile_summary, residuals, total
from helpers.reference_fates import outcome_fates
from helpers.scenarios import ARMS, Scenario, World
from liftgate.design.measures import BUILT_IN_SUMS
from liftgate.tables.fates import FATES

world = World()
for seed in range(12):
    fill_at_random(world.new(f"random_{seed}"), random.Random(seed))
# New York's clocks go forward on its third day.
world.scenarios["spring"] = Scenario("spring", date(2026, 3, 6))
fill_at_random(world.scenarios["spring"], random.Random(99))
world.scenarios["spring"].designs["spring"]["timezone"] = "America/New_York"


@pytest.mark.parametrize("name", world.scenarios)
def test_every_day_matches(published, name):
    scenario = world.scenarios[name]
    design = scenario.designs[name]
    decisions = published.rows("decisions", experiment=name)
    results = published.rows("metric_results", experiment=name)
    checks = {(row.as_of, row.check_name): row for row in published.rows("health_checks", experiment=name)}
    assert [row.cutoff == design["end"] for row in decisions] == [False] * (len(decisions) - 1) + [True]
    assert decisions[-1].decision != "invalid"
    compared = Counter()
    for decision in decisions:
        count = Count(name, design, scenario.logs, decision.as_of)
        assert decision.cutoff == count.cutoff
        assert [decision.control_units, decision.treatment_units] == [len(count.users(arm)) for arm in ARMS]
        exposed = [list(count.arm.values()).count(arm) for arm in ARMS]
        assert checks[decision.as_of, "srm"].value == pytest.approx(stats.chisquare(exposed).pvalue)
        assert checks[decision.as_of, "crossover"].value == pytest.approx(len(count.crossed) / sum(exposed))
        for row in results:
            if row.as_of == decision.as_of and min(len(count.users(arm)) for arm in ARMS) > 1:
                metric = design["metrics"][row.metric]
                compared[(assert_quantile if "quantile" in metric else assert_ratio)(row, count, metric)] += 1
    assert compared["CUPED estimate"] >= 8
    assert compared["quantile's error"] >= 1

    sums = {row.user_id: row for row in published.rows("user_sums", experiment=name)}
    assert len(sums) >= 20
    assert sums.keys() == count.sessions.keys()
    for user, row in sums.items():
        assert row.arm == count.arm[user]
        assert {part: getattr(row, part) for part in BUILT_IN_SUMS} == pytest.approx(
            {part: total(count.sessions[user], part) for part in BUILT_IN_SUMS}
        )
        assert row.sum_refund == total(count.sessions[user], {"sum": ["refund"]})


@pytest.mark.parametrize("name", world.scenarios)
def test_the_fates_add_up_to_the_rows_in_the_files(published, name):
    scenario, as_of = world.scenarios[name], published.decision(name).as_of
    count = Count(name, scenario.designs[name], scenario.logs, as_of)
    start, now = count.midnight(scenario.start), count.midnight(as_of, 1)
    fates = defaultdict(Counter)
    for row in published.rows("row_fates", experiment=name):
        fates[row.log][row.fate] += row.row_count
    assert {log: own.total() for log, own in fates.items()} == {
        log: sum(start <= row["ts"] < now for row in rows) for log, rows in scenario.logs.items()
    }
    assert fates["outcomes"] == outcome_fates(count, scenario.logs, now)
    sessions = [session for own in count.sessions.values() for session in own]
    assert fates["exposures"]["counted"] == total(sessions, "turns")
    for log in ("model_calls", "tool_calls"):
        assert fates[log]["counted"] == sum(row["ts"] >= start for session in sessions for row in session[log])


def test_the_random_logs_reach_every_fate_of_a_readable_row(published):
    assert {row.fate for row in published.rows("row_fates")} == set(FATES) - {"unusable", "still_open"}


def assert_ratio(row, count, metric):
    """Says how far it got, if it compared everything."""
    arms = [count.pairs(count.users(arm), metric, count.sessions) for arm in ARMS]
    values = [pairs[:, 0].sum() / pairs[:, 1].sum() if pairs[:, 1].sum() else None for pairs in arms]
    assert [row.control_value, row.treatment_value] == pytest.approx(values)
    if None in values:
        return None
    terms = [residuals(pairs) for pairs in arms]
    if (raw_se := np.sqrt(sum(own.var(ddof=1) / len(own) for own in terms))) > 1e-12:
        assert row.raw_se == pytest.approx(raw_se)
    if min(map(len, arms)) < 20:
        return None
    # CUPED as a weighted regression of each user's term on the covariates' terms, centred within arms.
    users = [user for arm in ARMS for user in count.users(arm)]
    tenure = np.array([[count.first[u]["tenure"] or 0, count.first[u]["tenure"] is not None] for u in users], float)
    covariates = np.column_stack([residuals(count.pairs(users, metric, count.history)), residuals(tenure)])
    if "CUPED leaves out" in (row.note or ""):
        covariates = covariates[:, 1:]
    parts = np.split(covariates, [len(arms[0])])
    weights = [1 / np.sqrt(len(part) * (len(part) - 1)) for part in parts]
    x = np.vstack([(part - part.mean(axis=0)) * weight for part, weight in zip(parts, weights, strict=True)])
    y = np.concatenate([own * weight for own, weight in zip(terms, weights, strict=True)])
    theta = np.linalg.lstsq(x, y)[0]
    variances = np.array([own.var(ddof=1) / len(own) for own in terms])
    kish = np.array([pairs[:, 1].sum() ** 2 / (pairs[:, 1] ** 2).sum() for pairs in arms])
    df, fitted = variances.sum() ** 2 / (variances**2 / (kish - 1)).sum(), len(theta)
    if df < fitted + 3:
        assert row.diff == row.raw_diff
        return None
    assert row.diff == pytest.approx(values[1] - values[0] - theta @ (parts[1].mean(axis=0) - parts[0].mean(axis=0)))
    inflation = df / (df - fitted) * (df - 1) / (df - fitted - 1)
    assert row.se == pytest.approx(np.linalg.norm(y - x @ theta) * np.sqrt(inflation))
    return "CUPED estimate"


def assert_quantile(row, count, metric):
    if not all(len(count.latencies(arm)[0]) for arm in ARMS):
        return None
    arms = [quantile_summary(*count.latencies(arm), metric["quantile"]) for arm in ARMS]
    assert [row.control_value, row.treatment_value] == pytest.approx([value for _, value, *_ in arms])
    if all(None not in arm and arm[0] > 1 for arm in arms):
        errors = []
        for _, value, low, high, step in arms:
            unit = np.gcd(round(value * 1000), round(step * 1000)) / 1000
            errors.append(np.hypot(np.array([value - low, high - value]) / 1.959964, unit / 12**0.5).mean())
        assert row.se == pytest.approx(np.hypot(*errors))
        return "quantile's error"
    return None
