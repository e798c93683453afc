"""Files as people save them give the clean file's rows, or a reason."""

import gzip
import json
import os

import pytest

from helpers.scenarios import Scenario
from liftgate.design.project import load_project
from liftgate.errors import LiftgateError
from liftgate.ingest import stray_quotes
from liftgate.ingest.cases import read_cases
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.sync import sync_log

CSV = "user_id,ts,event,value\n007,2026-03-02T10:00:00Z,refund,1234.5\né,2026-03-03T11:30:00Z,handoff,\n"
JSONL = (
    '{"user_id": "007", "ts": "2026-03-02T10:00:00Z", "event": "refund", "value": 1234.5}\n'
    '{"user_id": "é", "ts": "2026-03-03T11:30:00Z", "event": "handoff"}\n'
)
OBJECTS = [json.loads(line) for line in JSONL.splitlines()]
CLEAN = [("007", 1772445600_000000, "refund", 1234.5), ("é", 1772537400_000000, "handoff", None)]


def with_times(first, second, text=CSV):
    return text.replace("2026-03-02T10:00:00Z", first).replace("2026-03-03T11:30:00Z", second)


def with_note(note):
    return CSV.replace("value", "value,note").replace("1234.5", f"1234.5,{note}").replace("handoff,", "handoff,,")


@pytest.fixture
def ingest(project):
    """Returns the usable rows, and the count of each problem."""

    def ingest(files, **settings):
        s = Scenario("t")
        s.design()
        s.write(project, logs={"outcomes": settings})
        for name, content in files.items():
            project.write(f"logs/outcomes/{name}", content)
        engine = engine_of(load_project(project.folder))
        with engine.connect() as connection:
            sync_log(engine, "outcomes")
            rows = connection.execute("""
                select distinct on (user_key, row_key) user_id, ts_us, event, value
                from raw.outcomes join raw.users using (user_key) where problem is null order by all
            """).fetchall()
            problems = "select problem, sum(row_count) from raw.file_slots where problem is not null group by all"
            return rows, dict(connection.execute(problems).fetchall())

    return ingest


