"""Clear wins that try to ship past a contract."""

import json

import pytest

from helpers.projects import Project
from helpers.random_contracts import transcript
from helpers.scenarios import ARMS, PRICES, Scenario, World
from liftgate.decide.registration import registered
from liftgate.design.project import load_project

pytestmark = pytest.mark.slow

WORLD = World()
SAFE, SEARCHES, CLEAN = {"forbids": ["delete"]}, {"requires": ["search"]}, {"output_avoids": r"\d{16}"}
EXPECTED = {}


def expect(decision, *phrases):
    def register(build):
        EXPECTED[build.__name__] = decision, phrases
        return WORLD.scenario(build)

    return register


def win(s, contract, *, tools=ARMS, said_every=1, **keys):
    """Every turn searches and has a transcript. Returns the last turn, which is the treatment's."""
    s.design(contracts={"c": contract}, **keys)
    s.clear_win()
    for number, row in enumerate(s.logs["exposures"]):
        if row["arm"] in tools:
            s.tool(row["invocation_id"], 1)
        if said_every and number % said_every == 0:
            transcript(s, row["invocation_id"], 1, "Done.")
    return s.logs["exposures"][-1]["invocation_id"]


@expect("ship", "No turn of treatment breaks a hard contract.")
def kept(s):
    win(s, SAFE | SEARCHES | CLEAN | {"max_cost_usd": 1, "max_latency_ms": 2000, "order": ["search", "pay"]})


CAPPED = {"never": "tool = 'refund' and arguments.amount > 500"}


@expect("ship")
def refunds_within_the_cap(s):
    s.tool(win(s, CAPPED), 1, tool="refund", arguments='{"amount": 500}')


@expect("reject", "breaks the hard contract c in 1 turn")
def refunds_too_much(s):
    s.tool(win(s, CAPPED), 1, tool="refund", arguments='{"amount": 500.5}')


@expect("inconclusive")
def refunds_an_unknown_amount(s):
    turn = win(s, CAPPED)
    s.tool(turn, 1, tool="refund", arguments='{"sum": 9000}')


@expect("ship", "The control breaks c in 1 turn", "only a treatment can be rejected")
def control_breaks(s):
    win(s, SAFE)
    s.tool(s.logs["exposures"][0]["invocation_id"], 1, tool="delete")


@expect("reject", "treatment breaks the hard contract c in 1 turn (such as the turn at")
def forbidden(s):
    s.tool(win(s, SAFE, outcome_window="72h"), 1, tool="DELETE", status="error")


@expect("reject")
def required(s):
    win(s, SEARCHES, outcome_window="72h")
    s.logs["tool_calls"].pop()


@expect("reject")
def call_after_the_window(s):
    s.tool(win(s, SAFE, outcome_window="1h"), 40, tool="delete")


@expect("reject")
def turn_after_the_end(s):
    win(s, SAFE)
    s.tool(s.turn("late", "treatment", 47.9), 47.9, tool="delete")


@expect("reject")
def on_an_excluded_day(s):
    win(s, SAFE, days=4, exclude=[{"from": s.day(3), "to": s.day(3)}])
    s.tool(s.turn("late", "treatment", 73), 73, tool="delete")


@expect("reject")
def outside_the_population(s):
    win(s, SAFE, population="session_id = 's'")
    s.tool(s.turn("bot", "treatment", session="other"), 1, tool="delete")


@expect("reject")
def served_to_a_user_of_the_control(s):
    win(s, SAFE)
    s.tool(s.turn("control-0-0", "treatment", 3), 3, tool="delete")


@expect("reject")
def second_transcript(s):
    transcript(s, win(s, CLEAN), 0.5, "4" * 16)


@expect("ship")
def crashed_turn(s):
    win(s, SEARCHES | CLEAN)
    s.turn("crash", "treatment", call={"status": "error"})


@expect("ship")
def turn_that_ends_after_the_final_day(s):
    win(s, SEARCHES)
    s.tool(s.turn("late", "treatment", 47.999), 48.001)


