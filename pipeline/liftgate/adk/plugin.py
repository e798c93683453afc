"""The plugin, and the start and end of its turns."""

import copy
import logging
import os
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from datetime import UTC, datetime
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from google.adk.agents import BaseAgent, InvocationContext, LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.events import Event, EventActions
from google.adk.models.llm_request import LlmRequest
from google.adk.plugins import BasePlugin
from google.adk.runners import Runner
from google.adk.sessions.base_session_service import GetSessionConfig
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext
from google.adk.workflow import BaseNode
from google.genai.types import Content

from liftgate.adk.model_calls import count_model_calls, new_call, repeats, usage_of
from liftgate.adk.routing import Router, routed
from liftgate.adk.turns import Turn, current_turns
from liftgate.adk.wrapping import with_value, wrap
from liftgate.agent.assignment import assign
from liftgate.agent.logger import Logger
from liftgate.agent.serving import Served, serve
from liftgate.design.costs import UNFINISHED
from liftgate.logs.usage import tool_status

Events = AsyncGenerator[Event, None]
# Every other kind of agent in ADK has its model elsewhere: on a server, or in another framework.
LOCAL_AGENTS = {"BaseNode", "BaseAgent", "SequentialAgent", "ParallelAgent", "LoopAgent"}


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
        self._logs_text = transcripts
        self._serve: Callable[[str], Served] | None = None
        self._turns = WeakValueDictionary[str, Turn]()
        """The turn of each invocation, which for an AgentTool's invocation is that of its caller."""
        wrap(Runner, "run_async", _run)
        wrap(Runner, "run_live", _run)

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
        if (served := self._turns[context.invocation_id].served) is None:
            raise ValueError("only a plugin from `serving` serves a variant")
        return served

    def router(self, agents: Mapping[str, BaseNode], name: str = "liftgate_router") -> BaseAgent:
        """The app's root. Each turn runs as if the agent or workflow of the user's arm were the root."""
        if self._serve:
            raise ValueError("a plugin from `serving` has no fixed arms: use one agent, and read `served` in it")
        if agents.keys() != self._arms.keys():
            raise ValueError(f"give an agent for each of the arms {', '.join(self._arms)}")
        return Router(name=name, plugin_name=self.name, agents=dict(agents))

    def namespace(self, context: ReadonlyContext) -> str:
        """A prefix for memory and cache keys, so that what one arm stored never reaches another."""
        return self.served(context).digest if self._serve else f"{self._experiment}/{context.state[self._key]}"

    async def on_user_message_callback(self, *, invocation_context: InvocationContext, user_message: Content) -> None:
        # This comes first, when it comes at all, and another plugin may call a model in it.
        self._enter(invocation_context)

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        context = invocation_context
        turn = self._enter(context)
        if not turn or context.invocation_id != turn.invocation_id:
            return
        if self._logs_text:
            turn.input = _text_of(context.user_content)
        # A live run has no user's message to carry the arm into the state.
        if not self._serve and context.session.state.get(self._key) != turn.arm:
            actions = EventActions(state_delta={self._key: turn.arm})
            event = Event(author="user", invocation_id=context.invocation_id, actions=actions)
            await context.session_service.append_event(context.session, event)

    async def before_agent_callback(self, *, agent: BaseAgent, callback_context: CallbackContext) -> None:
        if not (turn := self._turn()):
            logging.getLogger("liftgate").warning("Liftgate cannot log %s, because no Runner started it.", agent.name)
            return
        turn.calls_before_agent[agent.name] = len(turn.calls)
        if isinstance(agent, LlmAgent):
            turn.llm_agents.add(agent.name)
        elif {cls.__name__ for cls in type(agent).__mro__ if cls.__module__.startswith("google.adk.")} - LOCAL_AGENTS:
            turn.remote_calls.setdefault(agent.name, new_call(UNFINISHED) | {"remote_agent": agent.name})

    async def before_model_callback(self, *, callback_context: CallbackContext, llm_request: LlmRequest) -> None:
        if turn := self._turn():
            turn.has_asked_model = True

    async def on_event_callback(self, *, invocation_context: InvocationContext, event: Event) -> None:
        if event.partial or not (turn := self._turn()):
            return
        is_answer = bool(event.content) and not event.error_code
        if invocation_context.invocation_id == turn.invocation_id:
            if is_answer:
                turn.answered_at = datetime.now(UTC)
            if reply := _text_of(event.content):
                turn.replies.append(reply)
        # A remote agent's usage may be that of its last call only, so its cost stays unknown.
        if remote := turn.remote_calls.get(event.author):
            if is_answer:
                remote |= {"status": "ok", "ts": datetime.now(UTC)}
        # A custom agent that calls a provider's own client can only tell of that in its events.
        elif event.usage_metadata and event.author not in turn.llm_agents:
            usage = usage_of(event)
            if not repeats(usage, turn.calls[turn.calls_before_agent.get(event.author, 0) :]):
                turn.log_call(new_call() | usage | {"call_id": event.id})

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext, result: Any
    ) -> None:
        # A pause for a person's consent comes as an error, and the call itself follows later.
        if tool_context.function_call_id not in tool_context.actions.requested_tool_confirmations:
            self._log_tool(tool, tool_context, tool_status(result))

    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext, error: Exception
    ) -> None:
        self._log_tool(tool, tool_context, "error")

    async def after_run_callback(self, *, invocation_context: InvocationContext) -> None:
        if (turn := self._turn()) and turn.invocation_id == invocation_context.invocation_id:
            turn.finished_at = datetime.now(UTC)

    async def close(self) -> None:
        # A tool's own runner may close the plugins that it borrowed, while other turns are under way.
        if not current_turns.get():
            for turn in list(self._turns.values()):
                turn.end()

    async def _new_turn(self, runner: Runner, user_id: str, session_id: str, delta: Mapping[str, Any]) -> Turn:
        if self._serve:
            served = self._serve(user_id)
            return Turn(self, self._logger, user_id, served.experiment, served.arm, served)
        # The arm is needed before ADK loads the session, which has the user's state.
        sessions = runner.session_service
        place: dict[str, Any] = {"app_name": runner.app_name, "user_id": user_id, "session_id": session_id}
        session = await sessions.get_session(**place, config=GetSessionConfig(num_recent_events=0))
        if session is None and runner.auto_create_session:
            session = await sessions.create_session(**place)
        arm = delta.get(self._key, session and session.state.get(self._key))
        turn = Turn(self, self._logger, user_id, self._experiment, arm)
        if arm not in self._arms:
            turn.arm = turn.state_delta[self._key] = assign(user_id, salt=self._salt, arms=self._arms)
        return turn

    def _turn(self) -> Turn | None:
        return next((turn for turn in current_turns.get() if turn.plugin is self), None)

    def _enter(self, context: InvocationContext) -> Turn | None:
        if not (turn := self._turn()):
            return None
        self._turns[context.invocation_id] = turn
        if not turn.invocation_id:
            turn.invocation_id = context.invocation_id
            place = {"session_id": context.session.id, "invocation_id": context.invocation_id}
            self._logger.exposure(context.user_id, experiment=turn.experiment, arm=turn.arm, **place)
        return turn

    def _log_tool(self, tool: BaseTool, context: ToolContext, status: str) -> None:
        if turn := self._turn():
            self._logger.tool_call(turn.invocation_id, tool.name, call_id=context.function_call_id, status=status)


