"""Nested fields, `computed`, `where`, further columns and the log of attributes."""

import json

import pyarrow as pa
import pytest

from helpers.ingestion import ingested, stored
from helpers.scenarios import Scenario
from liftgate.design.project import Project
from liftgate.errors import LiftgateError

TS = 1772445600
EVENTS = [
    {"who": {"userId": "a"}, "ts": TS, "event": "refund", "properties": {"Amount": 12.5, "order": {"kind": "x"}}},
    {"who": {"userId": "b"}, "ts": TS + 1, "event": "refund", "properties": {"Amount": None, "order": {"kind": "y"}}},
]


def in_cell(value):
    return '"' + json.dumps(value).replace('"', '""') + '"'


NESTED = {
    "a.jsonl": "\n".join(map(json.dumps, EVENTS)),
    "a.parquet": EVENTS,
    "text.parquet": [row | {"properties": json.dumps(row["properties"])} for row in EVENTS],
    "a.csv": "who,ts,event,properties\n"
    + "".join(f"{in_cell(row['who'])},{row['ts']},refund,{in_cell(row['properties'])}\n" for row in EVENTS),
    "flat.csv": f"who.userId,ts,event,properties.amount,properties.order.kind\n"
    f"a,{TS},refund,12.5,x\nb,{TS + 1},refund,,y",
}
MAPPING = {"user_id": "who.user_id", "value": "properties.amount", "event": "properties.order.kind"}


@pytest.mark.parametrize("name", NESTED)
def test_a_nested_field_can_be_mapped(project, name):
    rows = stored(project, "outcomes", "problem, event, value", {name: NESTED[name]}, columns=MAPPING)
    assert rows == [(None, "x", 12.5), (None, "y", None)]


def test_a_parquet_map_has_fields_too(project):
    properties = pa.array([[("amount", 3)]], pa.map_(pa.string(), pa.int64()))
    table = pa.table({"user_id": ["a"], "ts": [TS], "event": ["refund"], "properties": properties})
    assert stored(project, "outcomes", "value", {"a.parquet": table}, columns={"value": "properties.amount"}) == [(3,)]


def test_a_mapped_field_that_no_file_has_is_refused(project):
    with pytest.raises(LiftgateError, match=r"has no column properties\.total.*properties\.Amount"):
        stored(project, "outcomes", "value", {"a.parquet": EVENTS}, columns=MAPPING | {"value": "properties.total"})


SALES = f"user_id,ts,kind,cents,is_staff\na,{TS},Sale,1250,false\nb,{TS + 1},sale,n/a,true\nc,{TS + 2},view,9,\n"
KIND = {"event": "kind"}


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("not is_staff", [True, False, False]),
        ("is_staff is not true", [True, False, True]),
        ("kind = 'SALE'", [True, True, False]),
        ("event = 'SALE'", [True, True, False]),
        ("cents > 100", [True, False, False]),
        ("value > 1", [True, False, False]),
        ("ts > '2026-03-02 10:00:00'", [False, True, True]),
    ],
)
def test_where_marks_the_rows_that_it_leaves_out(project, where, kept):
    settings = {"columns": KIND, "where": where, "computed": {"value": "cents / 100"}}
    rows = stored(project, "outcomes", "problem", {"a.csv": SALES}, **settings)
    assert rows == [(None if one else "excluded",) for one in kept]


def test_a_row_that_is_left_out_need_not_be_usable(project):
    files = {"a.csv": "user_id,ts,event\n,soon,view\n"}
    assert stored(project, "outcomes", "problem", files, where="event <> 'view'") == [("excluded",)]


def test_where_does_not_hide_a_fault_in_what_it_reads(project):
    files = {"a.csv": "user_id,ts,event\na,soon,view\n"}
    ((problem,),) = stored(project, "outcomes", "problem", files, where="ts > '2026-01-01'")
    assert "neither an ISO time" in problem


def test_leaving_out_every_row_draws_a_warning(project):
    with ingested(project, "outcomes", {"a.csv": SALES}, columns=KIND, where="event = 'x'") as (_, report):
        assert "leaves out every row" in report.warnings[0]


def test_a_changed_expression_reads_the_files_again(project):
    stored(project, "outcomes", "value", {"a.csv": SALES}, columns=KIND, computed={"value": "cents"})
    assert stored(project, "outcomes", "value", {}, columns=KIND, computed={"value": "-cents"})[0] == (-1250,)


def test_a_computed_column_reads_earlier_ones_and_the_files_own(project):
    computed = {"euros": "value / 100", "value": "euros * 2 + value", "event": "'sale'"}
    files = {"a.csv": f"user_id;ts;value\na;{TS};1.250,5\n"}
    rows = stored(project, "outcomes", "event, value", files, computed=computed, decimal_separator=",")
    assert rows == [("sale", pytest.approx(1275.51))]


@pytest.mark.parametrize("ts", ["day || ' ' || clock", f"to_timestamp({TS})"])
def test_a_computed_time_is_the_same_instant_in_any_zone(project, ts):
    files = {"a.csv": "user_id,day,clock,event\na,2026-03-02,19:00,sale\n"}
    assert stored(project, "outcomes", "ts_us", files, computed={"ts": ts}, timezone="Asia/Tokyo") == [(TS * 10**6,)]


