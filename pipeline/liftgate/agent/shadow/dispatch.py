"""The work behind the tee: a bounded queue, and threads that each feed one candidate process."""

import os
import queue
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from liftgate.agent.exits import precede_destructors, uninterrupted
from liftgate.agent.processes import is_uwsgi_master, threads_run
from liftgate.agent.redaction.filtering import FilterFailure, PrivacyFilter, snapshot
from liftgate.agent.shadow.eligibility import Incomparable, is_eligible
from liftgate.agent.shadow.funnel import Funnel
from liftgate.agent.shadow.pairs import Invocation, PairLog
from liftgate.agent.shadow.process import BREACHES, Attempt, CandidateProcess, Row
from liftgate.agent.shadow.sampling import is_sampled, pair_key
from liftgate.design.project import Folder, load_project
from liftgate.design.secrets import SECRET_NAME, SHORT_SECRET_NAME, secret_values
from liftgate.design.shadow import ShadowDesign
from liftgate.design.variants import load_variant
from liftgate.errors import LiftgateError
from liftgate.logs.values import as_id

SAVE_SECONDS = 30
FEWEST_TO_STOP = 20


@dataclass(frozen=True)
class Work:
    key: str
    user_id: str | None
    payload: bytes
    """A snapshot of the allowed fields and production's answer, not yet redacted."""
    ts: datetime
    queued_at: float


