"""Logs on which a ship would not be deserved, the true wins that look like them, and each hold's way out."""

import pytest

from helpers.projects import Project
from helpers.scenarios import ARMS, RESOLUTION, Scenario, World, ratio

world = World()
RATING = ratio({"sum": "rating"}, {"count": "rating"})


def users(each=300):
    """The id, the arm, and a rank from 0 to 99."""
    return ((f"{arm}-{number}", arm, number % 100) for arm in ARMS for number in range(each))


def equal_arms_but(s, misplace):
    """Both arms hand off 40%. `misplace` logs half of the treatment's handoffs."""
    s.design()
    for user, arm, rank in users():
        s.turn(user, arm, session=s.id(user))
        if rank < 20 and arm == "treatment":
            misplace(user)
        elif rank < 40:
            s.outcome(user, "handoff", session=s.id(user))


@world.scenario
def other_user(s):
    equal_arms_but(s, lambda user: s.outcome(f"account-{user}", "handoff", session=s.id(user)))


@world.scenario
def before_exposure(s):
    equal_arms_but(s, lambda user: s.outcome(user, "handoff", 1 - 20 / 3600, s.id(user)))


@world.scenario
def after_window(s):
    equal_arms_but(s, lambda user: s.outcome(user, "handoff", 30, s.id(user)))
    s.design(name="after_window_lengthened", logged_as=s.name, outcome_window="36h")
    s.design(name="after_window_accepted", logged_as=s.name, accept={"lost_rows": "Those are surveys."})


@world.scenario
def unknown_session(s):
    equal_arms_but(s, lambda user: s.outcome(user, "handoff", session="ticket-7"))


@world.scenario
def conflicting_copy(s):
    s.design(RATING)
    for user, arm, rank in users():
        s.turn(user, arm)
        s.outcome(user, "rating", event_id="r", value=float(rank < (60 if arm == "control" else 80)))
        if arm == "treatment" and rank < 50:
            s.outcome(user, "rating", 3, event_id="r", value=0.0)


@world.scenario
def late_calls(s):
    s.design(primary=None, guardrails={"m": {"relative": 0.1}}, metric=ratio("cost_usd", "sessions", "lower"))
    for user, arm, rank in users():
        turn = s.turn(user, arm, call={"input_tokens": 1000 + rank})
        if arm == "treatment" and rank < 50:
            s.call(turn, 26, call_id="background")


@pytest.mark.parametrize(
    "name", ["other_user", "before_exposure", "after_window", "unknown_session", "conflicting_copy"]
)
def test_rows_that_flatter_the_treatment_hold_it_and_name_the_way_out(published, name):
    setting = {
        "other_user": "join: session",
        "before_exposure": "clock_skew",
        "after_window": "outcome_window",
        "unknown_session": "session_id",
        "conflicting_copy": "copies",
    }[name]
    assert published.metric(name, "m").verdict == "better"
    assert published.decision(name).decision == "inconclusive"
    assert published.check(name, "lost_rows").status == "hold"
    assert setting in published.check(name, "lost_rows").detail
    (row,) = published.rows("row_fates", experiment=name, fate=name)
    assert (row.log, row.arm, row.row_count) == ("outcomes", "treatment", 150 if name == "conflicting_copy" else 60)


def test_calls_after_the_window_cannot_make_a_guardrail_pass(published):
    assert published.metric("late_calls", "m").verdict == "pass"
    assert published.check("late_calls", "lost_rows").status == "hold"


def test_a_longer_window_counts_late_rows(published):
    assert published.metric("after_window_lengthened", "m").treatment_value == pytest.approx(0.6)
    assert published.check("after_window_lengthened", "lost_rows").status == "pass"


def test_an_accepted_hold_ships_and_the_decision_quotes_the_reason(published):
    assert published.decision("after_window_accepted").decision == "ship"
    assert '"Those are surveys."' in published.decision("after_window_accepted").reason


def test_the_settings_count_the_rows_that_were_doubtful(tmp_path):
    project = Project(tmp_path)
    for scenario in (other_user, before_exposure, conflicting_copy):
        scenario.write(project, logs={"outcomes": {"join": "session", "clock_skew": "30s", "copies": "latest"}})
    project.run()
    names = "other_user", "before_exposure", "conflicting_copy"
    assert [project.metric(name, "m").treatment_value for name in names] == pytest.approx([0.6, 0.6, 0.3])
    assert {project.check(name, "lost_rows").status for name in names} == {"pass"}


@world.scenario
def true_win_with_late_rows(s):
    s.design()
    for user, arm, rank in users():
        s.turn(user, arm)
        if rank < (40 if arm == "control" else 20):
            s.outcome(user, "handoff", 30 if rank % 5 == 0 else 2)


def test_a_true_win_ships_although_the_arms_lose_different_numbers_of_rows(published):
    assert published.decision("true_win_with_late_rows").decision == "ship"
    assert published.check("true_win_with_late_rows", "lost_rows").status == "pass"


