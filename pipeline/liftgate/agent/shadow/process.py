"""Starting the candidate's process, and holding it to its limits from outside."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from liftgate.design.project import Project
from liftgate.design.secrets import SECRET_NAME
from liftgate.design.shadow import ShadowDesign
from liftgate.design.variants import Variant
from liftgate.errors import LiftgateError

START_SECONDS = 120
PACKAGES = str(Path(__file__).resolve().parents[3])
Row = dict[str, Any]


@dataclass
class Attempt:
    """What the candidate did with one request."""

    ending: Row = field(default_factory=dict)
    model_calls: list[Row] = field(default_factory=list)
    tool_calls: list[Row] = field(default_factory=list)
    blocked: list[Row] = field(default_factory=list)
    cost_usd: float | None = 0.0


class CandidateProcess:
    def __init__(self, project: Project, design: ShadowDesign, variant: Variant) -> None:
        self.project, self.design, self.variant = project, design, variant
        self.process: subprocess.Popen[str] | None = None

    def ensure_started(self) -> None:
        if self.process:
            return
        design, self.scratch = (
            self.design,
            tempfile.TemporaryDirectory(prefix="liftgate-shadow-", ignore_cleanup_errors=True),
        )
        own = dict.fromkeys(("HOME", "TMPDIR"), self.scratch.name) | {
            "LIFTGATE_SHADOW": design.logged_as,
            "PYTHONPATH": PACKAGES,
        }
        own |= {name: os.environ[source] for name, source in design.env.items()}
        own |= {name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ}
        command = [sys.executable, "-B", "-X", "utf8", "-m", "liftgate.agent.shadow.candidate"]
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        self.process = subprocess.Popen(
            command, env=own, cwd=self.scratch.name, stdin=pipe, stdout=pipe, stderr=nowhere, text=True
        )
        self.messages: queue.SimpleQueue[tuple[str, Row]] = queue.SimpleQueue()
        threading.Thread(target=_listen, args=(self.process.stdout, self.messages), daemon=True).start()
        setup = {"project": str(self.project.folder.root), "path": [os.path.realpath(one) for one in sys.path]}
        hidden = [name for name in os.environ if SECRET_NAME.search(name) and name not in own]
        limits = design.model_dump(include={"agent", "tools", "max_calls"}) | {
            "hosts": design.allowed_hosts,
            "hidden": hidden,
        }
        started = self._exchange(setup | limits | {"variant": json.dumps(self.variant.content)}, START_SECONDS)
        if breaches := [one for one in started.blocked if one["kind"] in ("host", "file")]:
            started.ending = {
                "status": "error",
                "rationale": f"it tried the {breaches[0]['kind']} {breaches[0]['target']}",
            }
        if started.ending["status"] != "ok":
            self.stop()
            raise LiftgateError(f"The candidate {design.agent} did not start ({started.ending['rationale']}).")

    def answer(self, request: Row, recorded: list[Row]) -> Attempt:
        attempt = self._exchange({"request": request, "recorded": recorded}, self.design.timeout_seconds)
        if attempt.ending["status"] not in ("ok", "error"):
            self.stop()
        return attempt

    def stop(self) -> None:
        if process := self.process:
            self.process = None
            process.kill()
            process.wait()
            with suppress(OSError):
                process.stdin and process.stdin.close()
            self.scratch.cleanup()

    def _exchange(self, message: Row, seconds: float) -> Attempt:
        attempt, deadline, process = Attempt(), time.monotonic() + seconds, self.process
        # A process that has died says so through its closed output.
        with suppress(OSError, ValueError):
            assert process and process.stdin
            print(json.dumps(message), file=process.stdin, flush=True)
        while not attempt.ending:
            try:
                kind, row = self.messages.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                kind, row = "end", {"status": "timeout", "rationale": f"It took over {seconds:g} seconds."}
            if kind == "end":
                attempt.ending = row
            else:
                getattr(attempt, kind).append(row)
            if kind == "model_calls":
                self._charge(attempt, row)
        return attempt

    def _charge(self, attempt: Attempt, call: Row) -> None:
        cost = self.project.settings.cost_of(call)
        attempt.cost_usd = None if cost is None or attempt.cost_usd is None else attempt.cost_usd + cost
        if (most := self.design.max_request_usd) and (attempt.cost_usd or 0) > most:
            attempt.ending = {"status": "over_limit", "rationale": "It cost more than max_request_usd."}


def _listen(output: IO[str], messages: queue.SimpleQueue[tuple[str, Row]]) -> None:
    with output, suppress(ValueError):
        for line in output:
            messages.put(json.loads(line))
    messages.put(("end", {"status": "crashed", "rationale": "Its process ended."}))
