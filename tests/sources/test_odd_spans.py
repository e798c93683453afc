"""Whatever spans arrive, a run can read them. What cannot be used is counted, and takes nothing else with it."""

import json
import random
from datetime import date

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from helpers.otlp import ingest_all, protobuf, receiving
from helpers.traces import CALL, configure, copied, copy_sources, line, root, span
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.logs.importers import documents, spans
from liftgate.sources.receiver import PROTOBUF

pytestmark = pytest.mark.slow
PROBLEMS = "select log, problem, sum(row_count) from raw.file_slots where problem is not null group by all"
USERS = "select user_id from raw.exposures join raw.users using (user_key) where problem is null"
WAYS = ("collect", "stored by a release", "path", "import")


def deliver(project, way, *lines, **settings):
    configure(project, traces=settings | ({"path": "traces"} if way == "path" else {}))
    if way == "collect":
        with receiving(project) as post:
            assert {post(text).status_code for text in lines} == {200}
    elif way == "import":
        outcome = project.command("import", "otel", project.write("a.jsonl", "".join(lines)))
        assert outcome.code == 0, outcome.err
    else:
        # Release 0edca54 stored these attributes as they came.
        project.write("traces/a" if way == "path" else "logs/traces/liftgate/20260302T09-a.jsonl", "".join(lines))


def columns(numbers):
    return {f"liftgate.c{number}": "x" for number in numbers}


@pytest.mark.parametrize("way", WAYS)
def test_each_odd_span_is_one_unusable_row(project, way):
    deliver(
        project,
        way,
        line(root("plain", 1, **{"liftgate.country": "se"}), span(2, 1, CALL | {"gen_ai.usage.cost": "0.5"})),
        line(root("cost", 2, **{"liftgate.Country": "no"}), span(2, 1, CALL | {"gen_ai.usage.cost": "n/a"}, trace=2)),
        line(root("time", 3), span(2, 1, CALL, trace=3) | {"endTimeUnixNano": str(2**64 - 1)}),
        line(root("collides", 4, **{"liftgate.User_ID": "other"})),
        line(root("twice", 5, **{"liftgate.country": "se", "liftgate.COUNTRY": "no"})),
        line(root("wide", 6, **columns(range(1100)))),
        line(root("unnamed", 7, **{"liftgate.\0": "x"})),
        line(root("agrees", 8, **{"liftgate.user_id": "agrees"})),
    )
    _, problems, users, costs = ingest_all(
        project, PROBLEMS, USERS, "select cost_usd from raw.model_calls where problem is null"
    )
    assert problems == [
        ("exposures", "a liftgate.NAME attribute has a name that is not printable text", 1),
        ("exposures", "the attribute liftgate.COUNTRY collides with the column country", 1),
        ("exposures", "the attribute liftgate.User_ID collides with the column user_id", 1),
        ("exposures", "the turn has over 900 liftgate.NAME attributes", 1),
        ("model_calls", "cost_usd is not a number", 1),
        ("model_calls", "ts is neither an ISO time nor an epoch number of the years 1980 to 2199", 1),
    ]
    assert (users, costs) == ([("agrees",), ("cost",), ("plain",), ("time",)], [(0.5,)])
    assert {("plain", "se"), ("cost", "no")} < set(copied(project, "exposures", "user_id", "country"))


def test_turns_with_a_thousand_columns_between_them_all_count(project):
    deliver(project, "collect", line(*(root(f"u{n}", n, **columns(range(n * 400, n * 400 + 400))) for n in (1, 2, 3))))
    assert ingest_all(project, PROBLEMS, USERS)[1:] == ([], [("u1",), ("u2",), ("u3",)])


def test_an_invocation_id_that_many_users_share_makes_their_turns_unusable(project):
    def turns(numbers, id_):
        roots = [root(f"u{n}", n, **{"liftgate.invocation_id": id_}) for n in numbers]
        return line(*roots, *(span(2, 1, CALL, trace=n) for n in numbers))

    deliver(project, "collect", turns(range(1, 10), "turn-1"), turns([20], "unique"))
    assert ingest_all(project, PROBLEMS)[1] == []
    deliver(
        project,
        "collect",
        line(span(1, None, {"user.id": "v", spans.INVOCATION[0]: "turn-1"}, trace=9999, second=9000)),
    )
    _, ((_, problem, count),), users = ingest_all(project, PROBLEMS, USERS)
    assert ("in many sessions" in problem, count, users) == (True, 9, [("u20",)])


