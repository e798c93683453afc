"""Starting the candidate's process, and holding it to its limits from outside."""

import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from typing import Any

from liftgate.agent.children import Child, python_command, python_variables
from liftgate.design.costs import cost_of
from liftgate.design.project import Project
from liftgate.design.secrets import SECRET_NAME
from liftgate.design.shadow import ShadowDesign
from liftgate.design.variants import Variant
from liftgate.errors import LiftgateError
from liftgate.logs.values import read_row

START_SECONDS = 120
CRASHED = "end", {"status": "crashed", "rationale": "Its process ended."}
BREACHES = ("host", "file")
"""The kinds of blocked attempt that stop a shadow."""
Row = dict[str, Any]


@dataclass
class Attempt:
    """What the candidate did with one request."""

    ending: Row = field(default_factory=dict)
    model_calls: list[Row] = field(default_factory=list)
    tool_calls: list[Row] = field(default_factory=list)
    blocked: list[tuple[str, str]] = field(default_factory=list)
    """The kind and the target of each attempt."""
    cost_usd: float | None = 0.0


class CandidateProcess:
    def __init__(self, project: Project, design: ShadowDesign, variant: Variant) -> None:
        self.project, self.design, self.variant = project, design, variant
        self.child: Child | None = None
        self.messages: queue.SimpleQueue[tuple[str, Row]] = queue.SimpleQueue()

    def ensure_started(self) -> None:
        if self.child:
            return
        # A TemporaryDirectory would also be removed when a forked worker exits.
        design, self.scratch = self.design, tempfile.mkdtemp(prefix="liftgate-shadow-")
        env = dict.fromkeys(("HOME", "TMPDIR"), self.scratch) | {"LIFTGATE_SHADOW": design.logged_as}
        env |= python_variables() | {name: os.environ[source] for name, source in design.env.items()}
        self.messages = messages = queue.SimpleQueue[tuple[str, Row]]()
        self.child = Child(python_command("shadow.candidate"), env=env, cwd=self.scratch, stderr=subprocess.DEVNULL)
        self.child.listen(lambda message: messages.put(message or CRASHED))
        setup = design.model_dump(include={"agent", "tools", "max_calls"}) | {
            "project": str(self.project.folder.root),
            "path": [os.path.realpath(entry) for entry in sys.path],
            "hosts": design.allowed_hosts,
            "hidden": [name for name in os.environ if SECRET_NAME.search(name) and name not in env],
            "variant": json.dumps(self.variant.content),
        }
        started = self._exchange(json.dumps(setup), START_SECONDS)
        if breaches := [f"{kind} {target}" for kind, target in started.blocked if kind in BREACHES]:
            started.ending = {"status": "error", "rationale": f"it tried the {breaches[0]}"}
        if started.ending["status"] != "ok":
            self.stop()
            raise LiftgateError(f"The candidate {design.agent} did not start ({started.ending['rationale']}).")

    def answer(self, job: str) -> Attempt:
        attempt = self._exchange(job, self.design.timeout_seconds)
        if attempt.ending["status"] not in ("ok", "error"):
            self.stop()
        return attempt

    def late_activity(self) -> Attempt:
        """What it has told of since its last answer. A process that has ended, or passed a limit, is replaced."""
        attempt = Attempt()
        while not self.messages.empty():
            self._take(attempt, *self.messages.get())
        if attempt.ending:
            self.stop()
        return attempt

    def stop(self, *, gently: bool = False) -> None:
        """With `gently`, its threads get a moment to finish, so that what they try is seen."""
        if child := self.child:
            self.child = None
            child.stop(gently=gently)
            shutil.rmtree(self.scratch, ignore_errors=True)

    def _exchange(self, message: str, seconds: float) -> Attempt:
        attempt, deadline = Attempt(), time.monotonic() + seconds
        assert self.child
        self.child.send(message)
        while not attempt.ending:
            try:
                kind, row = self.messages.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                kind, row = "end", {"status": "timeout", "rationale": f"It took over {seconds:g} seconds."}
            self._take(attempt, kind, row)
        return attempt

    def _take(self, attempt: Attempt, kind: str, row: Row) -> None:
        if kind == "end":
            attempt.ending = row
        elif kind == "blocked":
            attempt.blocked.append((row["kind"], row["target"]))
        else:
            getattr(attempt, kind).append(row)
        if kind == "model_calls":
            self._charge(attempt, read_row(kind, row))

    def _charge(self, attempt: Attempt, call: Row) -> None:
        cost = cost_of(self.project.settings, call)
        attempt.cost_usd = None if cost is None or attempt.cost_usd is None else attempt.cost_usd + cost
        if (most := self.design.max_request_usd) and (attempt.cost_usd or 0) > most:
            attempt.ending = {"status": "over_limit", "rationale": "It cost more than max_request_usd."}
