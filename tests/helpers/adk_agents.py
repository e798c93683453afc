"""Scripted ADK models that tally what they spend, and agents of every shape that ADK can run."""

import asyncio
import re
from contextlib import asynccontextmanager
from typing import Any

import pytest
from google.adk.agents import BaseAgent, LlmAgent, LoopAgent, ParallelAgent, RunConfig, SequentialAgent
from google.adk.agents.live_request_queue import LiveRequestQueue
from google.adk.apps import App
from google.adk.apps.app import EventsCompactionConfig
from google.adk.events import Event
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.models.base_llm_connection import BaseLlmConnection
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.model_consult import ModelConsultTool
from google.adk.workflow import Workflow
from google.genai import types

from liftgate import Logger
from liftgate.adk import LiftgatePlugin
from liftgate.logs.writer import read_rows

ADKS_WARNINGS = pytest.mark.filterwarnings("ignore:.*(is deprecated|EXPERIMENTAL)")
ARMS = {"control": 1, "treatment": 1}


def said(text, role="model"):
    return types.Content(role=role, parts=[types.Part(text=text)])


def usage(given, output=7):
    return types.GenerateContentResponseUsageMetadata(prompt_token_count=given, candidates_token_count=output)


class Provider:
    """Keeps each request, and bills each with a number of input tokens that no other has."""

    def __init__(self):
        self.requests, self.bills = [], []

    def model(self, name, *calls, **fields):
        return Scripted(model=name, provider=self, calls=calls, **fields)

    def agent(self, name, *calls, **fields):
        return LlmAgent(name=name, model=self.model(name, *calls), **fields)

    def bill(self, model):
        self.bills.append((model, 100 + len(self.bills), 7))
        return usage(self.bills[-1][1])


class Scripted(BaseLlm):
    """Makes its function calls when it is spoken to, and replies in words when it has their results."""

    provider: Any
    calls: tuple = ()
    error: Any = None

    async def generate_content_async(self, llm_request, stream=False):
        if self.error:
            raise self.error
        texts = [[shown(part) for part in content.parts] for content in llm_request.contents]
        self.provider.requests.append(
            (self.model, llm_request.config.system_instruction, sorted(llm_request.tools_dict), texts)
        )
        assert len(self.provider.requests) < 40, "the agents loop"
        billed = self.provider.bill(self.model)
        # Parallel calls overlap here.
        for _ in range(20):
            await asyncio.sleep(0)
        content = said(f"From {self.model}.")
        if self.calls and not llm_request.contents[-1].parts[0].function_response:
            content.parts = [types.Part.from_function_call(name=name, args=args) for name, args in self.calls]
        elif stream:
            yield LlmResponse(content=said("From"), partial=True, usage_metadata=usage(billed.prompt_token_count, 1))
        yield LlmResponse(content=content, usage_metadata=billed, finish_reason=types.FinishReason.STOP)

    @asynccontextmanager
    async def connect(self, llm_request):
        yield Connection(self)


class Connection(BaseLlmConnection):
    def __init__(self, llm):
        self.llm, self.heard = llm, asyncio.Queue()

    async def send_history(self, history):
        pass

    async def send_content(self, content):
        self.heard.put_nowait(content)

    async def close(self):
        self.heard.put_nowait(None)

    async def receive(self):
        if await self.heard.get():
            yield LlmResponse(content=said(f"From {self.llm.model}."))
            if self.llm.model != "unmetered":
                yield LlmResponse(usage_metadata=self.llm.provider.bill(self.llm.model))
            yield LlmResponse(turn_complete=True)


def shown(part):
    """The part without its ids and timings, which differ between runs."""
    call, response = part.function_call, part.function_response
    text = part.text or (f"call {call.name}" if call else f"{response.name}: {response.response}")
    return re.sub(r"latency_ms[^,}]*", "", text)


class Direct(BaseAgent):
    """A custom agent that calls a model by itself, and passes on the usage."""

    llm: Any

    async def _run_async_impl(self, ctx):
        async for response in self.llm.generate_content_async(LlmRequest(contents=[ctx.user_content])):
            yield Event(author=self.name, content=response.content, usage_metadata=response.usage_metadata)


def refund() -> str:
    return "Refunded."


def ask(name, request="Help."):
    return name, {"request": request}


def transfer(name):
    return "transfer_to_agent", {"agent_name": name}


def confirming(p):
    return p.agent("billing", ("refund", {}), tools=[FunctionTool(refund, require_confirmation=True)])


def split(node_input):
    return ["a", "b", "c"]


