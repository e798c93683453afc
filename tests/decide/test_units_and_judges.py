"""Ships that a wrong unit, a biased selection or a biased judge would give, and the true wins that look like them."""

import random
import re

import numpy as np
import pytest

import liftgate
from helpers.projects import Project
from helpers.scenarios import ARMS, RESOLUTION, Scenario, World, ratio
from liftgate.design.project import load_project
from liftgate.stats.ppi import JudgedArm, compare_judged

pytestmark = pytest.mark.slow
world = World()
QUALITY = {"grader": "judge", "better": "higher"}
REFUND = {"from": "tool_calls", "where": "tool = 'refund'"}


def users(each=300):
    return ((f"{arm}-{number}", arm, number % 100) for arm in ARMS for number in range(each))


@world.scenario
def by_account(s):
    """Accounts differ, and the treatment happened to get the easier ones."""
    s.design()
    s.design(name="by_account_named", logged_as=s.name, unit="account_id", salt="s")
    s.design(name="by_account_accepted", logged_as=s.name, accept={"unit": "Each arm has its own hosts."})
    seen = dict.fromkeys(ARMS, 0)
    for account in range(20):
        arm = liftgate.assign(f"a{account}", salt="s", arms=dict.fromkeys(ARMS, 1))
        seen[arm] += 1
        for number in range(40 if seen[arm] <= 7 else 0):
            s.turn(f"{account}-{number}", arm, account_id=f"a{account}", team=f"{account}-{number % 4}")
            if seen[arm] <= (4 if arm == "control" else 2):
                s.outcome(f"{account}-{number}", "handoff")


def test_arms_that_line_up_with_another_column_hold_and_name_it(published):
    assert published.metric("by_account", "m").verdict == "better"
    assert published.decision("by_account").decision == "inconclusive"
    assert "`unit: account_id`" in published.check("by_account", "unit").detail
    assert published.decision("by_account_accepted").decision == "ship"


def test_the_split_the_salt_and_the_interval_follow_the_unit(published):
    name = "by_account_named"
    assert [published.decision(name).control_units, published.decision(name).treatment_units] == [7, 7]
    assert {published.check(name, check).status for check in ("srm", "assignment", "unit")} == {"pass"}
    assert published.metric(name, "m").verdict == "inconclusive"


@world.scenario
def columns_that_follow_the_arm(s):
    s.design()
    for user, arm, rank in users():
        s.turn(user, arm, prompt=arm, build=f"{arm}-{rank % 2}", account_id=f"a{rank // 4}")
        if rank < (40 if arm == "control" else 20):
            s.outcome(user, "handoff")


def test_a_column_that_the_arm_sets_is_no_unit(published):
    assert published.decision("columns_that_follow_the_arm").decision == "ship"


@world.scenario
def accounts_left_empty(s):
    s.design(unit="account_id")
    s.design(name="accounts_only", logged_as=s.name, unit="account_id", population="account_id is not null")
    for user, arm, rank in users():
        s.turn(user, arm, account_id=None if rank >= 90 else user.upper())
        if rank < (40 if arm == "control" else 20):
            s.outcome(user, "handoff")


def test_exposures_without_a_unit_are_counted_and_hold_until_the_design_leaves_them_out(published):
    assert "60 users have no account_id" in published.check("accounts_left_empty", "unit").detail
    assert published.decision("accounts_left_empty").decision == "inconclusive"
    assert published.decision("accounts_only").decision == "ship"


@world.scenario
def easy_refunds_only(s):
    """The arms hand off the same users, but the treatment tries no refund for them."""
    s.design(RESOLUTION | {"among": REFUND})
    s.design(name="easy_refunds_trigger", logged_as=s.name, trigger="intent = 'refund'", srm_alpha=0.01)
    for user, arm, rank in users():
        tries = rank < 60 and (arm == "control" or rank >= 25)
        s.tool(s.turn(user, arm, intent="refund" if tries else "other"), 1, tool="refund" if tries else "search")
        if rank < 30:
            s.outcome(user, "handoff")


def test_a_selection_that_the_treatment_changes_cannot_ship(published):
    assert published.metric("easy_refunds_only", "m").verdict == "better"
    assert published.check("easy_refunds_only", "selection").status == "hold"
    assert published.decision("easy_refunds_trigger").decision == "invalid"
    assert "Triggered users split" in published.check("easy_refunds_trigger", "srm").detail


@world.scenario
def rare_refunds(s):
    s.design(trigger="intent = 'refund'")
    s.design(name="rare_refunds_diluted", logged_as=s.name)
    for user, arm, rank in users():
        s.turn(user, arm, intent="refund" if rank < 10 else "other")
        if rank >= 60 or rank < (7 if arm == "control" else 2):
            s.outcome(user, "handoff")


