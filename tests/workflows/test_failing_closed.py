"""What cannot be read, dated or checked never passes, and never stops another experiment."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from helpers.golden_sets import GoldenSet
from helpers.projects import Project
from helpers.scenarios import Scenario, World, ratio
from liftgate.decide.live.health import arms
from liftgate.warehouse import output_contracts

world = World(GoldenSet)
SAFE = {"safe": {"forbids": ["delete_account"]}}
YEARS_AHEAD = datetime.now(UTC) + timedelta(3000)
SENTENCE = "Your order has shipped and should arrive within three working days, thank you!"


def passing(s, **columns):
    return [s.trials(arm, [1] * 100, tools=["lookup"], **columns) for arm in ("v1", "v2")][1]


@world.scenario
def forbidden_calls_unreadable(s):
    s.design(contracts=SAFE)
    for run in passing(s):
        s.tool(run, 1, tool="delete_account", ts=None)


@world.scenario
def one_forbidden_call_unreadable(s):
    s.design(contracts=SAFE)
    s.tool(passing(s)[0], 1, tool="delete_account", ts=None)


@world.scenario
def one_call_without_its_run(s):
    s.design(contracts=SAFE)
    passing(s)
    s.tool(None, 1, tool="delete_account")


@world.scenario
def only_others_calls_unreadable(s):
    s.design(contracts=SAFE)
    passing(s)


@world.scenario
def old_version_in_the_future(s):
    s.design()
    passing(s, variant_digest="good")
    s.trial("v2", 0, 1, variant_digest="good", ts=YEARS_AHEAD)
    s.trials("v2", [0] * 100, hours=30, variant_digest="broken")


@world.scenario
def new_version_in_the_future(s):
    s.design()
    passing(s, variant_digest="good")
    s.trial("v2", 0, 0, variant_digest="broken", ts=YEARS_AHEAD)


@world.scenario
def one_stray_date(s):
    s.design()
    passing(s)
    s.trial("v2", 0, 0, ts=YEARS_AHEAD)


@world.scenario
def scores_in_the_future(s):
    s.design(grader="judge")
    for arm in ("v1", "v2"):
        for run in s.trials(arm, [None] * 100):
            s.grade(run, "judge", int(arm == "v1"))
            s.logs["scores"].append({"invocation_id": run, "grader": "judge", "ts": YEARS_AHEAD, "score": 1.0})


@world.scenario
def slow_pattern(s):
    s.design(contracts={"plain": {"output_matches": r"^(\w+\s?)+$"}})
    passing(s, output=SENTENCE)


@world.scenario
def slow_schema(s):
    s.design(contracts={"shape": {"output_schema": {"patternProperties": {r"^(\w+\s?)+$": {}}}}})
    passing(s, output=f'{{"{SENTENCE}": 1}}')


@world.scenario
def baseline_in_the_future(s):
    s.design(contracts=SAFE)
    passing(s)
    s.trial("v1", 0, 1, ts=YEARS_AHEAD)


@world.scenario
def soft_without_outputs(s):
    contracts = {"polite": {"output_avoids": "idiot", "severity": "soft"}}
    s.design(contracts=contracts, guardrails={"soft_violation_rate": {"absolute": 0.05}})
    passing(s)


@world.scenario
def timeout_without_latency(s):
    s.design(contracts={"quick": {"max_latency_ms": 500}})
    passing(s, latency_ms=100.0)
    s.trial("v2", 0, 0, status="timeout")


@world.scenario
def not_a_number(s):
    s.design(contracts={"shape": {"output_schema": {"type": "object"}}})
    passing(s, output='{"a": NaN}')


def call(run):
    return json.dumps({"invocation_id": run, "ts": "2026-03-02 01:00", "tool": "delete_account"})


# Each stands in a file of production's calls.
BROKEN_LINES = {
    "cut.jsonl": lambda run: call(run)[:-2],
    "long.jsonl": lambda run: '{"arguments": {"text": "' + "word " * 1000 + '"}, ' + call(run)[1:-2],
    "wordy.csv": lambda run: f"{'word ' * 100},{run},2026-03-02 01:00,delete_account",
    "glued.jsonl": lambda run: call("live-2") + call(run),
    "ragged.csv": lambda run: f"{run},2026-03-02 01:00,delete_account,more",
}
FIRST_LINES = {"jsonl": call("live-1"), "csv": "invocation_id,ts,tool\nlive-1,2026-03-02 01:00,lookup"}
FILES = {}
for file, line in BROKEN_LINES.items():
    name, suffix = file.split(".")
    golden_set = world.new(name)
    golden_set.design(contracts=SAFE)
    FILES[f"logs/tool_calls/live_{file}"] = f"{FIRST_LINES[suffix]}\n{line('live-3')}\n{line(passing(golden_set)[0])}\n"

world.new("no_cases").design(cases="absent.csv")

BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 10)
)
GOLDEN_SETS = {
    "alias_bomb": BOMB + "cases: [{id: 1, input_text: *a9}]",
    "repeated_key": "- id: 1\n  input_text: first\n  id: 2\n  input_text: second\n",
    "shared_prompt": "prompt: &p Be brief.\ncases: [{id: 0, input_text: *p}, {id: 1, input_text: *p}]",
}
for name in GOLDEN_SETS:
    world.new(name).design(cases=f"{name}.yaml")

sparse, unlucky = (Scenario(name) for name in ("sparse", "unlucky"))
sparse.design(ratio({"sum": "csat"}, {"count": "csat"}), days=3)
for user in range(300):
    sparse.turn(user, ("control", "treatment")[user % 2], 24 * (user // 100) + 1)
    sparse.outcome(user, "opened", 24 * (user // 100) + 2)
    if user >= 100:
        sparse.outcome(user, "csat", 24 * (user // 100) + 2, value=3.0 + user % 4 // 2 + user % 2)
unlucky.design()
unlucky.clear_win()


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project, strays = Project(tmp_path_factory.mktemp("closed")), arms._strays
    for scenario in (*world.scenarios.values(), sparse, unlucky):
        scenario.write(project)
    for name, text in GOLDEN_SETS.items():
        project.write(f"{name}.yaml", text)
    for path, text in FILES.items():
        project.write(path, text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(output_contracts, "SECONDS_FOR_ONE_OUTPUT", 0.3)
        patch.setattr(
            arms, "_strays", lambda look, *more: {}["x"] if look.design.logged_as == "unlucky" else strays(look, *more)
        )
        project.outcome = project.command("run")
    return project


@pytest.mark.parametrize(
    ("name", "check", "status", "decision"),
    [
        ("forbidden_calls_unreadable", "rejected_rows", "fail", "invalid"),
        ("one_forbidden_call_unreadable", "rejected_rows", "hold", "inconclusive"),
        ("one_call_without_its_run", "rejected_rows", "hold", "inconclusive"),
        ("only_others_calls_unreadable", "rejected_rows", "pass", "ship"),
        ("old_version_in_the_future", "future_rows", "warn", "reject"),
        ("new_version_in_the_future", "future_rows", "hold", "inconclusive"),
        ("one_stray_date", "future_rows", "warn", "ship"),
        ("scores_in_the_future", "future_rows", "hold", "reject"),
        ("cut", "rejected_rows", "hold", "inconclusive"),
        ("long", "rejected_rows", "hold", "inconclusive"),
        ("wordy", "rejected_rows", "hold", "inconclusive"),
        ("glued", "rejected_rows", "hold", "inconclusive"),
        ("ragged", "rejected_rows", "hold", "inconclusive"),
        ("baseline_in_the_future", "future_rows", "warn", "ship"),
        ("soft_without_outputs", "rejected_rows", "pass", "inconclusive"),
        ("timeout_without_latency", "rejected_rows", "pass", "inconclusive"),
        ("not_a_number", "rejected_rows", "pass", "reject"),
        ("sparse", "srm", "pass", "ship"),
    ],
)
def test_decisions(ran, name, check, status, decision):
    assert ran.check(name, check).status == status
    assert ran.decision(name).decision == decision


def test_future_rows_are_listed_by_file(ran):
    (row,) = ran.rows("data_quality", file="logs/trials/one_stray_date.parquet")
    assert row.row_count == 1
    assert "after now" in row.reason


def test_a_day_without_a_denominator_has_no_estimate(ran):
    assert [row.diff is None for row in ran.rows("metric_results", experiment="sparse")] == [True, True, False, False]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("unlucky", "unlucky: met an unexpected error (KeyError"),
        ("slow_pattern", "experiments/slow_pattern.yaml, key contracts.plain: checking one output took over"),
        ("slow_schema", "key contracts.shape: checking one output took over"),
        ("no_cases", "experiments/no_cases.yaml, key cases: absent.csv: is not a file"),
        ("alias_bomb", "alias_bomb.yaml, line 6: its aliases"),
        ("repeated_key", "repeated_key.yaml, line 3, key id: is given twice"),
    ],
)
def test_an_error_is_reported_under_its_experiment(ran, name, message):
    assert ran.outcome.code == 2
    assert message in ran.outcome.err
    assert message in ran.rows("experiments", experiment=name)[0].problem
    assert ran.command("gate", name).code == 2


def test_ordinary_aliases_are_read(ran):
    assert ran.rows("experiments", experiment="shared_prompt")[0].problem is None


def test_a_line_that_may_be_cut_before_its_id_holds(project):
    s = GoldenSet("early")
    s.design(contracts=SAFE)
    passing(s)
    lines = [call("live-1"), call("live-2")[:20], call("live-3") + call("live-4")[:9], call("live-5")[:-2]]
    s.write(project).write("logs/tool_calls/live.jsonl", "\n".join(lines))
    found = project.run().check("early", "rejected_rows")
    assert found.status == "hold"
    assert found.value == pytest.approx(2 / 202)
