"""Logs from real services: ADK runners with a scripted model, the Java example, and many processes."""

import asyncio
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import duckdb
import pytest
from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.function_tool import FunctionTool
from google.genai import types

from helpers.java import run_java
from helpers.scenarios import PRICES, ratio
from liftgate import Logger, assign
from liftgate.adk import LiftgatePlugin
from liftgate.logs.writer import read_rows
from liftgate.workflows.serving_file import NO_TEST, write_agents

ARMS, USERS = {"control": 1, "treatment": 1}, 160
USAGE = types.GenerateContentResponseUsageMetadata(
    prompt_token_count=10, candidates_token_count=2060, thoughts_token_count=1939
)
# As ADK's adapters for Anthropic and LiteLLM do.
object.__setattr__(USAGE, "cache_creation_input_tokens", 4)


class Scripted(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        last = llm_request.contents[-1].parts[0]
        if last.text == "raise" and self.model == "slow":
            raise TimeoutError
        if last.text == "hang" and self.model == "slow":
            HANGING.set()
            await asyncio.Event().wait()
        part = types.Part(text=f"From {self.model}.")
        if last.text and self.model != "helper":
            part = types.Part.from_function_call(name="lookup", args={"request": "order"})
        whole = {
            "content": types.Content(role="model", parts=[part]),
            "usage_metadata": USAGE,
            "model_version": "flash",
        }
        for _ in range(2 if stream and part.text else 0):
            yield LlmResponse(**whole, partial=True)
        yield LlmResponse(**whole, finish_reason=types.FinishReason.STOP)


HANGING = asyncio.Event()


async def serve(logger):
    plugin, namespaces = LiftgatePlugin(logger, experiment="adk", salt="s", arms=ARMS), {}

    def lookup(request: str, tool_context) -> dict:
        namespaces[tool_context.user_id] = plugin.namespace(tool_context)
        return {"error": "No such order."}

    agents = {
        arm: LlmAgent(name=arm, model=Scripted(model=model), tools=[lookup])
        for arm, model in zip(ARMS, ("fast", "slow"), strict=True)
    }
    runner = InMemoryRunner(app=App(name="support", root_agent=plugin.router(agents), plugins=[plugin]))

    async def turn(user, session, text, mode):
        message, config = types.Content(role="user", parts=[types.Part(text=text)]), RunConfig(streaming_mode=mode)
        return [
            e
            async for e in runner.run_async(user_id=user, session_id=session.id, new_message=message, run_config=config)
        ]

    for number in range(USERS):
        user, text = f"u{number}", ("hello", "hello", "raise", "hang")[number % 4]
        session, arm = (
            await runner.session_service.create_session(app_name="support", user_id=user),
            assign(user, salt="s", arms=ARMS),
        )
        task = asyncio.create_task(turn(user, session, text, StreamingMode.SSE if number % 2 else StreamingMode.NONE))
        if (text, arm) == ("hang", "treatment"):
            await HANGING.wait()
            HANGING.clear()
            task.cancel()
        with suppress(TimeoutError, asyncio.CancelledError):
            assert (await task)[-1].author == arm
            assert namespaces[user] == f"adk/{arm}"
        later = await runner.session_service.create_session(app_name="support", user_id=user)
        assert later.state == {"user:liftgate:adk:1": arm}
    await runner.close()


def test_adk_and_java_logs_reach_a_decision_with_every_timed_out_user(project, tmp_path):
    began = datetime.now(UTC)
    with Logger(project.root) as logger:
        asyncio.run(serve(logger))
    run_java(tmp_path, "Serve", project.root)
    # A live test reads only days that have ended, so the rows are moved back to one.
    shift_us = (began - datetime(2026, 3, 2, 12, tzinfo=UTC)) // timedelta(microseconds=1)
    for path in list(project.folder.logs.rglob("*.*")):
        moved = f"select * replace (ts::timestamptz - to_microseconds({shift_us}) as ts) from '{path}'"
        duckdb.connect().execute(f"set timezone = 'UTC'; copy ({moved}) to '{path.with_name('moved' + path.suffix)}'")
        path.unlink()
    metrics = {
        "answered": ratio({"sessions_without": "unanswered_turn"}, "sessions"),
        "errors": ratio("tool_errors", "tool_calls"),
    }
    design = {
        "kind": "online",
        "arms": ARMS,
        "start": date(2026, 3, 2),
        "end": date(2026, 3, 2),
        "outcome_window": "1h",
    }
    for name, salt in (("adk", "s"), ("java", "j")):
        project.write(f"experiments/{name}.yaml", design | {"salt": salt, "primary": "answered", "metrics": metrics})
    project.write("liftgate.yaml", {"prices": PRICES})

    row = project.run().decision("adk")
    assert row.decision == "reject"
    assert row.control_units + row.treatment_units == USERS
    assert logger.dropped == 0
    lost = sum(assign(f"u{n}", salt="s", arms=ARMS) == "treatment" for n in range(USERS) if n % 4 > 1)
    assert project.metric("adk", "answered").treatment_value == pytest.approx(1 - lost / row.treatment_units)
    sums = project.rows("user_sums", experiment="adk", arm="control")
    assert {(one.turns, one.model_calls, one.input_tokens, one.output_tokens, one.tool_errors) for one in sums} == {
        (1, 2, 20, 7998, 1)
    }
    assert [
        (one.model_calls, one.input_tokens, one.output_tokens) for one in project.rows("user_sums", experiment="java")
    ] == [(1, 10, 3999)] * 200
    assert project.check("java", "assignment").value == 0


def test_an_agent_tool_is_part_of_its_users_turn(project):
    async def one_turn(logger):
        plugin = LiftgatePlugin(logger, experiment="adk", salt="s", arms=ARMS)
        helper = AgentTool(LlmAgent(name="lookup", model=Scripted(model="helper")))
        agent = LlmAgent(name="main", model=Scripted(model="fast"), tools=[helper])
        runner = InMemoryRunner(
            app=App(name="a", root_agent=plugin.router(dict.fromkeys(ARMS, agent)), plugins=[plugin])
        )
        await runner.run_debug(["one", "two"], quiet=True)

    with Logger(project.root) as logger:
        asyncio.run(one_turn(logger))
    turns, calls = (
        [row["invocation_id"] for row in read_rows(project.folder.own_rows(log) / "service")]
        for log in ("exposures", "model_calls")
    )
    assert calls == [turns[0]] * 3 + [turns[1]] * 3
    assert len(turns) == 2
    assert {row["cache_write_tokens"] for row in read_rows(project.folder.own_rows("model_calls") / "service")} == {4}


def test_a_cached_answer_is_an_answer_and_a_pause_for_consent_is_no_error(project):
    def lookup(request: str) -> dict:
        return {"status": "ERROR"}

    def cached(callback_context, llm_request):
        return LlmResponse(content=types.Content(role="model", parts=[types.Part(text="As before.")]))

    async def one_turn(logger, **keys):
        plugin = LiftgatePlugin(logger, experiment="adk", salt="s", arms=ARMS)
        agent = LlmAgent(name="main", model=Scripted(model="fast"), **keys)
        await InMemoryRunner(app=App(name="a", root_agent=agent, plugins=[plugin])).run_debug("one", quiet=True)

    with Logger(project.root) as logger:
        asyncio.run(one_turn(logger, before_model_callback=cached))
        asyncio.run(one_turn(logger, tools=[FunctionTool(lookup, require_confirmation=True)]))
        asyncio.run(one_turn(logger, tools=[lookup]))
    models, tools = (read_rows(project.folder.own_rows(log) / "service") for log in ("model_calls", "tool_calls"))
    assert [(row["status"], row["input_tokens"]) for row in models] == [("ok", 0)] + [("ok", 10)] * 3
    assert [row["status"] for row in tools] == ["error"]


SERVICE = """
import multiprocessing, sys, liftgate

logger = liftgate.Logger(sys.argv[1])

def work(name):
    for number in range(500):
        logger.exposure(f"{name}-{number}")

work("before")
children = [multiprocessing.get_context("fork").Process(target=work, args=(n,)) for n in range(3)]
[child.start() for child in children]
[child.join() for child in children]
"""


def test_forked_processes_each_write_their_own_rows_at_exit(project):
    subprocess.run([sys.executable, "-c", SERVICE, project.root], check=True)
    users = [row["user_id"] for row in read_rows(project.folder.own_rows("exposures") / "service")]
    assert len(users) == len(set(users)) == 2000


def test_a_logger_never_raises_counts_its_drops_and_outlasts_a_broken_disk(project):
    blocker = project.write("logs", "a file where the folder should be")
    logger = Logger(project.root, buffer_rows=5)
    logger.model_call("turn", input_tokens="many")
    for number in range(7):
        logger.outcome(number, "purchase", value=number, basket={"of": object()})
    logger.flush()
    blocker.unlink()
    logger.close()
    written = read_rows(project.folder.own_rows("outcomes") / "service")
    assert len(written) + logger.dropped == 8
    assert sorted(row["user_id"] for row in written)[:4] == list("0123")


def test_the_plugin_serves_what_the_file_says_and_logs_it(project):
    control, treatment = ({"digest": name, "config": {"prompt": name}} for name in ("old", "new"))
    arms = [treatment | {"arm": "treatment", "first_bucket": 0, "end_bucket": 10_000}]
    project.root.mkdir()
    period = NO_TEST | {"start": None, "experiment": "c", "salt": "s", "control": control, "arms": arms}
    write_agents(project.folder, {"default": [period]})
    prompts = []

    def instruction(context):
        prompts.append(plugin.served(context).config["prompt"])
        return prompts[-1]

    with Logger(project.root) as logger:
        plugin = LiftgatePlugin.serving(logger, project=project.root)
        agent = LlmAgent(name="support", model=Scripted(model="helper"), instruction=instruction)
        runner = InMemoryRunner(app=App(name="support", root_agent=agent, plugins=[plugin]))
        asyncio.run(runner.run_debug("Hello", user_id="u", quiet=True))
    (row,) = read_rows(project.folder.own_rows("exposures") / "service")
    assert (prompts, row["user_id"], row["experiment"], row["arm"]) == (["new"], "u", "c", "treatment")
