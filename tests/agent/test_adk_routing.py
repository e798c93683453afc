"""An agent runs under the plugin and its router as it does without them, and all that it spends is logged."""

import asyncio

import pytest
from google.adk.agents import SequentialAgent
from google.adk.agents.run_config import StreamingMode
from google.adk.apps.app import ResumabilityConfig
from google.adk.tools.base_toolset import BaseToolset

from helpers.adk_agents import (
    ADKS_WARNINGS,
    ARMS,
    SHAPES,
    Provider,
    Service,
    compaction_of,
    runner_of,
    said,
    shown,
    talk,
    talk_live,
)
from liftgate import assign
from liftgate.adk import LiftgatePlugin

pytestmark = ADKS_WARNINGS
USERS = {assign(user, salt="s", arms=ARMS): user for user in map(str, range(9))}


def seen(event):
    parts = [shown(part) for part in event.content.parts] if event.content else None
    return event.author, event.partial, event.output, event.node_info.name, event.actions.state_delta, parts


def compare(project, shape, converse, is_resumable=False):
    """Hold the same conversation without Liftgate and with it. Return the provider of the second."""
    bare, routed, unused, service = Provider(), Provider(), Provider(), Service(project)

    def app():
        resuming = ResumabilityConfig(is_resumable=is_resumable)
        return {"events_compaction_config": compaction_of(shape), "resumability_config": resuming}

    arm = assign("ann", salt="s", arms=ARMS)
    root = service.plugin.router({name: SHAPES[shape](routed if name == arm else unused) for name in ARMS})
    expected = asyncio.run(converse(runner_of(SHAPES[shape](bare), **app())))
    history = asyncio.run(converse(service.runner(root, **app())))

    assert [list(map(seen, turn)) for turn in history] == [list(map(seen, turn)) for turn in expected]
    assert (routed.requests, unused.bills) == (bare.requests, [])
    assert sorted(service.calls()) == sorted(("ok", *bill) for bill in routed.bills) != []
    exposures = service.rows("exposures")
    assert [row["arm"] for row in exposures] == [arm] * len(history)
    assert {row["invocation_id"] for row in service.rows("model_calls")} <= {row["invocation_id"] for row in exposures}
    return routed


@pytest.mark.parametrize(("mode", "is_resumable"), [(StreamingMode.NONE, False), (StreamingMode.SSE, True)])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_agent_runs_as_before_and_every_call_is_logged(project, shape, mode, is_resumable):
    provider = compare(project, shape, lambda runner: talk(runner, 3, streaming_mode=mode), is_resumable)
    models = [model for model, *_ in provider.bills]
    if "compaction" in shape:
        assert len(models) > 3
    if shape == "transfer":
        assert models == ["main", "desk", "desk", "desk"]
    if shape == "advisor":
        assert "advisor" in models


@pytest.mark.parametrize("shape", ["plain", "task_in_a_workflow"])
def test_a_live_session_runs_as_before_and_every_reply_is_logged(project, shape):
    assert len(compare(project, shape, talk_live).bills) == 2


def test_a_runner_may_be_used_without_async(project):
    async def converse(runner):
        return [list(runner.run(user_id="ann", session_id="s", new_message=said("Hello.", "user")))]

    assert len(compare(project, "single_turn", converse).bills) == 5


def test_each_arm_compacts_with_its_own_model(project):
    provider, service = Provider(), Service(project)
    root = service.plugin.router({arm: provider.agent(arm) for arm in ARMS})
    runner = service.runner(root, events_compaction_config=compaction_of("sliding_compaction"))
    for arm in ARMS:
        asyncio.run(talk(runner, 2, user=USERS[arm]))
    assert [model for model, *_ in provider.bills] == ["control"] * 3 + ["treatment"] * 3


def test_users_at_the_same_time_each_get_their_arm_and_their_calls(project):
    provider, service = Provider(), Service(project)
    runner = service.runner(service.plugin.router({arm: provider.agent(arm) for arm in ARMS}))

    async def everyone():
        await asyncio.gather(*(talk(runner, 2, user=str(user)) for user in range(9)))

    asyncio.run(everyone())
    arms = {row["invocation_id"]: row["arm"] for row in service.rows("exposures")}
    assert {row["invocation_id"]: row["model_version"] for row in service.rows("model_calls")} == arms
    assert len(arms) == 18


@pytest.mark.parametrize("converse", [talk, talk_live])
def test_a_user_keeps_the_arm_in_a_new_session_when_the_shares_change(project, converse):
    provider, arm = Provider(), assign("ann", salt="s", arms=ARMS)
    agents = {name: provider.agent(name) for name in ARMS}
    before, after = Service(project), Service(project, arms={name: 1e-4 if name == arm else 1 for name in ARMS})
    first, second = (service.runner(service.plugin.router(agents)) for service in (before, after))
    second.session_service = first.session_service
    asyncio.run(converse(first))
    assert asyncio.run(talk(second, session="later"))[0][-1].author == arm
    assert asyncio.run(talk(after.runner(after.plugin.router(agents))))[0][-1].author != arm


def test_two_tests_in_one_runner_log_one_call(project):
    provider, service = Provider(), Service(project)
    other = LiftgatePlugin(service.logger, experiment="other", salt="t", arms=ARMS)
    inner = other.router({arm: provider.agent(arm) for arm in ARMS})
    runner = service.runner(service.plugin.router(dict.fromkeys(ARMS, inner)), plugins=[service.plugin, other])
    asyncio.run(talk(runner))
    assert [row["experiment"] for row in service.rows("exposures")] == ["adk", "other"]
    assert provider.bills[0][0] == assign("ann", salt="t", arms=ARMS)
    assert len({row["call_id"] for row in service.rows("model_calls")}) == 1


def test_closing_the_runner_closes_every_arms_toolsets(project):
    closed = []

    class Toolset(BaseToolset):
        async def get_tools(self, readonly_context=None):
            return []

        async def close(self):
            closed.append(self)

    service = Service(project)
    root = service.plugin.router({arm: Provider().agent(arm, tools=[Toolset()]) for arm in ARMS})
    asyncio.run(service.runner(root).close())
    assert len(closed) == 2


@pytest.mark.parametrize("is_root", [True, False])
def test_a_router_needs_its_plugin_and_the_roots_place(project, is_root):
    service = Service(project)
    router = service.plugin.router(dict.fromkeys(ARMS, Provider().agent("main")))
    runner = runner_of(router) if is_root else service.runner(SequentialAgent(name="outer", sub_agents=[router]))
    with pytest.raises(LookupError, match="must be the app's root agent"):
        asyncio.run(talk(runner))
