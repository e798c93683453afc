"""Statuses and events that a log spells in its own way."""

import pytest

from helpers.scenarios import ARMS, Scenario, World, ratio

world = World()
# A log's statuses count from when they first appear, so the order matters.
CASES = {"absent": [None], "foreign": ["gut", "schlecht"], "sound": ["ok", "timeout"], "mixed": ["ok", 200, 422]}


def write(s, statuses):
    errors = ratio("tool_errors", "tool_calls", "lower")
    s.design(others={"errors": errors}, guardrails={"errors": {"absolute": 0.2}})
    for user in range(600):
        status = statuses[user // 2 % len(statuses)]
        s.tool(s.turn(user, ARMS[user % 2]), 1, status=status and str(status))
        if user // 2 % 10 < (2 if user % 2 else 5):
            s.outcome(user, "handoff")
    return s


for name, statuses in CASES.items():
    write(world.new(name), statuses)


@pytest.mark.parametrize(
    ("name", "said"),
    [("absent", "No tool call has a `status`"), ("foreign", "Every tool call"), ("mixed", "the status 200 count as")],
)
def test_statuses_that_would_pass_any_limit_hold_a_win(published, name, said):
    assert (published.decision(name).decision, published.check(name, "join_rate").status) == ("inconclusive", "hold")
    assert said in published.decision(name).reason


def test_real_failures_and_listed_successes_do_not(published, project):
    assert published.decision("sound").decision == "ship"
    write(Scenario("t"), CASES["mixed"]).write(project, logs={"tool_calls": {"ok_values": [200]}})
    assert project.run().decision("t").decision == "ship"


@world.scenario
def renamed(s):
    s.design(ratio({"sessions_without": ["handoff", "escalation"]}, "sessions"))
    s.clear_win(400)
    for row in s.logs["outcomes"]:
        row["event"] = "escalation" if "treatment" in row["user_id"] else "handoff"


def test_an_event_that_is_listed_under_both_its_names_has_not_vanished(published):
    assert published.decision("renamed").decision == "ship"
