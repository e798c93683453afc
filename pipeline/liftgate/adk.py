"""Running a test in a Google ADK agent. It needs the extra `adk`."""

import os
import uuid
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

from google.adk.agents import BaseAgent, InvocationContext
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext
from google.genai.types import Content

from liftgate.agent.assignment import assign
from liftgate.agent.logger import Logger
from liftgate.agent.serving import Served, serve
from liftgate.logs.usage import adk_tool_status, gemini_usage

__all__ = ["LiftgatePlugin"]

# A turn that its caller abandons gets no last callback, so the oldest are let go.
MOST_OPEN_TURNS = 10_000


@dataclass
class _Transcript:
    user_id: str
    input: str
    replies: list[str] = field(default_factory=list)


def _text_of(content: Content | None) -> str:
    return "".join(part.text for part in (content and content.parts) or () if part.text and not part.thought)


class LiftgatePlugin(BasePlugin):
    """Assigns each user once a phase, and logs every turn, model call and tool call.

    With `transcripts`, it also logs the text that the user sent and got.
    """

    def __init__(
        self,
        logger: Logger,
        *,
        experiment: str,
        salt: str,
        arms: Mapping[str, float],
        phase: str = "1",
        transcripts: bool = False,
    ) -> None:
        super().__init__(f"liftgate_{experiment}")
        assign("", salt=salt, arms=arms)
        self._logger, self._experiment, self._salt, self._arms = logger, experiment, salt, dict(arms)
        self._key = f"user:liftgate:{experiment}:{phase}"
        self._turns: dict[str, dict[str, dict[str, Any]]] = {}
        """By invocation and agent, the model call that is under way."""
        # An AgentTool runs its agent in a session and an invocation of its own, which are no turn of the user's.
        self._calling_turn: ContextVar[str | None] = ContextVar("calling_turn", default=None)
        self._outer_turns: dict[str, str] = {}
        self._logs_text, self._transcripts = transcripts, dict[str, _Transcript]()
        self._serve: Callable[[str], Served] | None = None
        self._served: dict[str, Served] = {}

    @classmethod
    def serving(
        cls,
        logger: Logger,
        *,
        project: str | os.PathLike[str] | None = None,
        agent: str = "default",
        transcripts: bool = False,
    ) -> "LiftgatePlugin":
        """A plugin that asks `liftgate.serve` on every turn, so that a rollback reaches sessions under way.

        Read the turn's configuration with `served`.
        """
        serve("", project=project, agent=agent)
        plugin = cls(logger, experiment=f"serving_{agent}", salt="", arms={"": 1}, transcripts=transcripts)
        plugin._serve = partial(serve, project=project, agent=agent)
        return plugin

    def served(self, context: ReadonlyContext) -> Served:
        """What this turn's user is served. The plugin must come from `serving`."""
        return self._served[self._turn_of(context.invocation_id)]

    def router(self, agents: Mapping[str, BaseAgent], name: str = "liftgate_router") -> BaseAgent:
        """The root agent, which hands each turn to the agent of the user's arm."""
        if self._serve:
            raise ValueError("a plugin from `serving` has no fixed arms: use one agent, and read `served` in it")
        if agents.keys() != self._arms.keys():
            raise ValueError(f"give an agent for each of the arms {', '.join(self._arms)}")
        distinct = list({id(agent): agent for agent in agents.values()}.values())
        names = {arm: agent.name for arm, agent in agents.items()}
        # ADK resumes a paused call in the first agent of that name, which may be another arm's.
        trees = Counter([name, *(one for agent in distinct for one in _names_in(agent))])
        if shared := sorted(one for one, count in trees.items() if count > 1):
            raise ValueError(
                "give each arm's agent and sub-agent a name of its own, as ADK finds agents by name: "
                f"rename {', '.join(shared)} in one arm"
            )
        return _Router(name=name, sub_agents=distinct, state_key=self._key, agent_names=names)

    def namespace(self, context: ReadonlyContext) -> str:
        """A prefix for memory and cache keys, so that what one arm stored never reaches another."""
        return self.served(context).digest if self._serve else f"{self._experiment}/{context.state[self._key]}"

    async def before_agent_callback(self, *, agent: BaseAgent, callback_context: CallbackContext) -> None:
        context = callback_context
        if outer := self._calling_turn.get():
            self._outer_turns[context.invocation_id] = outer
        if outer or context.invocation_id in self._turns:
            return
        self._turns[context.invocation_id] = {}
        if len(self._turns) > MOST_OPEN_TURNS:
            self._end_turn(next(iter(self._turns)))
        experiment: str | None = self._experiment
        if self._serve:
            served = self._served[context.invocation_id] = self._serve(context.user_id)
            experiment, arm = served.experiment, served.arm
        elif (arm := context.state.get(self._key)) not in self._arms:
            arm = context.state[self._key] = assign(context.user_id, salt=self._salt, arms=self._arms)
        place = {"session_id": context.session.id, "invocation_id": context.invocation_id}
        self._logger.exposure(context.user_id, experiment=experiment, arm=arm, **place)
        if self._logs_text:
            self._transcripts[context.invocation_id] = _Transcript(context.user_id, _text_of(context.user_content))

    async def before_model_callback(self, *, callback_context: CallbackContext, llm_request: LlmRequest) -> None:
        self._end_call(callback_context.invocation_id, callback_context.agent_name)
        call = {"call_id": uuid.uuid4().hex, "status": "unfinished", "ts": datetime.now(UTC)}
        self._turns.setdefault(callback_context.invocation_id, {})[callback_context.agent_name] = call

    async def after_model_callback(self, *, callback_context: CallbackContext, llm_response: LlmResponse) -> None:
        if (call := self._call(callback_context)) is None:
            return
        # Each chunk of a stream repeats the counts so far.
        call |= gemini_usage(llm_response.usage_metadata.model_dump()) if llm_response.usage_metadata else {}
        # Gemini's usage has no such count, so ADK's adapters add it beside the fields. Older ones give none.
        if written := getattr(llm_response.usage_metadata, "cache_creation_input_tokens", None):
            call["cache_write_tokens"] = written
        call |= {"ts": datetime.now(UTC), "model_version": llm_response.model_version or call.get("model_version")}
        if not llm_response.partial:
            call["status"] = "error" if llm_response.error_code else "ok"
            config = callback_context.run_config
            # Some streams have several whole responses, and only the last says why it ended.
            if llm_response.finish_reason or not config or config.streaming_mode.name == "NONE":
                self._end_call(callback_context.invocation_id, callback_context.agent_name)

    async def on_event_callback(self, *, invocation_context: InvocationContext, event: Event) -> None:
        turn = invocation_context.invocation_id
        if turn in self._transcripts and not event.partial and (reply := _text_of(event.content)):
            self._transcripts[turn].replies.append(reply)
        # When the agent's own callback answers, as a cache does, ADK calls neither the model nor what follows it.
        call = self._turns.get(turn, {}).get(event.author)
        if call and "model_version" not in call and event.content and not event.error_code:
            call |= {"status": "ok", "input_tokens": 0, "output_tokens": 0, "ts": datetime.now(UTC)}
            self._end_call(turn, event.author)

    async def on_model_error_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest, error: Exception
    ) -> None:
        if (call := self._call(callback_context)) is not None:
            call |= {"status": "timeout" if isinstance(error, TimeoutError) else "error", "ts": datetime.now(UTC)}
            self._end_call(callback_context.invocation_id, callback_context.agent_name)

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> None:
        self._calling_turn.set(self._turn_of(tool_context.invocation_id))

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext, result: Any
    ) -> None:
        # A pause for a person's consent comes as an error, and the call itself follows later.
        is_paused = tool_context.function_call_id in tool_context.actions.requested_tool_confirmations
        self._end_tool(tool, tool_context, None if is_paused else adk_tool_status(result))

    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext, error: Exception
    ) -> None:
        self._end_tool(tool, tool_context, "error")

    async def after_run_callback(self, *, invocation_context: InvocationContext) -> None:
        self._end_turn(invocation_context.invocation_id)

    async def on_run_error_callback(self, *, invocation_context: InvocationContext, error: Exception) -> None:
        self._end_turn(invocation_context.invocation_id)

    async def close(self) -> None:
        # An AgentTool's runner may close the plugins that it borrowed, while other turns are under way.
        for invocation_id in () if self._calling_turn.get() else list(self._turns):
            self._end_turn(invocation_id)

    def _call(self, context: CallbackContext) -> dict[str, Any] | None:
        return self._turns.get(context.invocation_id, {}).get(context.agent_name)

    def _end_tool(self, tool: BaseTool, context: ToolContext, status: str | None) -> None:
        self._calling_turn.set(self._outer_turns.get(context.invocation_id))
        if status:
            turn = self._turn_of(context.invocation_id)
            self._logger.tool_call(turn, tool.name, call_id=context.function_call_id, status=status)

    def _turn_of(self, invocation_id: str) -> str:
        return self._outer_turns.get(invocation_id, invocation_id)

    def _end_call(self, invocation_id: str, agent: str) -> None:
        if call := self._turns.get(invocation_id, {}).pop(agent, None):
            self._logger.model_call(self._turn_of(invocation_id), **call)

    def _end_turn(self, invocation_id: str) -> None:
        for call in self._turns.pop(invocation_id, {}).values():
            self._logger.model_call(self._turn_of(invocation_id), **call)
        self._outer_turns.pop(invocation_id, None)
        self._served.pop(invocation_id, None)
        # A turn that failed has one too, or the arm that fails more would be judged on its better turns.
        if said := self._transcripts.pop(invocation_id, None):
            self._logger.transcript(invocation_id, said.input, "\n\n".join(said.replies), user_id=said.user_id)


def _names_in(agent: BaseAgent) -> set[str]:
    return {agent.name}.union(*map(_names_in, agent.sub_agents))


class _Router(BaseAgent):
    state_key: str
    agent_names: dict[str, str]

    async def _run_async_impl(self, ctx: InvocationContext) -> AsyncGenerator[Event, None]:
        if self.state_key not in ctx.session.state:
            raise LookupError(
                "the user has no arm: add the LiftgatePlugin that made this router to the runner's plugins"
            )
        name = self.agent_names[ctx.session.state[self.state_key]]
        async with aclosing(next(one for one in self.sub_agents if one.name == name).run_async(ctx)) as events:
            async for event in events:
                yield event
