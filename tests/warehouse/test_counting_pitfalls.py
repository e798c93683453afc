"""Small inputs that invite a wrong count or a wrong interval."""

import time

import pytest
from scipy import stats

from helpers.scenarios import ARMS, COST, P95, RESOLUTION, SPEND, World, ratio

world = World()
FLAGS = ratio({"users_with": "flag"}, better="lower")


@pytest.fixture(autouse=True, scope="module")
def _machine_three_hours_ahead():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Europe/Istanbul")
        time.tzset()
        yield
    time.tzset()


@world.scenario
def crossing(s):
    s.design(dimensions=["platform"])
    s.turn("u1", "control", 1, platform="web")
    s.turn("u1", "treatment", 2, platform="ios")
    s.turn("u2", "treatment", platform="ios")
    s.turn("early", "control", -1)


def test_a_user_served_both_arms_stays_in_the_first(published):
    assert [(row.user_id, row.arm) for row in published.rows("user_sums", experiment="crossing")] == [
        ("crossing-u1", "control"),
        ("crossing-u2", "treatment"),
    ]
    check = published.check("crossing", "crossover")
    assert check.status == "warn"
    assert check.value == 0.5


def test_a_user_on_two_platforms_is_in_the_first_segment_once(published):
    (row,) = published.rows("user_sums", user_id="crossing-u1")
    assert row.platform == "web"
    assert row.sessions == 1
    assert row.turns == 2
    assert row.model_calls == 2


def test_an_exposure_an_hour_before_the_start_in_utc_is_left_out_whatever_the_machine_zone(published):
    assert time.localtime(crossing.at(0).timestamp()).tm_hour != 0
    assert published.rows("user_sums", user_id="crossing-early") == []


def test_one_user_in_each_arm_gives_values_and_a_note(published):
    row = published.metric("crossing", "m")
    assert row.control_value == 1
    assert row.treatment_value == 1
    assert row.se is None
    assert row.ci_low is None
    assert row.p_value is None
    assert "two users" in row.note
    assert published.decision("crossing").decision == "inconclusive"


@world.scenario
def null_value(s):
    s.design(SPEND)
    s.purchases(control=[10.0, None], treatment=[1.0, 2.0])


def test_a_null_value_adds_nothing_and_its_user_still_counts(published):
    assert sum(row.sum_purchase for row in published.rows("user_sums", experiment="null_value", arm="control")) == 10
    assert published.metric("null_value", "m").control_value == 5


def flagged(s, users, flags=0, **keys):
    s.design(FLAGS, **keys)
    for number in range(users):
        for arm in ARMS:
            s.turn(f"{arm}-{number}", arm, latency_ms=None)
    for number in range(flags):
        s.outcome(f"treatment-{number}", "flag")


flagged(world.new("from_zero"), 1000, 50)
flagged(world.new("from_zero_limit"), 1000, 50, primary=None, guardrails={"m": {"relative": 0.1}})
for users in (5000, 20):
    flagged(world.new(f"no_flags_{users}"), users, primary=None, guardrails={"m": {"absolute": 0.005}})


def test_a_rise_from_zero_is_significant_and_has_no_lift(published):
    row = published.metric("from_zero", "m")
    assert row.diff == pytest.approx(0.05)
    assert row.raw_se == pytest.approx((0.05 * 0.95 / 999) ** 0.5)
    assert row.verdict == "worse"
    assert row.lift is None
    assert row.lift_ci_low is None
    assert published.decision("from_zero").decision == "reject"


def test_a_relative_limit_can_fail_when_the_control_is_zero(published):
    assert published.metric("from_zero_limit", "m").verdict == "fail"


@pytest.mark.parametrize(
    ("users", "verdict", "decision"), [(5000, "pass", "ship"), (20, "inconclusive", "inconclusive")]
)
def test_no_flags_pass_a_guardrail_only_with_enough_users(published, users, verdict, decision):
    row = published.metric(f"no_flags_{users}", "m")
    assert row.ci_low < 0 < row.ci_high
    assert row.verdict == verdict
    assert published.decision(f"no_flags_{users}").decision == decision


