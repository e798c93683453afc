"""Judges of whole sessions, and `explain --themes`, against a scripted endpoint."""

import csv
import json
import re
from statistics import fmean

import pytest

from helpers.model_server import model_server
from helpers.planted import plant
from helpers.scenarios import ARMS, Scenario
from liftgate.design.project import load_project
from liftgate.evals.session import complete
from liftgate.evals.themes import ThemeJudge
from liftgate.progress import silently
from liftgate.workflows.themes import Read, _Search

pytestmark = pytest.mark.slow

SOLVED = "Was the problem solved?"
THEMES = {"The assistant mentions a currency.": "currency", "The user wants a refund.": "with refund", "Never.": "?!"}


def scripted(request):
    asked = json.loads(request["user"])
    if "A" in asked:
        return json.dumps(dict(zip(("first", "second", "third"), THEMES, strict=True)))
    if "answer" in asked:
        return json.dumps({"rationale": "", "score": 1})
    words = next((own for theme, own in THEMES.items() if theme in asked["scoring_criteria"]), None)
    score = words in asked["conversation"] if words else '"error"' not in asked["conversation"]
    return json.dumps({"rationale": "As it reads.", "score": int(score)})


@pytest.fixture
def server():
    with model_server(scripted) as own:
        yield own


def write(project, server, users, **keys):
    s = Scenario("t")
    sessions = plant(s, users, concurrency=8, **keys)
    s.write(project, judge={"model": "flash", "base_url": server.url})
    return s, sessions


def users_in(requests):
    return {user for request in requests for user in re.findall(r" for (u\d+)\.", request["user"])}


def test_a_session_is_graded_once_whole_and_blind(project, server):
    graders = {"solved": {"judge": SOLVED, "of": "session"}, "tone": {"judge": "Is it polite?"}}
    metrics = {name: {"grader": name, "better": "higher"} for name in graders}
    _, sessions = write(project, server, 100, graders=graders, metrics=metrics, primary="solved", guardrails={})
    judged = project.command("judge", "t")
    assert judged.code == 0, judged.err
    assert f"{len(sessions)} of {len(sessions)} sessions" in judged.out
    asked = [own for request in server.requests if "conversation" in (own := json.loads(request["user"]))]
    turns = sorted(own["conversation"].count('{"user"') for own in asked)
    assert turns == sorted(len(session["calls"]) for session in sessions)
    assert not any(word in json.dumps(asked) for word in (*ARMS, "handoff"))
    result = project.metric("t", "solved")
    solved = [fmean(not any(code for _, code in own["calls"]) for own in sessions if own["arm"] == arm) for arm in ARMS]
    assert [result.control_value, result.treatment_value] == pytest.approx(solved)
    assert project.check("t", "grading").status == "pass"

    count, sheet = len(server.requests), project.root / "sheet.csv"
    assert project.command("judge", "t").code == 0
    assert project.command("judge", "t", "--export", sheet, "--grader", "solved", "--sample", 5).code == 0
    with sheet.open(encoding="utf-8-sig") as file:
        assert [row["input"].startswith('{"user"') for row in csv.DictReader(file)] == [True] * 5
    assert len(server.requests) == count


def test_a_session_whose_window_is_open_waits(project, server):
    graders, metrics = {"solved": {"judge": SOLVED, "of": "session"}}, {"m": {"grader": "solved", "better": "higher"}}
    _, sessions = write(project, server, 40, graders=graders, metrics=metrics, guardrails={}, stopped="2026-03-03")
    assert project.command("judge", "t").code == 0
    assert len(server.requests) == sum(session["id"] != "s2" for session in sessions) < len(sessions)


def test_only_a_theme_that_other_users_confirm_is_reported(project, server):
    write(project, server, 1200)
    outcome = project.run().command("explain", "t", "--themes", "--sample", 250, "--json")
    assert outcome.code == 0, outcome.err
    (theme,) = (row for row in json.loads(outcome.out) if row["kind"] == "theme")
    assert (theme["value"], theme["control_value"]) == ("The assistant mentions a currency.", 0)
    assert theme["ci_low"] < 0.25 / 3 < theme["ci_high"]
    assert [row.value for row in project.rows("drivers", kind="theme")] == [theme["value"]]
    assert theme["value"] in (project.folder.reports / "t.html").read_text()
    for ids in theme["examples"]:
        where = "user_id = '{user_id}' and session_id = '{session_id}'".format(**ids)
        assert "currency" in project.command("conversations", "t", "--where", where).out
    proposing = [request for request in server.requests if '"A"' in request["user"]]
    grading = [request for request in server.requests if request not in proposing]
    assert (len(users_in(proposing)), len(users_in(grading)), len(grading)) == (32, 500, 1500)
    assert users_in(proposing).isdisjoint(users_in(grading))
    assert not any(arm in request["user"] for request in server.requests for arm in ARMS)

    # Each call costs 0.00055 USD, so this budget is too small to confirm anything. The earlier theme stays.
    server.requests.clear()
    outcome = project.command("explain", "t", "--themes", "--max-cost", 0.01)
    assert outcome.code == 0
    assert [row.value for row in project.rows("drivers", kind="theme")] == ["The assistant mentions a currency."]
    assert "reaches its cap" in outcome.err
    assert len(server.requests) < 30


def test_themes_that_were_paid_for_are_kept_when_the_budget_ends_before_a_later_arm(project, server):
    write(project, server, 2)
    loaded = load_project(project.folder)
    # Each call costs 0.00055 USD. The first treatment takes 2 readings and 3 grades of 40 conversations.
    judge = ThemeJudge(loaded, loaded.designs["t"], silently, max_cost=121.5 * 0.00055)
    said = {"control": "Hello", "second": "Which currency?", "third": "Hello"}
    reads = [[Read({"arm": arm}, text)] * 20 for arm, text in said.items()]
    search = _Search(judge, "t", list(said), 0.025, reads, reads)
    complete(judge, search.run)
    assert [driver.value for driver, _ in search.found.rows] == ["The assistant mentions a currency."]
    assert len(search.records) == 1
    assert "No themes were sought for third." in search.found.warnings[-1]


def test_a_score_from_elsewhere_may_name_its_session(project):
    s = Scenario("t")
    s.design({"grader": "csat", "better": "higher"}, unit="account")
    for number in range(400):
        for hours in (1, 1.5):
            s.turn(f"u{number}", ARMS[number % 2], hours, account=f"a{number}")
    s.write(project).run()

    def scores(numbers, hours, score):
        rows = (f"{s.id(f'u{number}')},s,csat,{s.at(hours)},{score(number)},note-{number}." for number in numbers)
        return "\n".join(["User ID,session_id,grader,ts,score,rationale", *rows])

    project.write("logs/scores/a.csv", scores(range(400), 3, lambda number: number % 4) + f"\n,s,csat,{s.at(3)},1,")
    result = project.run().metric("t", "m")
    assert (result.control_value, result.treatment_value) == (1, 2)
    assert [row.row_count for row in project.rows("data_quality")] == [1]
    project.write("logs/scores/b.csv", scores([0], 300, lambda _: 200))
    assert project.run().metric("t", "m").control_value == 2
    assert "csat 200" in project.command("conversations", "t", "--where", "score > 3").out

    for who in (("a1", "--unit", "account"), (s.id("u2"),)):
        assert project.command("forget", *who, "--yes").code == 0
    kept = (project.folder.logs / "scores/a.csv").read_text()
    assert [f"note-{number}." in kept for number in range(4)] == [True, False, False, True]
