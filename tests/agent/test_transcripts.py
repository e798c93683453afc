"""A turn's text is logged only when asked for, and only redacted."""

import asyncio
import json
from contextlib import suppress

import pytest
from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool
from google.genai import types

from helpers.otlp import forget
from helpers.projects import liftgate
from helpers.traces import configure
from liftgate import Logger
from liftgate.adk import LiftgatePlugin
from liftgate.agent.redaction import filtering
from liftgate.errors import LiftgateError
from liftgate.logs.writer import read_rows

ASKED, REDACTED = "Mail ann@example.com.", "Mail [email]."


def texts(project, folder="service"):
    return [(row["input"], row["output"]) for row in read_rows(project.folder.own_rows("transcripts") / folder)]


def test_a_forgotten_users_later_transcripts_are_not_written(project):
    configure(project)
    with Logger(project.root) as logger:
        turn = logger.exposure("user-one")
        logger.flush()
        forget(project, "user-one")
        logger.transcript(turn, "Earlier")
        logger.transcript(logger.exposure("user-one"), "Unnamed")
        logger.transcript("named", "Named", user_id="user-one")
        logger.transcript(logger.exposure("user-two"), "Kept")
    assert texts(project, "service") == [("Kept", None)]


def test_the_logger_redacts_everything_but_the_ids(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "opensesame")
    messages = [{"role": "user", "content": ASKED, "api_key": "k"}]
    with Logger(project.root, redact=[r"ORD-\d+"]) as logger:
        logger.transcript("4111111111111111", "I am ann-smith: ORD-7", "opensesame", user_id="ann-smith", note=ASKED)
        logger.transcript("b", messages, "Card 4111 1111 1111 1111")
        messages.clear()
        for unreadable in (object(), b"bytes", {1}):
            logger.transcript("c", unreadable)
    assert logger.dropped == 3
    first, second = read_rows(project.folder.own_rows("transcripts") / "service")
    assert first == {"invocation_id": "4111111111111111", "ts": first["ts"]} | {
        "input": "I am [user]: [redacted]",
        "output": "[credential]",
        "note": REDACTED,
    }
    assert (json.loads(second["input"]), second["output"]) == ([{"role": "user", "content": REDACTED}], "Card [card]")


def test_without_a_working_filter_no_text_is_written_and_other_rows_are(project, monkeypatch, caplog):
    monkeypatch.setattr(filtering, "python_command", lambda *_: [str(project.root / "missing")])
    with Logger(project.root) as logger:
        for _ in range(10):
            logger.transcript(logger.exposure("u"), ASKED)
    assert (logger.dropped, texts(project)) == (10, [])
    assert len(read_rows(project.folder.own_rows("exposures") / "service")) == 10
    assert "could not redact" in caplog.text


def test_a_bad_pattern_is_refused_at_the_start(project):
    with pytest.raises(LiftgateError, match="not a regular expression"):
        Logger(project.root, redact=["("])