@world.scenario
def one_id_for_a_week(s):
    s.design(days=3, session_gap="30m")
    for user, arm, _ in users(10):
        for hours in (1, 1.4, 1.8, 49):
            s.turn(user, arm, hours)
        s.outcome(user, "handoff", 50)


def test_a_pause_starts_a_new_session(published):
    rows = published.rows("user_sums", experiment="one_id_for_a_week")
    assert {(row.sessions, row.turns, row.sessions_without_handoff) for row in rows} == {(2, 4, 1)}


@world.scenario
def more_sessions(s):
    s.design()
    limited = {"contacts": ratio("sessions", "users", "lower")}
    s.design(name="more_sessions_guarded", logged_as=s.name, others=limited, guardrails={"contacts": {"relative": 0.9}})
    for user, arm, rank in users(1000):
        s.turn(user, arm)
        if arm == "treatment" and rank % 3 == 0:
            s.turn(user, arm, 0.5, "abandoned")
        if rank < 40:
            s.outcome(user, "handoff")


@world.scenario
def few_more_sessions_and_a_large_win(s):
    s.design()
    s.clear_win(1000)
    for number in range(30):
        s.turn(f"treatment-0-{number}", "treatment", 0.5, "second")


def test_a_win_that_extra_sessions_explain_is_held(published):
    assert published.metric("more_sessions", "m").verdict == "better"
    assert published.check("more_sessions", "denominator_shift").status == "hold"
    assert "34.0% more sessions per user" in published.check("more_sessions", "denominator_shift").detail


def test_a_limit_on_sessions_does_not_make_them_a_gain(published):
    assert published.check("more_sessions_guarded", "denominator_shift").status == "hold"


def test_extra_sessions_that_explain_too_little_do_not_hold(published):
    name = "few_more_sessions_and_a_large_win"
    assert published.check(name, "denominator_shift").value < 0.005
    assert published.decision(name).decision == "ship"


@world.scenario
def renamed_event(s):
    s.design()
    s.design(ratio({"sessions_with": "handoff"}, "sessions"), name="vanished_against_it", logged_as=s.name)
    for user, arm, rank in users():
        s.turn(user, arm)
        if rank < 40:
            s.outcome(user, "handoff" if arm == "control" or rank == 0 else "escalation")


def test_an_event_that_vanishes_holds_only_when_that_favours_the_treatment(published):
    assert published.check("renamed_event", "log_form").status == "hold"
    assert published.check("vanished_against_it", "log_form").status == "pass"


@world.scenario
def empty_ratings(s):
    s.design(RATING)
    for user, arm, rank in users():
        s.turn(user, arm)
        s.outcome(user, "rating", value=None if arm == "control" and rank < 25 else 3.0 + rank % 3)


def test_empty_values_in_one_arm_hold_and_point_to_mean(published):
    assert published.check("empty_ratings", "log_form").status == "hold"
    assert "`mean`" in published.check("empty_ratings", "log_form").detail


@world.scenario
def bot_hides_a_cost(s):
    s.design(primary=None, guardrails={"m": {"absolute": 800}}, metric=ratio("input_tokens", "turns", "lower"))
    for user, arm, rank in users(100):
        s.turn(user, arm, call={"input_tokens": rank + (1000 if arm == "control" else 2000)})
    for _ in range(2000):
        s.turn("crawler", "treatment", call={"input_tokens": 900})


@world.scenario
def harmless_bot(s):
    s.design()
    s.clear_win()
    for _ in range(200):
        s.turn("crawler", "control")


def test_a_unit_that_the_decision_turns_on_holds_it(published):
    assert published.metric("bot_hides_a_cost", "m").verdict != "fail"
    assert published.check("bot_hides_a_cost", "dominant_unit").status == "hold"


def test_a_harmless_bot_is_named_and_holds_nothing(published):
    assert published.decision("harmless_bot").decision == "ship"
    assert '"harmless_bot-crawler"' in published.check("harmless_bot", "dominant_unit").detail


def test_a_units_id_stays_out_of_the_history(published):
    assert "crawler" in published.decision("bot_hides_a_cost").reason
    assert not [row for row in published.rows("decision_history") if "crawler" in row.reason]


@world.scenario
def logs_stop(s):
    s.design(days=12)
    s.design(days=7, name="quiet_weekend", logged_as=s.name)
    for day in range(5):
        s.clear_win(100, day)


@world.scenario
def one_arm_loses_a_day(s):
    s.design(days=5)
    for day in range(5):
        for user, arm, rank in users(100):
            s.turn(f"{day}-{user}", arm, 24 * day + 1)
            if rank < 40 and (day, arm) != (2, "treatment"):
                s.outcome(f"{day}-{user}", "handoff", 24 * day + 2)


def test_logs_that_stop_before_the_end_hold(published):
    assert published.check("logs_stop", "log_gaps").status == "hold"
    assert f"stop after {logs_stop.day(4)}" in published.check("logs_stop", "log_gaps").detail


