"""Production is watched, and can be asked questions, in a project with no design."""

import json

import pytest

from helpers.model_server import Raw, model_server
from helpers.production import METRICS, traffic
from helpers.projects import Project, assert_same_tables
from helpers.scenarios import Scenario, ratio

pytestmark = pytest.mark.slow

CHANGED_ON, DAYS = 23, 28
ODD = {
    "misspelt": ratio({"from": "turns", "where": "plam = 'pro'"}, "turns"),
    "retained": ratio({"from": "sessions", "since": "first_exposure", "after": "1h"}),
    "weekly": ratio({"from": "outcomes", "window": "7d"}, "sessions", "lower"),
    "capped": ratio("cost_usd", "users", "lower") | {"cap": {"value": 1.5}},
}


def checks(project):
    return {row.check_name: row for row in project.rows("production_checks")}


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    s, project = Scenario("t"), Project(tmp_path_factory.mktemp("production"))
    project.shares, project.day = traffic(s, DAYS, CHANGED_ON), s.day
    with model_server(lambda _: Raw(200)) as webhook:
        s.write(project, metrics=METRICS | ODD, webhook=webhook.url)
        project.before = checks(project.run("--as-of", s.day(CHANGED_ON)))
        project.first = checks(project.run("--as-of", s.day(CHANGED_ON + 1)))
        project.printed = project.command("run")
        project.told = json.dumps(webhook.requests)
    return s.write(project, metrics=METRICS | ODD)


def test_weekends_raise_no_alert(watched):
    assert [watched.before[name].status for name in ("thumbs_down", "cost", "p95", "capped")] == ["pass"] * 4


def test_the_first_bad_day_alerts_with_its_date_and_its_cause(watched):
    for found in (watched.first, checks(watched)):
        assert [found[name].status for name in ("thumbs_down", "p95", "cost")] == ["warn", "warn", "pass"]
        for name in ("thumbs_down", "p95"):
            assert f"since {watched.day(CHANGED_ON)}" in found[name].detail
            assert "model_version flash-2 went from 0.0% to 100.0%" in found[name].detail
    assert (watched.printed.code, "clearly worse" in watched.printed.err) == (0, True)


def test_the_webhook_is_told_once(watched):
    assert watched.told.count("thumbs_down has been clearly worse") == 1


def test_each_day_has_its_own_value(watched):
    rows = watched.rows("production_metrics", metric="thumbs_down")
    assert [row.value for row in rows] == pytest.approx(watched.shares[:-1])
    assert [row.day for row in rows if row.is_worse] == [watched.day(day) for day in range(CHANGED_ON, DAYS - 1)]
    assert watched.rows("production_metrics", metric="weekly")[-1].day == watched.day(DAYS - 8)
    assert max(row.value for row in watched.rows("production_metrics", metric="capped")) <= 1.5


def test_a_metric_that_cannot_be_watched_says_why(watched):
    found = checks(watched)
    assert {found[name].status for name in ("misspelt", "retained", "quality")} == {"skipped"}
    assert "plam" in found["misspelt"].detail
    assert "first exposure" in found["retained"].detail


def test_day_by_day_equals_a_rebuild(watched, tmp_path):
    s = Scenario("t")
    traffic(s, DAYS, CHANGED_ON)
    tables = ["production_checks", "production_metrics", "drivers"]
    assert_same_tables(watched.tables(tables), s.write(Project(tmp_path), metrics=METRICS | ODD).run().tables(tables))


