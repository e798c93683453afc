"""The tables of rows that `liftgate sql` offers, and the columns of `user_sums` that CUPED reads."""

import json
import shutil
from datetime import UTC, date, datetime, timedelta

import duckdb
import pytest

from helpers.golden_sets import GoldenSet
from helpers.projects import Project
from helpers.scenarios import COST, PRICES, Scenario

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
    s.call(
        "Turn-A", 3 + 1.5 / 3600, call_id="Call 1", status="OK", temperature="0.5", zip="007", fate="odd", sdk="1.10"
    )
    s.call("Turn-A", 30, call_id="late", sdk="1.1")
    s.tool("Turn-A", 3, status="error", call_id="t1", arguments='{"amount": 20}', **{"it's a/b": 1})
    s.tool("delegated", 3.5, call_id="t2", user_id=s.id("ann"), session_id="Chat 2")
    s.turn("ann", "control", 3.4, "Chat 2", invocation_id="Turn-B", replied_at=s.at(3.4 + 4 / 3600))
    s.call("Turn-B", 3.4)
    said = {"invocation_id": "Turn-A", "ts": s.at(3), "language": "de"}
    s.logs["scores"] += [said | {"grader": "Judge", "score": 1.0}] * 2
    s.logs["transcripts"].append(said | {"input": "Hallo", "output": "Guten Tag"})
    s.turn("ann", "control", 4, "Chat 1", latency_ms=None, invocation_id=None)
    s.outcome("ann", "Refund", 6, "Chat 1", value=5.0)
    s.outcome("ann", "handoff", 5, "Chat 1")
    s.outcome("ann", "too_late", 28, "Chat 1", event_id="E-1", channel="mail")
    s.turn("ann", "control", 49, "still open")
    s.turn("unnamed", "treatment", 2, None, call={"model_version": "unpriced"})
    g = GoldenSet("golden", datetime.now(UTC).date() - timedelta(40))
    g.design()
    g.trial("v1", "old", output="expired")
    g.trial("v2", "new", 0.0, hours=24 * 35, output=LONG_TEXT, tools=["search"], seed=7)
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
            "past_sessions": "many",
            "tenure": "true",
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


@pytest.mark.parametrize(
    ("table", "sums"),
    [
        ("model_calls", "count(*) as model_calls, sum(input_tokens) as input_tokens"),
        ("tool_calls", "count(*) as tool_calls, count_if(not is_ok) as tool_errors"),
    ],
)
def test_the_calls_that_count_add_up_to_user_sums(shop, table, sums):
    names = [part.rpartition(" ")[2] for part in sums.split(", ")]
    counted = f"select arm, user_id, {sums} from {table} where experiment = 'shop' and fate = 'counted' group by all"
    expected = sql(shop, f"select arm, user_id, {', '.join(names)} from user_sums where {table} > 0 order by all")
    assert expected
    assert sql(shop, f"{counted} order by all") == expected


def test_a_call_has_its_ids_its_fate_and_every_further_column(shop):
    columns = "session_id, call_id, fate, status, temperature, zip, logged_fate, sdk"
    rows = sql(shop, f"select {columns} from model_calls where invocation_id = 'Turn-A' order by logged_at")
    assert [list(row.values()) for row in rows] == [
        ["Chat 1", "Call 1", "counted", "ok", 0.5, "007", "odd", "1.10"],
        ["Chat 1", "late", "after_window", None, None, None, None, "1.1"],
    ]


def test_a_sub_agents_call_is_in_the_turn_that_it_served(shop):
    rows = sql(shop, "select invocation_id, logged_invocation_id, fate from tool_calls where call_id = 't2'")
    assert rows == [{"invocation_id": "Turn-B", "logged_invocation_id": "delegated", "fate": "counted"}]


def test_a_tools_arguments_expire_and_its_other_columns_stay(shop, copy):
    query = """select arguments->>'amount' as amount, "it's a/b" as odd from tool_calls where call_id = 't1'"""
    assert sql(shop, query) == [{"amount": None, "odd": 1}]
    copy.write("liftgate.yaml", {"prices": PRICES})
    assert sql(copy.run(), query) == [{"amount": "20", "odd": 1}]
    assert sql(copy, "select input, output, language from transcripts") == [
        {"input": "Hallo", "output": "Guten Tag", "language": "de"}
    ]


def test_an_outcome_has_its_session_and_its_fate(shop):
    rows = sql(shop, "select arm, session_id, event, fate, channel from outcomes where event_id = 'E-1'")
    assert [list(row.values()) for row in rows] == [["Control", "Chat 1", "too_late", "after_window", "mail"]]


def test_a_score_that_was_delivered_twice_has_one_row(shop):
    rows = sql(shop, "select invocation_id, grader, score, language from scores where experiment = 'shop'")
    assert rows == [{"invocation_id": "Turn-A", "grader": "judge", "score": 1, "language": "de"}]


def test_trials_have_their_calls_and_their_further_columns(shop):
    query = "select arm, case_id, tool, fate, seed from tool_calls join trials using (arm, case_id, invocation_id)"
    assert sql(shop, query) == [{"arm": "v2", "case_id": "new", "tool": "search", "fate": "counted", "seed": 7}]


def test_a_latency_ends_at_the_reply(shop):
    assert sql(shop, "select latency_ms from turns where invocation_id = 'Turn-B'") == [{"latency_ms": 4000}]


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
    assert [row["fate"] for row in sql(project, "from model_calls order by logged_at")] == ["counted", "still_open"]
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


def test_text_expires_with_its_turn_wherever_it_is_logged(project):
    s = Scenario("t")
    s.design()
    turn = s.turn("ann", "control", input="My card is lost")
    late = {"invocation_id": turn, "ts": datetime.now(UTC), "grader": "judge", "score": 1.0}
    s.logs["scores"].append(late | {"rationale": "She said that her card is lost."})
    s.write(project, raw_text_days=30).run()
    assert sql(project, "select score, rationale from scores") == [{"score": 1, "rationale": None}]
    for table in ("sessions", "turns"):
        assert sql(project, f"select input from {table}") == [{"input": None}]
