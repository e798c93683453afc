"""Importers keep what a file shows, and leave out what Liftgate's own runner would."""

import json

import pytest

from helpers.projects import liftgate
from liftgate.logs.writer import read_rows

AT = "2026-03-02T10:00:00+00:00"
START_NS = 1_772_445_600 * 10**9
CHAT = {"gen_ai.operation.name": "chat", "gen_ai.response.model": "big"}
TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund"}


def imported(project, format_, *documents, name="file.json"):
    paths = [project.write(f"{number}-{name}", json.dumps(one)) for number, one in enumerate(documents)]
    outcome = liftgate("import", "--project", project.root, format_, *paths)
    assert outcome.code == 0, outcome.err
    return outcome.out


def logged(project, log, *columns):
    return sorted(
        (tuple(row.get(name) for name in columns) for row in read_rows(project.folder.own_rows(log))), key=str
    )


def span(id_, attributes, parent="root", seconds=(1, 2), **more):
    began, ended = (str(START_NS + int(at * 1e9)) for at in seconds)
    pairs = [{"key": key, "value": {"stringValue": str(value)}} for key, value in attributes.items()]
    ids = {"traceId": "t", "spanId": id_, "parentSpanId": parent}
    return ids | {"name": id_, "startTimeUnixNano": began, "endTimeUnixNano": ended, "attributes": pairs} | more


def trace(*spans, of_root=None):
    root = span("root", of_root or {"user.id": "u"}, "", (0, 9))
    return {"resourceSpans": [{"scopeSpans": [{"spans": [root, *spans]}]}]}


def usage(given, output, **more):
    counts = {"input_tokens": given, "output_tokens": output} | more
    return CHAT | {f"gen_ai.usage.{name}": count for name, count in counts.items()}


@pytest.mark.parametrize(
    ("result", "status"),
    [('{"isError": true}', "error"), ('{"isError": false}', "ok"), ('{"isError": true, "text": "cut sh', "error")],
)
def test_a_failure_in_a_tools_result_is_a_failure_and_its_text_is_not_kept(project, result, status):
    imported(project, "otel", trace(span("tool", TOOL | {"gen_ai.tool.call.result": result})))
    assert logged(project, "tool_calls", "status", "result") == [(status, None)]


def test_a_pause_for_approval_is_neither_a_call_nor_an_error(project):
    pause = {"status": {"code": 2, "message": "GraphInterrupt: approve?"}}
    imported(project, "otel", trace(span("paused", TOOL, **pause), span("resumed", TOOL, seconds=(5, 6))))
    assert logged(project, "tool_calls", "status") == [("ok",)]


@pytest.mark.parametrize(
    ("spans", "calls"),
    [
        ([span("a", usage(900, 50)), span("b", usage(900, 50), seconds=(1.002, 1.997))], [(900, 50)]),
        ([span("outer", usage(1400, 80), seconds=(0.99, 2.01)), span("a", usage(900, 50), "outer")], [(900, 50)]),
        ([span("a", usage(900, 50)), span("b", usage(900, 50), seconds=(1.002, 2.5))], [(900, 50)] * 2),
        ([span("a", usage(12_000, 50, cache_read_input_tokens=3000, total_tokens=15_050))], [(15_000, 50)]),
        ([span("a", usage(12_000, 50, cache_read_input_tokens=3000, total_tokens=12_050))], [(12_000, 50)]),
        ([span("a", {"llm.input_messages.90.message.role": "user"}, droppedAttributesCount=9)], [(None, None)]),
    ],
)
def test_each_call_counts_once_with_all_its_tokens(project, spans, calls):
    imported(project, "otel", trace(*spans))
    assert logged(project, "model_calls", "input_tokens", "output_tokens") == calls


def test_the_tier_is_kept_and_is_unknown_where_attributes_were_dropped(project):
    priority = span("a", usage(900, 50) | {"openai.response.service_tier": "priority"})
    imported(project, "otel", trace(priority, span("b", usage(70, 5), seconds=(3, 4), droppedAttributesCount=2)))
    assert logged(project, "model_calls", "service_tier") == [("priority",), ("unknown",)]


def test_the_names_of_ai_sdk_7_and_of_embeddings_are_read(project):
    embedding = {"openinference.span.kind": "EMBEDDING", "embedding.model_name": "small", "llm.token_count.prompt": 9}
    imported(project, "otel", trace(span("a", embedding), of_root={"ai.settings.context.userId": "u7"}))
    assert logged(project, "exposures", "user_id") == [("u7",)]
    assert logged(project, "model_calls", "model_version") == [("small",)]