def test_questions(watched):
    def asked(*arguments):
        outcome = watched.command(*arguments, "--json")
        assert outcome.code == 0, outcome.err
        assert watched.command(*arguments).code == 0
        return json.loads(outcome.out)

    main = asked("explain", "production", "thumbs_down")[0]
    assert (main["dimension"], main["value"], main["is_clear"]) == ("sessions.model_version", "flash-2", True)
    whole, *plans = asked("explore", "production", "--metric", "thumbs_down", "--by", "plan")
    assert whole["ci_low"] < whole["treatment_value"] == pytest.approx(sum(watched.shares[:-1]) / (DAYS - 1))
    assert sorted(row["segment"] for row in plans) == ["free", "pro"]
    found = asked("conversations", "production", "--where", f"{main['condition']} and event = 'thumbs_down'")
    assert {own["turns"][0]["output"] for own in found} == {"Bad."}
    assert asked("sql", "select count(*) as n from sessions where experiment = 'production'") == [
        {"n": 250 * (DAYS - 1)}
    ]


def test_a_judged_metric_is_watched_and_its_turns_become_cases(project):
    s = Scenario("t")
    traffic(s, 17, 14, 40)

    def grade(request):
        return json.dumps({"rationale": "As it reads.", "score": int("Good" in request["user"])})

    with model_server(grade) as server:
        settings = {"judge": {"model": "flash", "base_url": server.url}, "production": {"graded_turns_a_day": 40}}
        s.write(project, metrics={"quality": METRICS["quality"]}, **settings)
        assert project.command("judge", "production").code == 0
    assert len(server.requests) == 17 * 40
    assert checks(project)["quality"].status == "warn"
    project.write(
        "experiments/g.yaml", {"kind": "offline", "arms": ["a", "b"], "cases": "g.jsonl", "primary": "pass_rate"}
    )
    project.write("g.jsonl", '{"id": "first", "input_text": "Hello"}\n')
    assert project.command("cases", "g", "--from", "production", "--where", "score = 0", "--limit", 3).code == 0
    cases = map(json.loads, (project.root / "g.jsonl").read_text().splitlines()[1:])
    assert [case["observed"]["output"] for case in cases] == ["Bad."] * 3


def test_a_project_with_only_logs_can_be_asked(project):
    s = Scenario("t")
    traffic(s, 3, 9, 20)
    for log in ("exposures", "outcomes"):
        project.write(f"logs/{log}/t.parquet", [row | {"session_id": None} for row in s.logs[log]])
    asked = project.command("explore", "production", "--metric", "{numerator: turns, denominator: users}", "--json")
    assert json.loads(asked.out)[0]["treatment_value"] >= 1
    assert "only production is watched" in project.command("run").err


def test_a_design_named_production_keeps_its_name(project):
    s = Scenario("production")
    s.design()
    s.clear_win()
    (row,) = json.loads(s.write(project).run().command("explore", "production", "--json").out)
    assert row["diff"] == pytest.approx(0.2)


def test_a_log_that_stops_is_an_alert_and_no_improvement(project):
    s = Scenario("t")
    traffic(s, 16, 0)
    s.logs["outcomes"] = [row for row in s.logs["outcomes"] if row["ts"] < s.at(24 * 12)]
    s.designs["broken"] = {"kind": "online"}
    assert s.write(project, metrics={"thumbs_down": METRICS["thumbs_down"]}).command("run").code == 2
    found = checks(project)["thumbs_down"]
    assert (found.status, f"cannot be watched after {s.day(11)}" in found.detail) == ("warn", True)


@pytest.mark.parametrize(("changed_on", "stops_on"), [(11, 14), (0, 6)])
def test_neither_an_open_alert_nor_a_short_past_hides_a_log_that_stops(project, changed_on, stops_on):
    s = Scenario("t")
    traffic(s, stops_on + 5, changed_on, 600)
    s.logs["outcomes"] = [row for row in s.logs["outcomes"] if row["ts"] < s.at(24 * stops_on)]
    s.write(project, metrics={"thumbs_down": METRICS["thumbs_down"]}).run()
    found = checks(project)["thumbs_down"]
    assert (found.status, f"cannot be watched after {s.day(stops_on - 1)}" in found.detail) == ("warn", True)
    assert ("clearly worse since" in found.detail) == bool(changed_on)
