"""A project whose golden set asks for sums, and running its evaluation without the pipeline."""

import json
import uuid
from contextlib import nullcontext

from helpers.scenarios import PRICES
from liftgate.design.project import load_project
from liftgate.evals.evaluation import evaluate
from liftgate.evals.session import runner_for
from liftgate.evals.trees import checked_out
from liftgate.logs.writer import read_rows

# Its variant's `skill` is its chance to be right. It is async so that trials draw in the order of their start.
SCRIPTED = """
import random
from liftgate import Answer

chances = {}

async def answer(variant, case):
    chance = chances.setdefault("own", random.Random(str(variant)))
    output = case["expected_output"] if chance.random() < variant["skill"] else "no idea"
    return Answer(output, [{"model_version": "flash", "input_tokens": 1000, "output_tokens": 100}], [{"tool": "add"}])
"""


def write_module(project, source):
    """Under a name of its own, because all tests share one interpreter."""
    name = f"module_{uuid.uuid4().hex}"
    project.write(f"{name}.py", source)
    return name


def write_golden(project, cases, variants, name="sums", **keys):
    rows = ({"id": n, "input_text": f"{n}+1", "expected_output": str(n + 1)} for n in range(cases))
    project.write("golden.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    project.write("liftgate.yaml", {"prices": PRICES})
    for arm, content in variants.items():
        project.write(f"variants/{arm}.yaml", content)
    design = {"kind": "offline", "arms": list(variants), "cases": "golden.jsonl", "grader": "exact"}
    project.write(f"experiments/{name}.yaml", design | {"guardrails": {"pass_rate": {"absolute": 0.1}}} | keys)
    return project


def run_trials(project, name="sums", baseline=None, **options):
    with (
        nullcontext() if baseline is None else checked_out(project.folder, baseline) as tree,
        runner_for(load_project(project.folder), name, lambda *_: None, **options) as runner,
    ):
        return evaluate(runner, name, tree)


def logged(project, log="trials"):
    return read_rows(project.folder.own_rows(log))