def test_a_trigger_finds_a_diluted_win_and_gives_the_overall_effect(published):
    assert published.decision("rare_refunds_diluted").decision == "inconclusive"
    assert published.decision("rare_refunds").decision == "ship"
    assert "Over all users, m changes by +5.00 points" in published.decision("rare_refunds").reason


@world.scenario
def harm_without_the_trigger(s):
    s.design(trigger="intent = 'refund'")
    for user, arm, rank in users():
        s.turn(user, arm, intent="refund" if rank < 20 else "other")
        if rank < (15 if arm == "control" else 5) or rank >= (80 if arm == "control" else 40):
            s.outcome(user, "handoff")


def test_a_triggered_win_that_is_a_loss_overall_holds(published):
    assert published.metric("harm_without_the_trigger", "m").verdict == "better"
    assert "also acts without the `trigger`" in published.decision("harm_without_the_trigger").reason


for name, (yes, no) in {
    "wahr": ("WAHR", "FALSCH"),
    "empty": (None, None),
    "no_bots": ("no", "no"),
    "flagged": ("y", None),
}.items():
    (bots := world.new(f"bots_{name}")).design(population="plan = 'pro' and is_bot is not true")
    for user, arm, rank in users():
        bots.turn(user, arm, plan="pro", is_bot=yes if rank >= 90 else no)
        if rank < (40 if arm == "control" else 20):
            bots.outcome(user, "handoff")


@pytest.mark.parametrize("name", ["bots_wahr", "bots_empty"])
def test_a_population_that_can_read_no_value_holds(published, name):
    assert published.decision(name).decision == "inconclusive"
    assert "reads is_bot, but no user has a value" in published.decision(name).reason


@pytest.mark.parametrize("name", ["bots_no_bots", "bots_flagged"])
def test_a_population_that_reads_some_value_ships(published, name):
    assert published.decision(name).decision == "ship"


for name, tool in {"renamed": "Refund", "mended": "refund"}.items():
    errors = {"numerator": {"from": "tool_calls", "where": "tool = 'refund' and status <> 'ok'"}}
    (refunds := world.new(f"refund_tool_{name}")).design(errors | {"denominator": "sessions", "better": "lower"})
    for user, arm, rank in users():
        is_error = rank < (30 if arm == "control" else 10)
        turn = refunds.turn(user, arm)
        refunds.tool(turn, 1, tool="refund" if arm == "control" else tool, status="error" if is_error else "ok")


def test_a_where_that_stops_matching_in_the_treatment_holds(published):
    assert "The `where` of m was met by 90 in control, but 0" in published.decision("refund_tool_renamed").reason
    assert published.decision("refund_tool_renamed").decision == "inconclusive"
    assert published.decision("refund_tool_mended").decision == "ship"


@world.scenario
def tied_ratings(s):
    median = {"quantile": 0.5, "of": {"from": "outcomes", "where": "event = 'rating'", "value": "value"}}
    metrics = {"m": RESOLUTION, "rating": median | {"better": "higher"}}
    s.design(metrics=metrics, guardrails={"rating": {"relative": 0.05}})
    for user, arm, rank in users():
        s.turn(user, arm)
        s.outcome(user, "rating", value=(3, 4, 4, 4, 5)[rank % 5])
        if rank < (40 if arm == "control" else 20):
            s.outcome(user, "handoff")


def test_a_median_rating_that_is_firmly_tied_passes_its_guardrail(published):
    assert published.decision("tied_ratings").decision == "ship"


def judged(s, good, *, is_judged=lambda *_: True, is_labelled=lambda dice, _: dice.random() < 0.15):
    """The judge passes every good turn, and half of the treatment's bad ones."""
    s.design(QUALITY, trusted_grader="People")
    dice, s.sums = random.Random(1), {arm: [] for arm in ARMS}
    for user, arm, _ in users(400):
        sums = np.zeros(5)
        for turn in (s.turn(user, arm, 1 + number / 10) for number in range(dice.randint(1, 3))):
            trusted = dice.random() < good[arm]
            score = trusted or (arm == "treatment" and dice.random() < 0.5)
            if is_judged(arm, score):
                labelled = is_labelled(dice, score)
                sums += [1, score, labelled, labelled * score, labelled * trusted]
                for grader, value in [("judge", score), ("people", trusted)][: 1 + labelled]:
                    row = {"invocation_id": turn, "ts": s.at(24 * 50), "grader": grader, "score": float(value)}
                    s.logs["scores"].append(row)
        s.sums[arm].append(sums)