class Scripted(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        text = llm_request.contents[-1].parts[0].text
        if text == "fail":
            raise TimeoutError
        parts = [types.Part(text="Thinking.", thought=True), types.Part(text=f"From {self.model}.")]
        if text and self.model == "main":
            parts = [types.Part.from_function_call(name="helper", args={"request": "inner"})]
        elif stream:
            yield LlmResponse(content=types.Content(role="model", parts=[types.Part(text="From")]), partial=True)
        yield LlmResponse(content=types.Content(role="model", parts=parts), finish_reason=types.FinishReason.STOP)


@pytest.mark.parametrize("is_asked", [False, True])
def test_the_plugin_logs_what_the_user_sent_and_got(project, is_asked):
    async def serve(logger):
        plugin = LiftgatePlugin(logger, experiment="t", salt="s", arms={"a": 1, "b": 1}, transcripts=is_asked)
        helper = AgentTool(LlmAgent(name="helper", model=Scripted(model="helper")))
        agent = LlmAgent(name="main", model=Scripted(model="main"), tools=[helper])
        runner = InMemoryRunner(app=App(name="app", root_agent=agent, plugins=[plugin]))
        for text in (ASKED, "fail"):
            session = await runner.session_service.create_session(app_name="app", user_id="u")
            message = types.Content(role="user", parts=[types.Part(text=text)])
            config = RunConfig(streaming_mode=StreamingMode.SSE)
            with suppress(TimeoutError):
                async for _ in runner.run_async(
                    user_id="u", session_id=session.id, new_message=message, run_config=config
                ):
                    pass
        await runner.close()

    with Logger(project.root) as logger:
        asyncio.run(serve(logger))
    assert texts(project) == [(REDACTED, "From main."), ("fail", "")] * is_asked


def span(trace, id_, parent=None, **attributes):
    listed = [{"key": key.replace("__", "."), "value": {"stringValue": value}} for key, value in attributes.items()]
    times = {"startTimeUnixNano": 1772445600 * 10**9 + id_ * 10**6, "endTimeUnixNano": 1772445609 * 10**9 + id_ * 10**6}
    return {"traceId": trace, "spanId": str(id_), "parentSpanId": parent, "name": "x", "attributes": listed} | times


def otel_file():
    def said(*messages):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in messages])

    chat = {"gen_ai__operation__name": "chat"}
    history = said(("system", "You are v2."), ("user", "Earlier."), ("assistant", "Yes."), ("user", ASKED))
    numbered = {
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": ASKED,
        "gen_ai.completion.0.content": "Done.",
    }
    adk = {
        "gcp.vertex.agent.llm_request": json.dumps({"contents": [{"role": "user", "parts": [{"text": ASKED}]}]}),
        "gcp.vertex.agent.llm_response": json.dumps({"content": {"role": "model", "parts": [{"text": "Done."}]}}),
    }
    spans = [
        span("genai", 1),
        span("genai", 2, "1", **chat, gen_ai__input__messages=history),
        span("genai", 3, "1", **chat, gen_ai__output__messages=said(("assistant", "Done."))),
        span("genai", 4, "1", gen_ai__operation__name="execute_tool"),
        span("genai", 5, "4", **chat, gen_ai__output__messages=said(("assistant", "Inside a tool."))),
        span("openinference", 1, input__value=ASKED, output__value="Done."),
        span("openinference", 2, "1", openinference__span__kind="LLM", input__value="You are v2."),
        span("numbered", 1, **chat, **numbered),
        span("adk", 1, **chat, **adk),
        span("silent", 1, **chat),
    ]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})


def events_file():
    events = [
        ("new", "USER_MESSAGE_RECEIVED", {"text_summary": ASKED}),
        ("new", "LLM_RESPONSE", {"response": "call: lookup"}),
        ("new", "AGENT_RESPONSE", {"response": "text: 'Done.'"}),
        ("old", "USER_MESSAGE_RECEIVED", {"text_summary": ASKED}),
        ("old", "LLM_RESPONSE", {"response": "text: 'Do'"}),
        ("old", "LLM_RESPONSE", {"response": "text: 'Do' | text: 'ne.' | call: close"}),
        ("silent", "LLM_RESPONSE", {}),
    ]
    return json.dumps(
        [
            {"timestamp": f"2026-03-02T10:00:0{at}Z", "invocation_id": id_, "event_type": kind, "content": content}
            for at, (id_, kind, content) in enumerate(events)
        ]
    )


@pytest.mark.parametrize(
    ("format_", "content", "turns"), [("otel", otel_file(), 4), ("adk-events", events_file(), 2)], ids=["otel", "adk"]
)
def test_an_import_adds_text_when_asked_and_once(project, format_, content, turns):
    command = "import", format_, project.write("in.json", content), "--project", project.root
    assert liftgate(*command).code == 0
    assert texts(project, "") == []
    for _ in range(2):
        assert "No text was found for 1 turn" in liftgate(*command, "--transcripts", "--redact", "Mail").out
        assert texts(project, "") == [("[redacted] [email].", "Done.")] * turns
