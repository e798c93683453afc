"""Opt-in: eval and judge against a real model. docs/architecture.md says how to serve one."""

import json
import os

import pytest

from helpers.golden import logged, run_trials, write_golden

URL = os.environ.get("LIFTGATE_TEST_BASE_URL")
MODEL = os.environ.get("LIFTGATE_TEST_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.mark.skipif(not URL, reason="needs a model at LIFTGATE_TEST_BASE_URL")
def test_a_small_model_answers_and_judges(project):
    endpoint = {"model": MODEL, "base_url": URL}
    prompts = {"v1": "You are a helpful assistant.", "v2": "Reply with the sum only."}
    arms = {arm: endpoint | {"prompt": prompt, "settings": {"max_tokens": 20}} for arm, prompt in prompts.items()}
    write_golden(project, 4, arms, grader="contains", judge=endpoint, concurrency=1, timeout_seconds=300)
    evaluated = project.command("eval", "sums")
    judged = project.command("judge", "sums", "--grader", "judge")
    print(evaluated.out, judged.out, *(row.output for row in project.rows("case_results")), sep="\n")
    assert (evaluated.code, judged.code) in ((1, 0), (3, 0)), evaluated.err + judged.err
    assert [(row.trials, row.errors, row.tokens_per_trial > 10) for row in project.rows("arm_results")] == [
        (4, 0, True)
    ] * 2
    assert "of 8 trials have a score by judge" in judged.out


@pytest.mark.skipif(not URL, reason="needs a model at LIFTGATE_TEST_BASE_URL")
def test_a_small_model_plays_the_user_and_grades_by_a_rubric_and_in_pairs(project):
    endpoint = {"model": MODEL, "base_url": URL}
    prompts = {"v1": "You work for a shop. Be brief.", "v2": "You work for a shop. Be warm."}
    arms = {arm: endpoint | {"prompt": prompt, "settings": {"max_tokens": 25}} for arm, prompt in prompts.items()}
    graders = {"tone": {"judge": "Is the reply polite?"}, "preferred": {"pairwise": "Which reply helps more?"}}
    write_golden(project, 0, arms, graders=graders, grader="tone", judge=endpoint, concurrency=1, timeout_seconds=300)
    goals = ("Return a pair of shoes.", "Find out where your parcel is.")
    cases = ({"id": n, "user": {"goal": goal, "max_turns": 2}} for n, goal in enumerate(goals))
    project.write("golden.jsonl", "\n".join(map(json.dumps, cases)))
    run_trials(project)
    trials, scores = logged(project), logged(project, "scores")
    print(
        *(row["input"] for row in trials),
        *((row["grader"], row["score"], row["rationale"]) for row in scores),
        sep="\n",
    )
    assert [(row["status"], json.loads(row["input"])[0]["role"]) for row in trials] == [("ok", "user")] * 4
    assert sorted(row["grader"] for row in scores) == ["preferred"] * 2 + ["tone"] * 4
