"""The candidate's process. It reads a job a line, and tells of each call as it is made, in case it is then killed."""

import asyncio
import importlib
import inspect
import json
import os
import platform
import sys
import threading
from collections.abc import Callable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from liftgate.agent.shadow import guard

Send = Callable[..., None]


class Tools:
    """The candidate's only way to its tools."""

    def __init__(self, classes: Mapping[str, Any], recorded: list[dict[str, Any]], send: Send, most_calls: int) -> None:
        self._classes, self._recorded, self._send, self._calls_left = classes, recorded, send, most_calls

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """A read gives production's result, or the live one. A write is only recorded. Anything else raises."""
        self._count()
        own, status = self._classes.get(tool) or {}, "refused"
        try:
            if not own:
                raise PermissionError(f"the shadow's design does not class the tool {tool}")
            result: Any = {"status": "ok"}
            if own["live"]:
                status = "error"
                result = _load(own["live"])(**arguments)
            elif own["effect"] == "read":
                status = "unsupported"
                result = self._replay(tool, json.loads(json.dumps(arguments, default=str)))
            status = "ok"
            return result
        finally:
            row = {"tool": tool, "arguments": arguments, "status": status, "effect": own.get("effect")}
            self._send("tool_calls", row | {"is_live": bool(own.get("live"))})

    def model_call(self, **columns: Any) -> None:
        """Tell of a model call as it ends, so that the limits on calls and cost act before the next."""
        self._send("model_calls", columns)
        self._count()

    def _count(self) -> None:
        self._calls_left -= 1
        if self._calls_left < 0:
            self._send("end", {"status": "over_limit", "rationale": "It made more than max_calls calls."})
            os._exit(0)

    def _replay(self, tool: str, arguments: dict[str, Any]) -> Any:
        same = [call for call in self._recorded if (call.get("tool"), call.get("arguments") or {}) == (tool, arguments)]
        if not same or "result" not in same[0]:
            raise LookupError(f"production did not call {tool} with these arguments")
        # Repeated reads give their results in order, and then the last again.
        if len(same) > 1:
            self._recorded.remove(same[0])
        return same[0]["result"]


def _load(name: str) -> Any:
    module, _, attribute = name.partition(":")
    return reduce(getattr, attribute.split("."), importlib.import_module(module))


def main() -> None:
    jobs, out, sending = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w"), threading.Lock()
    # What the candidate prints or reads must not get into the conversation.
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)

    def send(kind: str, row: Mapping[str, Any]) -> None:
        with sending:
            print(json.dumps([kind, row], default=str), file=out, flush=True)

    setup = json.loads(jobs.readline())
    sys.path[:] = [setup["project"], *setup["path"]]
    # HTTP clients ask for this, and the first answer may start a program.
    platform.platform()
    guard.install(
        setup["hosts"],
        Path(setup["project"]),
        setup["hidden"],
        lambda kind, target: send("blocked", {"kind": kind, "target": target}),
    )
    try:
        agent = _load(setup["agent"])
    except Exception as error:
        return send("end", {"status": "error", "rationale": f"{type(error).__name__}: {error}"})
    send("end", {"status": "ok"})
    # One loop for all jobs, because clients keep connections that belong to it.
    loop = asyncio.Runner()
    for line in jobs:
        job = json.loads(line)
        tools = Tools(setup["tools"], job["recorded"], send, setup["max_calls"])
        try:
            answer = agent(json.loads(setup["variant"]), job["request"], tools)
            answer = loop.run(answer) if inspect.iscoroutine(answer) else answer
            given: dict[str, Any] = (
                {"output": answer} if isinstance(answer, str) else answer if isinstance(answer, dict) else vars(answer)
            )
            for call in given.get("model_calls") or ():
                tools.model_call(**call)
            if not isinstance(output := given.get("output"), str):
                raise TypeError(f"the agent returned {str(answer)[:100]}, not text or a liftgate.Answer")
            send("end", {"status": "ok", "output": output})
        except Exception as error:
            send("end", {"status": "error", "rationale": f"{type(error).__name__}: {error}"[:500]})
    return None


if __name__ == "__main__":
    main()
