"""The turn that is under way, to which every call belongs, however deep in the agent it is made."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from google.adk.plugins import BasePlugin

from liftgate.agent.logger import Logger
from liftgate.agent.serving import Served


@dataclass(eq=False)
class Turn:
    """One run of a user's runner, as one plugin logs it. An AgentTool's run is part of the turn that started it."""

    plugin: BasePlugin
    logger: Logger
    user_id: str
    experiment: str | None
    arm: str | None
    served: Served | None = None
    state_delta: dict[str, str] = field(default_factory=dict)
    invocation_id: str = ""
    """It is empty until the first callback, as ADK makes the id."""
    input: str | None = None
    """It is None unless the turn's text is logged."""
    replies: list[str] = field(default_factory=list)
    calls: list[dict[str, Any]] = field(default_factory=list)
    calls_before_agent: dict[str, int] = field(default_factory=dict)
    llm_agents: set[str] = field(default_factory=set)
    remote_calls: dict[str, dict[str, Any]] = field(default_factory=dict)
    """A call without tokens for each agent that has its model elsewhere. It is logged when the turn ends."""
    has_asked_model: bool = False
    answered_at: datetime | None = None
    finished_at: datetime | None = None
    is_open: bool = True

    def log_call(self, call: dict[str, Any]) -> None:
        self.calls.append(call)
        # A turn's latency ends at its last call, and the user does not wait for a compaction after the reply.
        ts = min(call["ts"], self.finished_at or call["ts"])
        self.logger.model_call(self.invocation_id, **call | {"ts": ts})

    def end(self) -> None:
        if not self.is_open:
            return
        self.is_open = False
        for call in self.remote_calls.values():
            self.log_call(call)
        # A callback answered in the model's place, as a cache does. Without a call, the turn would count as unanswered.
        if self.has_asked_model and self.answered_at and not self.calls:
            self.log_call({"status": "ok", "input_tokens": 0, "output_tokens": 0, "ts": self.answered_at})
        if self.answered_at:
            self.logger.reply(self.invocation_id, self.answered_at)
        # A turn that failed has one too, or the arm that fails more would be judged on its better turns.
        if self.input is not None:
            self.logger.transcript(self.invocation_id, self.input, "\n\n".join(self.replies), user_id=self.user_id)


current_turns: ContextVar[tuple[Turn, ...]] = ContextVar("liftgate_turns", default=())
"""There is one for each LiftgatePlugin of the runner."""