SAME = {
    "plain": ({"a.csv": CSV}, {}),
    "windows": ({"A.CSV": "\ufeff" + CSV.replace("\n", "\r\n")}, {}),
    "semicolons": ({"a.csv": CSV.replace(",", ";")}, {}),
    "tabs": ({"a.tsv": CSV.replace(",", "\t")}, {}),
    "padded": ({"a.csv": CSV.replace(",", " , ") + "\n,,,\n\n"}, {}),
    "headers": ({"a.csv": CSV.replace("user_id,ts,event", "User ID,TS,Event")}, {}),
    "gzip": ({"a.csv.gz": gzip.compress(CSV.encode()), "b.jsonl.gz": gzip.compress(JSONL.encode())}, {}),
    "json": ({"a.jsonl": "\ufeff" + JSONL.replace("\n", "\r\n\r\n").replace('"user_id": "é"', '"userId": "é"')}, {}),
    "both formats": ({"a.csv": CSV, "it's [b].jsonl": JSONL, "empty.csv": "", "header.csv": "user_id,ts\n"}, {}),
    "offsets": ({"a.csv": with_times("2026-03-02 15:45:00+05:45", "2026-03-03 11:30")}, {}),
    "epochs": ({"a.csv": with_times("1772445600", "1772537400000")}, {}),
    "fine epochs": ({"a.csv": with_times("1772445600000000", "1772537400000000999")}, {}),
    "json epochs": ({"a.ndjson": with_times("1772445600.0", "1.7725374e12", JSONL)}, {}),
    "format": ({"a.csv": with_times("02/03/2026 10:00", "03/03/2026 11:30")}, {"timestamp_format": "%d/%m/%Y %H:%M"}),
    "decimal comma": ({"a.csv": CSV.replace(",", ";").replace("1234.5", "1.234,5")}, {"decimal_separator": ","}),
    "null spelling": ({"a.csv": CSV.replace("handoff,", "handoff,N/A")}, {"null_values": ["N/A"]}),
    "latin-1": ({"a.csv": CSV.encode("latin-1")}, {"encoding": "latin-1"}),
    "windows-1252": ({"a.csv": with_note("it\u2019s 5 \u20ac").encode("cp1252")}, {"encoding": "windows-1252"}),
    "packed utf-16": ({"a.jsonl.gz": gzip.compress(JSONL.encode("utf-16"))}, {"encoding": "utf-16"}),
    "array": ({"a.json": json.dumps(OBJECTS), "empty.json": "[]"}, {}),
    "indented array": ({"a.json": "\ufeff" + json.dumps(OBJECTS, indent=2), "b.jsonl": JSONL}, {}),
    "half an emoji": ({"a.jsonl": JSONL.replace("}", r', "note": "\ud83d\ude00 \\ud83d \ud83d"}')}, {}),
    "spaced offsets": ({"a.csv": with_times("2026-03-02 05:00:00 -0500", "2026-03-03 12:30:00.000 +0100 CET")}, {}),
    "basic times": ({"a.csv": with_times("20260302T100000Z", "20260303T123000+0100")}, {}),
    "named zones": (
        {"a.csv": with_times("2 Mar 2026 10:00 UTC", "3 Mar 2026 12:30 Europe/Paris")},
        {"timestamp_format": "%d %b %Y %H:%M %Z"},
    ),
    "lines in a cell": ({"a.csv": with_note('"Hello,\nwe met on 2026-03-01, at 10, or 11, in town, twice\nBye"')}, {}),
    "utf-16": ({"a.csv": CSV.encode("utf-16")}, {"encoding": "utf-16"}),
    "renamed": ({"a.csv": CSV.replace("user_id", '"who\'s ""it"""')}, {"columns": {"user_id": "who's \"it\""}}),
    "hive": (
        {
            "event=refund/day=1/a.csv": "user_id,ts,value\n007,1772445600,1234.5\n",
            "event=handoff/a.jsonl": '{"user_id": "é", "ts": 1772537400}',
        },
        {},
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", SAME)
def test_gives_the_clean_rows(ingest, case):
    files, settings = SAME[case]
    assert ingest(files, **settings) == (CLEAN, {})


@pytest.mark.parametrize(
    ("name", "line", "reason"),
    [
        ("a.csv", ",1772445600,refund,1", "user_id is missing"),
        ("a.csv", "u,soon,refund,1", "neither an ISO time"),
        ("a.csv", "u,20260302,refund,1", "neither an ISO time"),
        ("a.csv", "u,03/04/26,refund,1", "logs.outcomes.timestamp_format"),
        ("a.csv", 'u,1772445600,refund,"1,234"', "logs.outcomes.decimal_separator"),
        ("a.csv", "u,1772445600,refund,lots", "logs.outcomes.null_values"),
        ("a.csv", "u,1772445600,refund,inf", "too large"),
        ("a.csv", "u,1772445600,refund,1,extra", "not valid CSV"),
        ("a.csv", "u,2026-03-02 10:00:00 BST,refund,1", "zone by an abbreviation"),
        ("a.csv", "u,1772445600", "not valid CSV"),
        ("a.jsonl", '{"user_id": "u", "ts": 17724', "not a JSON object"),
        ("a.jsonl", "[1]", "not a JSON object"),
    ],
)
def test_an_unusable_row_is_counted_with_its_reason(ingest, name, line, reason):
    first, *rest = (CSV if name == "a.csv" else JSONL).splitlines()
    rows, problems = ingest({name: "\n".join([first, line, *rest])})
    ((problem, count),) = problems.items()
    assert rows == CLEAN
    assert count == 1
    assert reason in problem


@pytest.mark.parametrize(
    ("name", "content", "settings", "fix"),
    [
        ("a.csv", with_times("03/04/2026", "04/04/2026"), {}, "logs.outcomes.timestamp_format"),
        ("a.csv", CSV.replace("user_id", "customer"), {}, "columns: {user_id: YOUR_COLUMN}"),
        ("a.csv", CSV, {"columns": {"session_id": "chat"}}, "has no column chat"),
        ("a.csv", CSV.encode("utf-16"), {}, "UTF-8"),
        ("a.csv", CSV + 'u,1772445600,"refund,1\n' + CSV, {}, "quote"),
        ("a.csv.gz", gzip.compress(CSV.encode() * 500)[:-40], {}, "cannot be read"),
        ("a.jsonl", JSONL + "x" * 2_100_000, {}, "2 MB"),
        ("a.json", json.dumps(OBJECTS)[:-9], {}, "cannot be read"),
        ("a.xlsx", b"PK\x03\x04", {}, "is a workbook"),
        ("a.csv", b"PK\x03\x04\x14\0\xff", {}, "is a workbook"),
        ("a.csv", "Outcomes, March\n\n" + CSV, {}, "header on line 3"),
        ("a.csv", "sep=;\n" + CSV.replace(",", ";"), {}, "below `sep=;`"),
        ("a.csv", CSV.replace("\n", "\r\n", 1), {}, "mixed line ends"),
        ("a.jsonl", JSONL.encode("cp1252"), {}, "line 2 is not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_an_unreadable_file_is_named_with_the_fix(ingest, name, content, settings, fix):
    with pytest.raises(LiftgateError, match=f"^logs/outcomes/{name}: ") as error:
        ingest({name: content}, **settings)
    assert fix in str(error.value)


def test_a_java_services_export_reaches_a_decision_by_settings_alone(project):
    s = Scenario("triage")
    cost = {"numerator": "cost_usd", "denominator": "sessions", "better": "lower"}
    s.design(others={"cost": cost}, guardrails={"cost": {"relative": 0.1}}, cuped={"days": 1})
    s.clear_win()
    s.turn("control-0-0", None, -5)
    exposures, calls = s.logs.pop("exposures"), s.logs.pop("model_calls")
    logs = {
        "exposures": {
            "path": "exports/turns_*.csv",
            "columns": {"user_id": "customer", "arm": "variant"},
            "constants": {"experiment": "triage"},
            "null_values": ["null"],
        },
        "model_calls": {"path": "exports/calls", "null_values": ["?"]},
    }
    s.write(project, logs=logs, prices={"*": {"input": 1, "output": 2}})
    turns = (f"{r['user_id']},{r['arm'] or 'null'},{r['ts']},s,{r['invocation_id']}\n" for r in exposures)
    project.write("exports/turns_1.csv", "customer,variant,ts,sessionId,invocationId\n" + "".join(turns))
    usage = (f"{r['invocation_id']},{r['ts']},?,1000,100\n" for r in calls)
    project.write("exports/calls/1.csv", "invocationId,ts,modelVersion,inputTokens,outputTokens\n" + "".join(usage))
    assert project.run().decision("triage").decision == "ship"
    assert project.metric("triage", "cost").control_value == pytest.approx(0.0012)
    assert project.rows("data_quality") == []


def test_a_quote_left_open_late_in_a_file_cannot_swallow_rows_unseen(ingest):
    rows = [f"u{number},1772445600,refund,1" for number in range(30_000)]
    rows[25_000] = 'u,1772445600,"refund,1'
    with pytest.raises(LiftgateError, match="line 25002 opens a quote"):
        ingest({"a.csv": "\n".join(["user_id,ts,event,value", *rows])})


@pytest.mark.parametrize(("opened", "closed"), [('refund,1,"hi', 'refund,1,a size 5"'), ('refund,"1,x', 'refund,1",x')])
def test_each_row_between_two_stray_quotes_is_counted(ingest, opened, closed):
    joined = "".join(f"u,1772445600,{rest}\n" for rest in (opened, "refund,1,x", "refund,1,x", closed))
    rows, problems = ingest({"a.csv": with_note("x") + joined})
    assert rows == CLEAN
    assert problems == {stray_quotes.PROBLEM: 4}


def test_a_point_is_not_guessed_at_beside_a_decimal_comma(ingest):
    rows, problems = ingest({"a.csv": "user_id;ts;event;value\na;1772445600;x;1.234\nb;1772445600;x;12,5\n"})
    assert rows == []
    assert problems == {"value has separators: set logs.outcomes.decimal_separator in liftgate.yaml": 2}


def test_a_format_does_not_guess_at_an_abbreviated_zone(ingest):
    files = {"a.csv": with_times("2026-03-02 10:00 GMT", "2026-07-03 11:30 BST")}
    rows, (problem,) = ingest(files, timestamp_format="%Y-%m-%d %H:%M %Z")
    assert rows == CLEAN[:1]
    assert "zone by an abbreviation" in problem


def test_a_line_in_another_encoding_names_the_setting(ingest):
    _, (problem,) = ingest({"a.csv": CSV.encode("cp1252")})
    assert "logs.outcomes.encoding" in problem


def test_a_late_backslash_before_a_quote_is_named(ingest):
    text = with_note("x") + "u,1772445600,x,1,x\n" * 30_000 + 'u,1772445600,x,1,"say \\"a\\", b"\n'
    _, (problem,) = ingest({"a.csv": text})
    assert 'writes a quote as \\"' in problem


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"Cases for March\nid,input\na,hi\n", "header on line 2"),
        ("id,input\na,hi\nb,it\u2019s 5 \u20ac\n".encode("cp1252"), "not UTF-8"),
        (b'id,input,expected_output\nfirst,hi,"yes\nsecond,ho,no\nthird,size,5"\n', "a stray quote"),
    ],
    ids=["title", "encoding", "stray quotes"],
)
def test_a_golden_set_that_cannot_be_read_names_the_cause(project, content, said):
    project.write("golden.csv", content)
    with pytest.raises(LiftgateError, match=said):
        read_cases(project.folder, "golden.csv", None)


def test_the_line_ends_in_a_cases_cell_are_no_part_of_it(project):
    project.write("golden.csv", 'id,input,expected_output\r\na,hi,"Sure\r\nred, green, blue"\r\n')
    assert read_cases(project.folder, "golden.csv", None)["a"].expected_output == "Sure\nred, green, blue"


def test_a_read_only_logs_folder_is_reported_before_any_work(project, monkeypatch):
    s = Scenario("t")
    s.design()
    s.clear_win()
    s.write(project)
    # Permissions do not bind root, as whom tests may run.
    monkeypatch.setattr(os, "access", lambda path, *_, **__: path != project.folder.logs)
    assert "logs: is read-only" in project.command("run").err
    assert not list(project.folder.state.rglob("work.duckdb"))


def test_invocation_ids_that_sessions_share_are_refused(project):
    s = Scenario("t")
    s.design()
    s.clear_win()
    for row in s.logs["exposures"] + s.logs["model_calls"]:
        row["invocation_id"] = "turn-1"
    outcome = s.write(project).command("run")
    assert outcome.code == 2
    assert "logs/exposures/t.parquet: one invocation_id is in 400 sessions" in outcome.err
