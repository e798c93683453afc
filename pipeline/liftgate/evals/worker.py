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
from liftgate.evals.functions import Function
from liftgate.evals.replies import timed_reply
from liftgate.evals.trees import Tree
from liftgate.evals.watching import Watcher


class Worker:
    def __init__(self) -> None:
        self.requests, self.replies = (
            os.fdopen(os.dup(0), encoding="ascii"),
            os.fdopen(os.dup(1), "w", encoding="ascii"),
        )
        self.sending = threading.RLock()
        # The agent may print, or read its input.
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def send(self, **message: Any) -> None:
        with self.sending:
            print(json.dumps(message), file=self.replies, flush=True)

    async def serve(self, agent: Function) -> None:
        tasks: dict[int, asyncio.Task[None]] = {}
        queue: asyncio.Queue[str] = asyncio.Queue()
        threading.Thread(target=_pass_on, args=(self.requests, asyncio.get_running_loop(), queue), daemon=True).start()
        while line := await queue.get():
            request = json.loads(line)
            if "case" in request:
                tasks[request["id"]] = asyncio.create_task(self._answer(agent, request))
            elif task := tasks.pop(request["id"], None):
                task.cancel()

    async def _answer(self, agent: Function, request: dict[str, Any]) -> None:
        try:
            self.send(id=request["id"], reply=asdict(await timed_reply(agent(request["variant"], request["case"]))))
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
    sys.path[:] = setup["agent_path"]
    del sys.argv[1:]
    Watcher(tree, lambda use, path: worker.send(use=use, path=path)).start()
    try:
        agent = Function(tree.folder.root, setup["agent"]).require_arguments("variant", "case")
    except LiftgateError as problem:
        worker.send(id=0, problem=str(problem))
        return
    worker.send(id=0)
    asyncio.run(worker.serve(agent))
