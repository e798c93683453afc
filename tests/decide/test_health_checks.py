"""Each health check on broken input, and what it does to the decision."""

import pytest

from helpers.scenarios import ARMS, RESOLUTION, World, ratio
from liftgate import assign
from liftgate.design.checks import CHECKS

world = World()


def statuses(published, experiment, check):
    return [row.status for row in published.rows("health_checks", experiment=experiment, check_name=check)]


def verdict(published, experiment, check):
    return published.check(experiment, check).status, published.decision(experiment).decision


@world.scenario
def healthy(s):
    s.design(days=3)
    s.design(name="stopped", logged_as=s.name, days=3, stopped=s.day(1))
    for day in range(4):
        s.clear_win(day=day)


def test_a_healthy_win_passes_every_check_and_ships_on_the_final_day_only(published):
    checks = published.rows("health_checks", experiment="healthy")
    assert {row.status for row in checks} == {"pass", "skipped"}
    assert all(row.was_checked == (row.status == "pass") for row in checks)
    assert {row.check_name for row in checks} == {name for name, check in CHECKS.items() if "online" in check.kinds}
    rows = published.rows("decisions", experiment="healthy")
    assert [row.decision for row in rows] == ["collecting"] * 3 + ["ship"]
    assert [row.control_units for row in rows] == [0, 200, 400, 600]
    assert str(healthy.day(3)) in rows[0].reason
    assert "60.0% to 80.0%, +20.0 points" in rows[-1].reason


def test_a_stopped_test_has_no_later_rows(published):
    assert published.decision("stopped").as_of == healthy.day(1)


def split(s, counts, weights, **keys):
    s.design(ratio("turns"), arms=dict(zip("abc", weights, strict=False)), **keys)
    for arm, users in zip("abc", counts, strict=False):
        for user in range(users):
            s.turn(f"{arm}{user}", arm, latency_ms=None)


split(world.new("uneven"), (950, 50), (95, 5))
split(world.new("empty_arm"), (0, 100, 100), (1, 1, 1))
split(world.new("lost_users"), (10_012, 9_580), (1, 1), days=2)
split(world.new("gross_loss"), (1000, 800), (1, 1), days=2)
split(world.new("nobody"), (0, 0), (1, 1))


def test_srm_follows_the_planned_weights(published):
    assert published.check("uneven", "srm").value == pytest.approx(1)


def test_an_empty_arm_fails_srm(published):
    check = published.check("empty_arm", "srm")
    assert check.status == "fail"
    assert "chi-square 100.0" in check.detail


def test_srm_only_holds_before_the_end_unless_it_is_gross(published):
    assert published.check("lost_users", "srm").value == pytest.approx(0.002, abs=5e-5)
    assert statuses(published, "lost_users", "srm") == ["hold", "fail", "fail"]
    assert statuses(published, "gross_loss", "srm") == ["fail"] * 3


def test_an_invalid_test_withholds_its_estimates(published):
    row = published.decision("lost_users")
    assert row.decision == "invalid"
    assert row.diff is None
    assert row.ci_low is None
    assert row.p_value is None
    assert "10,012" in row.reason
    assert published.rows("metric_results", experiment="lost_users", as_of=row.as_of) == []


def test_a_test_without_exposures_says_what_the_logs_name(published):
    row = published.decision("nobody")
    assert row.decision == "inconclusive"
    assert "logged_as" in row.reason


def crossing(s, users, hours=3):
    s.design()
    s.clear_win()
    for user in range(users):
        s.turn(f"control-0-{user}", "treatment", hours)


crossing(world.new("four_cross"), 4)
crossing(world.new("five_cross"), 5)
crossing(world.new("cross_after_end"), 50, hours=24)


def test_crossover_fails_from_five_users_and_only_counts_up_to_the_end(published):
    assert verdict(published, "four_cross", "crossover") == ("warn", "ship")
    assert verdict(published, "five_cross", "crossover") == ("fail", "invalid")
    assert verdict(published, "cross_after_end", "crossover") == ("pass", "ship")


