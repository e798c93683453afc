import json
import re
import shlex
from pathlib import Path

import pytest

from helpers.projects import Project, liftgate
from liftgate.simulate import judged_turns

pytestmark = pytest.mark.end_to_end

QUERIES = (Path(__file__).parents[2] / "docs/tables.md").read_text("utf-8")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("demo"))
    project.printed = liftgate("demo", "--project", project.root)
    assert project.printed.code == 0
    return project


def test_a_win_of_under_three_points_ships(demo):
    row, rate = demo.decision("triage_v2"), demo.metric("triage_v2", "resolution_rate")
    assert row.decision == "ship"
    assert row.control_units + row.treatment_units == 20_000
    assert rate.control_value == pytest.approx(0.61, abs=0.002)
    assert rate.diff == pytest.approx(0.027, abs=0.002)


def test_exposure_logged_after_the_call_loses_users_and_is_invalid(demo):
    row = demo.decision("streaming")
    assert row.decision == "invalid"
    assert demo.check("streaming", "srm").status == "fail"
    assert 1 - row.treatment_units / row.control_units == pytest.approx(0.04, abs=0.01)


def test_a_dear_win_is_rejected(demo):
    assert demo.decision("long_reasoning").decision == "reject"
    assert [demo.metric("long_reasoning", name).verdict for name in ("resolution_rate", "cost_per_session")] == [
        "better",
        "fail",
    ]


def test_labels_take_a_judges_bias_out_of_a_win(demo):
    assert demo.decision("grounded_replies").decision == "ship"
    quality = demo.metric("grounded_replies", "quality")
    control, treatment = demo.rows("judge_results", experiment="grounded_replies")
    assert control.labelled_turns + treatment.labelled_turns == judged_turns.LABELS
    assert control.bias_low < 0 < control.bias_high
    assert treatment.bias_low > 0
    assert quality.diff == pytest.approx(judged_turns.GAIN, abs=0.02)
    assert treatment.judge_value - control.judge_value > quality.diff + 0.04
    assert {demo.check("grounded_replies", name).status for name in ("grading", "unchecked_judge")} == {"pass"}


def test_an_aa_test_finds_nothing(demo):
    assert demo.decision("aa_check").decision == "inconclusive"
    checks = demo.rows("health_checks", experiment="aa_check")
    assert {row.status for row in checks} <= {"pass", "skipped", "warn"}
    assert {row.status for row in checks if row.as_of == checks[-1].as_of} == {"pass", "skipped"}


def test_a_ramp_ships_and_production_names_a_new_model(demo):
    assert demo.decision("short_answers").decision == "ship"
    assert len(demo.rows("phase_results", experiment="short_answers", metric="thumbs_down_rate")) == 3
    (alert,) = demo.rows("production_checks", check_name="thumbs_down_rate", status="warn")
    assert "since 2026-03-16" in alert.detail
    assert "flash-002" in alert.detail
    (dearer,) = demo.rows("production_checks", check_name="cost_per_session", status="warn")
    assert "where model_version is" not in dearer.detail


def test_the_terminal_shows_one_screen_and_progress_but_no_logs(demo):
    printed = " ".join(demo.printed.out.split())
    assert all(row.experiment in printed for row in demo.rows("latest_decisions"))
    assert demo.decision("long_reasoning").cause in printed
    assert len(demo.printed.out.splitlines()) < 30
    assert "Reading the logs" in demo.printed.err
    assert len(demo.printed.err.splitlines()) < 15


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["triage_v2"], 0),
        (["triage_v2", "--arm", "treatment"], 0),
        (["golden_refunds"], 0),
        (["long_reasoning"], 1),
        (["aa_check"], 3),
        (["streaming"], 4),
        (["triage_v2", "--arm", "control"], 2),
        (["triage"], 2),
        ([], 2),
    ],
)
def test_gate_exit_codes(demo, arguments, code):
    assert demo.command("gate", *arguments).code == code


def test_json_from_the_project_that_the_environment_names(demo, monkeypatch):
    monkeypatch.setenv("LIFTGATE_PROJECT", str(demo.root))
    expected = [vars(row) for row in demo.rows("latest_decisions")]
    assert json.loads(liftgate("run", "--json").out) == json.loads(json.dumps(expected, default=str))


