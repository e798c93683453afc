"""Model calls that are cut off, retried, passed on or made elsewhere are counted once, or have an unknown cost."""

import asyncio
from contextlib import aclosing, suppress

import httpx
import pytest
from google.adk.agents import BaseAgent, LlmAgent, ManagedAgent, SequentialAgent
from google.adk.agents.run_config import StreamingMode
from google.adk.events import Event
from google.adk.models import BaseLlm, FallbackModel, Gemini, LlmRequest, LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools.agent_tool import AgentTool
from google.genai import Client
from google.genai.errors import ServerError

from helpers.adk_agents import (
    ADKS_WARNINGS,
    Provider,
    Scripted,
    Service,
    ask,
    compaction_of,
    events_of,
    refund,
    runner_of,
    said,
    talk,
    talk_live,
    usage,
)

pytestmark = ADKS_WARNINGS
REQUEST = LlmRequest(contents=[said("Hello.", "user")])
NO_TOKENS = None, None, None


@pytest.fixture
def service(project):
    return Service(project)


@pytest.fixture
def provider():
    return Provider()


def billed(provider):
    return [("ok", *bill) for bill in provider.bills]


def run(service, model, **config):
    return asyncio.run(talk(service.runner(LlmAgent(name="main", model=model)), **config))


async def call(llm):
    return [response async for response in llm.generate_content_async(REQUEST)]


@pytest.mark.parametrize(
    ("error", "status"),
    [(ValueError(), "error"), (TimeoutError(), "unfinished"), (httpx.ReadTimeout("slow"), "unfinished")],
)
def test_a_refused_call_is_free_and_one_that_timed_out_is_not(service, provider, error, status):
    with pytest.raises(type(error)):
        run(service, provider.model("main", error=error))
    assert service.calls() == [(status, *NO_TOKENS)]


