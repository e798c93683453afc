"""Early stops, the outlook, diagnoses, breakdowns and capping, through the whole pipeline."""

import random

import numpy as np
import pytest
from scipy import stats

from helpers.scenarios import ARMS, COST, P95, SPEND, World, ratio

world = World()


def decisions(published, name):
    return [row.decision for row in published.rows("decisions", experiment=name)]


@world.scenario
def win(s):
    s.design(days=10, analysis="sequential", min_effect={"absolute": 0.1})
    s.design(name="win_fixed", days=10, logged_as="win", min_effect={"absolute": 0.01})
    for day in range(10):
        s.clear_win(day=day)


def test_a_clear_win_ships_from_the_seventh_observed_day_only_under_sequential(published):
    assert decisions(published, "win") == ["collecting"] * 7 + ["ship"] * 4
    assert decisions(published, "win_fixed") == ["collecting"] * 10 + ["ship"]
    assert f"`stopped: {win.day(7)}`" in published.decision("win", as_of=win.day(7)).reason


def test_every_interval_allows_for_looks_but_a_fixed_tests_last(published):
    def reaches(name):
        rows = published.rows("metric_results", experiment=name)[1:]
        return np.array([[row.diff - row.ci_low, row.ci_high - row.diff] / np.float64(row.se) for row in rows])

    sequential, fixed = reaches("win"), reaches("win_fixed")
    assert fixed[:-1] == pytest.approx(sequential[:-1])
    assert fixed[-1] == pytest.approx([1.96, 1.96], abs=0.002)
    # Ten even looks of Lan and DeMets's O'Brien-Fleming function end at 2.081.
    assert sequential[-1, 0] == pytest.approx(2.081, abs=0.003)
    assert sequential.min() > 2


def test_a_collecting_reason_has_the_due_day_and_the_outlook(published):
    enough, short = (published.decision(name, as_of=win.day(4)).reason for name in ("win", "win_fixed"))
    assert f"due with the logs of {win.day(10)}, or from {win.day(7)}" in enough
    assert "It is on course for enough users" in enough
    # 2.8 standard errors of sqrt((0.24 + 0.16) / 2000) are 3.96 points, and 3.96 squared is 15.7.
    assert "not on course for enough users: m needs about 15.8 times" in short


@world.scenario
def late_start(s):
    s.design(days=10, analysis="sequential")
    for day in range(5, 10):
        s.clear_win(day=day)


def test_days_without_sessions_are_not_observed_days(published):
    assert decisions(published, "late_start") == ["collecting"] * 10 + ["ship"]


