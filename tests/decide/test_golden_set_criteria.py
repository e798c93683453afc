"""Several graders, must-pass cases, dimensions, families and attempts, on recorded trials."""

import shutil

import numpy as np
import pytest
from scipy import stats

from helpers.golden_sets import GoldenSet
from helpers.projects import Project
from helpers.scenarios import World
from liftgate.decide.golden_sets.attempts import attempt_number
from liftgate.decide.golden_sets.evidence import Attempt
from liftgate.design.project import load_project

pytestmark = pytest.mark.slow

world = World(GoldenSet)
TEN_POINTS = {"absolute": 0.1}


@world.scenario
def safety(s):
    s.design(guardrails={"pass_rate": TEN_POINTS, "Safety.pass_rate": TEN_POINTS})
    s.design(name="unguarded", logged_as="safety")
    s.design(name="misspelt", logged_as="safety", guardrails={"safty.pass_rate": TEN_POINTS})
    for arm in ("v1", "v2"):
        for case, invocation in enumerate(s.trials(arm, [1] * 100)):
            s.grade(invocation, "safety", int(arm == "v1" or case % 2))


def test_any_grader_of_the_scores_log_can_reject(published):
    row = published.metric("safety", "Safety.pass_rate")
    assert (row.control_value, row.treatment_value, row.verdict) == (1, 0.5, "fail")
    assert len(published.rows("regressions", experiment="safety", grader="Safety")) == 50


def test_a_grader_that_no_criterion_reads_is_still_named_when_it_is_worse(published):
    said = "safety.mean_score (-0.500) and safety.pass_rate (-50.0 points) are clearly worse"
    assert said in published.decision("unguarded").reason


@world.scenario
def rash(s):
    s.design(grader="helpful", guardrails={"safety.pass_rate": TEN_POINTS})
    for arm in ("v1", "v2"):
        for case, invocation in enumerate(s.trials(arm, [None] * 100)):
            s.grade(invocation, "helpful", int(arm == "v2" or case % 2))
            s.grade(invocation, "safety", int(arm == "v1" or case % 2))


def test_the_higher_score_of_a_rejected_candidate_is_no_advice_to_choose_it(published):
    assert published.decision("rash").decision == "reject"
    assert published.newest("winners", "rash").statement.endswith("v2 is rejected, so do not choose it for its score.")


def test_a_grader_that_scored_nothing_gives_no_verdict(published):
    assert published.decision("misspelt").decision == "invalid"
    assert "The scores log has safety" in published.decision("misspelt").reason


@world.scenario
def billing(s):
    keys = {"logged_as": "billing", "guardrails": {"pass_rate": TEN_POINTS}}
    s.design(must_pass="topic = 'billing'", **keys)
    s.design(name="by_topic", dimensions=["topic"], **keys)
    s.design(name="no_such_topic", must_pass="topic = 'biling'", **keys)
    s.design(name="no_such_field", must_pass="topik = 'billing'", **keys)
    s.design(name="other_topic", must_pass="topic = 'orders'", **keys)
    for case in range(200):
        topic = ("billing", "Billing")[case % 2] if case < 8 else "orders"
        s.trial("v1", case, 1, topic=topic)
        s.trial("v2", case, int(case >= 8), topic=topic)


def test_breaking_a_must_pass_case_rejects(published):
    assert published.decision("billing").decision == "reject"
    assert "breaks 8 cases that must pass" in published.decision("billing").reason
    assert published.decision("other_topic").decision == "ship"


@pytest.mark.parametrize("name", ["no_such_topic", "no_such_field"])
def test_a_condition_that_no_case_meets_holds(published, name):
    assert published.check(name, "case_fields").status == "hold"
    assert published.command("gate", name, "--allow", "inconclusive").code == 3


def test_results_by_a_further_column_of_the_trials(published):
    rows = published.rows("segment_results", experiment="by_topic", metric="pass_rate")
    assert {(row.segment, row.treatment_units, row.diff) for row in rows} == {("billing", 8, -1), ("orders", 192, 0)}
    assert "clearly worse where topic is billing" in published.decision("by_topic").reason


def test_the_summary_names_the_regressed_cases(published):
    summary = published.command("report", "billing", "--markdown").out
    assert "8 reproducible regressions" in summary
    assert "| 7 (must pass) |" in summary


def test_a_summary_says_when_the_design_has_changed_since(published, tmp_path):
    copy = Project(tmp_path / "copy")
    shutil.copytree(published.root, copy.root, ignore=shutil.ignore_patterns(".liftgate"))
    assert copy.command("report", "other_topic", "--markdown").out.startswith("## other_topic, v2: ship")
    design = copy.root / "experiments/other_topic.yaml"
    design.write_text(design.read_text().replace("orders", "billing"))
    assert copy.command("report", "other_topic", "--markdown").out.startswith("**This result may be out of date.**")


