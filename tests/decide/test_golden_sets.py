"""Recorded evaluation runs, through the whole pipeline."""

import random
from math import comb
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

from helpers.golden_sets import GoldenSet
from helpers.scenarios import World

world = World(GoldenSet)


def arm(published, name, which):
    return published.newest("arm_results", name, arm=which)


@world.scenario
def crashes(s):
    s.design(arms=["v1"], guardrails=None, min_pass_rate=0.7)
    for name, least in (("strict", 0.9), ("close", 0.78)):
        s.design(name=name, logged_as="crashes", arms="v1", guardrails=None, min_pass_rate=least)
    s.trials("v1", [1] * 80 + [0] * 10)
    for case in range(90, 100):
        s.trial("v1", case, 1 if case % 2 else None, status="timeout")


def test_crashes_stay_in_the_denominator_and_one_trial_a_case_gives_wilsons_interval(published):
    row = arm(published, "crashes", "v1")
    assert row.pass_rate == 0.8
    assert row.errors == 10
    assert (row.pass_ci_low, row.pass_ci_high) == pytest.approx(stats.binomtest(80, 100).proportion_ci(method="wilson"))


def test_one_arm_is_held_to_a_minimum(published):
    rows = [published.decision(name) for name in ("crashes", "strict", "close")]
    assert [row.decision for row in rows] == ["ship", "reject", "inconclusive"]
    # 1.96^2 * 0.78 * 0.22 / 0.02^2 is 1,648 cases.
    assert "about 1,548 more cases" in rows[2].reason


for name, cases, failing in (("falls", 30, 4), ("ten", 10, 0), ("many", 300, 0)):
    s = world.new(name)
    s.design()
    s.trials("v1", [1] * cases)
    s.trials("v2", [0] * failing + [1] * (cases - failing))


def test_small_golden_sets_and_all_pass_results(published):
    assert [published.decision(name).decision for name in ("falls", "ten", "many")] == ["inconclusive"] * 2 + ["ship"]
    assert "about 63 more cases would be enough to ship" in published.decision("ten").reason
    assert published.newest("winners", "ten").winner is None
    assert published.newest("winners", "falls").winner == "v1"
    assert published.newest("winners", "falls").runner_up == "v2"


for name, bad in (("judged", 2), ("misjudged", 10)):
    s = world.new(name)
    s.design(grader="Judge", guardrails={"pass_rate": {"absolute": 0.1}})
    for which in ("v1", "v2"):
        for case, run in enumerate(s.trials(which, [0] * 100)):
            s.grade(run, "judge", [None, 9][case % 2] if which == "v2" and case <= bad else 1)
            if case == 0:
                s.grade(run, "judge", 1, hours=24 * 9)


def test_a_judges_error_is_neither_a_pass_nor_a_failure(published):
    row, check = arm(published, "judged", "v2"), published.check("judged", "unscored_trials")
    assert row.pass_rate == 1
    assert row.unscored == 2
    assert row.errors == 0
    assert row.as_of == world.scenarios["judged"].day(0)
    assert check.status == "warn"
    assert check.value == 0.02
    assert "outside 0 to 1" in check.detail
    assert published.decision("misjudged").decision == "invalid"
    assert published.rows("arm_results", experiment="misjudged") == []


@world.scenario
def edited(s):
    s.design()
    s.trials("v1", [1] * 100, variant_digest="a", case_digest="c")
    s.trials("v2", [1] * 100, variant_digest="old", case_digest="c")
    s.trials("v2", [0] * 50 + [1] * 50, hours=30, variant_digest="new", case_digest="c")
    s.trial("v1", 99, 0, hours=31, variant_digest="a", case_digest="reworded")


def test_only_the_newest_digests_count(published):
    row = published.decision("edited")
    assert row.decision == "reject"
    assert row.as_of == edited.day(1)
    assert row.treatment_units == 99
    assert arm(published, "edited", "v2").trials == 99
    assert published.check("edited", "unpaired_cases").status == "warn"


@world.scenario
def unrun(s):
    s.design()
    s.design(name="unlogged")
    s.trials("v1", [1] * 50)


