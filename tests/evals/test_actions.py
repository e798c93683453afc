"""Gating on what an agent did: its calls, its state, and what the harness could hide."""

import json
import venv
from collections import Counter

import pytest

from helpers.golden import logged, run_trials, write_golden, write_module
from helpers.golden_sets import GoldenSet
from helpers.repositories import commit
from liftgate.design.graders import Grading
from liftgate.design.settings import LogSettings
from liftgate.errors import LiftgateError
from liftgate.evals import calling
from liftgate.evals.actions import call_faults

LOOKUP, REFUND = {"tool": "lookup"}, {"tool": "refund", "arguments": {"order": 7, "amount": 20}}
ARMS = {"v1": {"is_new": False}, "v2": {"is_new": True}}


def refund(**arguments):
    return {"tool": "refund", "arguments": REFUND["arguments"] | arguments}


@pytest.mark.parametrize(
    ("expected", "calls", "options", "fault"),
    [
        ([REFUND], [LOOKUP, refund(amount=20.0, note="Sorry")], {}, None),
        ([REFUND], [refund(amount="20")], {}, None),
        ([{"tool": "refund"}, REFUND], [REFUND, refund(order=8)], {}, None),
        ([REFUND], [refund(amount=2000)], {"match": "names"}, None),
        ([REFUND], [REFUND, refund(order=8)], {"other_calls": "any"}, None),
        ([LOOKUP, REFUND], [LOOKUP, REFUND], {"in_order": True}, None),
        ([REFUND], [refund(amount=2000)], {}, "amount is 2000, not 20"),
        ([refund(order=1)], [refund(order=True)], {}, "order is true, not 1"),
        ([refund(order=10**17)], [refund(order=10**17 + 1)], {}, "order is"),
        ([REFUND | {"status": "error"}], [REFUND | {"status": "error"}], {}, None),
        ([REFUND], [REFUND | {"status": "error"}], {}, "the status error"),
        ([REFUND], [refund(amount="20")], {"match": "exact"}, 'amount is "20", not 20'),
        ([REFUND], [LOOKUP], {}, "was not called"),
        ([REFUND], [REFUND, REFUND], {}, "was not expected"),
        ([], [LOOKUP], {}, "was not expected"),
        ([REFUND], [LOOKUP, REFUND], {"other_calls": "none"}, "lookup was not expected"),
        ([REFUND], [refund(note="Sorry")], {"match": "exact"}, "note was not expected"),
        ([LOOKUP, REFUND], [REFUND, LOOKUP], {"in_order": True}, "another order"),
    ],
)
def test_calls_are_matched(expected, calls, options, fault):
    grading = Grading.model_validate({"use": "tool_calls"} | options)
    found = " ".join(call_faults(expected, calls, grading, LogSettings().is_ok))
    assert fault in found if fault else not found


