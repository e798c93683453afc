"""Assignments, outcomes and calls that miss their turns, and the honest logs that look like them."""

from datetime import timedelta

import pytest

from helpers.scenarios import ARMS, P95, World

pytestmark = pytest.mark.slow

world = World()


def from_flags(name, *, seconds_late=0.2):
    """A clear win whose arms are only in the assignments log."""
    s = world.new(name)
    s.design()
    s.clear_win()
    for turn in s.logs["exposures"]:
        flag = {key: turn[key] for key in ("user_id", "experiment", "arm")}
        s.logs["assignments"].append(flag | {"ts": turn["ts"] + timedelta(seconds=seconds_late)})
        turn.update(experiment=None, arm=None)
    return s


def add_visitors(s):
    s.logs["assignments"] += [row | {"user_id": f"eu:{row['user_id']}"} for row in s.logs["assignments"]]


def add_others(s, count=1000):
    for number in range(count):
        s.turn(f"other-{number}", None)


add_visitors(from_flags("read_on_every_page"))
add_others(from_flags("partial_rollout"))
add_visitors(misspelt := from_flags("misspelt_ids"))
add_others(misspelt, 400)
add_visitors(both := from_flags("both"))
add_others(both)

batched = from_flags("stamped_by_a_batch", seconds_late=900)
for turn in list(batched.logs["exposures"]):
    batched.turn(turn["user_id"].removeprefix("stamped_by_a_batch-"), None, 1.5, "later")
for outcome in batched.logs["outcomes"]:
    outcome["session_id"] = "later"

was_off = from_flags("was_off")
was_off.logs["assignments"] += [row | {"arm": "control", "ts": was_off.at(-30)} for row in was_off.logs["assignments"]]


@pytest.mark.parametrize(
    ("name", "status", "decision"),
    [
        ("read_on_every_page", "pass", "ship"),
        ("partial_rollout", "pass", "ship"),
        ("was_off", "pass", "ship"),
        ("both", "warn", "ship"),
        ("misspelt_ids", "hold", "inconclusive"),
        ("stamped_by_a_batch", "hold", "inconclusive"),
    ],
)
def test_assignments_that_miss_their_turns_are_told_from_those_that_need_none(published, name, status, decision):
    assert (published.check(name, "join_rate").status, published.decision(name).decision) == (status, decision)


def test_a_turn_under_way_takes_the_arm_that_the_flag_changed_to(published):
    row = published.metric("was_off", "m")
    assert (row.control_value, row.treatment_value) == (0.6, 0.8)


def with_history(name, strangers_by_day):
    """Until the test, 40% are handed off. `strangers_by_day` adds tickets of people who have no turn."""
    s = world.new(name)
    s.design()
    for day in range(-4, 0):
        for number in range(400):
            s.turn(f"earlier{day}-{number}", None, 24 * day + 1)
            if number % 10 < 4:
                s.outcome(f"earlier{day}-{number}", "handoff", 24 * day + 2, None)
    s.clear_win()
    for day, count in strangers_by_day.items():
        for number in range(count):
            s.outcome(f"stranger{day}-{number}", "handoff", 24 * day + 2, None)


with_history("ids_broke", {0: 40})
with_history("strangers_as_ever", dict.fromkeys(range(-4, 1), 40))
with_history("a_new_channel", {0: 200})


@pytest.mark.parametrize(
    ("name", "decision"), [("ids_broke", "inconclusive"), ("strangers_as_ever", "ship"), ("a_new_channel", "ship")]
)
def test_a_win_is_held_when_the_missing_tickets_turn_up_under_unknown_users(published, name, decision):
    assert published.decision(name).decision == decision
    assert ("a user who has no turn" in published.check(name, "lost_rows").detail) == (decision != "ship")


@world.scenario
def wrong_zone(s):
    s.design()
    for arm in ARMS:
        for number in range(100):
            s.turn(f"{arm}-{number}", arm, 6)
            s.outcome(f"{arm}-{number}", "handoff", 2 if number % 10 else 7, None)


def test_no_effect_has_a_warning_when_nearly_all_outcomes_precede_their_sessions(published):
    check = published.check("wrong_zone", "lost_rows")
    assert check.status == "warn"
    assert "timezone" in check.detail


def beside_a_job(name, *, logs_replies):
    s = world.new(name)
    s.design(others={"p95": P95}, guardrails={"p95": {"relative": 0.1}})
    s.clear_win(300)
    for number, turn in enumerate(s.logs["exposures"]):
        turn["replied_at"] = turn["ts"] + timedelta(seconds=2) if logs_replies else None
        if number % 20 == 0:
            s.call(s.id(f"job-{number}"), 3)


beside_a_job("timed_by_replies", logs_replies=True)
beside_a_job("timed_by_calls", logs_replies=False)


@pytest.mark.parametrize(("name", "decision"), [("timed_by_replies", "ship"), ("timed_by_calls", "inconclusive")])
def test_calls_without_a_turn_cannot_lengthen_a_latency_that_ends_at_the_reply(published, name, decision):
    assert published.decision(name).decision == decision