def test_a_quiet_weekend_is_no_stop(published):
    assert published.decision("quiet_weekend").decision == "ship"


def test_a_gap_in_one_arm_holds(published):
    check = published.check("one_arm_loses_a_day", "log_form")
    assert (check.status, published.decision("one_arm_loses_a_day").decision) == ("hold", "inconclusive")
    assert f"From {one_arm_loses_a_day.day(2)} 02:00" in check.detail
    assert "treatment has about 40 fewer handoff events" in check.detail


def test_a_path_that_matches_nothing_holds_until_it_has_a_file(tmp_path):
    s = Scenario("t")
    s.design(RESOLUTION)
    s.clear_win()
    project = s.write(Project(tmp_path), logs={"outcomes": {"path": ["logs/outcomes", "mounts/tickets"]}})
    (tmp_path / "mounts/tickets").mkdir(parents=True)
    assert "No file matches mounts/tickets" in project.run().decision("t").reason
    project.write("mounts/tickets/a.csv", "user_id,ts,event\n")
    assert project.run().decision("t").decision == "ship"


@world.scenario
def share_of_other_sessions(s):
    s.design(others={"share": ratio({"sessions_with": "handoff"}, {"sessions_with": "refund"})})
    s.clear_win()
    s.outcome("control-0-1", "refund")


def test_a_share_of_sessions_that_may_exceed_one_points_to_among(published):
    assert "`among`" in published.check("share_of_other_sessions", "join_rate").detail


def test_rows_of_open_windows_are_told_apart_and_the_page_adds_them_up(tmp_path):
    s = Scenario("t")
    s.design(days=3)
    for day in range(3):
        s.clear_win(10, day)
    project = s.write(Project(tmp_path))
    project.write("logs/outcomes/b.csv", "user_id,ts,event\nx,2026-03-02T10:00:00,handoff\nx,soon,handoff\n")
    project.run("--as-of", s.day(1))
    fates = {(row.fate, row.arm): row.row_count for row in project.rows("row_fates", log="outcomes")}
    assert fates == {
        **{(fate, arm): count for fate in ("counted", "still_open") for arm, count in zip(ARMS, (4, 2), strict=True)},
        **{("not_in_test", None): 1, ("unusable", None): 1},
    }
    assert "outcomes: 14 rows, of which 6 count" in (tmp_path / "reports/t.html").read_text()


def test_analysts_see_the_sessions_that_a_pause_started(published):
    for table, rows in (("sessions", 40), ("turns", 80)):
        query = f"select count(*) from {table} where experiment = 'one_id_for_a_week'"
        assert published.command("sql", "--format", "csv", query).out.split()[-1] == str(rows)


@world.scenario
def two_calls_with_one_id(s):
    s.design(primary=None, guardrails={"m": {"relative": 0.1}}, metric=ratio("cost_usd", "sessions", "lower"))
    for user, arm, rank in users():
        turn = s.turn(user, arm, call={"input_tokens": 1000 + rank})
        if arm == "treatment" and rank < 50:
            s.call(turn, 1.01, input_tokens=990)


@world.scenario
def three_events_of_one_ticket(s):
    def ticket(user):
        for hours, event in enumerate(("created", "handoff", "closed"), 2):
            s.outcome(user, event, hours, s.id(user), event_id="ticket")

    equal_arms_but(s, ticket)


@pytest.mark.parametrize("name", ["two_calls_with_one_id", "three_events_of_one_ticket"])
def test_rows_that_share_an_id_may_be_separate_rows(published, name):
    assert published.check(name, "lost_rows").status == "hold"
    assert "give each its own id" in published.check(name, "lost_rows").detail


@world.scenario
def handoffs_without_a_user(s):
    equal_arms_but(s, lambda user: s.outcome(user, "handoff", session=s.id(user), user_id=None))
    for user, *_ in users():
        for click in range(12):
            s.outcome(user, "click", session=s.id(user), event_id=str(click))


def test_unusable_rows_of_one_arm_hold_although_they_are_few_in_the_log(published):
    name = "handoffs_without_a_user"
    assert published.check(name, "rejected_rows").status == "warn"
    assert published.check(name, "lost_rows").status == "hold"
    assert "60 outcomes of treatment cannot be read" in published.check(name, "lost_rows").detail


@world.scenario
def zero_for_an_unknown_model(s):
    guardrails = {"m": {"relative": 0.1}}
    s.design(ratio("cost_usd", "sessions", "lower"), primary=None, guardrails=guardrails, same_model=False)
    for user, arm, rank in users(50):
        call = {"model_version": "new", "cost_usd": 0.0} if arm == "treatment" else {"cost_usd": 0.01 + rank / 1e4}
        s.turn(user, arm, call=call)


def test_a_logged_zero_is_no_cost_for_a_model_without_a_price(published):
    assert published.decision("zero_for_an_unknown_model").decision == "inconclusive"
    assert "no price for new" in published.metric("zero_for_an_unknown_model", "m").note
