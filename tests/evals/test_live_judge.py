"""`liftgate judge` on a live test, against a scripted endpoint."""

import csv
import json
import os
import signal
import subprocess
import sys
from collections import Counter
from contextlib import closing
from datetime import date

import dagster as dg
import pyarrow.parquet as pq
import pytest

from helpers.model_server import Raw, model_server
from helpers.scenarios import ARMS, Scenario
from liftgate.design.project import load_project
from liftgate.logs.writer import read_rows
from liftgate.orchestration.definitions import build_definitions
from liftgate.progress import silently
from liftgate.warehouse.engines.choice import engine_of
from liftgate.workflows.judging import grade_turns, is_due, sample_size
from liftgate.workflows.labelling import export_turns

pytestmark = pytest.mark.slow

POLITE, CITED = "Is the reply polite?", "Does it cite a source?"
TURNS = 400


def by_the_text(request):
    """The tone's judge passes every long reply. Only the treatment's replies are long."""
    asked = json.loads(request["user"])
    words = ("polite", "long") if asked["scoring_criteria"] == POLITE else ("cited",)
    return json.dumps({"rationale": "As it reads.", "score": int(any(word in asked["answer"] for word in words))})


@pytest.fixture
def server():
    with model_server(lambda request: own.reply(request)) as own:
        own.reply = by_the_text
        yield own


def write(project, server, **keys):
    """Half of each arm's replies are polite. 20% of the control's cite a source, and 80% of the treatment's."""
    s = Scenario("t")
    graders = {"tone": {"judge": POLITE}, "citation": {"judge": CITED}}
    others = {"cites": {"grader": "citation", "better": "higher"}}
    s.design({"grader": "tone", "better": "higher"}, others=others, days=2, **{"graders": graders} | keys)
    for number in range(TURNS):
        arm, draw = ARMS[number % 2], number // 2
        turn = s.turn(f"u{number}", arm, 1 + 24 * (number >= TURNS / 2))
        words = ["polite"] * (draw % 2) + ["long"] * (number % 2) + ["cited"] * (draw % 5 < 1 + 3 * (number % 2))
        text = {"input": f"=question({number})", "output": " ".join(["A", *words, "reply."])}
        s.logs["transcripts"].append({"invocation_id": turn, "ts": s.at(1)} | text)
    s.logs["transcripts"].append({"invocation_id": s.turn("other", None), "ts": s.at(1), "input": "Not in the test."})
    s.write(project, judge={"model": "flash", "base_url": server.url}).share_parsed_models()
    return s


def asked(server):
    return [(one["input"], one["scoring_criteria"]) for one in (json.loads(r["user"]) for r in server.requests)]


def numbers(server):
    return {int(text[10:-1]) for text, _ in asked(server)}