@world.scenario
def covariates(s):
    for name, cuped in {
        "plain": {},
        "no_history": {"days": 14},
        "constant": {"columns": ["constant"]},
        "absent": {"columns": ["misspelt"]},
        "useful": {"columns": ["tenure"]},
        "repeated": {"days": 7, "columns": ["tenure", "twice", "constant"]},
    }.items():
        s.design(SPEND, name=name, logged_as=s.name, cuped=cuped)
    for user in range(120):
        tenure = user * 7 % 11
        s.turn(user, ARMS[user % 2], tenure=tenure, twice=2 * tenure + 1e9, constant=0.1)
        s.outcome(user, "purchase", value=float(tenure + user % 5))


@pytest.mark.parametrize(
    ("name", "like"), [("no_history", "plain"), ("constant", "plain"), ("absent", "plain"), ("repeated", "useful")]
)
def test_covariates_that_tell_nothing_change_nothing(published, name, like):
    row, expected = published.metric(name, "m"), published.metric(like, "m")
    assert row.diff == pytest.approx(expected.diff, abs=1e-6)
    assert row.se == pytest.approx(expected.se, abs=1e-6)


def test_a_useful_covariate_narrows_the_interval_and_an_absent_one_is_noted(published):
    assert published.metric("useful", "m").se < 0.5 * published.metric("plain", "m").se
    assert "misspelt" in published.metric("absent", "m").note


@world.scenario
def large_values(s):
    s.design(SPEND)
    s.purchases(**dict.fromkeys(ARMS, (1e9 + 1, 1e9 + 2, 1e9 + 3)))


@world.scenario
def large_values_per_event(s):
    s.design(ratio({"sum": "purchase"}, {"count": "purchase"}))
    s.purchases(**dict.fromkeys(ARMS, (1e9 - 1, 1e9 + 1, 1e9)))
    for arm in ARMS:
        s.outcome(f"{arm}-2", "purchase", 3, value=1e9)


def test_variance_survives_values_near_a_billion(published):
    assert published.metric("large_values", "m").raw_se ** 2 == pytest.approx(2 * 1 / 3)
    assert published.metric("large_values_per_event", "m").raw_se ** 2 == pytest.approx(2 * (3 / 4) ** 2 / 3)


@world.scenario
def negative(s):
    s.design(SPEND)
    s.purchases(control=[-11.0, -9.0, -10.0], treatment=[-6.0, -4.0, -5.0])


def test_a_negative_control_that_rises_has_positive_lift(published):
    row = published.metric("negative", "m")
    assert row.lift == pytest.approx(0.5)
    assert 0 < row.lift_ci_low < 0.5 < row.lift_ci_high


def test_a_mean_gets_welchs_interval(published):
    welch = stats.ttest_ind([-6, -4, -5], [-11, -9, -10], equal_var=False)
    row = published.metric("negative", "m")
    assert (row.ci_low, row.ci_high) == pytest.approx(tuple(welch.confidence_interval()))
    assert row.p_value == pytest.approx(welch.pvalue)


@world.scenario
def whole_seconds(s):
    s.design(P95)
    for user in range(1000):
        s.turn(user, ARMS[user % 2], latency_ms=3000 if user % 10 < 2 else 2000)


def test_a_tied_quantile_gets_an_interval_as_wide_as_its_rounding(published):
    row = published.metric("whole_seconds", "m")
    assert row.control_value == 3000
    assert row.diff == 0
    assert 500 < row.ci_high == -row.ci_low < 1500


@world.scenario
def two_slow_users(s):
    s.design(P95)
    for user in range(40):
        for turn in range(50):
            s.turn(user, ARMS[user % 2], latency_ms=(9000 if user in (0, 2) else 1000) + 1000 * (turn == 0))


def test_ties_that_two_users_own_are_not_strong_evidence(published):
    row = published.metric("two_slow_users", "m")
    assert row.diff == -8000
    assert row.verdict == "inconclusive"


@world.scenario
def untidy_arm(s):
    s.design()
    s.turn(1, " Control")
    s.turn(1, "control", 2)
    s.turn(2, "TREATMENT ")


