"""The results of tau-bench and of tau2-bench. Where they have no times, the file's own stands in."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from liftgate.design.digests import digest
from liftgate.logs.importers.runs import Importing, Invocation, as_text, instant

# These endings say nothing of the agent.
OUTSIDE_FAULTS = ("infrastructure_error", "user_error")


def read(path: Path, importing: Importing) -> Iterator[Invocation]:
    ts = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    experiment, arm = importing.experiment or "tau-bench", importing.arm or path.stem
    if isinstance(results := json.loads(path.read_bytes()), dict):
        yield from _simulations(results, ts, experiment, arm, importing)
        return
    for record in results:
        run, messages, info = Invocation(digest("tau-bench", record, experiment, arm)), record["traj"], record["info"]
        # The same id is given to several calls, so a reply belongs to the latest of them.
        waiting: dict[str, dict[str, str]] = {}
        for position, message in enumerate(messages):
            at = ts + timedelta(microseconds=position)
            if message["role"] == "assistant":
                run.add("model_calls", ts=at)
                waiting |= {call["id"]: call["function"] for call in message.get("tool_calls") or []}
            elif message["role"] == "tool":
                call = waiting.get(message.get("tool_call_id"), {})
                status = "error" if str(message["content"]).startswith("Error") else "ok"
                tool = message.get("name") or call["name"]
                run.add("tool_calls", ts=at, tool=tool, status=status, arguments=call.get("arguments"))
        task = info.get("task") or {}
        replies = [message for message in messages if message["role"] == "assistant"]
        run.add(
            "trials",
            experiment=experiment,
            arm=arm,
            case_id=record["task_id"],
            trial=record.get("trial"),
            ts=ts,
            status="error" if info.get("error") else "ok",
            score=record["reward"],
            input=task.get("instruction"),
            expected_output=as_text(task.get("actions")),
            output=_last_answer(replies),
            rationale=info.get("error"),
        )
        yield run


def _last_answer(replies: list[dict[str, Any]]) -> Any:
    return next((reply["content"] for reply in reversed(replies) if reply.get("content")), None)


def _simulations(
    results: dict[str, Any], saved: datetime, experiment: str, arm: str, importing: Importing
) -> Iterator[Invocation]:
    tasks = {task["id"]: task for task in results.get("tasks") or []}
    model = ((results.get("info") or {}).get("agent_info") or {}).get("llm")
    for simulation in results["simulations"]:
        run = Invocation(digest("tau2-bench", simulation.get("id") or simulation, experiment, arm))
        ts = instant(simulation["start_time"]) if simulation.get("start_time") else saved
        messages = simulation.get("messages") or []
        # The simulated user has calls and tools of its own.
        replies = [message for message in messages if message["role"] == "assistant"]
        results_of = (part for message in messages for part in message.get("tool_messages") or [message])
        failed = {part.get("id") for part in results_of if part["role"] == "tool" and part.get("error")}
        for position, reply in enumerate(replies):
            at, usage = ts + timedelta(milliseconds=position), reply.get("usage") or {}
            # Each conversation opens with a fixed greeting.
            if usage or reply is not messages[0]:
                tokens = {"input_tokens": usage.get("prompt_tokens"), "output_tokens": usage.get("completion_tokens")}
                run.add("model_calls", ts=at, model_version=model, cost_usd=reply.get("cost") or None, **tokens)
            for step, call in enumerate(reply.get("tool_calls") or [], 1):
                called_at, arguments = at + timedelta(microseconds=step), as_text(call.get("arguments"))
                status = "error" if call.get("id") in failed else "ok"
                run.add("tool_calls", ts=called_at, arguments=arguments, tool=call["name"], status=status)
        task, ending = tasks.get(simulation["task_id"], {}), simulation.get("termination_reason")
        if ending in OUTSIDE_FAULTS:
            importing.passed_over["the scores of simulations that failed outside the agent, which stay unscored"] += 1
        run.add(
            "trials",
            experiment=experiment,
            arm=arm,
            case_id=simulation["task_id"],
            trial=simulation.get("trial"),
            ts=ts,
            status="error" if ending == "agent_error" else "ok",
            score=None if ending in OUTSIDE_FAULTS else (simulation.get("reward_info") or {}).get("reward"),
            input=as_text((task.get("user_scenario") or {}).get("instructions")),
            expected_output=as_text((task.get("evaluation_criteria") or {}).get("actions")),
            output=_last_answer(replies),
            rationale=ending,
        )
        yield run