def read_sheet(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill_in(blank, path, is_skipped=lambda _: False):
    rows = read_sheet(blank)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        for row in rows:
            score = int(("polite" if row["scoring_criteria"] == POLITE else "cited") in row["output"])
            writer.writerow(row | {"score": "" if is_skipped(row) else score})


def test_from_transcripts_to_a_corrected_decision(project, server):
    s, sheet = write(project, server, trusted_grader="human"), project.root / "sheet.csv"
    assert "800 of 800 scores" in " ".join(project.command("judge", "t").out.split())
    assert len(set(asked(server))) == len(server.requests) == 2 * TURNS
    assert not any(word in json.dumps(server.requests) for word in (*ARMS, "t-turn", "t-u1"))

    assert project.command("judge", "t", "--export", sheet, "--sample", 200).code == 0
    rows = read_sheet(sheet)
    assert Counter(row["scoring_criteria"] for row in rows) == {POLITE: 200, CITED: 200}
    assert all(row["input"].startswith("'=") and row["score"] == "" for row in rows)
    assert not any(word in sheet.read_text() for word in (*ARMS, "t-turn", "As it reads"))
    assert project.command("judge", "t", "--export", sheet).code == 2
    # People skip the replies that the judge gets wrong, which are all the treatment's.
    fill_in(sheet, skipping := project.root / "skipping.csv", lambda row: row["output"].startswith("A long"))
    assert "from one arm" in " ".join(project.command("judge", "t", "--labels", skipping).err.split())
    fill_in(sheet, sheet)
    assert project.command("judge", "t", "--labels", sheet).code == 0

    results = {(row.metric, row.arm): row for row in project.rows("judge_results")}
    assert results["m", "treatment"].judge_value == 1
    assert results["m", "treatment"].bias == pytest.approx(0.5, abs=0.15)
    # Each question has labels of its own.
    assert [results["cites", arm].agreement for arm in ARMS] == [1, 1]
    assert sum(results["cites", arm].labelled_turns for arm in ARMS) == 200
    assert project.metric("t", "m").diff == pytest.approx(0, abs=0.15)
    assert project.metric("t", "cites").diff == pytest.approx(0.6, abs=0.05)
    assert project.decision("t").decision == "inconclusive"

    export_turns(project.folder, "t", project.root / "more.csv", 1000, "tone", silently)
    more = {row["item"] for row in read_sheet(project.root / "more.csv")}
    assert len(more) == 200
    assert more.isdisjoint(row["item"] for row in rows)

    # A new rubric starts afresh. The old scores and labels stay in the log, and count for nothing.
    s.designs["t"]["graders"]["tone"]["judge"] = "Is the reply warm?"
    project.write("experiments/t.yaml", s.designs["t"])
    outcome = project.command("judge", "t", "--sample", 100)
    assert "another rubric or model" in " ".join(outcome.err.split())
    assert len(server.requests) == 2 * TURNS + 100
    tone = project.rows("judge_results", metric="m")
    assert (sum(row.judged_turns for row in tone), sum(row.labelled_turns for row in tone)) == (100, 0)
    assert sum(row.row_count for row in project.rows("row_fates", log="scores", fate="excluded")) == TURNS + 200
    assert project.check("t", "design_changed").status == "hold"
    assert "export a new sample" in " ".join(project.command("judge", "t", "--labels", sheet).err.split())


def test_the_sample_grows_as_a_prefix_and_nothing_is_paid_twice(project, server):
    s = write(project, server, concurrency=1)
    same_question = {"m": {"grader": "manners", "better": "higher"}}
    shared = {"logged_as": "t", "graders": {"manners": {"judge": POLITE}}, "metrics": same_question}
    project.write("experiments/twin.yaml", s.designs["t"] | shared)

    # A call costs 0.00055 USD.
    judged = grade_turns(project.folder, "t", silently, max_cost=0.00055 * 119.5)
    assert len(server.requests) == 120
    assert "reaches its cap" in judged.warnings[0]
    assert min(Counter((number % 2, number < TURNS / 2) for number in numbers(server)).values()) >= 8
    grade_turns(project.folder, "t", silently, sample=60)
    assert len(server.requests) == 120

    def killing(request):
        if len(server.requests) == 131:
            os.kill(child.pid, signal.SIGKILL)
        return by_the_text(request)

    server.reply = killing
    child = subprocess.Popen([sys.executable, "-m", "liftgate", "judge", "t", "--project", project.root])
    assert child.wait() == -signal.SIGKILL
    del server.requests[-1]
    server.reply = by_the_text
    assert "160 of 160 scores" in grade_turns(project.folder, "t", silently, sample=80).summary
    assert "80 of 80 scores" in grade_turns(project.folder, "twin", silently, sample=80).summary
    assert len(set(asked(server))) == len(server.requests) == 160

    project.write("liftgate.yaml", {"judge": {"model": "pro", "base_url": server.url}})
    assert "another rubric or model" in grade_turns(project.folder, "twin", silently, sample=5).warnings[0]
    assert len(server.requests) == 165


def test_a_failure_is_never_a_score_and_the_job_goes_on_from_there(project, server):
    write(project, server, graded_turns=20, concurrency=1)
    server.reply = lambda _: Raw(401)
    refused = project.command("judge", "t")
    assert (refused.code, "refused" in refused.err) == (2, True)
    replies = iter([Raw(400), "I cannot say.", '{"score": 7}', Raw(429, headers={"Retry-After": "0"})])
    server.reply = lambda request: next(replies, None) or by_the_text(request)
    assert "no score 2 times" in grade_turns(project.folder, "t", silently).warnings[0]
    assert len(read_rows(project.folder.own_rows("scores"))) == 38

    definitions = build_definitions(project.folder)
    assert definitions.resolve_schedule_def("daily_judge").default_status == dg.DefaultScheduleStatus.STOPPED
    config = {"ops": {"grade_live_turns": {"config": {"experiment": "t"}}}}
    assert definitions.resolve_job_def("judge").execute_in_process(config).success
    assert sum(row.row_count for row in project.rows("row_fates", log="scores", fate="counted")) == 40
    assert project.check("t", "unchecked_judge").status == "hold"


def test_a_daily_sample_keeps_pace_with_the_test(project, server):
    write(project, server, graded_turns=100)
    loaded, days = load_project(project.folder), [date(2026, 3, day) for day in (2, 3, 4, 20)]
    assert [sample_size(loaded.online["t"], day) for day in days[1:]] == [50, 100, 100]
    assert [is_due(loaded, "t", day) for day in days] == [False, True, True, False]


def test_open_sessions_are_graded_and_forget_and_expire_reach_the_sheet(project, server):
    s, sheet = (
        write(project, server, graders={"tone": {"judge": POLITE}}, stopped=date(2026, 3, 3)),
        project.root / "s.csv",
    )
    grade_turns(project.folder, "t", silently)
    assert numbers(server) == set(range(TURNS))
    export_turns(project.folder, "t", sheet, TURNS, None, silently)
    fill_in(sheet, sheet)
    assert project.command("forget", "t-u7", "--yes").code == 0
    assert len(read_sheet(sheet)) == TURNS - 1
    assert "question(7)" not in sheet.read_text()

    project.write("logs/transcripts/late.parquet", s.logs["transcripts"][7:8])
    project.write("logs/transcripts/broken.csv", "invocation_id,ts,input\nx,never,question(7)\n")
    project.write("liftgate.yaml", {"raw_text_days": 30, "judge": {"model": "pro", "base_url": server.url}})
    outcome = project.command("judge", "t")
    assert f"{TURNS - 1} turns in the sample is empty or has expired" in " ".join(outcome.err.split())
    assert "liftgate expire" in " ".join(outcome.err.split())
    assert len(server.requests) == TURNS
    assert "question" not in str(project.rows("data_quality"))

    with closing(engine_of(load_project(project.folder))) as engine:
        assert engine.rows("select 1 from raw.transcripts where problem is null and input = '=question(7)'") == []

    # A line whose time cannot be read keeps its text.
    (project.root / "logs/transcripts/broken.csv").unlink()
    assert project.command("expire", "--yes").code == 0
    assert {(row["input"], row["output"]) for row in read_sheet(sheet)} == {("", "")}
    assert {row["score"] for row in read_sheet(sheet)} == {"0", "1"}
    assert pq.read_table(project.root / "logs/transcripts/t.parquet")["output"].null_count == TURNS
    assert not any(b"question(" in path.read_bytes() for path in project.folder.state.rglob("*.duckdb"))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"graders": {"tnoe": {"judge": POLITE}}}, "is read by no metric"),
        ({"trusted_grader": "Tone"}, "is the trusted grader"),
        ({"graders": {"tone": {"pairwise": POLITE}}}, "unknown key"),
        ({"graders": {}}, "nothing for a judge to grade"),
    ],
)
def test_a_design_that_cannot_be_judged_says_why(project, server, keys, cause):
    write(project, server, **keys)
    outcome = project.command("judge", "t")
    assert outcome.code == 2
    assert cause in " ".join(outcome.err.split())