# How to build each root from a provider.
SHAPES = {
    "plain": lambda p: p.agent("main", ("refund", {}), tools=[refund]),
    "transfer": lambda p: p.agent("main", transfer("desk"), sub_agents=[p.agent("desk")]),
    "global_instruction": lambda p: p.agent("main", global_instruction="Be brief."),
    "single_turn": lambda p: p.agent(
        "main", ask("desk", "a"), ask("desk", "b"), ask("desk", "c"), sub_agents=[p.agent("desk", mode="single_turn")]
    ),
    "task": lambda p: p.agent(
        "main", ask("desk"), sub_agents=[p.agent("desk", ("finish_task", {"result": "Done."}), mode="task")]
    ),
    "task_over_turns": lambda p: p.agent("main", ask("desk"), sub_agents=[p.agent("desk", mode="task")]),
    "confirmation": confirming,
    "confirmation_after_transfer": lambda p: p.agent("main", transfer("billing"), sub_agents=[confirming(p)]),
    "sequential": lambda p: SequentialAgent(name="main", sub_agents=[p.agent("first"), confirming(p)]),
    "parallel": lambda p: ParallelAgent(name="main", sub_agents=[p.agent("first"), p.agent("second")]),
    "loop": lambda p: LoopAgent(name="main", max_iterations=2, sub_agents=[p.agent("first")]),
    "workflow": lambda p: Workflow(name="main", edges=[("START", p.agent("first"), p.agent("second"))]),
    "workflow_with_a_pause": lambda p: Workflow(name="main", edges=[("START", confirming(p), p.agent("second"))]),
    "task_in_a_workflow": lambda p: Workflow(name="main", edges=[("START", p.agent("desk", mode="task"))]),
    "parallel_worker": lambda p: Workflow(name="main", edges=[("START", split, p.agent("desk", parallel_worker=True))]),
    "agent_tool": lambda p: p.agent("main", ask("desk"), ask("desk"), tools=[AgentTool(p.agent("desk"))]),
    "agent_tool_without_plugins": lambda p: p.agent(
        "main", ask("desk"), tools=[AgentTool(p.agent("desk"), include_plugins=False)]
    ),
    "advisor": lambda p: p.agent(
        "main", ("consult", {"question": "How?"}), tools=[ModelConsultTool(model=p.model("advisor"), name="consult")]
    ),
    "custom_agent": lambda p: Direct(name="main", llm=p.model("direct")),
    "sliding_compaction": lambda p: p.agent("main"),
    "token_compaction": lambda p: p.agent("main"),
}
COMPACTIONS = {
    "sliding_compaction": {"compaction_interval": 2, "overlap_size": 0},
    "token_compaction": {"token_threshold": 50, "event_retention_size": 1},
}


def compaction_of(shape):
    return EventsCompactionConfig(**COMPACTIONS[shape]) if shape in COMPACTIONS else None


class Service:
    """A logger and a plugin, and what they have written."""

    def __init__(self, project, **options):
        self.project, self.logger = project, Logger(project.root)
        self.plugin = LiftgatePlugin(self.logger, **{"experiment": "adk", "salt": "s", "arms": ARMS} | options)

    def runner(self, root, **app):
        return runner_of(root, **{"plugins": [self.plugin]} | app)

    def rows(self, log):
        self.logger.close()
        assert self.logger.dropped == 0
        return read_rows(self.project.folder.own_rows(log) / "service")

    def calls(self):
        names = "model_version", "input_tokens", "output_tokens"
        return [(row["status"], *(row.get(name) for name in names)) for row in self.rows("model_calls")]


def runner_of(root, **app):
    runner = InMemoryRunner(app=App(name="support", root_agent=root, **app))
    runner.auto_create_session = True
    return runner


def events_of(runner, message=None, user="ann", session="s", **config):
    message = message or said("Hello.", "user")
    return runner.run_async(user_id=user, session_id=session, new_message=message, run_config=RunConfig(**config))


async def talk(runner, turns=1, **keywords):
    """Return each turn's events. A request for confirmation is granted in the next turn."""
    history, message = [], None
    for _ in range(turns):
        history.append([event async for event in events_of(runner, message, **keywords)])
        granted = [
            types.Part(function_response={"id": call.id, "name": call.name, "response": {"confirmed": True}})
            for event in history[-1]
            for call in event.get_function_calls()
            if call.name == "adk_request_confirmation"
        ]
        message = types.Content(role="user", parts=granted) if granted else None
    return history


async def talk_live(runner, replies=2):
    queue, events = LiveRequestQueue(), []
    queue.send_content(said("Hello.", "user"))
    async for event in runner.run_live(user_id="ann", session_id="s", live_request_queue=queue):
        events.append(event)
        if event.turn_complete and (replies := replies - 1):
            queue.send_content(said("Go on.", "user"))
        elif event.turn_complete:
            queue.close()
    return [events]