def test_old_passes_without_a_run_of_the_candidate_give_no_verdict(published):
    assert published.decision("unrun").decision == "invalid"
    assert "No trial of v2" in published.decision("unrun").reason
    assert published.command("gate", "unlogged").code == 2


rng = random.Random(3)
# Passed, latency, tokens and tools, by arm, case and trial.
RUNS = {
    which: [
        [
            (
                rng.random() < ease,
                rng.randrange(100, 900),
                rng.randrange(1, 5000),
                rng.choices(["a", "b", "b!"], k=case % 4),
            )
            for _ in range(rng.randint(3, 5))
        ]
        for case, ease in enumerate([0.1, 0.6, 1] * 10)
    ]
    for which in ("v1", "v2")
}


@world.scenario
def mixed(s):
    s.design()
    for which, cases in RUNS.items():
        for case, trials in enumerate(cases):
            for passed, latency_ms, tokens, tools in trials:
                s.trial(which.upper(), case, 0.7 if passed else 0.2, latency_ms=latency_ms, tokens=tokens, tools=tools)
    for rows in s.logs.values():
        rows += rows[::5]


def case_means(value):
    return [np.array([np.mean([value(*trial) for trial in trials]) for trials in cases]) for cases in RUNS.values()]


@pytest.mark.parametrize(
    ("metric", "value"),
    [
        ("pass_rate", lambda passed, *_: passed),
        ("mean_score", lambda passed, *_: 0.2 + passed / 2),
        ("latency_ms", lambda _, latency_ms, *__: latency_ms),
        ("tokens_per_trial", lambda _, __, tokens, ___: tokens + 100),
        ("cost_per_trial", lambda _, __, tokens, ___: (tokens * 0.3 + 250) / 1e6),
    ],
)
def test_metrics_are_paired_by_case(published, metric, value):
    (control, treatment), row = case_means(value), published.metric("mixed", metric)
    assert row.control_value == pytest.approx(control.mean())
    assert row.treatment_value == pytest.approx(treatment.mean())
    assert row.se == pytest.approx(stats.sem(treatment - control))
    if metric not in ("pass_rate", "mean_score"):
        assert (row.ci_low, row.ci_high) == pytest.approx(stats.ttest_rel(treatment, control).confidence_interval())


def test_tool_errors_pass_hat_and_flaky_cases(published):
    errors, calls = case_means(lambda *run: run[3].count("b!")), case_means(lambda *run: len(run[3]))
    assert published.metric("mixed", "tool_error_rate").treatment_value == pytest.approx(
        errors[1].sum() / calls[1].sum()
    )
    counts = [(sum(trial[0] for trial in trials), len(trials)) for trials in RUNS["v2"]]
    expected = np.mean([comb(passes, 3) / comb(trials, 3) for passes, trials in counts])
    assert published.newest("pass_hat_k", "mixed", arm="v2", k=3).pass_hat_k == pytest.approx(expected)
    assert arm(published, "mixed", "v2").flaky_cases == sum(0 < passes < trials for passes, trials in counts)
    assert published.check("mixed", "behaviour_shift").status == "pass"


CONTRACTS = {
    "requires": {"requires": "search"},
    "forbids": {"forbids": ["Delete"]},
    "order": {"order": ["search", "refund"]},
    "steps": {"max_steps": 2},
    "cost": {"max_cost_usd": 0.001},
    "time": {"max_latency_ms": 500},
    "matches": {"output_matches": "total"},
    "avoids": {"output_avoids": r"\d{16}"},
    "schema": {"output_schema": {"properties": {"total": {"type": "number", "minimum": 0}}, "required": ["total"]}},
}


@world.scenario
def rules(s):
    s.design(contracts=CONTRACTS)
    s.design(name="soft", logged_as="rules", contracts={n: c | {"severity": "soft"} for n, c in CONTRACTS.items()})
    good = {"tools": ["search", "refund"], "tokens": 100, "latency_ms": 100, "output": '{"total": 1}'}
    bad = [{"tools": []}, {"tools": ["search", "delete"]}, {"tools": ["refund", "search"]}, {"tools": ["search"] * 3}]
    bad += [{"tokens": 9000}, {"latency_ms": 501}, {"output": "none"}, {"output": '{"total": 4111111111111111}'}]
    bad += [{"output": '{"total": -1}'}]
    for case in range(100):
        s.trial("v1", case, **good)
        s.trial("v2", case, **good | (bad[case] if case < len(bad) else {}))