def _text_of(content: Content | None) -> str:
    return "".join(part.text for part in (content and content.parts) or () if part.text and not part.thought)


def _run(original: Callable[..., Events], runner: Runner, **request: Any) -> Events:
    """Stand in for a runner's `run_async` and `run_live`.

    No callback spans a whole turn: none follows a cancelled one, and compaction comes after the last.
    """
    outer = tuple(turn for turn in current_turns.get() if turn.is_open)
    listed = [plugin for plugin in runner.plugin_manager.plugins if isinstance(plugin, LiftgatePlugin)]
    plugins = [plugin for plugin in listed if all(plugin is not turn.plugin for turn in outer)]
    return _run_turns(original, runner, request, outer, plugins) if outer or plugins else original(runner, **request)


async def _run_turns(
    original: Callable[..., Events],
    runner: Runner,
    request: dict[str, Any],
    outer: tuple[Turn, ...],
    plugins: list[LiftgatePlugin],
) -> Events:
    count_model_calls()
    session, delta = request.get("session"), request.get("state_delta") or {}
    place = (session.user_id, session.id) if session else (request["user_id"], request["session_id"])
    begun = [await plugin._new_turn(runner, *place, delta) for plugin in plugins]
    assigned = {key: arm for turn in begun for key, arm in turn.state_delta.items()}
    if assigned and "live_request_queue" not in request:
        request["state_delta"] = delta | assigned
    turns = (*outer, *begun)
    runner = routed(runner, {turn.plugin.name: turn.arm for turn in turns})
    runner = _with_first_plugins(runner, [turn.plugin for turn in turns])
    try:
        async with aclosing(with_value(current_turns, turns, original(runner, **request))) as events:
            async for event in events:
                yield event
    finally:
        for turn in begun:
            turn.end()


def _with_first_plugins(runner: Runner, first: list[BasePlugin]) -> Runner:
    """ADK skips later plugins when one answers a callback, and an AgentTool's runner may have been given none."""
    plugins = [*first, *(plugin for plugin in runner.plugin_manager.plugins if plugin not in first)]
    if plugins != runner.plugin_manager.plugins:
        runner = copy.copy(runner)
        runner.plugin_manager = copy.copy(runner.plugin_manager)
        runner.plugin_manager.plugins = plugins
    return runner
