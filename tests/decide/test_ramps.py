"""A ramp is one test: its estimates against a plain count, its checks, its advice and its record."""

import json
import re
from collections import defaultdict
from itertools import product

import pytest
import yaml

from helpers.projects import Project, assert_same_tables
from helpers.ramps import DAYS, SHARES, estimate, quantile, ramp, split, weight
from helpers.scenarios import ARMS, COST, Scenario, World
from liftgate.design.project import load_project

pytestmark = pytest.mark.slow

world = World()
LIMITS = {"guardrails": {"cost": {"relative": 0.1}, "p95": {"relative": 0.1}}}
WIN = ramp(world.new("win"), 2500, **LIMITS)
ramp(world.new("nothing"), 2500, 0, **LIMITS)
ramp(world.new("harm"), 2500, -0.17)
ramp(world.new("unsaid"), 2500, phases=[])
ramp(world.new("no_salt"), 2500, salt=None)


@world.scenario
def crossing_within_a_phase(s):
    ramp(s, salt=None)
    for row in s.logs["exposures"][::7]:
        if row["ts"].date() == s.day(6):
            row["arm"] = ARMS[row["arm"] == "control"]


@world.scenario
def losing_users_in_a_phase(s):
    ramp(s, 2500)
    lost = [row for row in s.logs["exposures"] if row["arm"] == "treatment" and s.day(2) <= row["ts"].date() < s.day(4)]
    users = {row["user_id"] for row in lost[::2]}
    s.logs["exposures"] = [row for row in s.logs["exposures"] if row["user_id"] not in users or row not in lost]


@world.scenario
def past_midnight(s):
    s.design(days=2, arms=split(0.1), phases=[{"from": s.day(1), "arms": split(0.5)}])
    s.turn("u", "control", 23.9)
    s.turn("u", "treatment", 24.1)
    s.outcome("u", "handoff", 24.2)