@world.scenario
def untraced(s):
    s.design(contracts={"safe": {"forbids": "delete"}}, guardrails=None)
    for which in ("v1", "v2"):
        s.trials(which, [1] * 5)


def test_a_hard_violation_rejects_and_soft_ones_are_a_metric(published):
    rows = {row.contract: row for row in published.rows("contract_results", experiment="rules", arm="v2")}
    assert {name: row.violations for name, row in rows.items()} == dict.fromkeys(CONTRACTS, 1) | {"schema": 2}
    assert [rows[name].example_case for name in list(CONTRACTS)[:8]] == list("01234567")
    assert published.decision("rules").decision == "reject"
    assert published.decision("soft").decision == "ship"
    row = published.metric("soft", "soft_violation_rate")
    assert row.control_value == pytest.approx(0)
    assert row.treatment_value == pytest.approx(0.09)


def test_a_contract_that_cannot_be_checked_does_not_pass(published):
    assert published.decision("untraced").decision == "inconclusive"
    assert "lack the calls" in published.decision("untraced").reason


@world.scenario
def dead(s):
    s.design()
    for which in ("v1", "v2"):
        s.trials(which, [1] * 100, status="success")


@world.scenario
def quick_death(s):
    s.design(primary="latency_ms", guardrails=None)
    s.trials("v1", [1] * 100, latency_ms=900)
    for case in range(100):
        s.trial("v2", case, latency_ms=1, status="ok" if case % 2 else "error")


@world.scenario
def one_id(s):
    s.design(grader="judge")
    for case in range(100):
        s.grade(s.trial("v1", case), "judge", 1)
        s.trial("v2", case, invocation_id=s.logs["trials"][-1]["invocation_id"])


@world.scenario
def undigested(s):
    s.design()
    s.trials("v1", [1] * 100)
    s.trials("v2", [1] * 100, variant_digest="old")
    s.trials("v2", [0] * 100, hours=50)


def test_crashes_shared_ids_and_old_digests_ship_nothing(published):
    found = [published.decision(name).decision for name in ("dead", "quick_death", "one_id", "undigested")]
    assert found == ["inconclusive", "inconclusive", "invalid", "reject"]
    assert "failed (success)" in published.decision("dead").reason


def test_junit(published, tmp_path):
    assert published.command("gate", "rules", "--junit", tmp_path / "out/junit.xml").code == 1
    root = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    failed = [case.get("name") for case in root.iter("testcase") if case.find("failure") is not None]
    assert failed == ["decision", "hard_contracts"]
    assert root.get("failures") == "2"


@world.scenario
def swapped(s):
    boundaries = {"steps": [0, 2], "refund.amount": [1, 500]}
    s.design(coverage={"tools": ["search", "escalate"], "models": ["flash", "pro"], "boundaries": boundaries})
    for case in range(12):
        for which, tool in (("v1", "search"), ("v2", "delete")):
            run = s.trial(which, case, tools=[tool], tokens=100)
            s.tool(run, 2, tool="refund", arguments=f'{{"amount": {case * 50 + 2}}}')
    # Two weeks of production, in the second of which the agent starts to retry a failing lookup.
    for user in range(140):
        day = 7000 // 24 + user // 10
        turn = s.turn(user, None, 24 * day + 1)
        for step, status in enumerate(["error", "ok"] if user >= 70 else ["ok"]):
            s.tool(turn, 24 * day + 1 + step / 100, tool="lookup", status=status)


def test_one_tool_replaced_by_another_is_a_shift_and_is_named(published):
    check = published.check("swapped", "behaviour_shift")
    assert check.status == "warn"
    assert "calls of delete (0 to 1.00)" in check.detail


def test_production_that_changes_between_weeks_is_noticed(published):
    (check,) = published.rows("production_checks")
    assert check.status == "warn"
    assert "calls of lookup (1.00 to 2.00)" in check.detail
    assert "behaved differently" in (published.root / "reports/index.html").read_text("utf-8")