@world.scenario
def spending(s):
    """The same users spend daily, each at their own level, so the error of spend per user grows with the days."""
    s.design(SPEND, days=10, min_effect={"absolute": 4})
    for day in range(3):
        for number in range(200):
            s.turn(number, ARMS[number % 2], 24 * day + 1, session=f"s{day}")
            s.outcome(number, "purchase", 24 * day + 2, session=f"s{day}", value=number // 2 % 2 * 4 + number % 2 * 0.6)


def test_the_outlook_of_a_sum_per_user_is_on_the_final_days_scale(published):
    # After ten days the deviation is 20, and 2.8 * 20 * sqrt(2 / 99) is twice the effect.
    assert "m needs about 4.0 times" in published.decision("spending", as_of=spending.day(3)).reason


@world.scenario
def dear(s):
    s.design(days=14, others={"cost": COST}, guardrails={"cost": {"relative": 0.1}})
    for day in range(2):
        for number in range(200):
            for arm, tokens in zip(ARMS, (100, 250), strict=True):
                s.turn(f"{arm}-{day}-{number}", arm, 24 * day + 1, call={"output_tokens": tokens + number})
                s.outcome(f"{arm}-{day}-{number}", "handoff" if number % 2 else "thanks", 24 * day + 2)


def test_a_broken_guardrail_stops_a_fixed_test_at_its_first_look(published):
    assert decisions(published, "dear")[:2] == ["collecting", "reject"]


def enrol(s, users, **design):
    """`users(day, platform)` gives each arm's new users."""
    s.design(ratio("turns"), days=6, dimensions=["platform"], **design)
    for day in range(6):
        for platform in ("ios", "web"):
            for arm, count in zip(ARMS, users(day, platform), strict=True):
                for number in range(count):
                    s.turn(f"{arm}-{day}-{platform}-{number}", arm, 24 * day + 1, latency_ms=None, platform=platform)


enrol(world.new("began"), lambda day, _: (300, 240 if day >= 3 else 300))
enrol(world.new("blip"), lambda day, _: (150, 30 if day == 2 else 150))
enrol(world.new("ios"), lambda _, platform: (150, 110 if platform == "ios" else 150))
enrol(world.new("ramped"), lambda day, _: (50, 50) if day >= 4 else (90, 10), arms={"control": 9, "treatment": 1})


@pytest.mark.parametrize(
    ("name", "day", "clues"),
    [
        ("began", 3, ["It began on {day}", "50.0:50.0 before that day and 55.6:44.4 from it", "No segment stands out"]),
        ("blip", 2, ["It is worst on {day}, when new users split 83.3:16.7 against 50.0:50.0", "`exclude`"]),
        ("ios", 0, ["It lies in platform = ios, which splits 57.7:42.3", "from the start"]),
        ("ramped", 4, ["The split changed on {day}", "90.0:10.0", "phases:"]),
    ],
)
def test_a_failed_srm_says_where(published, name, day, clues):
    row = published.decision(name)
    assert row.decision == "invalid"
    assert [clue for clue in clues if clue.format(day=world.scenarios[name].day(day)) not in row.reason] == []
    assert not published.rows("segment_results", experiment=name) + published.rows("effects_by_day", experiment=name)


@world.scenario
def fading(s):
    """The treatment helps on a user's first day only, and its users were already more often handed off."""
    s.design(days=3, cuped={"days": 2})
    for arm, shares in zip(ARMS, ((2, 5, 5, 5), (5, 1, 5, 5)), strict=True):
        for number in range(200):
            for day, share in enumerate(shares, -1):
                s.turn(f"{arm}-{number}", arm if day >= 0 else None, 24 * day + 1, session=f"s{day}")
                if (number + 3 * day) % 10 < share:
                    s.outcome(f"{arm}-{number}", "handoff", 24 * day + 2, session=f"s{day}")


def test_novelty_and_imbalance_before_the_test_warn(published):
    novelty, imbalance = (published.check("fading", name) for name in ("novelty", "prior_imbalance"))
    assert novelty.status == "warn"
    assert imbalance.status == "warn"
    assert "+40.0 points on users' first day" in novelty.detail
    assert "their earlier m" in imbalance.detail
    assert [published.check("win", name).status for name in ("novelty", "prior_imbalance")] == ["skipped", "skipped"]


rng = random.Random(4)
# The user, the arm, the platform, the day, the amount and the latency of each session.
SESSIONS = [
    (f"{arm}-{user}", arm, ["ios", "web", None][user % 3], day, rng.lognormvariate(0, 1.5), rng.randrange(500, 5000))
    for arm in ARMS
    for user in range(300)
    for day in sorted(rng.sample(range(3), rng.randint(1, 3)))
]


@world.scenario
def parts(s):
    per_session = ratio({"sum": "purchase"}, "sessions")
    capped = {"by_quantile": SPEND | {"cap": {"quantile": 0.9}}, "by_value": per_session | {"cap": {"value": 5}}}
    s.design(per_session, days=3, dimensions=["platform"], others={"p95": P95, "spend": SPEND, **capped})
    for user, arm, platform, day, amount, latency in SESSIONS:
        s.turn(user, arm, 24 * day + 1, session=f"s{day}", latency_ms=latency, platform=platform)
        s.outcome(user, "purchase", 24 * day + 2, session=f"s{day}", value=amount)


def per_user(sessions, arm):
    users = {}
    for user, own_arm, _, _, amount, _ in sessions:
        if own_arm == arm:
            users[user] = users.get(user, 0) + np.array([amount, 1])
    return np.array(list(users.values()))


def assert_effect(row, arms):
    values = [pairs[:, 0].sum() / pairs[:, 1].sum() for pairs in arms]
    errors = [stats.sem(pairs @ [1, -value]) / pairs[:, 1].mean() for pairs, value in zip(arms, values, strict=True)]
    assert [row.control_value, row.treatment_value] == pytest.approx(values)
    assert row.se == pytest.approx(np.hypot(*errors))


def test_effects_by_day_and_since_the_first_exposure_match_a_plain_count(published):
    first = {user: day for user, _, _, day, *_ in reversed(SESSIONS)}
    by_day, by_age = (
        published.rows(t, experiment="parts", metric="m") for t in ("effects_by_day", "effects_since_exposure")
    )
    assert len(by_day) == len(by_age) == 3
    for row in by_day:
        assert_effect(row, [per_user([s for s in SESSIONS if parts.day(s[3]) == row.day], arm) for arm in ARMS])
    for row in by_age:
        aged = [s for s in SESSIONS if s[3] - first[s[0]] == row.days_since_exposure]
        assert_effect(row, [per_user(aged, arm) for arm in ARMS])


@pytest.mark.parametrize("platform", ["ios", "web", None])
def test_segments_match_a_plain_count(published, platform):
    own, where = [s for s in SESSIONS if s[2] == platform], {"segment": platform or "(none)"}
    assert_effect(published.newest("segment_results", "parts", metric="m", **where), [per_user(own, a) for a in ARMS])
    p95 = published.newest("segment_results", "parts", metric="p95", **where)
    expected = [np.quantile([s[5] for s in own if s[1] == arm], 0.95, method="inverted_cdf") for arm in ARMS]
    assert [p95.control_value, p95.treatment_value] == pytest.approx(expected)


def test_segments_and_secondary_metrics_are_corrected_and_marked(published):
    secondary = published.rows("metric_results", experiment="parts", role="secondary", as_of=parts.day(3))
    for family in (secondary, published.rows("segment_results", experiment="parts")):
        assert all(row.exploratory for row in family)
        assert [row.q_value for row in family] == pytest.approx(
            stats.false_discovery_control([r.p_value for r in family])
        )
    assert published.metric("parts", "m").exploratory is False
    assert published.metric("parts", "m").q_value is None


@pytest.mark.parametrize("cutoff", range(3))
def test_one_cap_serves_all_arms_and_sees_no_later_day(published, cutoff):
    arms = [per_user([s for s in SESSIONS if s[3] <= cutoff], arm) for arm in ARMS]
    cap = np.quantile(np.concatenate(arms)[:, 0], 0.9, method="inverted_cdf")
    row = published.metric("parts", "by_quantile", as_of=parts.day(cutoff + 1))
    assert_effect(row, [np.column_stack([pairs[:, 0].clip(max=cap), np.ones(len(pairs))]) for pairs in arms])
    assert f"scales down {sum((pairs[:, 0] > cap).sum() for pairs in arms)} users" in row.note
    row = published.metric("parts", "by_value", as_of=parts.day(cutoff + 1))
    assert_effect(row, [pairs * (5 / pairs[:, :1]).clip(max=1) for pairs in arms])