def test_a_file_with_nothing_to_compute_from_keeps_its_own_column(project):
    files = {"a.csv": f"user_id,ts,page\na,{TS},new\n", "b.csv": f"user_id,ts,arm\nb,{TS + 1},control\n"}
    computed = {"arm": "case page when 'old' then 'control' else 'treatment' end"}
    rows = stored(project, "exposures", "arm", files, computed=computed, constants={"experiment": "t"})
    assert rows == [("treatment",), ("control",)]


def test_a_filter_for_production_leaves_an_evaluations_calls_alone(project):
    call = {"invocation_id": "i", "ts": TS, "tool": "refund"}
    files = {"liftgate/a.parquet": [call], "a.parquet": [call | {"ts": TS + 1, "env": "test"}]}
    assert stored(project, "tool_calls", "problem", files, where="env = 'prod'") == [(None,), ("excluded",)]


def test_an_absent_status_is_ok(project):
    files = {"a.csv": f"invocation_id,ts,tool\ni,{TS},refund\n"}
    assert stored(project, "tool_calls", "problem", files, where="status = 'OK'") == [(None,)]


def test_a_column_that_no_file_has_is_refused_with_the_nearest_name(project):
    said = r"liftgate.yaml, line \d+, key logs.outcomes.where: .* is_stuff. The nearest name is is_staff."
    with pytest.raises(LiftgateError, match=said):
        stored(project, "outcomes", "problem", {"a.csv": SALES}, columns=KIND, where="not is_stuff")


@pytest.mark.parametrize("log", ["exposures", "model_calls", "tool_calls", "outcomes", "scores", "attributes"])
def test_each_live_log_keeps_the_further_columns_that_designs_read(project, monkeypatch, log):
    monkeypatch.setattr(Project, "attribute_names", lambda *_: ["tags", "properties.amount", "absent"])
    row = dict.fromkeys(("user_id", "experiment", "arm", "invocation_id", "tool", "event", "grader"), "a")
    files = {"a.parquet": [row | {"ts": TS, "properties": {"amount": 2.0}, "tags": ["x"]}]}
    assert stored(project, log, "problem, attributes", files) == [(None, [None, "2", '["x"]'])]


def test_asking_for_a_column_changes_no_rows_id(project, monkeypatch):
    before = stored(project, "outcomes", "row_key", {"a.csv": SALES}, columns=KIND)
    monkeypatch.setattr(Project, "attribute_names", lambda *_: ["cents"])
    assert stored(project, "outcomes", "row_key", {}, columns=KIND) == before


def test_a_fact_about_a_user_needs_no_time(project):
    files = {"a.csv": f"user_id,ts,plan\na,{TS},pro\nb,,free\n"}
    rows = stored(project, "attributes", "problem, ts_us, attributes", files, {"dimensions": ["plan"]})
    assert rows == [(None, TS * 10**6, ["pro"]), (None, None, ["free"])]


def test_a_further_column_beside_liftgates_own_files_draws_no_warning(project):
    row = {"user_id": "a", "ts": TS, "event": "sale"}
    files = {"liftgate/a.parquet": [row | {"session_id": None}], "a.parquet": [row | {"note": "x"}]}
    with ingested(project, "outcomes", files) as (_, report):
        assert report.warnings == []


def test_forget_reaches_attributes_and_nested_or_computed_ids(project):
    s = Scenario("t")
    s.design()
    s.write(project, logs={"outcomes": {"columns": MAPPING}, "attributes": {"computed": {"user_id": "lower(login)"}}})
    events = project.write("logs/outcomes/a.jsonl", NESTED["a.jsonl"])
    facts = project.write("logs/attributes/a.csv", "login,plan\nA,pro\nB,free\n")
    assert project.command("forget", "a", "--yes").code == 0
    assert facts.read_text() == "login,plan\nB,free\n"
    assert events.read_text() == json.dumps(EVENTS[1])


def test_expire_says_that_it_leaves_nested_text(project):
    s = Scenario("t")
    s.design()
    s.write(project, logs={"scores": {"columns": {"rationale": "verdict.why"}}}, raw_text_days=1)
    project.write("logs/scores/a.parquet", [{"invocation_id": "i", "grader": "g", "ts": TS, "verdict": {"why": "x"}}])
    outcome = project.command("expire", "--yes")
    assert "Text was left in verdict.why of scores" in outcome.out + outcome.err


def test_rows_that_are_left_out_neither_count_nor_are_unusable(project):
    s = Scenario("t")
    s.design()
    s.clear_win()
    staff = [row | {"user_id": f"staff-{row['user_id']}", "is_staff": True} for row in s.logs["exposures"]]
    users = len({row["user_id"] for row in staff})
    s.logs["exposures"] += staff
    s.write(project, logs={"exposures": {"where": "is_staff is not true"}})
    project.write("logs/attributes/a.csv", "user_id,plan\ncontrol-0-0,pro\n")
    project.run()
    assert len(project.rows("user_sums")) == users
    assert project.rows("data_quality") == []
    assert project.check("t", "rejected_rows").status == "pass"
