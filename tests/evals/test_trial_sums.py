"""The runner prices calls and sums trials as the warehouse does, so a run stops on the numbers that are published."""

from contextlib import closing

import pytest

from helpers.golden import write_golden, write_module
from helpers.projects import Project
from helpers.scenarios import PRICES
from liftgate.design.costs import cost_of
from liftgate.design.project import load_project
from liftgate.evals.evaluation import evaluate
from liftgate.evals.session import runner_for
from liftgate.evals.trial_sums import case_sums
from liftgate.warehouse.working import WorkingDatabase, fetch_dicts

UNTIDY = """
import random
from liftgate import Answer

dice = random.Random(0)
STATUSES = [None, "ok", "OK", "Success", "error"]

def model_call():
    given = dice.choice([None, 0, 900, 901, 901])
    return {
        "model_version": dice.choice(["flash", "big", "big-2026-01-15", "big@20260115", "future", "unpriced", None]),
        "input_tokens": given,
        "cached_tokens": given and dice.choice([None, 300]),
        "cache_write_tokens": given and dice.choice([None, 500]),
        "output_tokens": dice.choice([None, 0, 70]),
        "cost_usd": dice.choice([None, None, 0, 0.25]),
        "status": dice.choice([*STATUSES, "Unfinished"]),
    }

async def answer(variant, case):
    if dice.random() < 0.1:
        raise ValueError("broken")
    models = [model_call() for _ in range(dice.randrange(4))]
    tools = [{"tool": "add", "status": dice.choice(STATUSES)} for _ in range(dice.randrange(3))]
    return Answer(dice.choice([case["expected_output"], "no idea"]), models, tools)
"""
MORE_PRICES = {
    "big": [
        {"input": 9, "output": 9},
        {"from": "2020-01-01", "input": 3, "cache_write": 6, "output": 15},
        {"from": "2020-01-01", "above_input_tokens": 900, "input": 4, "cached_input": 1, "output": 20},
        {"from": "2199-01-01", "input": 1, "output": 1},
    ],
    "future": {"from": "2199-01-01", "input": 1, "output": 1},
}
SUMS = """trials scored passes score errors timed latency_ms model_calls without_calls failed_without_calls
    calls_without_tokens calls_without_cost cost_usd unpriced_model tokens tool_calls tool_errors"""


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """For each trial: the runner's sums, the cost of each of its calls, and its row of `case_sums`."""
    project = Project(tmp_path_factory.mktemp("sums"))
    agent = f"{write_module(project, UNTIDY)}:answer"
    write_golden(project, 60, {"v1": {"n": 1}, "v2": {"n": 2}}, agent=agent, analysis="sequential")
    logs = {log: {"ok_values": ["success"]} for log in ("model_calls", "tool_calls")}
    project.write("liftgate.yaml", {"prices": PRICES | MORE_PRICES, "logs": logs})
    loaded, own = load_project(project.folder), {}
    with runner_for(loaded, "sums", lambda *_: None) as runner:
        evaluate(runner, "sums")
        for trial in runner.ledger.of("sums"):
            costs = [cost_of(loaded.settings, call) for call in runner.ledger.calls_of("model_calls", trial)]
            own[["v1", "v2"].index(trial["arm"]), trial["case_id"]] = case_sums(runner, [trial]), costs
    project.run()
    with closing(WorkingDatabase(loaded)) as database, database.connect() as connection:
        rows = fetch_dicts(connection, "from case_sums where sample_name = 'draws'")
    assert len(rows) == len(own) > 50
    return [(*own[row["arm_index"], row["case_id"]], row) for row in rows]


@pytest.mark.parametrize("name", SUMS.split())
def test_the_runner_and_the_warehouse_give_the_same_sum(pairs, name):
    assert [getattr(sums, name) for sums, _, _ in pairs] == pytest.approx([row[name] for _, _, row in pairs])


def test_a_budget_knows_a_cost_exactly_when_the_warehouse_does(pairs):
    is_known = [row["unpriced_model"] is None and not row["calls_without_cost"] for _, _, row in pairs]
    assert [None not in costs for _, costs, _ in pairs] == is_known
