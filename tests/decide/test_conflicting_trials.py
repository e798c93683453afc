"""Trials, scores and calls that have one id and different values."""

from datetime import timedelta

import pytest

from helpers.golden_sets import GoldenSet
from helpers.projects import Project
from helpers.scenarios import World

world = World(GoldenSet)
COST = {"guardrails": {"cost_per_trial": {"relative": 0.1}}}
SAFE = {"contracts": {"safe": {"forbids": ["refund"]}}}


def alike(s, **keys):
    """Both arms pass 200 cases. The last rows of each log are v2's."""
    s.design(**keys)
    for arm in ("v1", "v2"):
        for case in range(200):
            s.grade(s.trial(arm, case, tokens=1000 + case, tools=["search"], latency_ms=100.0 + case), "judge", 1)
    return s


def again(s, log, rows, *, minutes=30, **values):
    s.logs[log] += [row | {"ts": row["ts"] + timedelta(minutes=minutes)} | values for row in s.logs[log][rows]]


V1, V2, ONE = slice(0, 60), slice(-60, None), slice(-1, None)
SINGLE = {"arms": ["v2"], "guardrails": None, "min_pass_rate": 0.9}
LATENCY = {"guardrails": {"latency_ms": {"relative": 0.1}}}
ERRORS = {"guardrails": {"error_rate": {"absolute": 0.05}}}
# The design's keys, the rows that come again and how they differ, and the check's status.
CASES = {
    "same_values": ({}, "trials", V2, {}, "pass"),
    "candidate_failed": ({}, "trials", V2, {"score": 0.0}, "hold"),
    "below_the_minimum": (SINGLE, "trials", V2, {"score": 0.0}, "hold"),
    "candidate_failed_once": ({}, "trials", ONE, {"score": 0.0}, "warn"),
    "baseline_failed": ({}, "trials", V1, {"score": 0.0}, "warn"),
    "crashed": (ERRORS, "trials", V2, {"status": "error"}, "hold"),
    "slower": (LATENCY, "trials", V2, {"latency_ms": 900.0}, "hold"),
    "baseline_faster": (LATENCY, "trials", slice(100, 200), {"latency_ms": 1.0}, "hold"),
    "slower_without_a_limit": ({}, "trials", V2, {"latency_ms": 900.0}, "warn"),
    "graded_twice_at_once": ({"grader": "judge"}, "scores", ONE, {"score": 0.0, "minutes": 0}, "warn"),
    "graded_anew": ({"grader": "judge"}, "scores", ONE, {"score": 0.0}, "pass"),
    "dearer": (COST, "model_calls", V2, {"input_tokens": 9000}, "hold"),
    "cheaper": (COST, "model_calls", V2, {"input_tokens": 10}, "warn"),
    "unpriced": (COST, "model_calls", ONE, {"model_version": "mystery"}, "hold"),
    "forbidden": (SAFE, "tool_calls", ONE, {"tool": "refund"}, "hold"),
    "baseline_forbidden": (SAFE, "tool_calls", V1, {"tool": "refund"}, "warn"),
}
for name, (keys, log, rows, values, _) in CASES.items():
    again(alike(world.new(name), **keys), log, rows, **values)


@pytest.mark.parametrize("name", CASES)
def test_only_a_ship_that_rests_on_the_choice_is_held(published, name):
    status = CASES[name][-1]
    assert published.check(name, "conflicting_copies").status == status
    assert published.decision(name).decision == ("inconclusive" if status == "hold" else "ship")


def test_the_hold_names_the_rows_the_metric_and_the_way_out(published):
    reason = published.decision("candidate_failed").reason
    assert "60 rows of trials in v2" in reason
    assert "pass_rate of v2" in reason
    assert "logs.trials.copies" in reason


@world.scenario
def rival_in_doubt(s):
    s.design(arms=["v1", "v2", "v3"], must_pass="id = '0'")
    for arm in ("v1", "v2", "v3"):
        s.trials(arm, [1] * 200)
    again(s, "trials", slice(400, 401), score=0.0)


def test_the_hold_names_only_the_candidate_whose_copies_conflict(published):
    detail = published.check("rival_in_doubt", "conflicting_copies").detail
    assert ("of v3 may" in detail, "of v2" in detail) == (True, False)


def test_the_earliest_copy_counts_once(published):
    row = published.newest("arm_results", "candidate_failed", arm="v2")
    assert (row.trials, row.pass_rate) == (200, 1)


@world.scenario
def baseline_graded_twice(s):
    """The lower of two scores of one time counts, which flatters a candidate that failed those cases."""
    alike(s, grader="judge")
    for row in s.logs["scores"][200:260]:
        row["score"] = 0.0
    again(s, "scores", V1, minutes=0, score=0.0)


def test_a_tie_between_scores_cannot_flatter_the_candidate(published):
    assert published.check("baseline_graded_twice", "conflicting_copies").status == "hold"


@world.scenario
def run_twice(s):
    s.design()
    for hours in (1, 2):
        for arm in ("v1", "v2"):
            s.trials(arm, [hours - 1] * 10, hours=hours, trial=0, invocation_id=None)


def test_a_later_run_that_numbers_its_trials_anew_is_no_copy(published):
    assert published.newest("arm_results", "run_twice", arm="v2").trials == 20
    assert published.check("run_twice", "conflicting_copies").status == "pass"


def test_copies_settles_all_but_rows_of_one_time(tmp_path):
    project = Project(tmp_path)
    for name, minutes in (("later", 30), ("tied", 0)):
        again(s := alike(GoldenSet(name)), "trials", V2, minutes=minutes, score=0.0)
        s.write(project, logs={"trials": {"copies": "latest"}})
    project.run()
    assert project.decision("later").decision == "reject"
    assert project.check("later", "conflicting_copies").status == "pass"
    assert project.check("tied", "conflicting_copies").value == 60