@world.scenario
def salted(s):
    arms = {"control": 2, "b": 1, "c": 1}
    s.design(arms=arms, salt="pepper ✓")
    s.design(name="other_salt", logged_as=s.name, arms=arms, salt="wrong")
    s.design(name="arm_left_out", logged_as=s.name, arms={"control": 2, "b": 1})
    for user in range(600):
        s.turn(f"é{user}", assign(s.id(f"é{user}"), salt="pepper ✓", arms=arms))


def test_assignment_agrees_with_assign_and_fails_on_another_salt_or_an_unplanned_arm(published):
    assert published.check("salted", "assignment").status == "pass"
    assert published.check("salted", "assignment").value == 0
    assert published.check("other_salt", "assignment").status == "fail"
    assert verdict(published, "arm_left_out", "assignment") == ("fail", "invalid")


def drifting(s, on_new_model, turns=1, days=1, **keys):
    s.design(days=days, **keys)
    for day in range(days):
        s.clear_win(day=day, latency_ms=None)
    for row in list(s.logs["exposures"]):
        _, arm, day, user = row["user_id"].split("-")
        version = "flash-2" if on_new_model(arm, int(day), int(user)) else "flash"
        for call in range(turns if int(user) < 2 else 1):
            s.call(row["invocation_id"], 24 * int(day) + 1.1, call_id=str(call), model_version=version)


drifting(world.new("drift"), lambda arm, day, user: arm == "treatment" and user < 40)
drifting(world.new("slight_drift"), lambda arm, day, user: user < (88 if arm == "treatment" else 58))
drifting(world.new("model_is_the_change"), lambda arm, day, user: arm == "treatment", same_model=False)
drifting(world.new("two_heavy_users"), lambda arm, day, user: arm == "treatment" and user < 2, turns=40)
drifting(world.new("rollout"), lambda arm, day, user: day >= 2, days=4)


def test_model_drift_fails_on_different_mixes_clustered_by_user(published):
    assert verdict(published, "drift", "model_drift") == ("fail", "invalid")
    assert published.check("drift", "model_drift").value == pytest.approx(0.2)
    assert verdict(published, "model_is_the_change", "model_drift") == ("pass", "ship")
    assert published.check("two_heavy_users", "model_drift").value > 0.25
    assert verdict(published, "two_heavy_users", "model_drift") == ("pass", "ship")


def test_model_drift_only_holds_while_chance_could_explain_it(published):
    assert verdict(published, "slight_drift", "model_drift") == ("hold", "inconclusive")


def test_model_drift_warns_when_both_arms_move(published):
    assert verdict(published, "rollout", "model_drift") == ("warn", "ship")
    assert str(rollout_day()) in published.check("rollout", "model_drift").detail


def rollout_day():
    return world.scenarios["rollout"].day(2)


def mismatched(s, column):
    s.design()
    s.clear_win()
    for row in s.logs["outcomes"]:
        row[column] = "g" + row[column]


mismatched(world.new("other_user_ids"), "user_id")
mismatched(world.new("other_session_ids"), "session_id")


@pytest.mark.parametrize("name", ["other_user_ids", "other_session_ids"])
def test_outcomes_that_join_nothing_are_not_a_perfect_resolution_rate(published, name):
    assert verdict(published, name, "join_rate") == ("fail", "invalid")
    assert all(row.diff is None for row in published.rows("metric_results", experiment=name))


@world.scenario
def misspelt_event(s):
    s.design(ratio({"sessions_without": "hand_off"}, "sessions"), others={"tools": ratio("tool_calls")})
    s.design(ratio("tool_calls"), name="needs_tools", logged_as=s.name)
    s.clear_win()


def test_an_event_that_never_occurs_holds(published):
    assert verdict(published, "misspelt_event", "join_rate") == ("hold", "inconclusive")


def test_an_absent_log_fails_only_the_designs_that_need_it(published):
    assert verdict(published, "needs_tools", "join_rate") == ("fail", "invalid")
    row = published.metric("misspelt_event", "tools")
    assert row.control_value is None
    assert row.diff is None
    assert "tool_calls log is absent" in row.note


def unusable(s, rows, **fault):
    s.design()
    s.clear_win()
    s.logs["exposures"] += [s.logs["exposures"][0] | fault] * rows