def test_a_stored_line_may_be_longer_than_a_document(project, monkeypatch):
    monkeypatch.setattr(documents, "LARGEST_DOCUMENT", 100)
    turn = line(root("u"), span(2, 1, CALL))
    deliver(project, "stored by a release", turn, turn[:200])
    assert "not whole JSON: 1" in " ".join(copy_sources(project))
    assert copied(project, "model_calls", "input_tokens") == [(100,)]


@pytest.mark.parametrize("is_protobuf", [False, True])
def test_a_span_with_no_end_is_rejected_and_the_rest_is_stored(project, is_protobuf):
    configure(project)
    unended = span(3, 1, CALL)
    del unended["endTimeUnixNano"]
    body = line(root("u"), span(2, 1, CALL), unended, span(4, 1, CALL) | {"traceId": ""})
    with receiving(project) as post:
        answer = post(protobuf(body), PROTOBUF) if is_protobuf else post(body)
    if is_protobuf:
        partial = ExportTraceServiceResponse.FromString(answer.content).partial_success
        rejected, message = partial.rejected_spans, partial.error_message
    else:
        rejected, message = map(answer.json()["partialSuccess"].get, ("rejectedSpans", "errorMessage"))
    assert (answer.status_code, int(rejected), "an end" in message) == (200, 2, True)
    copy_sources(project)
    assert copied(project, "model_calls", "call_id") == [(f"{2:016x}",)]


def test_odd_values_in_other_formats(project):
    at = "2026-03-02 09:00:00"
    call = {"trace_id": "T", "user_id": "u", "start_time": at, "type": "GENERATION", "usage_details": {"input": 5}}
    rows = [call | {"id": 1, "total_cost": "free"}, call | {"id": 2, "end_time": "soon"}]
    rows += [call | {"id": 3, "usage_details": {"input": "many"}, "metadata": '{"cut'}]
    rows += [{"id": 4, "trace_id": "T", "timestamp": at, "name": "helpful", "value": "very"}]
    deliver(project, "path", json.dumps(rows), format="langfuse")
    _, problems, tokens = ingest_all(
        project, PROBLEMS, "select input_tokens from raw.model_calls where problem is null"
    )
    assert ([log for log, *_ in problems], tokens) == (["model_calls", "model_calls", "scores"], [(None,)])

    event = {"timestamp": at, "event_type": "LLM_RESPONSE", "user_id": "u", "invocation_id": "i"}
    rows = [event | {"content": {"usage": {"prompt": "many"}}}, event | {"timestamp": None}, event | {"content": "{"}]
    deliver(project, "path", json.dumps(rows), format="adk-events")
    warnings, users = ingest_all(project, USERS)
    assert (warnings, users) == (["In the traces: Passed over records that cannot be read: 1."], [("u",)])