def test_arm_names_ignore_case_and_padding(published):
    assert [row.arm for row in published.rows("user_sums", experiment="untidy_arm")] == list(ARMS)
    assert published.check("untidy_arm", "crossover").value == published.check("untidy_arm", "assignment").value == 0


def test_two_turns_that_each_have_a_call_0_are_two_calls(published):
    assert {row["call_id"] for row in untidy_arm.logs["model_calls"]} == {"call_0"}
    assert published.rows("user_sums", user_id="untidy_arm-1")[0].model_calls == 2


@world.scenario
def similar_ids(s):
    s.design()
    for user in range(1600):
        s.turn(f"user{user // 40:07}-ses{user % 40:04}", ARMS[user % 2])


def test_ids_that_differ_little_stay_apart(published):
    assert [row.model_calls for row in published.rows("user_sums", experiment="similar_ids")] == [1] * 1600


def costed(s, **call):
    s.design(others={"cost": COST}, guardrails={"cost": {"relative": 0.1}})
    s.clear_win()
    for user in range(10):
        s.turn(f"treatment-0-{user}", "treatment", 3, call=call)


costed(world.new("unpriced"), model_version="pro-002")
costed(world.new("unmetered"), input_tokens=None, output_tokens=None)
costed(world.new("half_metered"), output_tokens=None)
costed(world.new("logged_cost"), model_version="pro-002", cost_usd=1.0)


@pytest.mark.parametrize(
    ("name", "cause"), [("unpriced", "pro-002"), ("unmetered", "input_tokens"), ("half_metered", "output_tokens")]
)
def test_an_unknown_cost_is_never_zero(published, name, cause):
    row, decision = published.metric(name, "cost"), published.decision(name)
    assert row.treatment_value is None
    assert row.diff is None
    assert row.verdict == "inconclusive"
    assert decision.decision == "inconclusive"
    assert cause in row.note
    assert cause in decision.reason


def test_a_logged_cost_needs_no_price(published):
    assert published.metric("logged_cost", "cost").diff == pytest.approx(10 / 200)


@world.scenario
def three_arms(s):
    s.design(SPEND, arms={"a": 1, "b": 1, "c": 1}, others={"again": SPEND, "resolved": RESOLUTION})
    s.purchases(a=[1.0, 2.0, 3.0] * 9, b=[1.5, 2.5, 3.5] * 9, c=[4.0, 5.0, 6.0] * 9)


def test_the_primary_shares_alpha_among_treatments(published):
    welch = stats.ttest_ind([1.5, 2.5, 3.5] * 9, [1, 2, 3] * 9, equal_var=False)
    primary, secondary = (published.metric("three_arms", metric, arm="b") for metric in ("m", "again"))
    assert primary.ci_low == pytest.approx(welch.confidence_interval(0.975).low)
    assert secondary.ci_low == pytest.approx(welch.confidence_interval(0.95).low)
    assert [published.decision("three_arms", arm=arm).decision for arm in "bc"] == ["inconclusive", "ship"]


HOSTILE = 'it\'s "x"; drop table decisions; -- {{ 1 / 0 }} [red] $1 ?'


@world.scenario
def quoted(s):
    metric = ratio({"sum": HOSTILE})
    s.design(metric, arms={"off": 1, HOSTILE: 1}, others={HOSTILE: metric}, dimensions=[HOSTILE], salt=HOSTILE)
    for user, arm in enumerate(["off", HOSTILE]):
        s.turn(user, arm, **{HOSTILE: HOSTILE})
        s.outcome(user, HOSTILE, value=user + 1.0)


def test_quotes_sql_and_templates_in_names_stay_text(published):
    assert published.metric("quoted", HOSTILE, arm=HOSTILE).diff == 1
    assert list(vars(published.rows("user_sums", user_id="quoted-1")[0]).values()).count(HOSTILE) == 2


def test_no_published_figure_is_nan_or_infinite(published):
    for table in ("decisions", "metric_results", "health_checks", "user_sums"):
        floats = [value for row in published.rows(table) for value in vars(row).values() if isinstance(value, float)]
        assert floats
        assert all(abs(value) < float("inf") for value in floats)
