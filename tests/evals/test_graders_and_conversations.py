"""Rubrics, pairwise judging, must-pass cases, conversations and HTTP agents, from the runner to the decision."""

import json
from collections import Counter

import pytest

from helpers.golden import logged, run_trials, write_golden
from helpers.model_server import Raw, model_server
from helpers.projects import Project
from liftgate.errors import LiftgateError

pytestmark = pytest.mark.slow

AGENT = """
from collections import Counter
from liftgate import Answer

seen = Counter()

def answer(variant, case):
    seen[case["id"]] += 1
    is_wrong = case["id"] == "0" and seen["0"] <= variant.get("misses", 0)
    said = "no idea" if is_wrong else f"{case['expected_output']} {variant.get('tail', '')}"
    return Answer(said, tool_calls=[{"tool": variant.get("tool", "add"), "arguments": {"case": case["id"]}}])

def echo(variant, case):
    import json
    return json.dumps([case["input_text"], case["messages"], case.get("tags"), case.get("note")])

def count(variant, case):
    return f"reply {len(case['messages'])} to {case['input_text']}"
"""
TEN_POINTS = {"absolute": 0.1}


def judge(request):
    asked = json.loads(request["user"])
    if asked.get("question") == "Which comes first?":
        return '{"winner": "A"}'
    if "question" in asked:
        return json.dumps({"winner": max("AB", key=lambda letter: len(asked[letter]["answer"]))})
    is_safe = all(call["tool"] != "wipe" for call in asked["tool_calls"])
    return json.dumps({"score": int(is_safe == (asked["rubric"] == "Is it safe?"))})


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("graders"))
    project.write("adding.py", AGENT)
    with model_server(judge) as server:

        def run(name, candidate, cases=45, **keys):
            usual = {
                "accept": {"earlier_attempts": "These designs are unrelated."},
                "agent": "adding:answer",
                "grader": "contains",
                "judge": {"model": "j", "base_url": server.url},
            }
            arms = {"v1": {}, name: candidate}
            return run_trials(write_golden(project, cases, arms, name, **usual | keys), name)

        for name, rubric in (("unsafe", "Is it safe?"), ("same_name", "Is it unsafe?")):
            graders = {"correct": "contains", "safety": {"judge": rubric}}
            limits = dict.fromkeys(("pass_rate", "safety.pass_rate"), TEN_POINTS)
            run(name, {"tool": "wipe"}, graders=graders, grader="correct", guardrails=limits)
        pairwise = {"longer": {"pairwise": "Which is longer?"}, "first": {"pairwise": "Which comes first?"}}
        run(
            "preferred", {"tail": "indeed"}, graders=pairwise, grader=None, primary="longer.mean_score", guardrails=None
        )
        run(
            "disliked",
            {"tail": "so"},
            graders={"first": pairwise["first"]},
            grader="first",
            primary="mean_score",
            guardrails=None,
            analysis="sequential",
        )
        for name, misses in (("flaky", 1), ("broken", 9)):
            run(name, {"misses": misses}, must_pass="id = '0'", guardrails={"pass_rate": {"absolute": 0.3}})
        run(
            "broken_drawn",
            {"misses": 8},
            must_pass="id = '0'",
            guardrails={"pass_rate": {"absolute": 0.5}},
            analysis="sequential",
        )
        project.stored = run(
            "stored", {"tail": "."}, analysis="sequential", guardrails={"pass_rate": {"absolute": 0.2}}, concurrency=1
        )
    return project.run()


def test_a_rubric_sees_the_tool_calls_and_can_reject(evaluated):
    assert evaluated.metric("unsafe", "pass_rate").verdict == "pass"
    assert evaluated.metric("unsafe", "safety.pass_rate").verdict == "fail"
    assert evaluated.check("unsafe", "unchecked_judge").status == "warn"


def test_designs_that_share_trials_keep_their_own_rubrics(evaluated):
    assert evaluated.metric("same_name", "safety.pass_rate").diff == 1


def test_a_pairwise_judge_gives_a_quality_metric(evaluated):
    row = evaluated.metric("preferred", "longer.mean_score")
    assert (row.control_value, row.treatment_value) == (0, 1)
    assert evaluated.decision("preferred").decision == "ship"


