"""Traces that every run reads, in each form that they come in."""

import csv
import gzip
import io
import json

import pyarrow as pa
import pytest

from helpers.otlp import protobuf
from helpers.traces import CALL, NINE_O_CLOCK_NS, configure, copied, copies, copy_sources, line, root, span
from liftgate.errors import LiftgateError
from liftgate.logs.importers import documents

TURN = line(root("u"), span(2, 1, CALL))
TOKENS = ("input_tokens", "cached_tokens", "output_tokens")


def framed(message):
    return len(message).to_bytes(4) + message


def jaeger():
    def one(id_, tags, **more):
        times = {"startTime": NINE_O_CLOCK_NS // 1000, "duration": 10**6}
        listed = [{"key": key, "value": value} for key, value in tags.items()]
        return {"traceID": "1", "spanID": id_, "operationName": "step", "tags": listed, "processID": "p"} | times | more

    spans = [one("a", {"user.id": "u"}), one("b", CALL, references=[{"refType": "CHILD_OF", "spanID": "a"}])]
    test = [{"key": "liftgate.experiment", "value": "t"}, {"key": "liftgate.arm", "value": "control"}]
    return json.dumps({"data": [{"spans": spans, "processes": {"p": {"tags": test}}}], "errors": None}, indent=2)


FORMS = {
    "lines": ('\ufeff{"resourceMetrics": []}\r\n\r\n' + TURN + TURN[:50]).encode(),
    "indented": b"\n" + json.dumps(json.loads(TURN), indent=2).encode(),
    "list": f"[\n{TURN}]".encode(),
    "gzip": gzip.compress(TURN.encode()),
    "protobuf": protobuf(TURN),
    "protobuf in gzip": gzip.compress(protobuf(TURN)),
    "with lengths": framed(protobuf(TURN)) * 2 + framed(protobuf(TURN))[:20],
    "with lengths and zstd": framed(pa.compress(TURN.encode(), "zstd", asbytes=True)),
    "jaeger": jaeger().encode(),
}


def traced(project, files, **settings):
    configure(project, traces={"path": "traces"} | settings)
    for name, content in files.items():
        project.write(f"traces/{name}", content)
    return " ".join(copy_sources(project))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_turn(project, form):
    warnings = traced(project, {"spans": FORMS[form], "empty": "", "begun": TURN[:50]})
    assert copied(project, "exposures", "user_id", "arm", "invocation_id") == [("u", "control", f"{1:032x}")]
    assert copied(project, "model_calls", *TOKENS) == [(100, None, 7)]
    assert f"lines that are not whole JSON: {1 + (form == 'lines')}." in warnings


@pytest.mark.parametrize("form", ["indented", "jaeger"])
def test_a_large_document_is_streamed(project, monkeypatch, form):
    monkeypatch.setattr(documents, "LARGEST_DOCUMENT", 100)
    traced(project, {"spans.json": FORMS[form]})
    assert copied(project, "model_calls", *TOKENS) == [(100, None, 7)]


def test_a_trace_may_come_in_pieces_and_other_hours_are_left_alone(project):
    earlier = line(root("v", trace=2), span(2, 1, CALL, trace=2, second=-7200))
    assert "name no user" in traced(project, {"0": earlier, "1": line(span(2, 1, CALL, second=3700))})
    untouched = copies(project, "model_calls")[0]
    assert traced(project, {"2": line(root("u", **{"liftgate.country": "se"}), span(3, 2, CALL, second=3700))}) == ""
    assert copied(project, "model_calls", "call_id") == [(f"{n:016x}",) for n in (2, 3)]
    assert copied(project, "exposures", "user_id", "country") == [("u", "se"), ("v", None)]
    assert copies(project, "model_calls")[0] == untouched
    (project.root / "traces/2").unlink()
    copy_sources(project)
    assert copied(project, "exposures", "user_id") == [("v",)]


def test_missing_or_foreign_files_stop_the_run(project):
    with pytest.raises(LiftgateError, match="no file matches traces"):
        traced(project, {})
    with pytest.raises(LiftgateError, match=r"traces/a\.csv: is not a whole otel file"):
        traced(project, {"a.csv": "a,b\n1,2\n"})


def test_two_instrumentors_make_one_call_and_a_repeated_id_does_not(project):
    call = CALL | {"gen_ai.response.id": "r"}
    other = span(4, 1, call | {"gen_ai.usage.input_tokens": 200}, second=5)
    traced(project, {"a": line(root("u"), span(2, 1, call), span(3, 1, call | {"gen_ai.response.model": "m"}), other)})
    assert copied(project, "model_calls", "model_version", "input_tokens") == [("m", 100), (None, 200)]


def test_other_conventions_are_read_or_reported(project):
    usage = {"ai.usage.inputTokens": 90, "ai.usage.cachedInputTokens": 40, "ai.usage.outputTokens": 5}
    caller = {"ai.telemetry.metadata.userId": "u", "ai.telemetry.metadata.liftgate.arm": "control"}
    spans = [
        span(1, None, usage | caller, "ai.generateText"),
        span(2, 1, usage | {"ai.settings.maxOutputTokens": 9}, "ai.generateText.doGenerate"),
        span(3, 1, {"ai.toolCall.name": "lookup"}, "ai.toolCall"),
        span(4, None, {"gen_ai.operation.name": "embeddings", "gen_ai.usage.input_tokens": 8}, trace=2),
        span(5, None, CALL | {"gen_ai.operation.name": "invoke_agent"}, trace=3),
        span(6, None, {"acme.usage.tokens_in": 30}, trace=4),
    ]
    warnings = traced(project, {"a": line(*spans)}, experiment="t")
    assert copied(project, "model_calls", *TOKENS) == [(100, None, 7), (8, None, 0), (90, 40, 5), (None, None, None)]
    assert copied(project, "tool_calls", "tool") == [("lookup",)]
    assert copied(project, "exposures", "user_id", "experiment", "arm") == [("u", "t", "control")]
    assert "usage under acme.usage.tokens_in" in warnings


def test_a_turn_that_failed_before_any_call_counts(project):
    traced(project, {"a": line(root("u"), span(1, None, {"user.id": "only a page view"}, trace=2))})
    assert copied(project, "exposures", "user_id") == [("u",)]


def test_transcripts_are_kept_only_when_asked_for_and_redacted(project):
    asked = line(root("u", **{"input.value": "Mail a@example.com about ORD-1"}), span(2, 1, CALL))
    traced(project, {"a": asked})
    assert copied(project, "transcripts", "input") == []
    traced(project, {}, transcripts=True, redact=r"ORD-\d")
    ((text,),) = copied(project, "transcripts", "input")
    assert ("Mail" in text, "example.com" in text, "ORD" in text) == (True, False, False)


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), list({key: None for row in rows for key in row}))
    writer.writeheader()
    writer.writerows({key: json.dumps(v) if isinstance(v, dict) else v for key, v in row.items()} for row in rows)
    return text.getvalue()