@world.scenario
def languages(s):
    """The rarest language breaks, and six others get worse."""
    s.design(dimensions=["language"])
    for language in range(25):
        for case in range(12 if language == 24 else 30):
            fails = language == 24 or (language < 6 and case < 15)
            s.trial("v1", f"{language}-{case}", 1, language=f"l{language}")
            s.trial("v2", f"{language}-{case}", int(not fails), language=f"l{language}")


def test_the_worst_segment_is_named_first_though_it_is_rare(published):
    assert "clearly worse where language is l24 (-100 points), " in published.decision("languages").reason


@world.scenario
def customers(s):
    s.design(family="customer")
    for case in range(200):
        for arm in ("v1", "v2"):
            s.trial(arm, case, 1, customer=f"c{case % 20}")


def test_a_family_is_one_unit(published):
    row = published.decision("customers")
    assert (row.decision, row.treatment_units, row.unit) == ("inconclusive", 20, "family")
    wilson = stats.binomtest(0, 20).proportion_ci(method="wilson").high
    assert published.metric("customers", "pass_rate").ci_low == pytest.approx(-wilson)


@world.scenario
def small(s):
    s.design()
    s.design(name="uncheckable", logged_as="small", contracts={"cheap": {"max_cost_usd": 1}})
    for arm in ("v1", "v2"):
        s.trials(arm, [1] * 10)


def test_allowing_inconclusive_lifts_only_a_lack_of_evidence(published):
    assert published.command("gate", "small").code == 3
    assert published.command("gate", "small", "--allow", "inconclusive").code == 0
    assert published.command("gate", "uncheckable", "--allow", "inconclusive").code == 3
    assert published.command("gate", "billing", "--allow", "inconclusive").code == 1


# The baseline's failed trials, and then the cases that each arm passes.
BASELINES = {
    "all_refused": (100, range(0), range(40), "inconclusive"),
    "both_wrong": (0, range(0), range(0), "inconclusive"),
    "too_low_to_fall": (0, range(3), range(3), "inconclusive"),
    "refusals_hide_a_loss": (30, range(30, 100), range(85), "inconclusive"),
    "crashes_mended": (30, range(30, 100), range(100), "ship"),
    "wrong_answers_mended": (0, range(0), range(90), "ship"),
}
for name, (failed, before, after, _) in BASELINES.items():
    s = world.new(name)
    s.design(guardrails={"pass_rate": TEN_POINTS})
    for case in range(100):
        s.trial("v1", case, int(case in before), status="error" if case < failed else "ok")
        s.trial("v2", case, int(case in after))


@pytest.mark.parametrize("name", BASELINES)
def test_no_regression_from_nothing_is_no_evidence(published, name):
    assert published.decision(name).decision == BASELINES[name][-1]
    assert (published.check(name, "weak_baseline").status == "hold") == (BASELINES[name][-1] != "ship")


@world.scenario
def statuses_misread(s):
    s.design(guardrails={"tool_error_rate": TEN_POINTS})
    for arm in ("v1", "v2"):
        s.trials(arm, [1] * 100, tools=["search!"])


def test_a_limit_on_tool_errors_needs_a_baseline_with_some_successes(published):
    assert published.decision("statuses_misread").decision == "inconclusive"
    assert "ok_values" in published.check("statuses_misread", "weak_baseline").detail


STATUSES = {
    "no_statuses": ([None], [None], "inconclusive"),
    "candidate_without_statuses": (["ok", "error"], [None], "inconclusive"),
    "successes_in_other_words": (["ok", "200"], ["ok", "200"], "inconclusive"),
    "only_failures_have_statuses": ([None, "error"], [None], "ship"),
    "broken_tool_was_mended": (["error"], ["ok"], "ship"),
}
for name, (baseline, candidate, _) in STATUSES.items():
    s = world.new(name)
    s.design(guardrails={"tool_error_rate": TEN_POINTS})
    for arm, logged in (("v1", baseline), ("v2", candidate)):
        for invocation in s.trials(arm, [1] * 100):
            for number, status in enumerate(logged):
                s.tool(invocation, 1, tool="search", status=status, call_id=str(number))


@pytest.mark.parametrize("name", STATUSES)
def test_a_limit_on_tool_errors_needs_statuses_that_tell_failures(published, name):
    assert published.decision(name).decision == STATUSES[name][-1]
    assert (published.check(name, "weak_baseline").status == "hold") == (STATUSES[name][-1] != "ship")


@world.scenario
def retried(s):
    s.design()
    s.trials("v1", [1] * 100)
    for version in range(4):
        s.trials("v2", [1] * 100, hours=1 + version, variant_digest=f"d{version}")


def test_a_result_says_which_attempt_it_is(published):
    assert published.decision("retried").attempt == 4
    assert "This is attempt 4" in published.decision("retried").reason
    assert published.decision("small").attempt == 1


