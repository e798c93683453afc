"""The candidate's process. It reads a job a line, and tells of each call as it is made, in case it is then killed."""

import asyncio
import importlib
import inspect
import json
import os
import platform
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from functools import reduce
from pathlib import Path
from typing import Any

from liftgate.agent.shadow import guard

Send = Callable[..., None]
LINGER_SECONDS = 2


class Tools:
    """The candidate's only way to its tools."""

    def __init__(self, classes: Mapping[str, Any], recorded: list[dict[str, Any]], send: Send, most_calls: int) -> None:
        self._classes, self._recorded, self._send, self._calls_left = classes, recorded, send, most_calls
        self._made: list[tuple[str, str]] = []

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """A read gives production's result, or the live one. A write is only recorded. Anything else raises."""
        self._count()
        self._made.append((tool, _as_json(arguments)))
        listed, status = self._classes.get(tool) or {}, "refused"
        try:
            if not listed:
                raise PermissionError(f"the shadow's design does not list the tool {tool} under `tools`")
            result: Any = {"status": "ok"}
            if listed["live"]:
                status = "error"
                result = _load(listed["live"])(**arguments)
            elif listed["effect"] == "read":
                status = "unsupported"
                result = self._replay(tool, json.loads(json.dumps(arguments, default=str)))
            status = "ok"
            return result
        finally:
            row = {"tool": tool, "arguments": arguments, "status": status, "effect": listed.get("effect")}
            self._send("tool_calls", row | {"is_live": bool(listed.get("live"))})

    def model_call(self, **columns: Any) -> None:
        """Tell of a model call as it ends, so that the limits on calls and cost act before the next."""
        self._send("model_calls", columns)
        self._count()

    def _report(self, call: Mapping[str, Any]) -> None:
        """A call that the answer lists counts like any other, and only once if it also went through `call`."""
        if not (tool := _plain(call["tool"]) if call.get("tool") else None):
            raise TypeError("each of the agent's tool_calls needs a `tool`")
        given = call.get("arguments")
        for made in self._made:
            if made[0] == tool and (not given or made[1] == _as_json(given)):
                return self._made.remove(made)
        listed = self._classes.get(tool) or {}
        status = (call.get("status") or "ok") if listed else "refused"
        effect = listed.get("effect") or call.get("effect")
        row = {"tool": tool, "arguments": given, "status": status, "effect": effect, "is_live": False}
        self._send("tool_calls", row)
        return self._count()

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


def _plain(value: object) -> str:
    return str(value.value if isinstance(value, Enum) else value)


def _as_json(arguments: object) -> str:
    """The same for equal arguments, whatever their order, and whether or not they are JSON already."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, default=_plain)
    try:
        return json.dumps(json.loads(text), sort_keys=True)
    except ValueError:
        return text


def _fields_of(answer: object) -> dict[str, Any]:
    if isinstance(answer, str):
        return {"output": answer}
    return answer if isinstance(answer, dict) else vars(answer)


def _load(name: str) -> Any:
    module, _, attribute = name.partition(":")
    return reduce(getattr, attribute.split("."), importlib.import_module(module))


def main() -> None:
    # A signal to all of a service's processes must not count as the candidate's crash.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    jobs, out, sending = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w"), threading.Lock()
    # What the candidate prints or reads must not get into the conversation.
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)

    def send(kind: str, row: Mapping[str, Any]) -> None:
        with sending:
            print(json.dumps([kind, row], default=_plain), file=out, flush=True)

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
            given = _fields_of(answer)
            for call in given.get("tool_calls") or ():
                tools._report(call)
            for call in given.get("model_calls") or ():
                tools.model_call(**call)
            if not isinstance(output := given.get("output"), str):
                raise TypeError(f"the agent returned {str(answer)[:100]}, not text or a liftgate.Answer")
            send("end", {"status": "ok", "output": output})
        except Exception as error:
            send("end", {"status": "error", "rationale": f"{type(error).__name__}: {error}"[:500]})
    deadline = time.monotonic() + LINGER_SECONDS
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        with suppress(RuntimeError):
            thread.join(max(deadline - time.monotonic(), 0))
    os._exit(0)


if __name__ == "__main__":
    main()