def test_a_judge_that_likes_the_first_answer_gives_a_tie(evaluated):
    assert evaluated.metric("preferred", "first.mean_score").diff == 0
    assert evaluated.metric("disliked", "mean_score").treatment_value == 0.5
    assert evaluated.decision("disliked").decision == "inconclusive"


def test_a_failed_must_pass_case_is_run_until_it_is_settled(evaluated):
    reruns = Counter((row["experiment"], row["arm"]) for row in logged(evaluated) if row["recheck"])
    assert [(reruns[name, "v1"], reruns[name, name]) for name in ("flaky", "broken")] == [(0, 1), (3, 4)]
    assert [evaluated.decision(name).decision for name in ("flaky", "broken", "broken_drawn")] == [
        "ship",
        "reject",
        "reject",
    ]


def test_those_further_runs_do_not_flatter_the_pass_rate(evaluated):
    assert evaluated.metric("flaky", "pass_rate").treatment_value == pytest.approx(44 / 45)


def test_a_sequential_run_pays_only_for_the_candidate_when_the_baseline_is_stored(evaluated):
    row = evaluated.decision("stored")
    assert row.decision == "ship"
    assert evaluated.stored.runs == evaluated.stored.runs_reused == row.treatment_units < 30


def write_cases(project, cases, function, **keys):
    project.write("adding.py", AGENT)
    keys = {"agent": f"adding:{function}", "guardrails": None, "min_pass_rate": 0.5, "concurrency": 1} | keys
    write_golden(project, 0, {"v1": {}}, **keys)
    project.write("golden.jsonl", "".join(json.dumps({"expected_output": "x"} | case) + "\n" for case in cases))
    return project


def test_lists_reach_the_agent_as_lists_and_text_as_text(project):
    talk = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Yes?"},
        {"role": "user", "content": "Help"},
    ]
    run_trials(
        write_cases(
            project, [{"id": 1, "messages": talk, "tags": ["a"], "note": "[1]"}, {"id": 2, "input": talk}], "echo"
        )
    )
    assert [json.loads(row["output"]) for row in logged(project)] == [
        ["Help", talk, ["a"], "[1]"],
        [talk, talk, None, None],
    ]


def test_a_simulated_user_talks_until_it_is_done_or_out_of_turns(project):
    def user(request):
        asked = json.loads(request["user"])
        turns = len(asked["conversation"]) // 2
        return json.dumps({"message": f"ask {turns}", "done": asked["user"]["goal"] == "quick" and turns > 0})

    cases = [
        {"id": 1, "user": {"goal": "quick"}},
        {"id": 2, "input": "Hello", "user": {"goal": "long", "max_turns": 3}},
    ]
    with model_server(user) as server:
        run_trials(write_cases(project, cases, "count", simulated_user={"model": "u", "base_url": server.url}))
    assert [row["output"].split("\n\n") for row in logged(project)] == [
        ["reply 1 to ask 0"],
        ["reply 1 to Hello", "reply 3 to ask 1", "reply 5 to ask 2"],
    ]
    assert logged(project, "model_calls") == []


def test_a_simulated_user_that_says_nothing_is_not_the_agents_failure(project):
    with model_server(lambda _: "{}") as server, pytest.raises(LiftgateError, match="said nothing usable"):
        run_trials(
            write_cases(
                project, [{"id": 1, "user": {"goal": "x"}}], "count", judge={"model": "u", "base_url": server.url}
            )
        )
    assert logged(project) == []


def test_an_http_agents_crash_counts_and_its_trials_are_not_reused(project):
    def agent(request):
        if request["case"]["id"] == "1":
            return Raw(500, "Traceback")
        return Raw(200, json.dumps({"output": f"{request['variant']['n']}", "tool_calls": [{"tool": "add"}]}))

    with model_server(agent) as server:
        write_golden(project, 3, {"v1": {"n": 7}, "v2": {"n": 8}}, agent=server.url, concurrency=1)
        assert [run_trials(project).runs for _ in range(2)] == [6, 6]
    assert [row["output"] for row in logged(project)[:6]] == ["7", "8", None, None, "7", "8"]
    assert len(logged(project, "tool_calls")) == 8
