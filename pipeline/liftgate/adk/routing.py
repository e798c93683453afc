"""Running each arm's agent as the root.

The kind of a runner's root decides how transfers, tasks and resumed calls work. So an arm's agent cannot be a sub-agent
of the router. It takes the router's place in a copy of the runner.
"""

import copy
from collections.abc import AsyncGenerator, Iterator, Mapping

from google.adk.agents import BaseAgent, InvocationContext
from google.adk.events import Event
from google.adk.runners import Runner
from google.adk.workflow import BaseNode


class Router(BaseAgent):
    """Holds the root's place, and never runs."""

    plugin_name: str
    agents: dict[str, BaseNode]

    def _iter_static_children(self) -> Iterator[BaseNode]:
        # By this, closing the runner closes the toolsets of every arm.
        return iter(self.agents.values())

    def _run_async_impl(self, ctx: InvocationContext) -> AsyncGenerator[Event, None]:
        raise LookupError(
            f"{self.name} must be the app's root agent, and the LiftgatePlugin that made it must be among its plugins"
        )

    _run_live_impl = _run_async_impl


def routed(runner: Runner, arms: Mapping[str, str | None]) -> Runner:
    """Return a runner whose root is the arm's agent. `arms` has the user's arm by the name of each plugin."""
    while isinstance(router := runner.agent, Router) and (arm := arms.get(router.plugin_name)) is not None:
        runner = copy.copy(runner)
        runner.agent = router.agents[arm]
        # ADK stores the first agent's model in this as the summarizer, which would then serve every arm.
        compaction = copy.copy(runner.app.events_compaction_config)
        runner.app = runner.app.model_copy(update={"root_agent": runner.agent, "events_compaction_config": compaction})
    return runner
