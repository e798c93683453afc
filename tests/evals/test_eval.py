"""From the runner's logs to the published verdict, and the commands around it."""

import csv
import json

import pytest

from helpers.golden import SCRIPTED, logged, run_trials, write_golden, write_module
from helpers.golden_sets import GoldenSet
from helpers.model_server import model_server
from helpers.projects import Project
from liftgate.orchestration.automation import evaluation_job
from liftgate.testing import assert_no_regression

pytestmark = pytest.mark.slow

SEQUENTIAL = {
    "same": ({"s1": 0.97, "s2": 0.972}, {}),
    "worse": ({"w1": 0.95, "w2": 0.4}, {}),
    "three": (
        {"t1": 1, "t2": 1.01, "t3": 0},
        {"guardrails": {"pass_rate": {"absolute": 0.1}, "cost_per_trial": {"relative": 0.2}}},
    ),
    "good": ({"g": 0.9}, {"guardrails": None, "min_pass_rate": 0.7}),
    "short": ({"h1": 0.5, "h2": 0.501}, {"trials": 1}),
}


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("eval"))
    agent = f"{write_module(project, SCRIPTED)}:answer"
    for name, (skills, keys) in SEQUENTIAL.items():
        arms = {arm: {"skill": skill} for arm, skill in skills.items()}
        usual = {"agent": agent, "analysis": "sequential", "trials": 20, "concurrency": 9}
        write_golden(project, 120, arms, name, **usual | keys)
        run_trials(project, name)
    for name, arm, cap in (("capped", "c", 0.02), ("edited", "e", None), ("fixed", "f", None)):
        write_golden(
            project, 120, {f"{arm}{n}": {"skill": n, "name": name} for n in (1, 2)}, name, agent=agent, max_cost_usd=cap
        )
        run_trials(project, name)
    project.write("variants/e2.yaml", {"skill": 0})
    return project.run()


def test_a_sequential_run_publishes_the_decision_that_it_stopped_on(evaluated):
    rows = {
        (row.experiment, row.arm): row for row in evaluated.rows("latest_decisions") if row.experiment in SEQUENTIAL
    }
    assert {arm: row.decision for (_, arm), row in rows.items()} == {
        "s2": "ship",
        "w2": "reject",
        "t2": "ship",
        "t3": "reject",
        "g": "ship",
        "h2": "inconclusive",
    }
    for (name, arm), row in rows.items():
        drawn = max(
            trial["draw"] or 0 for trial in logged(evaluated) if (trial["experiment"], trial["arm"]) == (name, arm)
        )
        assert 0 <= drawn - row.treatment_units < 9
        assert (drawn < 120) == (row.decision != "inconclusive")
    (run,) = evaluated.rows("eval_runs", experiment="same")
    assert run.status == "completed"
    reruns = sum(bool(trial["recheck"]) for trial in logged(evaluated) if trial["experiment"] == "same")
    assert run.runs - reruns + run.runs_saved == 4800
    assert run.saved_usd == pytest.approx(run.runs_saved * 0.00055)
    assert run_trials(evaluated, "same").runs == 0


def test_an_unfinished_or_outdated_evaluation_does_not_ship(evaluated):
    assert [evaluated.decision(name).decision for name in ("capped", "edited", "fixed")] == [
        "collecting",
        "inconclusive",
        "ship",
    ]
    assert "reaches its cap" in evaluated.decision("capped").reason
    assert "evaluation failed" in (evaluated.root / "reports/capped.html").read_text("utf-8")
    assert evaluated.check("edited", "stale_variants").status == "hold"


def test_the_pytest_helper(evaluated):
    assert_no_regression("three", project=evaluated.root, arm="t2", run_trials=False)
    with pytest.raises(AssertionError, match="edited, e2: reject"):
        assert_no_regression("edited", project=evaluated.root)


def test_launching_from_dagster(evaluated):
    evaluated.write("variants/w2.yaml", {"skill": 1, "mended": True})
    config = {"ops": {"run_trials": {"config": {"experiment": "worse"}}}}
    assert evaluation_job(evaluated.folder).execute_in_process(config).success
    assert evaluated.decision("worse").decision == "ship"


OBEDIENT = """
import re

def answer(variant, case):
    if "Give the sum." not in variant["prompt"] or "add" not in variant["tools"] or variant["model"] == "tiny":
        return "no"
    return str(sum(map(int, re.findall(r"\\d+", case["input_text"]))))

def swap(case):
    return "+".join(reversed(case["input_text"].split("+")))

def more(case):
    return case["input_text"] + "+1"

def grows(output, changed_output):
    return int(changed_output) > int(output)
"""


def test_mutants_and_relations(project):
    module = write_module(project, OBEDIENT)
    variant = {
        "model": "m",
        "prompt": "Give the sum. Always be polite.",
        "tools": ["add", "mail"],
        "context": ["First.", "Second."],
    }
    relations = {
        "swap": {"transform": f"{module}:swap"},
        "more": {"transform": f"{module}:more", "holds": f"{module}:grows"},
    }
    write_golden(
        project, 20, {"v1": variant}, agent=f"{module}:answer", guardrails=None, min_pass_rate=0.5, relations=relations
    )
    assert "kills 3 of 13" in project.command("mutate", "sums", "--weaker-model", "tiny", "--swap-model", "n").out
    killed = {row.mutant for row in project.rows("mutation_results", is_killed=True)}
    assert killed == {"prompt_drop_1", "tool_removal_1", "model_downgrade"}

    assert project.command("relations", "sums").code == 0
    found = {
        row.relation: (row.violation_rate, row.self_disagreement, row.verdict)
        for row in project.rows("relation_results")
    }
    assert found == {"swap": (0, 0, "holds"), "more": (0, 0, "holds"), "composition": (1, 0, "violated")}
    assert "survived" in (project.root / "reports/sums.html").read_text("utf-8")


def test_grading_recorded_trials_and_a_blinded_sample(project, tmp_path):
    s, sample = GoldenSet("t"), tmp_path / "sample.csv"
    with model_server(
        lambda request: json.dumps({"score": int("right" in request["user"]), "rationale": "."})
    ) as server:
        s.design(grader="judge", trusted_grader="expert", judge={"model": "j", "base_url": server.url})
        for arm, output in (("v1", "=right"), ("v2", "wrong")):
            s.trials(arm, [None] * 20, input="Q", expected_output="A", output=output)
        assert "40 of 40" in s.write(project).command("judge", "t").out
    assert len(server.requests) == 2

    project.command("judge", "t", "--export", sample, "--sample", 36)
    text = sample.read_text("utf-8-sig")
    rows = list(csv.DictReader(text.splitlines()))
    assert not any(word in text for word in ("v1", "v2", "run-"))
    assert {row["output"] for row in rows[:10]} == {"'=right", "wrong"}
    sample.write_text(
        "item;score\n" + "".join(f"{row['item']};{'1,0' if 'right' in row['output'] else 0}\n" for row in rows)
    )
    assert "Added 36 scores by expert" in project.command("judge", "t", "--labels", sample).out
    assert project.decision("t").decision == "reject"
    assert project.query("from grader_results where arm is null")[0].kappa == 1