unusable(world.new("few_unusable"), 4, user_id=None)
unusable(world.new("many_unusable"), 5, ts=None)


def test_unusable_rows_warn_and_fail_above_one_percent(published):
    assert verdict(published, "few_unusable", "rejected_rows") == ("warn", "ship")
    assert verdict(published, "many_unusable", "rejected_rows") == ("fail", "invalid")
    assert [(row.file, row.reason, row.row_count) for row in published.rows("data_quality")] == [
        ("logs/exposures/few_unusable.parquet", "user_id is missing", 4),
        ("logs/exposures/many_unusable.parquet", "ts is missing", 5),
    ]


@world.scenario
def timeouts(s):
    s.design()
    guard = {"others": {"lost": ratio({"count": "unanswered_turn"}, "turns", "lower")}, "logged_as": s.name}
    s.design(name="timeouts_allowed", guardrails={"lost": {"absolute": 0.1}}, **guard)
    s.design(name="timeouts_limited", guardrails={"lost": {"absolute": 0.01}}, **guard)
    s.clear_win(960)
    for user in range(40):
        s.turn(f"stays-{user}", "control")
        s.turn(f"leaves-{user}", "treatment", latency_ms=None if user % 2 else 30_000, call={"status": "timeout"})


def test_timeouts_hold_a_win_unless_a_guardrail_judges_them(published):
    assert published.metric("timeouts", "m").verdict == "better"
    assert verdict(published, "timeouts", "unanswered_turns") == ("hold", "inconclusive")
    assert "4.0% of turns unanswered" in published.decision("timeouts").reason
    assert verdict(published, "timeouts_allowed", "unanswered_turns") == ("pass", "ship")
    assert verdict(published, "timeouts_limited", "unanswered_turns") == ("pass", "reject")


def outage(s, days):
    s.design(days=7)
    s.design(name=f"{s.name}_excluded", logged_as=s.name, days=7, exclude=[{"from": s.day(3), "to": s.day(4)}])
    for day in range(8):
        s.clear_win(day=day)
    s.logs["outcomes"] = [row for row in s.logs["outcomes"] if (row["ts"].date() - s.start).days not in days]


outage(world.new("outage"), (3, 4))
outage(world.new("long_outage"), range(2, 8))


def test_an_empty_outcomes_log_holds_until_its_days_are_excluded(published):
    assert statuses(published, "outage", "log_gaps") == ["pass"] * 3 + ["hold"] * 5
    assert published.decision("outage").decision == "inconclusive"
    assert verdict(published, "outage_excluded", "log_gaps") == ("pass", "ship")
    # Day 2's sessions are still open on day 3, so they go too.
    assert published.decision("outage_excluded").control_units == 4 * 200
    assert published.metric("outage_excluded", "m").diff == pytest.approx(0.2)


def test_an_outage_of_most_days_does_not_become_the_usual(published):
    assert published.check("long_outage", "log_gaps").status == "hold"
    assert published.check("long_outage", "log_gaps").value == 6


@world.scenario
def trickle(s):
    s.design(days=5)
    for day in range(5):
        s.clear_win(day=day)
    s.logs["outcomes"] = [row for row in s.logs["outcomes"] if row["ts"] < s.at(48) or row["user_id"].endswith("l-3-0")]


@world.scenario
def dead_from_the_start(s):
    s.design()
    for user in range(200):
        s.turn(user, ARMS[user % 2])
        s.outcome(user, "handoff", -24 * (1 + user % 4))


@pytest.mark.parametrize("name", ["trickle", "dead_from_the_start"])
def test_a_log_that_dwindled_or_died_is_judged_by_its_earlier_days(published, name):
    assert verdict(published, name, "log_gaps") == ("hold", "inconclusive")


@world.scenario
def valueless(s):
    s.design(ratio({"sum": "purchase"}))
    s.design(name="all_excluded", logged_as=s.name, exclude=[{"from": s.day(1), "to": s.day(1)}])
    s.purchases(control=[1.0, 2.0], treatment=[None, None])


