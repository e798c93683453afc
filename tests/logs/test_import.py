"""Small files in the shapes that the other tools write."""

import json

import pytest
from backports.zstd import zipfile

from helpers.projects import liftgate
from liftgate.logs.writer import read_rows

AT = "2026-03-02T10:00:00-05:00"
USAGE = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 135, "input_tokens_cache_read": 100}
MODEL_EVENT = {
    "event": "model",
    "timestamp": AT,
    "model": "m",
    "output": {"usage": USAGE | {"input_tokens_cache_write": 20}},
}
EVENTS = [
    MODEL_EVENT,
    {"event": "tool", "timestamp": AT, "function": "search", "arguments": {"q": 1}, "error": {"message": "down"}},
    {"event": "span_begin", "timestamp": AT, "type": "scorers"},
    MODEL_EVENT,
]
HEADER = {"status": "success", "eval": {"task": "qa", "task_id": "T", "model": "lab/m", "created": AT}}
SAMPLES = [
    {"id": 1, "epoch": 1, "input": "Q", "target": "A", "scores": {"match": {"value": "C"}}, "events": EVENTS},
    {"id": 2, "epoch": 1, "input": [{"content": [{"text": "R"}]}], "scores": {"match": {"value": "P"}}},
    {"id": 3, "epoch": 1, "input": "S", "error": {"message": "boom"}},
]


def imported(project, *arguments):
    outcome = liftgate("import", "--project", project.root, *arguments)
    assert outcome.code == 0, outcome.err
    return outcome.out


def logged(project, log, *columns):
    return [tuple(row[name] for name in columns) for row in read_rows(project.folder.own_rows(log))]


def test_inspect_with_zstd_members_and_again_as_json(project):
    plain = project.write("log.json", json.dumps(HEADER | {"samples": SAMPLES}))
    with zipfile.ZipFile(project.root / "log.eval", "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("header.json", json.dumps(HEADER))
        for sample in SAMPLES:
            archive.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
    advice = imported(project, "inspect", project.root / "log.eval")
    assert "Added nothing" in imported(project, "inspect", plain, project.root / "log.eval")
    assert sorted(logged(project, "trials", "input", "score", "status")) == [
        ("Q", 1, "ok"),
        ("R", 0.5, "ok"),
        ("S", None, "error"),
    ]
    assert logged(project, "model_calls", "input_tokens", "cached_tokens", "output_tokens") == [(130, 100, 5)]
    assert logged(project, "model_calls", "cache_write_tokens") == [(20,)]
    assert logged(project, "tool_calls", "tool", "status") == [("search", "error")]

    project.write(
        "experiments/qa.yaml", "\n".join(line.strip() for line in advice.splitlines() if line.startswith("  "))
    )
    project.write("liftgate.yaml", {"logs": {"trials": {"path": "elsewhere"}}})
    assert project.run().newest("arm_results", "qa").mean_score == 0.5


def test_promptfoo_tells_a_failed_assertion_from_a_crash(project):
    def result(prompt, provider, **fields):
        return {
            "prompt": {"label": prompt},
            "provider": {"id": provider},
            "vars": {"q": "x"},
            "success": False,
        } | fields

    results = [
        result("p", "a", error="Expected a number", failureReason=1, score=0.8, gradingResult={"reason": "No."}),
        result("p", "b", error="API error", failureReason=2),
        result("q", "a", success=True, score=0.6, latencyMs=3, response={"cached": True, "tokenUsage": {"cached": 9}}),
    ]
    imported(
        project, "promptfoo", project.write("r.json", json.dumps({"results": {"timestamp": AT, "results": results}}))
    )
    assert logged(project, "trials", "arm", "status", "score", "latency_ms") == [
        ("p / a", "ok", 0, None),
        ("p / b", "error", 0, None),
        ("q / a", "ok", 1, None),
    ]
    assert len(set(logged(project, "trials", "case_id"))) == 1


def test_tau_bench_keeps_the_order_of_tools_and_survives_a_copy(project):
    turns = [
        message
        for tool, reply in (("zeta", "Error: no seats"), ("alpha", "{}"))
        for message in (
            {"role": "assistant", "tool_calls": [{"id": "same", "function": {"name": tool, "arguments": "{}"}}]},
            {"role": "tool", "tool_call_id": "same", "content": reply},
        )
    ]
    text = json.dumps([{"task_id": 0, "trial": trial, "reward": 1.0, "info": {}, "traj": turns} for trial in (0, 1)])
    for name in ("one.json", "copy.json"):
        imported(project, "tau-bench", project.write(name, text), "--arm", "v1", "--experiment", "air")
    assert logged(project, "trials", "experiment", "arm", "case_id", "trial") == [("air", "v1", "0", n) for n in "01"]
    calls = sorted(logged(project, "tool_calls", "invocation_id", "ts", "tool", "status"))
    assert [call[2:] for call in calls] == [("zeta", "error"), ("alpha", "ok")] * 2


def span(id_, parent, name, attributes, **more):
    pairs = [
        {"key": key, "value": {"intValue" if isinstance(v, int) else "stringValue": str(v)}}
        for key, v in attributes.items()
    ]
    times = {"startTimeUnixNano": "1772445600000000000", "endTimeUnixNano": 1772445601000000000}
    return {"traceId": "T", "spanId": id_, "parentSpanId": parent, "name": name, "attributes": pairs} | times | more


def test_otel_counts_the_deepest_spans_across_files_and_forms(project):
    new, old = (
        {f"gen_ai.usage.{a}_tokens": 100, f"gen_ai.usage.{b}_tokens": 7}
        for a, b in (("input", "output"), ("prompt", "completion"))
    )
    inference = {"openinference.span.kind": "LLM", "llm.token_count.prompt": 5, "llm.token_count.completion": 2060}
    outer = [
        span("root", None, "invoke_agent", {"gen_ai.operation.name": "invoke_agent", "user.id": "u1"} | new),
        span("a", "root", "call_llm", new),
        span("tool", "a", "execute_tool ask", {"gen_ai.tool_call.id": "c1"}, status={"code": "STATUS_CODE_ERROR"}),
        span("merged", "a", "execute_tool (merged)", {"gen_ai.operation.name": "execute_tool"}),
    ]
    inner = [
        span(
            "b",
            "a",
            "generate_content",
            {"gen_ai.operation.name": "generate_content", "gen_ai.response.model": "m"} | old,
        ),
        span("c", "tool", "ChatModel", inference | {"llm.token_count.total": 4004}),
    ]
    one = project.write("one.json", json.dumps({"batches": [{"instrumentationLibrarySpans": [{"spans": outer}]}]}))
    two = project.write(
        "two.jsonl", "\n".join(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [s]}]}]}) for s in inner)
    )
    for _ in range(2):
        imported(project, "otel", one, two, "--experiment", "t", "--arm", "control")
    assert logged(project, "model_calls", "model_version", "input_tokens", "output_tokens") == [
        ("m", 100, 7),
        (None, 5, 3999),
    ]
    assert logged(project, "tool_calls", "tool", "call_id", "status") == [("ask", "c1", "error")]
    assert logged(project, "exposures", "user_id", "arm", "invocation_id") == [("u1", "control", "T")]


