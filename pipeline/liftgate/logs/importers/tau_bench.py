"""tau-bench's trajectories. They have no times, so the file's own stands in."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from liftgate.design.digests import digest
from liftgate.logs.importers.runs import Invocation, Names, as_text


def read(path: Path, names: Names) -> Iterator[Invocation]:
    ts = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    experiment, arm = names.experiment or "tau-bench", names.arm or path.stem
    for record in json.loads(path.read_bytes()):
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
                run.add(
                    "tool_calls",
                    ts=at,
                    tool=message.get("name") or call["name"],
                    status=status,
                    arguments=call.get("arguments"),
                )
        task = info.get("task") or {}
        answers = [
            message["content"] for message in messages if message["role"] == "assistant" and message.get("content")
        ]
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
            output=answers[-1] if answers else None,
            rationale=info.get("error"),
        )
        yield run
