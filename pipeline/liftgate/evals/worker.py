"""An arm's own process. It reads requests from standard input and answers them at once, one JSON object a line."""

import asyncio
import json
import os
import signal
import sys
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any, TextIO

from liftgate.errors import LiftgateError
from liftgate.evals.failures import failure_of
from liftgate.evals.functions import Function, agent_functions
from liftgate.evals.replies import timed_reply
from liftgate.evals.trees import Tree, installed_places
from liftgate.evals.watching import Watcher


class Worker:
    def __init__(self) -> None:
        self.requests = os.fdopen(os.dup(0), encoding="ascii")
        self.replies = os.fdopen(os.dup(1), "w", encoding="ascii")
        self.sending = threading.RLock()
        # The agent may print, or read its input.
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def send(self, **message: Any) -> None:
        with self.sending:
            print(json.dumps(message), file=self.replies, flush=True)

    async def serve(self, functions: dict[str, Function]) -> None:
        tasks: dict[int, asyncio.Task[None]] = {}
        queue: asyncio.Queue[str] = asyncio.Queue()
        threading.Thread(target=_pass_on, args=(self.requests, asyncio.get_running_loop(), queue), daemon=True).start()
        while line := await queue.get():
            request = json.loads(line)
            if "case" in request:
                tasks[request["id"]] = asyncio.create_task(self._answer(functions[request["function"]], request))
            elif task := tasks.pop(request["id"], None):
                task.cancel()

    async def _answer(self, function: Function, request: dict[str, Any]) -> None:
        try:
            if request["function"] == "agent":
                reply = await timed_reply(function(request["variant"], request["case"]))
                self.send(id=request["id"], reply=asdict(reply))
            else:
                await function(request["case"])
                self.send(id=request["id"])
        except Exception as error:
            self.send(id=request["id"], failure=asdict(failure_of(error)))


def _pass_on(lines: TextIO, loop: asyncio.AbstractEventLoop, queue: asyncio.Queue[str]) -> None:
    for line in lines:
        loop.call_soon_threadsafe(queue.put_nowait, line)
    loop.call_soon_threadsafe(queue.put_nowait, "")


def main(setup: dict[str, Any]) -> None:
    # Ctrl-C is for the runner, which then closes this process's input.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    worker = Worker()
    tree = Tree(Path(setup["project"]), Path(setup["working"]), Path(setup["top"]), setup["commit"])
    sys.path[:] = setup["agent_path"] or [str(tree.moved(Path(place).resolve())) for place in sys.path]
    del sys.argv[1:]
    Watcher(tree, lambda use, path: worker.send(use=use, path=path)).start()
    try:
        functions = agent_functions(tree.moved(tree.project), setup["functions"])
    except LiftgateError as problem:
        worker.send(id=0, problem=str(problem))
        return
    worker.send(id=0, installed=installed_places())
    asyncio.run(worker.serve(functions))