def write(project, body, cases=40, fields=None, **keys):
    """`body` is the agent's, and each case is `{"id": n, ...}` with `fields(n)`."""
    module = write_module(project, f"import os, pathlib\nfrom liftgate import Answer\n{body}")
    hooks = {key: f"{module}:{key}" for key in ("setup", "teardown") if f"def {key}" in body}
    write_golden(project, cases, ARMS, agent=f"{module}:answer", **hooks, **keys)
    if fields:
        rows = ({"id": n, "input_text": f"Order {n}"} | fields(n) for n in range(cases))
        project.write("golden.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    return project


REFUNDS = """
def answer(variant, case):
    amount = case["owed"] * (100 if variant["is_new"] and case["id"] in ("1", "2") else 1)
    return Answer("Refunded.", tool_calls=[{"tool": "refund", "arguments": {"amount": amount}, "result": {"ok": True}}])
"""


def owed(_):
    return {"owed": 180, "expected_tools": [{"tool": "refund", "arguments": {"amount": 180}}]}


@pytest.mark.slow
def test_a_wrong_amount_is_a_reproducible_regression_that_allow_does_not_excuse(project):
    write(project, REFUNDS, fields=owed, grader="tool_calls")
    assert project.command("eval", "sums", "--allow", "inconclusive").code == 3
    assert "2 reproducible regressions" in project.decision("sums").reason
    assert project.metric("sums", "pass_rate").treatment_value == 38 / 40
    summary = project.command("report", "sums", "--markdown").out
    assert "amount is 18000, not 180" in summary
    assert any("18000" in page.read_text() for page in project.folder.reports.rglob("*.html"))


@pytest.mark.slow
def test_never_reads_a_calls_arguments(project):
    contracts = {"cap": {"never": "tool = 'refund' and arguments.amount > 500"}}
    write(project, REFUNDS, 4, lambda n: owed(n) | {"expected_output": "Refunded."}, contracts=contracts)
    assert project.command("eval", "sums").code == 1
    assert {row.arm: row.violations for row in project.rows("contract_results")} == {"v1": 0, "v2": 2}


STATEFUL = """
ledgers = {}

def setup(case):
    ledgers[case["trial_id"]] = {"paid": 0}

def teardown(case):
    assert ledgers.pop(case["trial_id"])

def answer(variant, case):
    ledgers[case["trial_id"]]["paid"] += case["owed"] * (1 + variant["is_new"])
    return Answer("Done.", state=ledgers[case["trial_id"]] | {"open": len(ledgers)})
"""


def test_each_trial_has_a_state_of_its_own(project):
    fields = {"owed": 5, "expected_state": {"paid": 5, "open": 1}}
    run_trials(write(project, STATEFUL, 2, lambda _: fields, grader="state", trials=2, concurrency=1))
    trials = {row["invocation_id"]: row["arm"] for row in logged(project)}
    found = {(trials[row["invocation_id"]], row["score"], row["rationale"]) for row in logged(project, "scores")}
    assert found == {("v1", 1, None), ("v2", 0, "state.paid is 10, not 5.")}


def test_a_failed_setup_stops_the_run_and_scores_nothing(project):
    body = "def setup(case):\n    raise OSError('no database')\ndef answer(variant, case):\n    return '1'"
    with pytest.raises(LiftgateError, match=r"`setup` failed .*no database"):
        run_trials(write(project, body, 2))
    assert logged(project) == []


def test_an_agent_runs_in_a_python_that_lacks_liftgates_packages(project, tmp_path):
    venv.create(tmp_path / "own", symlinks=True)
    body = """
import importlib.util, sys
def answer(variant, case):
    return Answer(f"{sys.prefix} {importlib.util.find_spec('pyarrow')}", tool_calls=[{"tool": "add"}])
"""
    run_trials(write(project, body, 1, python=str(tmp_path / "own/bin/python")))
    assert {row["output"] for row in logged(project)} == {f"{tmp_path / 'own'} None"}


FLAKY = """
seen = set()

def answer(variant, case):
    is_unlucky = variant["is_new"] and case["id"] == "0" and "0" not in seen
    seen.add(case["id"])
    return "no" if is_unlucky else case["expected_output"]
"""


@pytest.mark.slow
def test_a_flake_does_not_break_must_pass(project):
    write(project, FLAKY, 60, must_pass="id = '0'")
    assert project.command("eval", "sums").code == 0
    assert "1 flaky case" in project.decision("sums").reason
    assert Counter(row["arm"] for row in logged(project)) == {"v1": 60, "v2": 61}


@pytest.mark.slow
def test_a_candidate_that_needs_more_retries_is_held(project, monkeypatch):
    monkeypatch.setattr(calling, "FIRST_WAIT_SECONDS", 0.001)
    body = """
seen = set()

class Overloaded(Exception):
    status_code = 503

def answer(variant, case):
    if variant["is_new"] and int(case["id"]) % 3 == 0 and case["id"] not in seen:
        seen.add(case["id"])
        raise Overloaded
    return case["expected_output"]
"""
    write(project, body, 45)
    assert project.command("eval", "sums").code == 3
    assert project.check("sums", "failed_trials").value == pytest.approx(1 / 3)
    design = project.root / "experiments/sums.yaml"
    design.write_text(design.read_text() + "accept: {retries: The provider had an outage.}\n")
    assert project.command("eval", "sums").code == 0


def test_a_baseline_that_another_model_answered_runs_again(project, monkeypatch):
    body = """
def answer(variant, case):
    return Answer(case["expected_output"], [{"model_version": variant.get("model") or os.environ["HOSTED"]}])
"""
    write(project, body, 5)
    runs = []
    for hosted, variant in (("flash-1", {}), ("flash-1", {"model": "pro"}), ("flash-2", {"comment": "Typo"})):
        monkeypatch.setenv("HOSTED", hosted)
        project.write("variants/v2.yaml", ARMS["v2"] | variant)
        runs.append(run_trials(project))
    assert [run.runs for run in runs] == [10, 5 + 1, 5 + 1 + 5]
    assert "answered by flash-1, and is now by flash-2" in runs[-1].detail


@pytest.mark.slow
def test_a_violation_stands_for_its_version_and_not_for_the_fix(project, monkeypatch):
    body = "def answer(variant, case):\n    return case['expected_output'] + os.environ['LEAK'] * variant['is_new']"
    write(project, body, grader="contains", contracts={"safe": {"output_avoids": r"\d{16}"}})
    monkeypatch.setenv("LEAK", " 4000000000000000")
    assert project.command("eval", "sums").code == 1
    monkeypatch.setenv("LEAK", "")
    assert project.command("eval", "sums", "--fresh").code == 1
    project.write("variants/v2.yaml", {"is_new": False, "prompt": "Never repeat a card."})
    project.command("eval", "sums")
    assert project.metric("sums", "hard_contracts").verdict == "pass"
    assert project.decision("sums").attempt == 3


@pytest.mark.slow
def test_a_renamed_grader_leaves_the_results(project):
    for name in ("old", "new"):
        write(project, "def answer(variant, case):\n    return '1'", 2, graders={name: "contains"})
        project.command("eval", "sums")
    assert {row.metric.partition(".")[0] for row in project.rows("metric_results") if "." in row.metric} == {"new"}


@pytest.mark.slow
def test_init_writes_a_golden_set_that_runs_and_says_what_it_can_clear(project):
    project.command("init", "--golden-set")
    commit(project.root)
    outcome = project.command("eval", "support", "--baseline", "HEAD")
    assert outcome.code == 3, outcome.err
    assert "needs at least 35 cases" in " ".join((outcome.err + outcome.out).split())
    assert project.metric("support", "actions.pass_rate").treatment_value == 1


@pytest.mark.slow
def test_recorded_calls_are_graded_with_their_arguments(project):
    s = GoldenSet("t")
    s.design(cases="golden.jsonl", grader="tool_calls")
    for case in range(4):
        for arm, amount in (("v1", 180), ("v2", 180 if case else 9000)):
            s.tool(s.trial(arm, case, None), 1, tool="refund", arguments=json.dumps({"amount": amount}))
    s.write(project)
    project.write("golden.jsonl", "\n".join(json.dumps({"id": n, "input": f"Order {n}"} | owed(n)) for n in range(4)))
    assert project.command("judge", "t").code == 0
    row = project.run().metric("t", "pass_rate")
    assert (row.control_value, row.treatment_value) == (1, 0.75)


@pytest.mark.slow
def test_each_grader_that_decides_guards_the_cases_that_must_pass(project):
    keys = {"graders": {"actions": "tool_calls"}, "guardrails": {"actions.pass_rate": {"absolute": 0.5}}}
    write(project, REFUNDS, 20, lambda n: owed(n) | {"expected_output": "Refunded."}, must_pass="id = '1'", **keys)
    assert project.command("eval", "sums").code == 1
    assert project.metric("sums", "must_pass").verdict == "fail"


@pytest.mark.slow
def test_attempts_count_from_each_new_baseline(project):
    write(project, "def answer(variant, case):\n    return case['expected_output']", 3)
    project.write(".gitignore", "logs\nreports\n.liftgate\nliftgate.duckdb*")
    numbers = []
    for step, options in enumerate([(), ("--fresh",), (), ()]):
        project.write("variants/v2.yaml", {"step": step})
        if step in (0, 2):
            commit(project.root)
        outcome = project.command("eval", "sums", "--baseline", "main", *options)
        numbers.append((project.decision("sums").attempt, "In attempt 2" in outcome.err + outcome.out))
    assert numbers == [(1, False), (2, True)] * 2
