"""The work behind the tee: a bounded queue, and threads that each feed one candidate process."""

import json
import os
import queue
import threading
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from liftgate.agent.logger import Logger
from liftgate.agent.shadow.funnel import Funnel
from liftgate.agent.shadow.privacy import Redactor
from liftgate.agent.shadow.process import Attempt, CandidateProcess, Row
from liftgate.agent.shadow.sampling import is_sampled, pair_key
from liftgate.design.log_columns import CALL_COLUMNS
from liftgate.design.project import Folder, load_project
from liftgate.design.secrets import SECRET_NAME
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
    payload: str
    """The allowed fields and production's answer, as JSON, not yet redacted."""
    ts: datetime
    queued_at: float


class Dispatcher:
    def __init__(self, folder: Folder, name: str) -> None:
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
        self.funnel, self.redactor = Funnel(folder, design), Redactor(design.redact, keys)
        self.funnel.check_budget()
        self.logger, self.queue = Logger(folder.root, flush_seconds=SAVE_SECONDS), queue.Queue[Work](design.queue_size)
        self.processes = [CandidateProcess(project, design, self.variant) for _ in range(design.concurrency)]
        self._closing, self._max_age = threading.Event(), design.max_age_seconds
        self._threads = [threading.Thread(target=self._serve, args=(one,), daemon=True) for one in self.processes]
        for thread in (*self._threads, threading.Thread(target=self._keep_saving, daemon=True)):
            thread.start()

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
        add("seen")
        if not all(_is_among(request.get(k), v) for k, v in design.eligible.items()) or any(
            _is_among(request.get(k), v) for k, v in design.ineligible.items()
        ):
            return None
        add("eligible")
        if not is_sampled(design.logged_as, request_id, design.sample_rate):
            return None
        add("sampled")
        if self.funnel.stopped or self._closing.is_set():
            return add("after_stop")
        try:
            payload = json.dumps(
                [{name: request[name] for name in design.fields if name in request}, production], default=_plain
            )
        except (TypeError, ValueError, RecursionError) as error:
            return self._privacy_failure(error)
        self._max_age = float("inf") if wait else design.max_age_seconds
        try:
            user = as_id(user_id)
            self.queue.put(
                Work(pair_key(design.logged_as, request_id), user, payload, ts, time.monotonic()), block=wait
            )
        except queue.Full:
            add("shed")
        return None

    def close(self, *, drain: bool) -> None:
        if drain:
            self.queue.join()
        self._closing.set()
        for thread in self._threads:
            thread.join(None if drain else 0.3)
        for process in self.processes:
            process.stop()
        while not self.queue.empty():
            self.queue.get()
            self.funnel.add("expired")
        self.logger.close()
        self.funnel.save()

    def _keep_saving(self) -> None:
        while not self._closing.wait(SAVE_SECONDS):
            try:
                self.funnel.save()
            except (OSError, LiftgateError) as error:
                self.funnel.stop(f"Its counts cannot be saved, so its budget cannot be kept: {error}")

    def _serve(self, process: CandidateProcess) -> None:
        while not self._closing.is_set():
            try:
                work = self.queue.get(timeout=0.1)
            except queue.Empty:
                continue
            try:
                self._run(process, work)
            except Exception as error:
                self.funnel.add("after_stop")
                self.funnel.stop(self.redactor.clean(str(error) or type(error).__name__, work.user_id))
            finally:
                self.queue.task_done()

    def _run(self, process: CandidateProcess, work: Work) -> None:
        if self.funnel.stopped:
            return self.funnel.add("after_stop")
        try:
            request, production = json.loads(work.payload)
            request, production = self.redactor.clean(request, work.user_id), self._cleaned(production, work)
        except (ValueError, RecursionError) as error:
            return self._privacy_failure(error)
        process.ensure_started()
        if (waited := (began := time.monotonic()) - work.queued_at) > self._max_age:
            return self.funnel.add("expired")
        attempt = process.answer(request, production["tool_calls"])
        if self._closing.is_set() and attempt.ending["status"] == "crashed":
            return self.funnel.add("expired")
        latency_ms = 1000 * (time.monotonic() - began)
        for call in production["tool_calls"]:
            call["effect"] = own.effect if (own := self.design.tools.get(call.get("tool"))) else call.get("effect")
        has_written = any(call["effect"] in ("write", "escalate") for call in production["tool_calls"])
        blocked = [
            {"tool": f"({one['kind']})", "arguments": one["target"], "status": "blocked"} for one in attempt.blocked
        ]
        candidate = attempt.ending | {"model_calls": attempt.model_calls, "tool_calls": attempt.tool_calls + blocked}
        candidate = self._cleaned(candidate, work) | {"latency_ms": latency_ms, "queue_ms": 1000 * waited}
        candidate["saw_later_state"] = int(has_written and any(call["is_live"] for call in attempt.tool_calls))
        for arm, run in zip(
            self.design.arms, (production, candidate | {"variant_digest": self.variant.digest}), strict=True
        ):
            self._log(work, arm, request, run)
        return self._apply_stop_rules(attempt, work)

    def _cleaned(self, run: Row, work: Work) -> Row:
        """A model call's only free text is its status, and a pattern for numbers would take its tokens."""
        cleaned: Row = self.redactor.clean(run | {"model_calls": []}, work.user_id)
        calls = [
            call | {"status": self.redactor.clean(call.get("status"), work.user_id)} for call in run["model_calls"]
        ]
        return cleaned | {"model_calls": calls}

    def _log(self, work: Work, arm: str, request: Row, run: Row) -> None:
        """Under new ids, so that no row joins a live turn."""
        invocation_id = uuid.uuid4().hex
        for log, columns in CALL_COLUMNS.items():
            for step, call in enumerate(run.pop(log)):
                known = {name: value for name, value in call.items() if name in columns}
                self.logger._add(
                    log,
                    known | {"ts": work.ts + timedelta(microseconds=step)},
                    invocation_id=invocation_id,
                    call_id=step,
                )
        text = next(iter(request.values())) if len(request) == 1 else request
        place: Row = {"experiment": self.design.logged_as, "arm": arm, "case_id": work.key}
        place["invocation_id"] = invocation_id
        place["user_hash"] = work.user_id and pair_key(self.design.logged_as, f"user:{work.user_id}")
        self.logger._add("trials", run | {"input": text, "ts": work.ts, "case_digest": self.design.harness}, **place)

    def _apply_stop_rules(self, attempt: Attempt, work: Work) -> None:
        funnel, design, is_ok = self.funnel, self.design, attempt.ending["status"] == "ok"
        funnel.add("run")
        funnel.add("failed", not is_ok)
        # What a killed request spent is not all known, so it is charged the most that it could.
        funnel.add("usd", max(attempt.cost_usd or 0, 0 if is_ok else design.max_request_usd or 0))
        for one in attempt.blocked:
            target = self.redactor.clean(one["target"], work.user_id)
            funnel.add("blocked", 1, f"{one['kind']} {target}")
            if one["kind"] in ("host", "file"):
                funnel.stop(f"Isolation failed: the candidate tried the {one['kind']} {target}, and was blocked.")
        funnel.add("metered", bool(attempt.model_calls))
        # One answer may need no model, but not all of them.
        is_silent = funnel.total("run") >= FEWEST_TO_STOP and not funnel.total("metered")
        if (design.max_cost_usd or design.max_request_usd) and (attempt.cost_usd is None or is_silent):
            funnel.stop(
                "A request's cost is not known, so the budget cannot be kept. Report model calls, and price them."
            )
        if (runs := funnel.total("run")) >= FEWEST_TO_STOP and funnel.total("failed") > design.stop_error_rate * runs:
            cause = self.redactor.clean(attempt.ending.get("rationale"), work.user_id)
            last = f", the last with {cause}" if cause else ""
            funnel.stop(f"Over {design.stop_error_rate:.0%} of the candidate's runs failed{last}.")
        funnel.check_budget()

    def _privacy_failure(self, error: Exception) -> None:
        self.funnel.add("filtered")
        self.funnel.stop(
            f"The privacy filter could not read a request ({type(error).__name__}). Tee plain JSON data only."
        )


def _is_among(value: object, listed: tuple[str, ...]) -> bool:
    return str(value).strip().casefold() in (one.casefold() for one in listed)


def _plain(value: object) -> object:
    """Any other object may hold what the filter cannot see."""
    if isinstance(value, date | Decimal | uuid.UUID):
        return str(value)
    if not isinstance(value, Mapping):
        raise TypeError("not plain data")
    return dict(value)
