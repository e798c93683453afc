"""Files as people save them give the clean file's rows, or a reason."""

import gzip

import pytest

from helpers.scenarios import Scenario
from liftgate.design.project import load_project
from liftgate.errors import LiftgateError
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.sync import sync_log

CSV = "user_id,ts,event,value\n007,2026-03-02T10:00:00Z,refund,1234.5\né,2026-03-03T11:30:00Z,handoff,\n"
JSONL = (
    '{"user_id": "007", "ts": "2026-03-02T10:00:00Z", "event": "refund", "value": 1234.5}\n'
    '{"user_id": "é", "ts": "2026-03-03T11:30:00Z", "event": "handoff"}\n'
)
CLEAN = [("007", 1772445600_000000, "refund", 1234.5), ("é", 1772537400_000000, "handoff", None)]


def with_times(first, second, text=CSV):
    return text.replace("2026-03-02T10:00:00Z", first).replace("2026-03-03T11:30:00Z", second)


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
        ("a.json", f"[{JSONL.splitlines()[0]}]", {}, "one whole object a line"),
        ("a.xlsx", b"PK\x03\x04", {}, ".csv"),
    ],
    ids=["dates", "column", "mapping", "encoding", "open quote", "cut gzip", "long line", "array", "workbook"],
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


def test_invocation_ids_that_sessions_share_are_refused(project):
    s = Scenario("t")
    s.design()
    s.clear_win()
    for row in s.logs["exposures"] + s.logs["model_calls"]:
        row["invocation_id"] = "turn-1"
    outcome = s.write(project).command("run")
    assert outcome.code == 2
    assert "logs/exposures/t.parquet: one invocation_id is in 400 sessions" in outcome.err