@world.scenario
def dear_under_load(s):
    """The cost is a fifth higher only in the short last phase, which the long first one hides."""
    phases = [{"from": s.day(6), "arms": split(0.5)}]
    s.design(days=7, arms=split(0.25), phases=phases, others={"cost": COST}, guardrails={"cost": {"relative": 0.1}})
    for day, number in product(range(7), range(400)):
        user, is_treated = f"{day}-{number}", number % (4 if day < 6 else 2) == 0
        cost = (1 + number // 4 % 5 / 10) * (1.2 if is_treated and day == 6 else 1)
        s.turn(user, ARMS[is_treated], 24 * day + 1, call={"cost_usd": cost})
        if number // 4 % 10 < (2 if is_treated else 4):
            s.outcome(user, "handoff", 24 * day + 2)


def test_harm_at_the_largest_share_holds_a_pooled_win(published):
    assert published.metric("dear_under_load", "cost").verdict == "pass"
    assert published.check("dear_under_load", "novelty").status == "hold"
    assert "at a share of 50%" in published.decision("dear_under_load").reason


def so_far(last=DAYS):
    return [session for session in WIN if 0 <= session["day"] <= last]


@pytest.mark.parametrize(("metric", "key"), [("m", "resolved"), ("cost", "cost")])
def test_every_day_matches_the_plain_count(published, metric, key):
    rows = published.rows("metric_results", experiment="win", metric=metric)[1:]
    assert len(rows) == DAYS
    for cutoff, row in enumerate(rows):
        control, treatment, se = estimate(so_far(cutoff), lambda session: session[key])
        assert [row.control_value, row.treatment_value] == pytest.approx([control, treatment], rel=1e-5)
        # The product also corrects for the means that it fitted.
        assert row.raw_se == pytest.approx(se, rel=0.01)


def test_a_quantile_and_a_share_of_users_match_it_too(published):
    row = published.metric("win", "p95")
    assert [row.control_value, row.treatment_value] == pytest.approx(
        [quantile(so_far(), arm, 0.95) for arm in ARMS], abs=1
    )
    phases = {}
    for session in so_far():
        own = phases.setdefault((session["user"], session["share"]), session | {"failed": False})
        own["failed"] |= not session["resolved"]
    row = published.metric("win", "reached")
    expected = estimate(list(phases.values()), lambda session: session["failed"])
    assert [row.control_value, row.treatment_value] == pytest.approx(expected[:2], rel=1e-5)
    assert row.raw_se == pytest.approx(expected[2], rel=0.01)


def test_one_true_win_ships_once_and_nothing_holds_it(published):
    for name in ("win", "no_salt"):
        decision = published.decision(name)
        assert (decision.decision, "3 phases" in decision.reason) == ("ship", True)
        checks = published.rows("health_checks", experiment=name, as_of=decision.as_of)
        # The model does change, in both arms, and the logs stop with the test.
        assert [row.check_name for row in checks if row.status not in ("pass", "skipped")] == [
            "log_gaps",
            "model_drift",
        ]
    users = [len({session["user"] for session in so_far() if session["arm"] == arm}) for arm in ARMS]
    assert [published.decision("win").control_units, published.decision("win").treatment_units] == users


def test_a_drift_is_no_effect(published):
    assert published.decision("nothing").decision == "inconclusive"
    assert [published.metric("nothing", name).verdict for name in ("cost", "p95")] == ["pass", "pass"]


def test_cuped_narrows_the_interval_and_keeps_the_estimate(published):
    row = published.metric("win", "m")
    assert row.se < row.raw_se
    assert 0 < abs(row.diff - row.raw_diff) < row.se / 2


def test_each_phase_and_segment_has_its_own_result(published):
    phases = published.rows("phase_results", experiment="win", metric="m")
    assert sorted((row.phase, row.share) for row in phases) == list(enumerate(SHARES.values(), 1))
    parts = [(row, "share", row.share) for row in phases]
    parts += [(row, "plan", row.segment) for row in published.rows("segment_results", experiment="win", metric="m")]
    assert len(parts) == 5
    for row, key, value in parts:
        expected = estimate([own for own in so_far() if own[key] == value], lambda session: session["resolved"])
        assert [row.control_value, row.treatment_value] == pytest.approx(expected[:2], rel=1e-5)
    assert len(published.rows("phase_results", experiment="win", metric="p95")) == 3


def test_questions_follow_the_phases(published):
    explored = json.loads(published.command("explore", "win", "--by", "plan", "--json").out)
    for row in explored:
        table = "segment_results" if row["segment"] else "metric_results"
        own = published.newest(
            table, "win", metric=row["metric"], **({"segment": row["segment"]} if row["segment"] else {})
        )
        assert [row["control_value"], row["treatment_value"]] == pytest.approx([own.control_value, own.treatment_value])
    assert next(row["diff"] for row in explored if not row["segment"]) == pytest.approx(
        published.metric("win", "m").diff
    )
    for metric in ("m", "cost"):
        totals = defaultdict(float)
        for row in json.loads(published.command("explain", "win", metric, "--json").out):
            totals[row["dimension"]] += row["contribution"] * (row["kind"] == "part")
        assert metric == "m" or totals["model_version"] == pytest.approx(published.metric("win", metric).raw_diff)
    assert published.command("explain", "win", "p95").code == 0
    late = "{numerator: {from: outcomes, since: first_exposure}, denominator: users}"
    assert "ramp moves" in published.command("explore", "win", "--metric", late).err


def test_an_analyst_can_weigh_the_sums(published):
    rows = published.rows("user_sums", experiment="win", arm="treatment")
    weights = [weight({"arm": row.arm, "share": list(SHARES.values())[row.phase - 1]}) for row in rows]
    cost, sessions = (
        sum(by * getattr(row, name) for by, row in zip(weights, rows, strict=True)) for name in ("cost_usd", "sessions")
    )
    assert cost / sessions == pytest.approx(published.metric("win", "cost").treatment_value, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "check", "day"), [("crossing_within_a_phase", "crossover", 4), ("losing_users_in_a_phase", "srm", 2)]
)
def test_a_fault_in_one_phase_is_found_and_named(published, name, check, day):
    found = published.check(name, check)
    assert (found.status, str(world.scenarios[name].day(day)) in found.detail) == ("fail", True)