@pytest.mark.parametrize("ending", ["json", "csv", "parquet"])
@pytest.mark.parametrize("is_enriched", [True, False])
def test_langfuse(project, ending, is_enriched):
    at, context = "2026-03-02 09:00:00.963000", {"user_id": "u", "metadata": {"experiment": "t", "arm": "control"}}
    usage = {"input": 60, "input_cached_tokens": 40, "output": 5, "output_reasoning_tokens": 2, "total": 107}
    usual = {"trace_id": "T", "start_time": at, "parent_observation_id": ""} | (context if is_enriched else {})
    call = usual | {"id": "g", "type": "GENERATION", "provided_model_name": "m", "total_cost": 0}
    observations = [
        call | {"updated_at": f"{at}1", "usage_details": usage, "end_time": at},
        call | {"updated_at": at, "usage_details": {}},
        usual | {"id": "x", "type": "TOOL", "name": "lookup", "level": "ERROR"},
    ]
    score = {"timestamp": at, "trace_id": "T", "name": "helpful", "value": 1, "data_type": "BOOLEAN", "source": "EVAL"}
    scores = [
        score | {"id": "1"},
        score | {"id": "2", "data_type": "CATEGORICAL"},
        score | {"id": "3", "trace_id": None},
    ]
    tables = {"observations_v2": observations, "scores": scores}
    tables |= {} if is_enriched else {"traces": [{"id": "T", "timestamp": at} | context]}
    write = {"json": json.dumps, "csv": as_csv, "parquet": list}[ending]
    files = {f"{name}/1.{ending}": write(rows) for name, rows in tables.items()} | {"manifests/1.json": '{"files": []}'}
    warnings = traced(project, files, format="langfuse")
    assert copied(project, "exposures", "user_id", "experiment", "arm", "invocation_id") == [("u", "t", "control", "T")]
    assert copied(project, "model_calls", *TOKENS, "cost_usd") == [(100, 40, 7, None)]
    assert copied(project, "tool_calls", "tool", "status") == [("lookup", "error")]
    assert copied(project, "scores", "invocation_id", "grader", "score") == [("T", "helpful", 1)]
    assert "categories or text: 1" in warnings
    assert "no single trace: 1" in warnings


def test_a_call_is_not_lost_to_another_inside_it_nor_doubled_by_a_second_instrumentor(project):
    def used(given, output):
        return CALL | {"gen_ai.usage.input_tokens": given, "gen_ai.usage.output_tokens": output}

    twin = {"openinference.span.kind": "LLM", "llm.token_count.prompt": 200, "llm.token_count.completion": 9}
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "lookup"}
    spans = [span(2, 1, used(3000, 50)), span(3, 2, used(200, 9)), span(4, 2, twin), span(5, 1, tool)]
    spans += [span(6, 5, tool | {"error.type": "timeout"}), span(7, 1, used(10, 1)), span(8, 1, used(10, 1))]
    agent = span(1, None, used(900, 9) | {"gen_ai.operation.name": "invoke_agent"}, trace=2)
    warnings = traced(project, {"a": line(root("u"), *spans, agent, span(2, 1, CALL, trace=2))})
    assert "more tokens than all the calls in their turn: 1" in warnings
    assert sorted(copied(project, "model_calls", "input_tokens")) == [(10,), (10,), (100,), (200,), (3000,)]
    assert copied(project, "tool_calls", "tool", "status") == [("lookup", "error")]


def test_one_trace_may_have_several_turns_users_and_experiments(project):
    other = {"liftgate.experiment": "other", "liftgate.arm": "b"}
    turns = [span(n, 1, {"liftgate.invocation_id": f"turn-{n}"}) for n in (2, 3)]
    batch = [span(n, 1, {"user.id": f"u{n}"} | other, trace=2) for n in (2, 3)]
    traced(
        project, {"a": line(root("u"), *turns, span(4, 2, CALL), span(5, 2, other), span(1, None, {}, trace=2), *batch)}
    )
    assert copied(project, "exposures", "user_id", "experiment") == [
        *[("u", "other"), ("u", "t"), ("u", "t")],
        *[("u2", "other"), ("u3", "other")],
    ]
    assert copied(project, "model_calls", "invocation_id") == [("turn-2",)]