class Dispatcher:
    def __init__(self, folder: Folder, name: str) -> None:
        if not threads_run():
            raise LiftgateError("A shadow needs threads. Start uWSGI with --enable-threads.")
        project = load_project(folder)
        self.design = design = project.design(name, ShadowDesign)
        if len(design.arms) != 2 or not design.agent or not design.fields:
            raise LiftgateError(
                f"experiments/{name}.yaml: a shadow that runs needs two `arms`, an `agent` and `fields`."
            )
        self.variant = load_variant(folder, design.arms[1])
        if design.candidate_digest != self.variant.digest:
            found = f"variants/{self.variant.name}.yaml has the digest {self.variant.digest}"
            raise LiftgateError(
                f"experiments/{name}.yaml: {found}. If that is the one to test, set it as candidate_digest."
            )
        if unset := [source for source in design.env.values() if source not in os.environ]:
            raise LiftgateError(f"experiments/{name}.yaml, key env: the variable {unset[0]} is not set.")
        keys = [source for name, source in design.env.items() if SECRET_NAME.search(name)]
        keys += filter(SHORT_SECRET_NAME.search, os.environ)
        self.funnel = Funnel(folder, design)
        self.filter = PrivacyFilter(design.redact, secret_values(os.environ, *keys))
        self.funnel.check_budget()
        self.pairs, self.queue = PairLog(folder, design), queue.Queue[Work](design.queue_size)
        # An unreadable list of forgotten users is a fault to find before any request is taken.
        self.pairs.forgotten.among()
        self.processes = [CandidateProcess(project, design, self.variant) for _ in range(design.concurrency)]
        self._last_runs: dict[CandidateProcess, Invocation] = {}
        self._closing, self._saving, self._max_age = threading.Event(), threading.Lock(), design.max_age_seconds
        self._pid, self._starting = os.getpid(), threading.Lock()
        self._threads: dict[CandidateProcess, threading.Thread] = {}
        if not is_uwsgi_master():
            self._start_threads()

    def offer(
        self,
        request_id: object,
        request: Mapping[str, Any],
        production: Row,
        user_id: object,
        ts: datetime,
        *,
        wait: bool,
    ) -> None:
        """With `wait`, as for a file, nothing is shed and nothing expires."""
        design, add = self.design, self.funnel.add
        if not design.start <= ts.astimezone(UTC).date() <= design.end:
            return None
        if not self._threads:
            self._start_threads()
        add("seen")
        try:
            if not is_eligible(design, request):
                return None
        except Incomparable as field:
            return self.funnel.add_incomparable(str(field))
        add("eligible")
        if not is_sampled(design.logged_as, request_id, design.sample_rate):
            return None
        add("sampled")
        if self.funnel.stopped or self._closing.is_set():
            return add("after_stop")
        self._max_age = float("inf") if wait else design.max_age_seconds
        try:
            payload = snapshot([{name: request[name] for name in design.fields if name in request}, production])
            work = Work(pair_key(design.logged_as, request_id), as_id(user_id), payload, ts, time.monotonic())
            self.queue.put(work, block=wait)
        except FilterFailure as failure:
            add("filtered")
            self.funnel.stop(str(failure))
        except queue.Full:
            add("shed")
        return None

    def close(self, *, drain: bool) -> None:
        if drain:
            self.queue.join()
        self._closing.set()
        deadline = time.monotonic() + 0.3
        for thread in self._threads.values():
            thread.join(None if drain else max(deadline - time.monotonic(), 0))
        for process, thread in self._threads.items():
            is_idle = not thread.is_alive()
            process.stop(gently=drain)
            if is_idle:
                self._record_late(process)
        self.filter.close()
        for thread in self._threads.values():
            thread.join(0.1)
        with suppress(queue.Empty):
            while self.queue.get_nowait():
                self.funnel.add("expired")
                self.queue.task_done()
        try:
            self._save()
        finally:
            self.pairs.close()

    def _start_threads(self) -> None:
        with self._starting:
            if not self._threads:
                threads = {
                    process: threading.Thread(target=self._serve, args=(process,), daemon=True)
                    for process in self.processes
                }
                for thread in (*threads.values(), threading.Thread(target=self._keep_saving, daemon=True)):
                    thread.start()
                self._threads = threads

    def _save(self) -> None:
        with uninterrupted, self._saving:
            self.funnel.add("forgotten", self.pairs.flush())
            self.funnel.save()
            precede_destructors()

    def _keep_saving(self) -> None:
        """A stop is saved at once, so that it is on record even if the service is then killed."""
        saved_at, saved_stop = time.monotonic(), self.funnel.stopped
        while not self._closing.wait(0.25) and self._pid == os.getpid():
            if time.monotonic() - saved_at >= SAVE_SECONDS or self.funnel.stopped != saved_stop or self.pairs.is_full:
                saved_at, saved_stop = time.monotonic(), self.funnel.stopped
                try:
                    self._save()
                except Exception as error:
                    self.funnel.stop(f"Its pairs or counts cannot be saved, so its budget cannot be kept: {error}")

    def _serve(self, process: CandidateProcess) -> None:
        while not self._closing.is_set() and self._pid == os.getpid():
            try:
                work = self.queue.get(timeout=0.1)
            except queue.Empty:
                self._record_late(process)
                continue
            try:
                self._record_late(process)
                with self._stopping_on_error(work.user_id, requests=1):
                    self._run(process, work)
            finally:
                self.queue.task_done()

    @contextmanager
    def _stopping_on_error(self, user_id: str | None, *, requests: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # Closing ends the processes under work that is still going on, which is no fault.
            if requests and self._closing.is_set():
                self.funnel.add("expired", requests)
            elif isinstance(error, FilterFailure):
                self.funnel.add("filtered", requests)
                self.funnel.stop(str(error))
            else:
                self.funnel.add("after_stop", requests)
                reason = type(error).__name__
                with suppress(FilterFailure):
                    reason = self.filter.clean(str(error), user_id) or reason
                self.funnel.stop(reason)

    def _run(self, process: CandidateProcess, work: Work) -> None:
        if self.funnel.stopped:
            return self.funnel.add("after_stop")
        if self.pairs.forgotten.among(work.user_id):
            return self.funnel.add("forgotten")
        if time.monotonic() - work.queued_at > self._max_age:
            return self.funnel.add("expired")
        job, shown, production = self.filter.call("prepare", work.payload, work.user_id)
        process.ensure_started()
        began = time.monotonic()
        if (waited := began - work.queued_at) > self._max_age:
            return self.funnel.add("expired")
        attempt = process.answer(job)
        if self._closing.is_set() and attempt.ending["status"] == "crashed":
            self._record_blocked(attempt, work.user_id)
            return self.funnel.add("expired")
        latency_ms = 1000 * (time.monotonic() - began)
        for call in production["tool_calls"]:
            call["effect"] = tool.effect if (tool := self.design.tools.get(call.get("tool"))) else call.get("effect")
        has_written = any(call["effect"] in ("write", "escalate") for call in production["tool_calls"])
        candidate = self._cleaned(attempt, work.user_id) | {"latency_ms": latency_ms, "queue_ms": 1000 * waited}
        candidate["saw_later_state"] = int(has_written and any(call["is_live"] for call in attempt.tool_calls))
        candidate["variant_digest"] = self.variant.digest
        with self.pairs.adding:
            for arm, run in zip(self.design.arms, (production, candidate), strict=True):
                self._last_runs[process] = invocation = Invocation(work.user_id, work.ts)
                self.pairs.add_trial(invocation, arm, work.key, run | {"input": shown})
        self._record_blocked(attempt, work.user_id)
        return self._apply_stop_rules(attempt, candidate.get("rationale"))

    def _record_late(self, process: CandidateProcess) -> None:
        """What the candidate's threads did after its answer belongs to the request that it answered last."""
        user_id = last.user_id if (last := self._last_runs.get(process)) else None
        with self._stopping_on_error(user_id, requests=0):
            late = process.late_activity()
            self._record_blocked(late, user_id)
            if last and (late.blocked or late.tool_calls or late.model_calls):
                self.pairs.add_calls(last, self._cleaned(late, user_id))
                self.funnel.add("usd", late.cost_usd or 0)
                self.funnel.check_budget()

    def _cleaned(self, attempt: Attempt, user_id: str | None) -> Row:
        blocked = [{"tool": f"({kind})", "arguments": target, "status": "blocked"} for kind, target in attempt.blocked]
        run = attempt.ending | {"model_calls": attempt.model_calls, "tool_calls": attempt.tool_calls + blocked}
        cleaned: Row = self.filter.call("clean_run", snapshot(run), user_id)
        return cleaned

    def _record_blocked(self, attempt: Attempt, user_id: str | None) -> None:
        for kind, unredacted in attempt.blocked:
            target = self.filter.clean(unredacted, user_id)
            self.funnel.add("blocked", 1, f"{kind} {target}")
            if kind in BREACHES:
                self.funnel.stop(f"Isolation failed: the candidate tried the {kind} {target}, and was blocked.")

    def _apply_stop_rules(self, attempt: Attempt, cause: str | None) -> None:
        funnel, design, is_ok = self.funnel, self.design, attempt.ending["status"] == "ok"
        funnel.add("run")
        funnel.add("failed", not is_ok)
        # What a killed request spent is not all known, so it is charged the most that it could.
        funnel.add("usd", max(attempt.cost_usd or 0, 0 if is_ok else design.max_request_usd or 0))
        funnel.add("metered", bool(attempt.model_calls))
        # One answer may need no model, but not all of them.
        is_silent = funnel.total("run") >= FEWEST_TO_STOP and not funnel.total("metered")
        if (design.max_cost_usd or design.max_request_usd) and (attempt.cost_usd is None or is_silent):
            funnel.stop(
                "A request's cost is not known, so the budget cannot be kept. Report model calls, and price them."
            )
        if (runs := funnel.total("run")) >= FEWEST_TO_STOP and funnel.total("failed") > design.stop_error_rate * runs:
            last = f", the last with {cause}" if cause else ""
            funnel.stop(f"Over {design.stop_error_rate:.0%} of the candidate's runs failed{last}.")
        funnel.check_budget()