def test_every_table_and_column_has_a_comment(demo):
    rows = demo.query(
        "select comment from duckdb_tables() union all select comment from duckdb_columns() where not internal"
    )
    assert len(rows) > 80
    assert all(row.comment and " " in row.comment for row in rows)


def test_the_demo_refuses_a_folder_that_holds_something_else(project):
    mine = project.write("experiments/triage_v2.yaml", "mine")
    outcome = liftgate("demo", "--project", project.root)
    assert outcome.code == 2
    assert mine.read_text() == "mine"
    assert "not a demo" in outcome.err


def test_the_worked_queries(demo):
    page = QUERIES.partition("## Which conversations failed?")[0]
    outcomes = [demo.command("sql", query, "--format", "json") for query in re.findall(r"```sql\n(.*?)```", page, re.S)]
    today, guardrails, failing, cuped, segments, changed, left_out = (json.loads(o.out) for o in outcomes)
    assert " ".join(row["decision"] for row in today) == "inconclusive reject ship ship reject ship ship invalid ship"
    assert [(row["experiment"], row["metric"]) for row in guardrails] == [
        ("cheaper_model", "failed_users"),
        ("long_reasoning", "cost_per_session"),
    ]
    assert [(row["experiment"], row["check_name"]) for row in failing] == [("streaming", "srm")]
    assert cuped[0]["metric"] == "resolution_rate"
    assert cuped[0]["variance_removed"] > 0.05
    assert len(segments) == 6
    assert sum(row["users"] for row in segments) == 20_000
    assert changed == left_out == []


def example(heading, language):
    return re.search(f"## {re.escape(heading)}.*?```{language}\n(.*?)```", QUERIES, re.S)[1]


def answer(demo, heading):
    return json.loads(demo.command("sql", example(heading, "sql"), "--format", "json").out)


def test_the_failed_conversations_are_those_that_the_rate_leaves_out(demo):
    failed = [row for row in answer(demo, "Which conversations failed?") if row["arm"] == "control"]
    sessions = sum(row.sessions for row in demo.rows("user_sums", experiment="triage_v2", arm="control"))
    assert 1 - len(failed) / sessions == pytest.approx(demo.metric("triage_v2", "resolution_rate").control_value)


def test_the_worked_p95_is_the_published_one(demo):
    published = demo.metric("triage_v2", "p95_turn_latency")
    worked = [row["p95_ms"] for row in answer(demo, "Where does the p95 come from?")]
    assert worked == [published.control_value, published.treatment_value]


def test_the_worked_cuped_estimate_is_the_published_one(demo):
    published = demo.metric("triage_v2", "resolution_rate")
    (worked,) = answer(demo, "Where does the CUPED estimate come from?")
    assert published.diff != pytest.approx(published.raw_diff)
    assert worked["raw_diff"] == pytest.approx(published.raw_diff, rel=1e-9)
    assert worked["diff"] == pytest.approx(published.diff, rel=1e-9)


def test_another_client_reads_the_sessions(demo, monkeypatch, capsys):
    monkeypatch.chdir(demo.root)
    assert liftgate(*shlex.split(example("Use another DuckDB client", "console"))[1:]).code == 0
    client = {}
    exec(example("Use another DuckDB client", "python"), client)
    client["connection"].close()
    sessions = sum(row.sessions for row in demo.rows("user_sums", experiment="triage_v2"))
    assert f"('triage_v2', {sessions})" in capsys.readouterr().out


def test_sql_prints_a_table_and_says_when_it_is_cut(demo):
    outcome = demo.command("sql", "select '[red]' || chr(27) as text, null as nothing, now() from user_sums")
    assert outcome.out.count("[red]\\x1b") == 200
    assert "--format csv" in outcome.err


@pytest.mark.parametrize(
    ("query", "cause"), [("delete from decisions", "read-only"), ("from decision", "decisions"), (" ", "empty")]
)
def test_sql_names_what_is_wrong_with_a_query(demo, query, cause):
    outcome = demo.command("sql", query)
    assert outcome.code == 2
    assert cause in outcome.err