NAMES = [
    *sorted(spans.READ),
    *(*spans.TEXTS, spans.LANGFUSE_USAGE, spans.LANGFUSE_MODEL, "input.value", "output.value", "error.type"),
    *(
        "gen_ai.input.messages",
        "gen_ai.output.messages",
        "gen_ai.prompt.0.content",
        "ai.response.text",
        "x.usage.token",
    ),
    *(f"liftgate.{name}" for column in LOG_COLUMNS["exposures"] for name in (column, column.upper(), f" {column}")),
    *(f"liftgate.{name}" for name in ("", " ", "_", "a.b", "a", "A", '"', "'", "\ud83d", "İ", "ß", "ss", "*", "c0")),
    *(f"liftgate.{name}" for name in ("file_id", "file_index", "filename", "line", "malformed", "liftgate_problem")),
]
VALUES = [
    *({"stringValue": text} for text in ("", " ", "x", "\0", "\ud83d", "9" * 5000, "²", "1e999", "-1", "nan", "1,5")),
    *({"stringValue": text} for text in ("chat", "execute_tool", "LLM", "TOOL", "{", '{"input": "x"}', "[" * 3000)),
    *({"stringValue": text} for text in ('[{"role": "user", "parts": 5}]', '{"input": NaN}', "03/04/2026", "4111" * 4)),
    *({"intValue": number} for number in (0, 7, "7", -1, 2**63, 10**400)),
    *({"doubleValue": number} for number in (1.5, 1e49, 1e308, float("nan"), float("inf"), "NaN")),
    *(
        {"boolValue": True},
        {"bytesValue": "/w=="},
        {},
        None,
        "bare",
        [1],
        {"arrayValue": {"values": [{"intValue": 1}]}},
    ),
    {"kvlistValue": {"values": [{"key": "input", "value": {"stringValue": "x"}}]}},
]
TIMES = [
    None,
    "",
    "0",
    "1",
    "-1",
    "soon",
    1.7e18,
    str(2**64 - 1),
    str(253402300799 * 10**9),
    str(-(6 * 10**19)),
    "9" * 30,
]
FIELDS = {
    "startTimeUnixNano": TIMES,
    "endTimeUnixNano": TIMES,
    "traceId": [None, "", "\ud83d", 5, "\0"],
    "spanId": [None, "", "\ud83d", [1]],
    "parentSpanId": [None, "\ud83d", {}],
    "name": [None, 5, "\ud83d", "execute_tool \ud83d", "call_llm", "embed"],
    "status": [None, "bad", {"code": 2}, {"code": []}],
    "events": [5, [None], [{"name": "exception"}]],
    "attributes": [None, 5, [5], [{}], [{"key": 5}], [{"key": []}]],
}


def odd_span(rng):
    trace, id_ = rng.randrange(2, 150), rng.randrange(1, 6)
    plain = rng.choice([root(f"u{trace}", trace), span(id_, rng.randrange(6), CALL, trace=trace)])
    plain["attributes"] += [{"key": rng.choice(NAMES), "value": rng.choice(VALUES)} for _ in range(rng.randrange(8))]
    return plain | {name: rng.choice(values) for name, values in FIELDS.items() if rng.random() < 0.02}


@pytest.mark.parametrize(
    ("way", "transcripts", "seed"), [("collect", True, 1), ("collect", False, 2), ("path", True, 3)]
)
def test_whatever_is_acknowledged_can_be_ingested(project, way, transcripts, seed):
    rng = random.Random(seed)
    lines = [line(*(odd_span(rng) for _ in range(50))) for _ in range(12)]
    deliver(project, way, *lines, line(root("sound"), span(2, 1, CALL)), transcripts=transcripts)
    joined = "raw.model_calls join raw.exposures using (invocation_key)"
    sound = f"select input_tokens from {joined} where invocation_id = '{1:032x}'"
    warnings, problems, users, calls = ingest_all(project, PROBLEMS, USERS, sound)
    assert (("sound",) in users, len(users) > 40, bool(problems), calls) == (True, True, True, [(100,)])
    assert "cannot be made into turns" not in " ".join(warnings).encode().decode()


@pytest.mark.end_to_end
def test_a_whole_run_reports_odd_spans(project):
    rng = random.Random(4)
    shared = [root(f"s{n}", n, **{"liftgate.invocation_id": "turn-1"}) for n in range(200, 212)]
    lines = [line(*(odd_span(rng) for _ in range(900))), line(*shared, span(2, 1, CALL, trace=200))]
    deliver(project, "collect", *lines, transcripts=True)
    cost = {"numerator": "cost_usd", "denominator": "sessions", "better": "lower"}
    design = {"kind": "online", "arms": {"control": 1, "treatment": 1}, "salt": "s", "outcome_window": "1h"}
    design |= {"start": date(2026, 3, 2), "end": date(2026, 3, 2), "metrics": {"cost": cost}}
    project.write("experiments/t.yaml", design | {"guardrails": {"cost": {"relative": 0.1}}})
    assert project.run().decision("t").decision != "ship"
    assert "cost_usd is not a number" in str(project.rows("data_quality"))