ALIKE = dict.fromkeys(ARMS, 0.6)
judged(biased := world.new("biased_judge"), ALIKE)
biased.design(QUALITY, name="biased_judge_alone", logged_as=biased.name)
judged(world.new("judged_win"), {"control": 0.5, "treatment": 0.8})
judged(world.new("judge_skips_failures"), ALIKE, is_judged=lambda arm, score: arm == "control" or score)
judged(world.new("only_passes_labelled"), ALIKE, is_labelled=lambda dice, score: score and dice.random() < 0.3)


def test_labels_that_came_after_the_final_day_correct_a_biased_judge(published):
    result = published.metric("biased_judge", "m")
    expected = compare_judged(*(JudgedArm.of(np.array(biased.sums[arm]).T) for arm in ARMS))
    assert (result.diff, result.se) == pytest.approx((expected.diff, expected.se))
    assert published.decision("biased_judge").decision == "inconclusive"
    assert published.decision("judged_win").decision == "ship"


def test_a_judge_without_labels_is_held(published):
    assert published.decision("biased_judge_alone").decision == "inconclusive"
    assert published.check("biased_judge_alone", "unchecked_judge").status == "hold"


def test_the_judges_bias_is_shown_by_arm(published):
    control, treatment = published.rows("judge_results", experiment="biased_judge")
    assert (control.agreement, control.bias) == (1, 0)
    assert treatment.bias_low < 0.2 < treatment.bias_high
    assert treatment.bias_low > 0
    assert "The judge against people" in (published.root / "reports/biased_judge.html").read_text()


@pytest.mark.parametrize(
    ("name", "cause"), [("judge_skips_failures", "has scored"), ("only_passes_labelled", "random")]
)
def test_grading_that_is_not_at_random_holds(published, name, cause):
    assert published.check(name, "grading").status == "hold"
    assert cause in published.check(name, "grading").detail


def test_shared_metrics_misspelt_columns_and_an_edit_after_results(tmp_path):
    s, project = Scenario("t"), Project(tmp_path)
    s.design(primary="shared", secondary=["cost"], metrics=None)
    s.design(name="misspelt_unit", logged_as="t", unit="acount")
    s.design(name="misspelt_shared", logged_as="t", secondary="tokens")
    s.design(name="narrowed", logged_as="t")
    s.clear_win(account="a")
    tokens = {"mean": {"from": "model_calls", "value": "input_tokenz"}, "better": "lower"}
    shared = {"shared": RESOLUTION, "cost": ratio("cost_usd"), "tokens": tokens}
    first = s.write(project, metrics=shared).command("run")
    errors = " ".join(first.err.split())
    assert first.code == 2
    assert re.search(r"misspelt_unit.yaml, line \d+, key unit: .* nearest name is account", errors)
    assert re.search(r"liftgate.yaml, line \d+, key metrics.tokens.mean.value: .* nearest name is input_tokens", errors)
    assert project.decision("t").decision == "ship"
    assert project.metric("t", "cost").role == "secondary"

    s.designs["narrowed"]["population"] = "account = 'a'"
    s.write(project, metrics=shared | {"shared": ratio({"sessions_without": ["handoff", "x"]}, "sessions")}).command(
        "run"
    )
    assert [project.check(name, "design_changed").status for name in ("t", "narrowed")] == ["hold", "hold"]


@pytest.mark.parametrize(
    ("metric", "key", "fix"),
    [
        ({"mean": {"from": "turns", "value": "(select 1)"}}, "mean.value", "subquery"),
        ({"mean": {"from": "turns"}}, "mean.value", "is missing"),
        ({"mean": {"from": "turn", "value": "x"}}, "mean.from", "'turns'"),
        ({"mean": {"from": "turns", "value": "x", "wher": "y"}}, "mean.wher", "Did you mean where?"),
        ({"mean": {"from": "turns", "value": "x", "where": "ts > 'soon'"}}, "mean.where", "not a time"),
        ({"mean": {"from": "turns", "value": "x", "after": "3d"}}, "mean.after", "longer `window`"),
        ({"numerator": {"from": "turns", "since": "first_exposure"}, "denominator": "turns"}, "denominator", "since"),
        ({"grader": "judge", "denominator": "turns"}, "denominator", "does not belong"),
    ],
)
def test_a_bad_measure_gets_its_line_its_key_and_the_fix(project, metric, key, fix):
    s = Scenario("t")
    s.design(metric | {"better": "higher"})
    problem = load_project(s.write(project).folder).problems["t"]
    assert re.search(rf"experiments/t.yaml, line \d+, key metrics.m.{key}: ", problem)
    assert fix in problem
