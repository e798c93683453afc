"""`sessions`, `turns` and `trials`, and the columns of `user_sums` that CUPED reads."""

import json
import shutil
from datetime import UTC, date, datetime, timedelta

import duckdb
import pytest

from helpers.golden_sets import GoldenSet
from helpers.projects import Project
from helpers.scenarios import COST, Scenario

pytestmark = pytest.mark.slow

SUMS = ("turns", "model_calls", "tool_calls", "tool_errors", "input_tokens", "output_tokens", "cost_usd")
LONG_TEXT = "word " * 2000 + "end"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    s = Scenario("shop")
    s.design(
        days=3,
        arms={"Control": 1, "Treatment": 1},
        others={"cost": COST},
        cuped={"days": 2, "columns": ["tenure"]},
        dimensions=["past_sessions"],
    )
    s.clear_win(20, tenure="2", past_sessions="some")
    s.turn("ann", None, -40, "before")
    s.turn("ann", None, -30, "also before")
    s.outcome("ann", "handoff", -29, "also before")
    s.tool(s.turn("ann", "control", 3, "Chat 1", invocation_id="Turn-A", tenure="true", past_sessions="many"), 3)
    s.call("Turn-A", 3 + 1.5 / 3600)
    s.tool("Turn-A", 3, status="error")
    s.turn("ann", "control", 4, "Chat 1", latency_ms=None, invocation_id=None)
    s.outcome("ann", "Refund", 6, "Chat 1", value=5.0)
    s.outcome("ann", "handoff", 5, "Chat 1")
    s.outcome("ann", "too_late", 28, "Chat 1")
    s.turn("ann", "control", 49, "still open")
    s.turn("unnamed", "treatment", 2, None, call={"model_version": "unpriced"})
    g = GoldenSet("golden", datetime.now(UTC).date() - timedelta(40))
    g.design()
    g.trial("v1", "old", output="expired")
    g.trial("v2", "new", 0.0, hours=24 * 35, output=LONG_TEXT)
    project = Project(tmp_path_factory.mktemp("shop [a=b]"))
    s.write(project)
    return g.write(project, raw_text_days=30).run()


@pytest.fixture
def copy(shop, tmp_path):
    return Project(shutil.copytree(shop.root, tmp_path / "copy"))


def sql(project, query):
    outcome = project.command("sql", query, "--format", "json")
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


def test_a_session_has_its_ids_times_sums_and_events(shop):
    assert sql(shop, "from sessions where session_id = 'Chat 1'") == [
        {
            "experiment": "shop",
            "arm": "Control",
            "user_id": "shop-ann",
            "unit_id": "shop-ann",
            "session_id": "Chat 1",
            "day": "2026-03-02",
            "started_at": "2026-03-02 03:00:00",
            "closed_at": "2026-03-03 03:00:00",
            "turns": 2,
            "unanswered_turns": 1,
            "model_calls": 1,
            "tool_calls": 1,
            "tool_errors": 1,
            "input_tokens": 1000,
            "output_tokens": 100,
            "cost_usd": pytest.approx(0.00055),
            "events": ["handoff", "refund"],
            "event_values": [None, 5.0],
        }
    ]


def test_a_turn_has_its_id_as_logged_and_its_latency(shop):
    turns = sql(shop, "select invocation_id, latency_ms from Turns where session_id = 'Chat 1' order by started_at")
    assert turns == [{"invocation_id": "Turn-A", "latency_ms": 1500}, {"invocation_id": None, "latency_ms": None}]


@pytest.mark.parametrize("rows", ["sessions", "(select *, 1 as turns from turns)"])
def test_the_rows_add_up_to_user_sums(shop, rows):
    sums = ", ".join(f"round(sum({name}), 9) as {name}" for name in SUMS)
    totals = f"select experiment, arm, user_id, {sums} from {{}} group by all order by all"
    expected = sql(shop, totals.format("user_sums"))
    assert len(expected) == 42
    assert sql(shop, totals.format(rows)) == expected


def test_trials_have_whole_texts_until_those_expire(shop):
    assert sql(shop, "select experiment, arm, case_id, score, output from trials order by arm") == [
        {"experiment": "golden", "arm": "v1", "case_id": "old", "score": 1, "output": None},
        {"experiment": "golden", "arm": "v2", "case_id": "new", "score": 0, "output": LONG_TEXT},
    ]


def test_user_sums_has_the_first_exposure_and_what_cuped_reads(shop):
    (ann,) = shop.rows("user_sums", user_id="shop-ann")
    assert ann.first_exposure_at.isoformat() == "2026-03-02T03:00:00"
    assert ann.past_sessions_without_handoff == 1
    assert ann.past_cost_usd == pytest.approx(0.0011)
    assert ann.cuped_tenure == 1


def test_a_dimension_keeps_its_name_from_a_column_of_history(shop):
    (ann,) = shop.rows("user_sums", user_id="shop-ann")
    assert ann.past_sessions == "many"
    assert ann.past_sessions_2 == 2


def test_an_open_session_is_left_out(project):
    s = Scenario("open")
    s.design(days=3)
    s.turn("u", "control", 1, "closed")
    s.turn("u", "control", 25, "open")
    s.write(project).run("--as-of", date(2026, 3, 3))
    assert sql(project, "select session_id, tool_calls from sessions") == [{"session_id": "closed", "tool_calls": None}]
    assert sql(project, "select session_id from turns") == [{"session_id": "closed"}]
    assert "no golden set" in project.command("sql", "from trials").err


def test_a_copy_gets_its_own_new_rows_while_an_analyst_has_the_old_ones_open(shop, copy):
    query = "from sessions where user_id = 'late'"
    assert sql(copy, query) == []
    late = {"user_id": "late", "ts": "2026-03-02T05:00:00Z", "experiment": "shop", "arm": "control"}
    copy.write("logs/exposures/late.jsonl", json.dumps(late))
    with duckdb.connect(copy.folder.published, read_only=True) as analyst:
        analyst.execute("from read_parquet(?)", [str(copy.root / ".liftgate/warehouse/sessions.parquet")])
        copy.run()
    assert len(sql(copy, query)) == 1
    assert sql(shop, query) == []


def test_rows_that_were_built_but_not_published_are_not_shown(copy):
    (copy.root / ".liftgate/warehouse/turns.parquet").unlink(missing_ok=True)
    (copy.root / "logs/outcomes/shop.parquet").unlink()
    copy.command("dbt", "ls", "-s", "turns")
    assert "Run `liftgate run`" in copy.command("sql", "from turns").err
    assert sql(copy.run(), "from turns")


def test_forget_leaves_no_extract_with_the_user(copy):
    assert sql(copy, "from sessions join turns using (user_id) where user_id = 'shop-ann'")
    assert copy.command("forget", "shop-ann", "--yes").code == 0
    assert list(copy.folder.state.rglob("*.parquet")) == []