def test_the_settings_reach_a_spans_attributes_but_never_its_text(project):
    where = "deployment.environment = 'prod' and input.value is null"
    project.write(
        "liftgate.yaml", {"logs": {"exposures": {"where": where}, "model_calls": {"computed": {"x": "app.step"}}}}
    )
    of_root = {"user.id": "u", "deployment.environment": "prod", "input.value": "private", "other": "unread"}
    imported(project, "otel", trace(span("a", usage(9, 5) | {"app.step": "plan"}), of_root=of_root))
    assert logged(project, "exposures", "deployment.environment", "input.value", "other") == [("prod", None, None)]
    assert logged(project, "model_calls", "app.step") == [("plan",)]


def test_a_trace_from_langfuses_page_is_read_with_a_score_for_each_step(project):
    steps = [
        {"id": id_, "traceId": "t", "type": "GENERATION", "name": id_, "startTime": AT, "endTime": AT, "model": "big"}
        | {"usageDetails": {"input": tokens, "output": 5}}
        for id_, tokens in (("answer", 900), ("suggest", 70))
    ]
    scores = [
        {"id": f"s{value}", "traceId": "t", "observationId": step["id"], "timestamp": AT, "name": "ok", "value": value}
        for value, step in enumerate(steps)
    ]
    page = {"trace": {"id": "t", "timestamp": AT, "userId": "u", "scores": scores}, "observations": steps}
    notice = project.write("DEPRECATION_NOTICE.txt", "This export will change.")
    assert (
        liftgate(
            "import", "--project", project.root, "langfuse", notice, project.write("t.json", json.dumps(page))
        ).code
        == 0
    )
    assert logged(project, "model_calls", "model_version", "input_tokens") == [("big", 70), ("big", 900)]
    assert logged(project, "scores", "score_id", "score") == [("answer", 0), ("suggest", 1)]


def promptfoo_result(prompt, case, **more):
    given = {"question": f"q{case}", "nonce": f"{prompt}{case}"}
    result = {"prompt": {"label": prompt}, "provider": {"id": "big"}, "testIdx": case, "vars": given}
    return result | {"success": True, "gradingResult": {"pass": True}} | more


def test_promptfoo_pairs_cases_despite_a_random_variable_and_leaves_out_what_the_provider_refused(project):
    crash = {"success": False, "gradingResult": None, "failureReason": 2}
    results = [promptfoo_result("new", case) for case in range(3)] + [
        promptfoo_result("old", 0),
        promptfoo_result("old", 1, **crash, error="API error: 429 Too Many Requests"),
        promptfoo_result("old", 2, **crash, error="TypeError: order 500 has no total"),
    ]
    said = imported(project, "promptfoo", {"results": {"timestamp": AT, "results": results}})
    assert "their provider refused" in said
    assert len(set(logged(project, "trials", "case_id"))) == 3
    assert [status for arm, status in logged(project, "trials", "arm", "status") if "old" in arm] == ["error", "ok"]


def inspect_log(*samples):
    header = {"task": "qa", "task_id": "T", "model": "m", "created": AT}
    return {"eval": header, "samples": [{"id": at, "epoch": 1, "input": "Q"} | one for at, one in enumerate(samples)]}


def test_inspects_retry_replaces_a_network_fault_but_not_the_agents_own_failure(project):
    broken = inspect_log({"error": {"message": "APIConnectionError('x')"}}, {"error": {"message": "KeyError('x')"}})
    imported(project, "inspect", broken, inspect_log(*[{"scores": {"match": {"value": "C"}}}] * 2))
    assert logged(project, "trials", "case_id", "status") == [("0", "ok"), ("1", "error"), ("1", "ok")]


def test_inspects_waits_and_cached_replies_are_no_latency_and_no_usage(project):
    call = {
        "event": "model",
        "timestamp": AT,
        "model": "m",
        "output": {"usage": {"input_tokens": 9, "output_tokens": 1}},
    }
    times = {"total_time": 60, "working_time": 2}
    imported(
        project, "inspect", inspect_log(times | {"events": [call]}, times | {"events": [call | {"cache": "read"}]})
    )
    assert logged(project, "trials", "latency_ms") == [(2000,), (None,)]
    assert logged(project, "model_calls", "input_tokens") == [(9,), (None,)]