def test_adk_events_count_streamed_chunks_once(project):
    usage = {"usage_metadata": {"prompt_token_count": 10, "candidates_token_count": 2060, "thoughts_token_count": 1939}}
    steps = [("LLM_REQUEST", {}, {}), *[("LLM_RESPONSE", {}, usage)] * 3, ("TOOL_ERROR", {"tool": "search"}, {})]
    steps += [("LLM_REQUEST", {}, {}), ("LLM_RESPONSE", {"usage": {"prompt": 20, "completion": 1, "total": 26}}, {})]
    turn = {"invocation_id": "i", "user_id": "007", "agent": "a"}
    events = [
        turn
        | {
            "timestamp": f"2026-03-02 10:00:0{n} UTC",
            "event_type": kind,
            "content": json.dumps(content),
            "attributes": more,
        }
        for n, (kind, content, more) in enumerate(steps)
    ]
    for _ in range(2):
        imported(project, "adk-events", project.write("events.json", "\n".join(map(json.dumps, events[::-1]))))
    assert logged(project, "model_calls", "input_tokens", "output_tokens") == [(10, 3999), (20, 6)]
    assert logged(project, "tool_calls", "status") == [("error",)]
    assert logged(project, "exposures", "user_id") == [("007",)]


def test_adk_events_keep_an_agent_tool_in_its_turn_and_see_returned_errors(project):
    reply, ended = {"usage": {"prompt": 5, "completion": 1}}, {"tool": "helper", "result": {"status": "ERROR"}}
    steps = [("outer", "main", "TOOL_STARTING", {"tool": "helper"}), ("inner", "helper", "LLM_RESPONSE", reply)]
    steps += [("outer", "main", "TOOL_COMPLETED", ended), ("next", "helper", "LLM_RESPONSE", reply)]
    events = [
        dict(zip(("invocation_id", "agent", "event_type", "content"), step, strict=True))
        | {"timestamp": f"2026-03-02 10:00:0{n}", "user_id": "u"}
        for n, step in enumerate(steps)
    ]
    imported(project, "adk-events", project.write("events.json", json.dumps(events)))
    for log in ("exposures", "model_calls"):
        assert sorted(logged(project, log, "invocation_id")) == [("next",), ("outer",)]
    assert logged(project, "tool_calls", "status") == [("error",)]


@pytest.mark.parametrize("format_", ["inspect", "promptfoo", "tau-bench", "otel", "langfuse", "adk-events"])
@pytest.mark.parametrize("content", ["", "{}", "[1]", '{"results": 3}', b"PK\x03\x04\xff"])
def test_a_wrong_file_is_named_and_adds_nothing(project, format_, content):
    outcome = liftgate("import", format_, project.write("wrong.json", content), "--project", project.root)
    assert outcome.code == 2
    assert "wrong.json" in outcome.err
    assert not project.folder.logs.exists()