@pytest.mark.parametrize("ending", ["error", "cancelled", "closed"])
def test_a_stream_that_is_cut_off_is_unfinished(service, ending):
    class Stalling(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            yield LlmResponse(content=said("From"), partial=True, usage_metadata=usage(100, 1))
            if ending == "error":
                raise ConnectionError
            await asyncio.Event().wait()

    async def read():
        runner = service.runner(LlmAgent(name="main", model=Stalling(model="main")))
        async with aclosing(events_of(runner, streaming_mode=StreamingMode.SSE)) as events:
            async for _ in events:
                if ending == "closed":
                    return
                if ending == "cancelled":
                    asyncio.current_task().cancel()

    with suppress(ConnectionError, asyncio.CancelledError):
        asyncio.run(read())
    assert service.calls() == [("unfinished", "main", 100, 1)]


def test_a_caller_that_stops_reading_at_the_reply_has_its_call_logged(service, provider):
    async def read():
        async with aclosing(events_of(service.runner(provider.agent("main")))) as events:
            await anext(events)
            assert service.calls() == billed(provider)

    asyncio.run(read())


def test_a_caller_may_read_each_event_in_a_task_and_its_own_calls_are_in_no_turn(service, provider):
    outside = Provider()

    async def read():
        root = SequentialAgent(name="main", sub_agents=[provider.agent("first"), provider.agent("second")])
        events = events_of(service.runner(root))
        await anext(events)
        await call(outside.model("judge"))
        while await asyncio.ensure_future(anext(events, None)):
            pass
        await talk(runner_of(outside.agent("other")))

    asyncio.run(read())
    assert service.calls() == billed(provider)
    assert (len(provider.bills), len(outside.bills)) == (2, 2)


@pytest.mark.parametrize("converse", [talk, talk_live])
def test_a_fallback_is_logged_as_the_calls_that_it_made(service, provider, converse):
    model = FallbackModel(models=[provider.model("first", error=ServerError(503, {})), provider.model("second")])
    asyncio.run(converse(service.runner(LlmAgent(name="main", model=model))))
    assert service.calls() == ([("error", *NO_TOKENS)] if converse is talk else []) + billed(provider)


@pytest.mark.parametrize("reports", ["the last", "the sum", "its own"])
def test_a_model_that_calls_models_is_counted_once_for_each(service, provider, reports):
    class BestOfTwo(Scripted):
        async def generate_content_async(self, llm_request, stream=False):
            (_,) = [response async for response in super().generate_content_async(llm_request)]
            (last,) = await call(provider.model("second"))
            if reports != "the last":
                last.usage_metadata = usage(201, 14) if reports == "the sum" else provider.bill(self.model)
            yield last

    run(service, BestOfTwo(model="main", provider=provider))
    assert service.calls() == billed(provider)


def test_a_class_of_model_that_is_first_imported_in_a_turn_is_counted(service, provider):
    async def lookup() -> str:
        class Late(BaseLlm):
            async def generate_content_async(self, llm_request, stream=False):
                yield LlmResponse(content=said("Late."), usage_metadata=provider.bill("late"))

        return await asyncio.to_thread(lambda: asyncio.run(call(Late(model="late")))[0].content.parts[0].text)

    asyncio.run(talk(service.runner(provider.agent("main", ("lookup", {}), tools=[lookup]))))
    assert service.calls() == billed(provider)
    assert len(provider.bills) == 3


def test_a_plugin_that_is_listed_earlier_hides_nothing(service, provider):
    class Guard(BasePlugin):
        async def on_user_message_callback(self, **_):
            await call(provider.model("guard"))

        async def after_model_callback(self, *, llm_response, **_):
            return llm_response

        async def after_tool_callback(self, **_):
            return {"result": "Checked."}

    agent = provider.agent("main", ("refund", {}), tools=[refund])
    asyncio.run(talk(service.runner(agent, plugins=[Guard("guard"), service.plugin])))
    assert service.calls() == billed(provider)
    (turn,) = service.rows("exposures")
    assert {row["invocation_id"] for row in service.rows("model_calls")} == {turn["invocation_id"]}
    assert [row["tool"] for row in service.rows("tool_calls")] == ["refund"]


def test_a_compaction_after_the_reply_adds_no_latency(service, provider):
    finished = []

    class Clock(BasePlugin):
        async def after_run_callback(self, **_):
            finished.append(Event().timestamp)

    app = {"events_compaction_config": compaction_of("sliding_compaction"), "plugins": [service.plugin, Clock("clock")]}
    asyncio.run(talk(service.runner(provider.agent("main"), **app), 2))
    *_, summary = service.rows("model_calls")
    assert summary["input_tokens"] == 102
    assert summary["ts"].timestamp() <= finished[-1]


def test_a_live_reply_without_usage_has_no_tokens(service, provider):
    asyncio.run(talk_live(service.runner(provider.agent("unmetered"))))
    assert service.calls() == [("ok", *NO_TOKENS)] * 2


def test_a_custom_agent_is_counted_by_the_usage_in_its_events(service):
    class Custom(BaseAgent):
        async def _run_async_impl(self, ctx):
            yield Event(author=self.name, content=said("Checking."))
            yield Event(author=self.name, content=said("Done."), usage_metadata=usage(900), model_version="big")

    asyncio.run(talk(service.runner(Custom(name="main"))))
    assert service.calls() == [("ok", "big", 900, 7)]


@pytest.mark.parametrize("include_plugins", [True, False])
def test_a_remote_agent_is_a_call_without_tokens(service, provider, include_plugins):
    class Remote(ManagedAgent):
        async def _run_async_impl(self, ctx):
            yield Event(author=self.name, content=said("Done."), usage_metadata=usage(5))

    tool = AgentTool(Remote(name="desk", agent_id="desk"), include_plugins=include_plugins)
    asyncio.run(talk(service.runner(provider.agent("main", ask("desk"), tools=[tool]))))
    assert service.calls() == [*billed(provider), ("ok", *NO_TOKENS)]
    assert service.rows("model_calls")[-1]["remote_agent"] == "desk"


@pytest.mark.parametrize("mode", [StreamingMode.NONE, StreamingMode.SSE])
def test_adks_own_gemini_is_counted(service, mode):
    body = {
        "candidates": [{"content": {"role": "model", "parts": [{"text": "Hello."}]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 900, "candidatesTokenCount": 7, "thoughtsTokenCount": 30},
        "modelVersion": "gemini-flash-001",
    }

    def answer(request):
        response = httpx.Response(200, json=body)
        return httpx.Response(200, text=f"data: {response.text}\n\n") if mode is StreamingMode.SSE else response

    transport = httpx.AsyncClient(transport=httpx.MockTransport(answer))
    options = {"base_url": "http://127.0.0.1", "httpx_async_client": transport}
    client = Client(vertexai=False, api_key="made-up", http_options=options)
    run(service, Gemini(model="gemini-flash", client=client), streaming_mode=mode)
    assert service.calls() == [("ok", "gemini-flash-001", 900, 37)]
