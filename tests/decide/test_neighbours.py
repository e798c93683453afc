"""Tests that share users, segments that differ, tests of under a week, and holdouts."""

import random

from helpers.projects import Project
from helpers.scenarios import ARMS, Scenario, World, ratio

world = World()


def two_tests(s, together, **keys):
    """Each of the tests a and b gains 16 points alone."""
    draw = random.Random(1)
    for test in "ab":
        s.design(name=f"{s.name}_{test}", **keys.get(test, {}))
    for user in range(6000):
        treated = user % 2, user // 2 % 2
        for test, arm in zip("ab", treated, strict=True):
            s.turn(user, ARMS[arm], latency_ms=None, experiment=f"{s.name}_{test}", invocation_id=s.id(user))
        if draw.random() > 0.5 + (0, 0.16, together)[sum(treated)]:
            s.outcome(user, "handoff")


two_tests(world.new("adding"), 0.32)
two_tests(world.new("clashing"), 0.14)
two_tests(world.new("weaker"), 0.22)
two_tests(world.new("accepted"), 0.14, b={"accept": {"interaction": "a stays off."}})


@world.scenario
def uneven(s):
    s.design(dimensions=["platform"])
    for user in range(6000):
        platform, arm = ("web", "ios")[user // 2 % 2], ARMS[user % 2]
        s.turn(user, arm, latency_ms=None, platform=platform)
        if user // 4 % 20 < 8 + (arm == "treatment") * (1 if platform == "web" else -3) * (
            user // 80 % 4 == 0 or platform == "ios"
        ):
            s.outcome(user, "handoff")


@world.scenario
def holdout(s):
    """The shipped changes halve the handoffs only in the last fortnight."""
    s.design(ratio({"count": "handoff"}, "users", "lower"), days=28, arms={"held_out": 1, "everyone_else": 4})
    for user, day in ((number, first) for number in range(500) for first in range(number % 7, 28, 7)):
        arm = "everyone_else" if user % 5 else "held_out"
        s.turn(user, arm, 24 * day + 1, f"s{day}", latency_ms=None)
        if (user // 5 + day // 7) % 10 < (2 if day >= 14 and user % 5 else 4):
            s.outcome(user, "handoff", 24 * day + 2, f"s{day}")


def states(project, name):
    return [
        (project.decision(own).decision, project.check(own, "interaction").status) for own in (f"{name}_a", f"{name}_b")
    ]


def test_gains_that_add_up_both_ship(published):
    assert states(published, "adding") == [("ship", "pass")] * 2


def test_a_gain_that_is_absent_beside_a_shipped_one_is_held(published):
    assert states(published, "clashing") == [("ship", "warn"), ("inconclusive", "hold")]
    assert "clashing_b" in published.decision("clashing_a").reason
    held = published.decision("clashing_b")
    assert "clashing_a ships first" in held.finding
    assert "very likely" not in held.reason


def test_a_smaller_gain_only_warns_and_a_hold_can_be_accepted(published):
    assert states(published, "weaker") == states(published, "accepted") == [("ship", "warn")] * 2


def test_what_shipped_first_keeps_its_place(tmp_path):
    s = Scenario("t")
    two_tests(s, 0.14)
    first = s.designs.pop("t_a")
    project = s.write(Project(tmp_path)).run()
    project.write("experiments/t_a.yaml", first)
    assert states(project.run(), "t") == [("inconclusive", "hold"), ("ship", "warn")]


def test_a_large_difference_between_segments_is_in_the_reason(published):
    reason = published.decision("uneven").reason
    assert "platform" in reason
    assert "ios" in reason


def test_a_short_test_says_that_it_has_not_seen_a_week(published):
    assert "not seen a whole week" in published.decision("adding_a").caveats
    assert "whole week" not in published.decision("holdout").reason


def test_a_holdout_says_what_the_shipped_changes_are_worth(published):
    decision = published.decision("holdout")
    assert decision.finding.startswith("The shipped changes are worth -0.400 in m")
    assert "newest fortnight they are worth -50.0%" in decision.finding
    assert "against -25.0% on average" in decision.finding
    assert "Roll out" not in decision.reason


@world.scenario
def staggered(s):
    """They share two of their eight days. Each gains 16 points alone, and together they gain 4."""
    draw = random.Random(2)
    s.design(name="staggered_a", days=8)
    s.design(name="staggered_b", days=14, start=s.day(6))
    for user, day in ((number, one) for number in range(1600) for one in range(14)):
        arms = {"a": user % 2} if day < 8 else {}
        arms |= {"b": user // 2 % 2} if day >= 6 else {}
        hours, session = 24 * day + 1, f"s{day}"
        for test, arm in arms.items():
            turn = s.id(f"{user}-{day}")
            s.turn(user, ARMS[arm], hours, session, latency_ms=None, experiment=f"staggered_{test}", invocation_id=turn)
        if draw.random() > 0.5 + (0, 0.16, 0.04)[sum(arms.values())]:
            s.outcome(user, "handoff", hours + 1, session)


def test_tests_that_overlap_in_part_are_compared_on_the_days_that_they_share(published):
    assert states(published, "staggered") == [("ship", "warn"), ("inconclusive", "hold")]