def test_inspect_takes_new_scores_and_leaves_out_scoring_between_attempts(project):
    def event(second, kind, **more):
        return {"event": kind, "timestamp": f"2026-03-02T10:00:{second:02}+00:00"} | more

    tool = event(9, "tool", function="submit", arguments={"answer": "attachment://a"})
    scoring = [event(2, "span_begin", id="s", type="scorer"), MODEL_EVENT, event(8, "span_end", id="s")]
    sample = SAMPLES[0] | {"total_time": 10, "events": [MODEL_EVENT, *scoring, tool], "attachments": {"a": "Long."}}
    for grade in "CI":
        log = HEADER | {"samples": [sample | {"scores": {"match": {"value": grade}}}]}
        said = imported(project, "inspect", project.write("log.json", json.dumps(log)))
    assert "replace the old ones in 1 run" in said
    assert (logged(project, "trials", "score", "latency_ms"), logged(project, "scores", "score")) == (
        [(0, 4000)],
        [(0,)],
    )
    assert len(logged(project, "model_calls", "call_id")) == 1
    assert logged(project, "tool_calls", "arguments") == [('{"answer": "Long."}',)]
    shuffled = project.write("other.json", json.dumps(HEADER | {"samples": [sample | {"input": "Another."}]}))
    assert "One id has different inputs" in imported(project, "inspect", shuffled, "--arm", "v2")


def test_promptfoo_keeps_columns_apart_and_a_failed_judge_unscored(project):
    usage = {
        "prompt": 100,
        "completion": 5,
        "total": 125,
        "completionDetails": {"reasoning": 20, "cacheReadInputTokens": 60},
    }
    usual = {"prompt": {"label": "p"}, "provider": {"id": "a"}, "success": False, "response": {"tokenUsage": usage}}
    down = {"gradingResult": {"componentResults": [{"metadata": {"graderError": True}}]}}
    results = {"timestamp": AT, "results": [usual | {"promptIdx": 0}, usual | down | {"promptIdx": 1}]}
    assert "judge failed" in imported(project, "promptfoo", project.write("r.json", json.dumps({"results": results})))
    assert logged(project, "trials", "arm", "score") == [("p / a (column 1)", 0), ("p / a (column 2)", None)]
    assert set(logged(project, "model_calls", "input_tokens", "cached_tokens", "output_tokens")) == {(100, 60, 25)}


def test_tau2_bench_counts_only_the_agents_calls(project):
    usage = {"usage": {"prompt_tokens": 50, "completion_tokens": 5}}
    messages = [
        {"role": "assistant", "content": "Hi!", "cost": 0.0},
        {"role": "user", "tool_calls": [{"id": "u", "name": "reboot"}]} | usage,
        {"role": "assistant", "tool_calls": [{"id": "a", "name": "lookup", "arguments": {}}], "cost": 0.01} | usage,
        {"role": "tool", "id": "a", "error": True},
    ]
    usual = {"task_id": "0", "start_time": AT, "reward_info": {"reward": 1.0}}
    runs = [
        usual | {"id": "x", "messages": messages},
        usual | {"id": "y", "termination_reason": "infrastructure_error"},
    ]
    imported(project, "tau-bench", project.write("r.json", json.dumps({"simulations": runs})))
    assert logged(project, "trials", "score") == [(1,), (None,)]
    assert logged(project, "model_calls", "input_tokens", "cost_usd") == [(50, 0.01)]
    assert logged(project, "tool_calls", "tool", "status") == [("lookup", "error")]


def test_adk_events_see_pauses_blocked_replies_and_javas_cache(project):
    pause = {"tool": "refund", "result": {"error": "This tool call requires confirmation, please approve or reject."}}
    java = {"usage_metadata": {"prompt": 20, "completion": 1, "total": 21, "cached_content_token_count": 8}}
    steps = [("TOOL_COMPLETED", pause, {}), ("TOOL_COMPLETED", {"tool": "pay", "result": {"status": "waiting"}}, {})]
    steps += [("HITL_CONFIRMATION_REQUEST", {"args": {"originalFunctionCall": {"name": "pay"}}}, {})]
    steps += [("TOOL_COMPLETED", {"tool": "refund"}, {})]
    steps += [("LLM_RESPONSE", {}, java), ("LLM_RESPONSE", {}, {"finish_reason": "SAFETY"})]
    events = [
        dict(zip(("event_type", "content", "attributes"), step, strict=True))
        | {"timestamp": f"2026-03-02 10:00:0{n}", "user_id": "u", "invocation_id": "i"}
        for n, step in enumerate(steps)
    ]
    imported(project, "adk-events", project.write("events.json", json.dumps(events)))
    assert logged(project, "tool_calls", "tool", "status") == [("refund", "ok")]
    assert logged(project, "model_calls", "cached_tokens", "status") == [(8, "ok"), (None, "error")]