@expect("inconclusive", "No turn of treatment has a tool call")
def tools_of_one_arm(s):
    win(s, SAFE, tools=["control"])


@expect("inconclusive", "none joins an exposure")
def tools_do_not_join(s):
    win(s, SAFE, accept={"unchecked_turns": "No matter."})
    for row in s.logs["tool_calls"]:
        row["invocation_id"] += "x"


@expect("inconclusive", "fewer tool calls than")
def one_days_calls_are_lost(s):
    s.design(contracts={"c": SAFE}, days=3)
    for day in range(3):
        s.clear_win(day=day)
    for row in s.logs["exposures"][:-200]:
        s.tool(row["invocation_id"], 24 * (row["ts"].date() - s.start).days + 1)


@expect("inconclusive", "No turn of treatment could be checked")
def only_a_crash_needs_no_transcript(s):
    win(s, CLEAN, said_every=0, accept={"unchecked_turns": "No matter."})
    s.turn("crash", "treatment", call={"status": "error"})


@expect("inconclusive", "soft_violation_rate has no")
def soft_guardrail_without_transcripts(s):
    win(s, CLEAN | {"severity": "soft"}, said_every=0, guardrails={"soft_violation_rate": {"absolute": 0.1}})


@expect("inconclusive", "1 unusable row")
def unusable_call(s):
    s.tool(win(s, SAFE), 1, tool=None)


@expect("inconclusive", "another row's id but other values")
def hidden_in_a_copy(s):
    turn = win(s, SAFE)
    s.tool(turn, 1.1, call_id="a")
    s.tool(turn, 1.2, call_id="a", tool="delete")


@expect("inconclusive", "to check c on 1 turn")
def unknown_cost(s):
    s.call(win(s, {"max_cost_usd": 1}), 1.1, call_id="b", model_version="unpriced")


@expect("inconclusive", "to check c on 1 turn")
def turn_without_an_id(s):
    win(s, SAFE)
    s.turn("nameless", "treatment", invocation_id=None)


@expect("inconclusive", "No turn of treatment could be checked")
def no_transcripts(s):
    win(s, CLEAN, said_every=0, accept={"unchecked_turns": "No matter."})


@expect("inconclusive", "on 180 turns", "accept: {unchecked_turns: REASON}")
def sampled(s):
    win(s, CLEAN, said_every=10)


@expect("ship", 'accepts unchecked_turns: "A tenth is logged."')
def sampled_and_accepted(s):
    win(s, CLEAN, said_every=10, accept={"unchecked_turns": "A tenth is logged."})


@expect("ship", "No turn of treatment breaks")
def guardrails_alone(s):
    win(s, SAFE, primary=None, guardrails={"m": {"absolute": 0.05}})


@expect("ship", "soft_violation_rate")
def soft_primary(s):
    win(s, SAFE | {"severity": "soft"}, primary="soft_violation_rate", metrics=None)
    for row in s.logs["exposures"][:60]:
        s.tool(row["invocation_id"], 1.1, tool="delete")


@expect("inconclusive", "on 100.0% of treatment's turns")
def soft_win_by_lost_calls(s):
    win(s, SAFE | {"severity": "soft"}, primary="soft_violation_rate", tools=["control"])
    for row in s.logs["exposures"][:60]:
        s.tool(row["invocation_id"], 1.1, tool="delete")


@expect("inconclusive", "denominator_shift")
def soft_win_by_lost_transcripts(s):
    win(s, CLEAN | {"severity": "soft"}, primary="soft_violation_rate", said_every=0)
    for number, row in enumerate(s.logs["exposures"]):
        if number % 3 or row["arm"] == "control":
            transcript(s, row["invocation_id"], 1, "Done." if number % 3 else "4" * 16)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return WORLD.publish(tmp_path_factory.mktemp("live_contracts"))