def test_a_sum_without_values_in_one_arm_warns(published):
    assert "m in treatment" in published.check("valueless", "join_rate").detail


def test_a_reason_names_the_exclusion_that_left_no_sessions(published):
    assert "`exclude`" in published.decision("all_excluded").reason


@world.scenario
def silent_last_day(s):
    s.design(days=3)
    for day in range(3):
        s.clear_win(day=day)


def test_a_daily_log_without_rows_on_the_day_warns(published):
    assert statuses(published, "silent_last_day", "log_gaps") == ["pass"] * 3 + ["warn"]


@world.scenario
def ramp(s):
    for phase, share in enumerate((0.1, 0.5)):
        arms, day = {"control": 1 - share, "treatment": share}, s.day(phase)
        keys = {"logged_as": s.name, "salt": "ramp", "arms": arms, "start": day, "end": day, "cuped": {"days": 1}}
        s.design(RESOLUTION, name=f"phase_{phase}", **keys)
        for user in range(1000):
            s.turn(user, arm := assign(s.id(user), salt="ramp", arms=arms), 24 * phase + 1, f"s{phase}")
            if user % 10 < (5 if arm == "control" else 1):
                s.outcome(user, "handoff", 24 * phase + 2, f"s{phase}")


@pytest.mark.parametrize("phase", ["phase_0", "phase_1"])
def test_both_phases_of_a_ramp_are_valid(published, phase):
    checks = {row.check_name for row in published.rows("health_checks", experiment=phase)} - {"log_gaps"}
    assert {published.check(phase, check).status for check in checks} == {"pass", "skipped"}
    assert published.decision(phase).decision == "ship"


def test_a_later_phase_takes_no_history_from_an_earlier_one(published):
    row = published.metric("phase_1", "m")
    assert row.diff == row.raw_diff
    assert row.se == row.raw_se


def after_another_test(s, earlier_arm):
    s.design()
    for user in range(400):
        s.turn(user, earlier_arm(user), -100, "old", experiment="older")
        s.turn(user, ARMS[user % 2])


after_another_test(world.new("lined_up"), lambda user: "xy"[user % 2])
after_another_test(world.new("independent"), lambda user: "xy"[user // 2 % 2])


def after_a_worse_treatment(s, earlier_arm, **earlier):
    """A user's ease lasts. Earlier, the arm `worse` also handed off a tenth of its users."""
    s.design(cuped={"days": 7})
    for user in range(400):
        is_hard = user // 4 % 2
        s.turn(user, earlier_arm(user), -100, "old", **earlier)
        if is_hard or (earlier_arm(user) == "worse" and user // 4 % 10 == 0):
            s.outcome(user, "handoff", -99, "old")
        s.turn(user, ARMS[user % 2])
        if is_hard:
            s.outcome(user, "handoff")


after_a_worse_treatment(world.new("same_users"), lambda user: ("old", "worse")[user % 2], experiment="first_try")
after_a_worse_treatment(world.new("same_name"), lambda user: ("old", "worse")[user % 2])
after_a_worse_treatment(world.new("only_treated_logged"), lambda user: (None, "worse")[user % 2])
after_a_worse_treatment(world.new("other_users"), lambda user: ("old", "worse")[user // 2 % 2], experiment="first_try")


@pytest.mark.parametrize("name", ["same_users", "same_name", "only_treated_logged"])
def test_history_that_an_earlier_treatment_touched_adjusts_nothing(published, name):
    assert published.metric(name, "m").diff == 0


def test_the_note_names_the_earlier_test(published):
    assert "line up with those in first_try" in published.metric("same_users", "m").note


def test_an_independent_earlier_test_leaves_cuped_on(published):
    row = published.metric("other_users", "m")
    assert row.se < row.raw_se / 2


world.new("first_use").design(salt="shared")
world.new("second_use").design(salt="shared")


def test_carryover_warns_on_lined_up_arms_and_on_a_used_salt(published):
    names = ("lined_up", "independent", "first_use", "second_use")
    assert [published.check(name, "carryover").status for name in names] == ["warn", "pass", "pass", "warn"]
    assert "older" in published.check("lined_up", "carryover").detail
