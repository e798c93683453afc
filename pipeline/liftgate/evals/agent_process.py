"""An agent's function in a process of its own, so that no two arms share code or state."""

import asyncio
import json
import os
import sys
from collections import deque
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from liftgate.agent.children import Child
from liftgate.design.variants import Variant
from liftgate.errors import LiftgateError
from liftgate.evals.agents import Agent
from liftgate.evals.failures import Failure
from liftgate.evals.replies import Reply
from liftgate.evals.trees import Tree, add_installed_places
from liftgate.evals.watching import Use

START = Path(__file__).with_name("start_worker.py")


class ProcessAgent(Agent):
    def __init__(self, variant: Variant, functions: dict[str, str], tree: Tree, python: str | None) -> None:
        super().__init__(variant)
        self.label = f"{variant.name}, at the commit {tree.commit[:12]}" if tree.commit else variant.name
        self._uses: deque[tuple[Use, Path]] = deque()
        self._waiting: dict[int, Future[dict[str, Any]]] = {}
        self._ids, self._has_ended = count(1), False
        self._started = self._waiting[0] = Future()

        def moved(places: list[str]) -> list[str]:
            return [str(tree.moved(Path(place).resolve())) for place in places]

        # Another Python has its own packages, and must see none of these.
        search_path = [] if python else sys.path
        setup = vars(tree) | {"functions": functions, "path": search_path, "agent_path": moved(search_path)}
        # For the programs that the agent starts.
        paths = os.pathsep.join(moved(list(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))))
        (here := tree.moved(Path.cwd())).mkdir(parents=True, exist_ok=True)
        command = [python or sys.executable, "-B", "-P", str(START), json.dumps(setup, default=str)]
        self._child = Child(command, env=os.environ | ({"PYTHONPATH": paths} if paths else {}), cwd=here)
        self._child.listen(self._receive)

    def wait_for_import(self) -> None:
        message = self._started.result()
        if "problem" in message:
            raise LiftgateError(f"{message['problem']} This is the arm {self.label}.")
        add_installed_places(message["installed"])

    def new_uses(self) -> list[tuple[Use, Path]]:
        return [self._uses.popleft() for _ in range(len(self._uses))]

    async def answer(self, case: dict[str, Any]) -> Reply:
        return Reply(**(await self._call("agent", case))["reply"])

    async def call_hook(self, name: str, case: dict[str, Any]) -> None:
        await self._call(name, case)

    async def _call(self, function: str, case: dict[str, Any]) -> dict[str, Any]:
        id_ = next(self._ids)
        outcome = self._waiting[id_] = Future[dict[str, Any]]()
        if self._has_ended:
            raise self._ended()
        self._send(id=id_, function=function, variant=self.variant.content, case=case)
        try:
            message = await asyncio.wrap_future(outcome)
        finally:
            # This cancels a trial that timed out.
            self._send(id=id_)
        if "failure" in message:
            raise Failure(**message["failure"])
        return message

    def stop(self) -> None:
        self._child.stop(gently=True)

    def _send(self, **message: Any) -> None:
        self._child.send(json.dumps(message))

    def _receive(self, message: dict[str, Any] | None) -> None:
        if message is None:
            self._has_ended = True
            for outcome in list(self._waiting.values()):
                with suppress(InvalidStateError):
                    outcome.set_exception(self._ended())
        elif "use" in message:
            self._uses.append((message["use"], Path(message["path"])))
        else:
            with suppress(InvalidStateError):
                self._waiting.pop(message["id"]).set_result(message)

    def _ended(self) -> LiftgateError:
        return LiftgateError(
            f"The process of the arm {self.label} ended in the middle of its work. "
            "The agent may have crashed in native code, run out of memory, or called os._exit. "
            "Under `python`, it needs version 3.11 or later."
        )