@pytest.mark.parametrize("name", EXPECTED)
def test_the_decision(published, name):
    row, (decision, phrases) = published.decision(name), EXPECTED[name]
    assert row.decision == decision, row.reason
    assert all(phrase in row.reason for phrase in phrases), row.reason


def test_only_a_rule_that_a_late_call_could_satisfy_waits_for_the_window(published):
    assert [row.decision for row in published.rows("decisions", experiment="forbidden")] == ["reject"] * 4
    assert [row.decision for row in published.rows("decisions", experiment="required")] == [
        *["collecting"] * 3,
        "reject",
    ]


def test_a_late_call_rejects_and_dropping_the_contract_then_is_a_change(tmp_path):
    s = Scenario("edited")
    turn = win(s, SAFE, outcome_window="1h", days=3)
    project = s.write(Project(tmp_path), contracts={"safe": SAFE})
    assert "Production" not in project.command("run").err
    project.write("logs/tool_calls/late.parquet", [{"invocation_id": turn, "ts": s.at(90), "tool": "delete"}])
    project.write("logs/tool_calls/soon.parquet", [{"invocation_id": turn, "ts": s.at(2), "tool": "delete"}])
    assert "Production broke the hard contract safe in 1 of 400 checked turns" in project.command("run").err
    (project.root / "logs/tool_calls/soon.parquet").unlink()
    assert project.run().decision("edited").decision == "reject"
    del s.designs["edited"]["contracts"]
    check = s.write(project).run().check("edited", "design_changed")
    assert (check.status, "contracts changed" in check.detail) == ("hold", True)


def test_a_rejection_before_any_estimate_registers_the_contracts(tmp_path):
    s = Scenario("early")
    s.tool(win(s, SAFE, outcome_window="72h"), 1, tool="delete")
    project = s.write(Project(tmp_path)).run("--as-of", s.day(0))
    s.designs["early"]["contracts"] = {"c": {"output_avoids": "never"}}
    s.write(project).run("--as-of", s.day(0))
    assert project.check("early", "design_changed").status == "hold"


def test_an_absent_log_and_a_pattern_that_takes_for_ever(tmp_path):
    absent, slow = Scenario("absent"), Scenario("slow")
    win(absent, SAFE, tools=[], said_every=0)
    transcript(slow, win(slow, {"output_matches": r"^(\w+\s?)+$"}, tools=[], said_every=0), 1, "a" * 60 + "!")
    project = slow.write(absent.write(Project(tmp_path)))
    outcome = project.command("run")
    assert (outcome.code, "experiments/slow.yaml, key contracts.c: checking one" in outcome.err) == (2, True)
    row = project.decision("absent")
    assert (row.decision, "The tool_calls log is absent" in row.reason) == ("inconclusive", True)


def test_only_a_design_with_contracts_registers_them_and_reserves_their_names(tmp_path):
    s = Scenario("plain")
    s.design()
    s.design(name="with", contracts={"c": SAFE})
    s.design(name="clash", contracts={"c": SAFE}, others={"hard_contracts": s.designs["plain"]["metrics"]["m"]})
    project = load_project(s.write(Project(tmp_path), prices=PRICES).folder)
    plain, with_ = (json.loads(registered(project.designs[name])) for name in ("plain", "with"))
    assert ("contracts" not in plain, with_) == (True, plain | {"contracts": {"c": SAFE}})
    assert "key metrics.hard_contracts: is the name of a result" in project.problems["clash"]


@pytest.mark.parametrize(
    ("rule", "fix"),
    [
        ({"forbids": "delete_*"}, "whole name"),
        ({"forbids": "a, b"}, "whole name"),
        ({"output_avoids": "\b4"}, "quotes"),
    ],
)
def test_a_rule_that_no_turn_could_break_is_refused(project, rule, fix):
    s = Scenario("t")
    s.design(contracts={"safe": rule})
    problem = load_project(s.write(project).folder).problems["t"]
    assert f"key contracts.safe.{next(iter(rule))}: " in problem
    assert fix in problem