def test_coverage_in_five_dimensions_and_what_only_production_does(published):
    found = {row.dimension: (row.covered, row.total) for row in published.rows("coverage", experiment="swapped")}
    assert found == {"tools": (3, 5), "paths": (2, 3), "states": (3, 10), "boundaries": (2, 4), "models": (1, 2)}
    gaps = {
        (row.dimension, row.item): row.production_share for row in published.rows("coverage_gaps", experiment="swapped")
    }
    assert gaps["tools", "lookup"] == 1
    assert gaps["paths", "lookup"] == 1
    assert gaps["tools", "escalate"] == 0
    assert gaps["states", "after lookup fails"] == pytest.approx(1 / 3)
    assert ("boundaries", "refund.amount at 1 or below") in gaps


@world.scenario
def flattered(s):
    """The arms are equally good, but the judge passes every answer of v2."""
    s.design(primary="mean_score", guardrails=None, grader="judge", trusted_grader="expert")
    s.design(name="naive", logged_as="flattered", primary="mean_score", guardrails=None, grader="judge")
    for which in ("v1", "v2"):
        for case, run in enumerate(s.trials(which, [None] * 200)):
            s.grade(run, "judge", 1 if which == "v2" else case % 2)
            if case < 60:
                s.grade(run, "expert", case % 2)


def test_a_biased_grader_is_measured_and_corrected(published):
    rows = {row.arm: row for row in published.query("from grader_results where experiment = 'flattered'")}
    assert [(rows[which].agreement, rows[which].kappa, rows[which].bias) for which in ("v1", "v2", None)] == [
        (1, 1, 0),
        (0.5, 0, 0.5),
        (0.75, 0.5, 0.25),
    ]
    assert published.decision("naive").decision == "ship"
    assert published.decision("flattered").decision == "inconclusive"
    assert published.metric("flattered", "mean_score").diff == pytest.approx(0)


@world.scenario
def stand_in(s):
    s.design(arms=["dear"], stand_ins={"dear": "cheap"}, guardrails=None, min_pass_rate=0.4)
    s.trials("cheap", [case % 10 < 5 for case in range(400)], tokens=1)
    s.trials("dear", [case % 10 < 6 for case in range(80)], tokens=80_000)


def test_a_cheap_model_stands_in_for_a_dear_one(published):
    assert arm(published, "stand_in", "dear").pass_rate == pytest.approx(0.6)
    assert published.decision("stand_in").decision == "ship"
    assert published.newest("run_mixes", "stand_in").recommended_share == pytest.approx(
        (0.09 / 0.15 * 250.3 / 24250) ** 0.5
    )


def test_the_page_has_scorecards_and_the_largest_disagreements_first(published):
    page = (published.root / "reports/falls.html").read_text("utf-8")
    assert "v1 has the higher mean score" in page
    assert page.index('data-kind="regression"') < page.index('data-kind="same"')


def test_trials_and_cases_in_text_files(project):
    design = {"kind": "offline", "arms": ["a", "b"], "guardrails": {"pass_rate": {"absolute": 0.05}}}
    for name, cases in {"t": "cases.csv", "y": "cases.yaml", "broken": "twice.jsonl"}.items():
        project.write(f"experiments/{name}.yaml", design | {"logged_as": "t", "cases": cases})
    project.write("cases.csv", '\ufeffID;Input Text;expected_output\r\n007;"Two;\nlines";4\r\n8;Other;\r\n')
    project.write("cases.yaml", "- {id: 007, input_text: Sum, expected_output: 4}\n")
    project.write("twice.jsonl", '{"id": 1, "input": "x"}\n' * 2)
    rows = [f"t,{which},{case},2026-03-02,1" for which in "ab" for case in ("007", "007", "8", "dropped")]
    project.write("logs/trials/runs.csv", "\n".join(["experiment,arm,case_id,ts,score", *rows]))
    outcome = project.command("run")
    assert outcome.code == 2
    assert "twice.jsonl, case 2" in outcome.err
    found = [(row.experiment, row.case_id, row.trials, row.input) for row in project.rows("case_results", arm="b")]
    assert found == [("t", "007", 2, "Two;\nlines"), ("t", "8", 1, "Other"), ("y", "007", 2, "Sum")]