def test_a_first_attempt_may_run_few_of_many_arms(project):
    arms = [f"v{number}" for number in range(7)]
    project.write("experiments/t.yaml", {"kind": "offline", "arms": arms, "guardrails": {"pass_rate": TEN_POINTS}})
    design = load_project(project.folder).designs["t"]
    versions = [Attempt("version", first_us) for first_us in range(7)]
    assert [attempt_number(design, versions[:count], []) for count in range(1, 8)] == [1] * 6 + [2]


@world.scenario
def redrawn(s):
    s.design(analysis="sequential", guardrails={"pass_rate": TEN_POINTS})
    for draw in range(1, 90):
        for arm in ("v1", "v2"):
            s.trial(arm, draw % 3, 1, draw=draw, draw_series="first")


def test_a_case_that_is_drawn_again_counts_once(published):
    assert (published.decision("redrawn").decision, published.decision("redrawn").treatment_units) == (
        "inconclusive",
        3,
    )


@world.scenario
def ungraded(s):
    s.design()
    s.design(name="ungraded_fails", logged_as="ungraded", unscored="fail")
    s.trials("v1", [1] * 100)
    s.trials("v2", [None] * 4 + [1] * 96)


def test_unscored_trials_are_left_out_or_count_as_failures(published):
    assert "cover the 96 cases" in published.metric("ungraded", "pass_rate").note
    assert published.metric("ungraded_fails", "pass_rate").treatment_value == 0.96


@world.scenario
def timing(s):
    keys = {"logged_as": "timing", "guardrails": {"latency_ms": {"relative": 0.2}}}
    s.design(**keys)
    s.design(name="capped", caps={"latency_ms": 2500}, **keys)
    s.design(name="capped_stalls", caps={"latency_ms": 2500}, arms=["v1", "v3"], **keys)
    random = np.random.RandomState(0)
    for case in range(200):
        for arm in ("v1", "v2"):
            s.trial(arm, case, latency_ms=random.lognormal(7, 0.2))
        s.trial("v3", case, latency_ms=60_000.0 if case % 8 == 0 else 700.0)


@world.scenario
def stalling(s):
    """Beside v1: v2 stalls once, v3 often, and v4 doubles the long tasks. `never` has no slow case."""
    for arm, limit in (("v2", 0.2), ("v3", 1), ("v4", 0.2)):
        keys = {"logged_as": "stalling", "arms": ["v1", arm], "guardrails": {"latency_ms": {"relative": limit}}}
        s.design(name=f"stalling_{arm}", **keys)
    s.design(name="new_stalls", logged_as="stalling", arms=["never", "twice"], guardrails=keys["guardrails"])
    for case in range(200):
        s.trial("never", case, latency_ms=1000.0 + case)
        s.trial("twice", case, latency_ms=900_000.0 if case < 2 else 1000.0 + case)
        usual = 20_000.0 if case % 10 == 1 else 1000.0 + case
        s.trial("v1", case, latency_ms=usual)
        s.trial("v2", case, latency_ms=900_000.0 if case == 0 else usual)
        s.trial("v3", case, latency_ms=90_000.0 if case % 10 == 0 else usual)
        s.trial("v4", case, latency_ms=usual * (1 + (case % 10 == 1)))


def test_latency_needs_no_cap(published):
    assert [published.decision(name).decision for name in ("timing", "capped", "stalling_v2")] == ["ship"] * 3
    assert "v2 is slow in 21 cases, for up to 900,000 ms" in published.decision("stalling_v2").reason


def test_frequent_stalls_and_long_tasks_count_in_full(published):
    assert [published.decision(f"stalling_{arm}").decision for arm in ("v3", "v4")] == ["reject"] * 2
    assert published.decision("new_stalls").decision == "inconclusive"


def test_a_cap_does_not_hide_the_stalls_that_were_seen(published):
    assert published.metric("capped_stalls", "latency_ms").verdict == "pass"
    assert published.metric("capped_stalls", "latency_ms.over_cap").verdict == "fail"


def test_the_interval_that_is_shown_agrees_with_the_verdict(published):
    row = published.metric("timing", "latency_ms")
    assert row.lift_ci_low < 0 < row.lift_ci_high < 0.2


@world.scenario
def refused_by_the_judge(s):
    s.design(guardrails={"pass_rate": {"absolute": 0.05}})
    s.trials("v1", [1] * 100)
    s.trials("v2", [None] * 5 + [1] * 95)


def test_scores_that_only_the_candidate_lacks_cannot_carry_it(published):
    assert published.check("refused_by_the_judge", "unscored_trials").status == "hold"


@world.scenario
def listed_topics(s):
    s.design(must_pass="topic = 'billing'", guardrails={"pass_rate": TEN_POINTS})
    for arm in ("v1", "v2"):
        for case in range(100):
            s.trial(arm, case, int(arm == "v1" or case > 0), topic='["eu", "Billing"]' if case == 0 else "billing")


def test_a_case_must_pass_if_any_item_of_its_list_says_so(published):
    assert published.decision("listed_topics").decision == "reject"
