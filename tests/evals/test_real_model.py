"""Opt-in: eval and judge against a real model. docs/evaluations.md says how to serve one."""

import os

import pytest

from helpers.golden import write_golden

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