def test_a_session_that_runs_into_a_new_phase_starts_again(published):
    sums = published.rows("user_sums", experiment="past_midnight")
    assert [(row.phase, row.arm, row.sessions_without_handoff) for row in sums] == [
        (1, "control", 1),
        (2, "treatment", 0),
    ]
    assert published.check("past_midnight", "crossover").value == 0


def test_a_ramp_that_the_design_lacks_is_told_its_phases(published):
    assert published.decision("unsaid").decision == "invalid"
    told = yaml.safe_load(re.search("`(phases: .*?)`", published.check("unsaid", "srm").detail)[1])["phases"]
    assert [phase["from"] for phase in told] == [world.scenarios["unsaid"].day(day) for day in (2, 4)]
    assert [phase["arms"]["treatment"] for phase in told] == pytest.approx([0.25, 0.5], abs=0.051)


def test_the_advice_says_whether_to_raise_the_share(published):
    def said(name, day):
        return published.rows("decisions", experiment=name)[day].reason

    assert "too early to tell whether it is safe to raise the share to 25%" in said("win", 0)
    assert "It is safe to raise the share to 50%" in said("win", 3)
    assert "raise the share" not in said("win", 5)
    harm = published.rows("decisions", experiment="harm")[3]
    assert harm.decision == "reject" or "not safe to raise" in harm.reason


def test_size_plans_for_the_smaller_phases(published, tmp_path):
    project = world.scenarios["nothing"].write(Project(tmp_path))
    design = world.scenarios["nothing"].designs["nothing"] | {"guardrails": {}}
    needed = []
    for name, keys in {"even": {"phases": [], "arms": split(0.5)}, "ramp": {}, "small": {"phases": []}}.items():
        project.write(f"experiments/{name}.yaml", design | keys)
        sized = project.command("size", name, "--effect", 0.05, "--from", "history", "--json")
        needed.append(json.loads(sized.out)["users"])
    # On average, a user of this ramp tells 0.186, against 0.25 at 50:50 and 0.09 at 90:10.
    assert [users / needed[0] for users in needed] == pytest.approx([1, 0.25 / 0.186, 0.25 / 0.09], rel=0.1)


def test_phases_are_added_as_the_ramp_goes_on(tmp_path):
    s = Scenario("t")
    ramp(s)
    project, design = s.write(Project(tmp_path / "grown")), s.designs["t"]

    def changed(phases, day):
        project.write("experiments/t.yaml", design | {"phases": phases})
        return project.run("--as-of", s.day(day)).check("t", "design_changed").status

    first, last = design["phases"]
    assert [changed([], 1), changed([first], 3), changed([first, last], 7)] == ["pass"] * 3
    assert_same_tables(project.tables(), s.write(Project(tmp_path / "whole")).run().tables())
    assert changed([first, last | {"from": s.day(5)}], 7) == "hold"


@pytest.mark.parametrize(
    ("phases", "cause"),
    [
        ([{"from": "2026-03-02", "arms": split(0.5)}], "use a day after 2026-03-02"),
        ([{"from": "2026-04-02", "arms": split(0.5)}], "by `end`"),
        ([{"from": "2026-03-04", "arms": {"control": 1, "other": 1}}], "name the design's arms"),
        ([{"from": "2026-03-04", "arms": split(1)}], "before a full rollout"),
    ],
)
def test_phases_that_cannot_be_counted_are_refused(project, phases, cause):
    s = Scenario("t")
    s.design(days=7, phases=phases)
    assert cause in load_project(s.write(project).folder).problems["t"]
