"""Running trials and grading them."""

import asyncio
import copy
import json
import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import pyarrow as pa

from liftgate.agent.answer import Answer
from liftgate.design.digests import digest
from liftgate.design.log_columns import CALL_COLUMNS
from liftgate.design.offline import Case, OfflineDesign
from liftgate.design.project import Project
from liftgate.design.variants import Variant
from liftgate.errors import LiftgateError
from liftgate.evals.budget import Spender
from liftgate.evals.calling import Function, describe
from liftgate.evals.chat import endpoint_of
from liftgate.evals.graders import Grade, Grader, case_dict
from liftgate.evals.ledger import Row
from liftgate.logs.writer import to_table
from liftgate.progress import Progress


@dataclass(frozen=True)
class Job:
    experiment: str
    variant: Variant
    case: Case
    columns: Mapping[str, Any] = field(default_factory=dict)


class Runner(Spender):
    def __init__(self, project: Project, design: OfflineDesign, epoch: int, progress: Progress) -> None:
        super().__init__(project, design, progress)
        self.design, self.epoch = design, epoch
        self.reusable_from = datetime.now(UTC) - timedelta(design.reuse_days)
        self.agent: Function | None = None
        self.grader: Grader | None = None
        self._grading: dict[str, asyncio.Future[Grade]] = {}

    def use_agent(self, variants: Iterable[Variant]) -> None:
        """Whatever can be wrong is found before anything is spent."""
        if self.design.agent:
            self.agent = Function(self.project.folder, self.design.agent).require_arguments("variant", "case")
        for variant in variants:
            self.ledger.secret_names.add(str(variant.content.get("api_key_env")))
            if not self.agent:
                self.chat.client(endpoint_of(variant))

    def use_grader(self, name: str | None, cases: Iterable[Case]) -> None:
        if not name:
            raise LiftgateError("The design has no `grader`. Add one: exact, contains, judge, or module:function.")
        self.grader = Grader(self.project, self.design, name, self.chat)
        if self.grader.endpoint:
            self.ledger.secret_names.add(self.grader.endpoint.api_key_env)
        for case in cases:
            self.grader.require_gradable(case)

    def case_digest(self, case: Case) -> str:
        """Takes in the agent's code, whose change voids old trials as a change to the case does."""
        return digest(case_dict(case), self.agent and self.agent.source, self.epoch)

    def score(self, trial: Row) -> float | None:
        """From 0 to 1, as the pipeline will count it."""
        if trial["status"] != "ok":
            return 0.0
        row = self.ledger.scores.get((trial["invocation_id"], self.grader.name if self.grader else ""))
        return row["score"] / self.design.max_score if row else None

    async def run(self, jobs: Sequence[Job], stage: str = "Running trials") -> None:
        await self._each([partial(self._trial, job) for job in jobs], stage)

    async def grade(self, trials: Iterable[tuple[Row, Case]]) -> None:
        """Those that have no usable score from the grader as it is now."""
        await self._each([partial(self._grade, *one) for one in trials if self._is_ungraded(*one)], "Grading")

    async def _trial(self, job: Job) -> None:
        began, status, problem = [0.0], "ok", None
        trial: Row = {"invocation_id": uuid.uuid4().hex, "ts": datetime.now(UTC)}

        async def attempt() -> Any:
            began[0] = time.perf_counter()
            if self.agent:
                return await self.agent(copy.deepcopy(job.variant.content), case_dict(job.case))
            return await self.chat.as_agent(job.variant, job.case.input_text)

        try:
            output, calls = _read_answer(await self.retrier.call(attempt, job.variant.digest), trial)
            self.spend(calls["model_calls"] or [{}])
        except LiftgateError:
            raise
        except Exception as error:
            status = "timeout" if isinstance(error, TimeoutError) else "error"
            output, calls, problem = None, {}, self.ledger.redact(describe(error))
            self.tally.errors[f"{job.variant.name}: {problem}"] += 1
        case = job.case
        trial |= {"experiment": job.experiment, "arm": job.variant.name, "case_id": case.id, **job.columns}
        trial |= {"status": status, "latency_ms": 1000 * (time.perf_counter() - began[0]), "rationale": problem}
        trial |= {"input": case.input_text, "expected_output": case.expected_output, "output": output}
        trial |= {"variant_digest": job.variant.digest, "case_digest": self.case_digest(case)}
        self.ledger.add(**calls, trials=[trial])
        self.tally.runs += 1
        if self._is_ungraded(trial, case):
            await self._grade(trial, case)

    def _is_ungraded(self, trial: Row, case: Case) -> bool:
        if not self.grader or trial["status"] != "ok":
            return False
        newest = self.ledger.scores.get((trial["invocation_id"], self.grader.name), {})
        if newest and trial["output"] is None:
            # Its text has expired, and an empty answer's score must not replace the real one's.
            return False
        return newest.get("content_key") != self.grader.key(case, self.ledger.redact(trial["output"] or ""))

    async def _grade(self, trial: Row, case: Case) -> None:
        assert self.grader
        output = self.ledger.redact(trial["output"] or "")
        key = self.grader.key(case, output)
        if known := self.ledger.grades_by_key.get(key):
            grade = Grade(known["score"], known["rationale"])
        else:
            if key not in self._grading:
                self._grading[key] = asyncio.ensure_future(self._ask_grader(partial(self.grader.grade, case, output)))
            grade = await self._grading[key]
        row = {"invocation_id": trial["invocation_id"], "grader": self.grader.name, "ts": datetime.now(UTC)}
        self.ledger.add(scores=[row | {"score": grade.score, "rationale": grade.rationale, "content_key": key}])


def _read_answer(given: Any, trial: Row) -> tuple[str, dict[str, list[Row]]]:
    """The output and the rows of its calls. Raises when they could not be logged."""
    fields = (
        vars(Answer(given))
        if isinstance(given, str)
        else given
        if isinstance(given, Mapping)
        else getattr(given, "__dict__", {})
    )
    if not isinstance(output := fields.get("output"), str):
        raise TypeError(f"the agent returned {str(given)[:100]}, not text or a liftgate.Answer")
    calls = {}
    for log, columns in CALL_COLUMNS.items():
        calls[log] = [
            {name: _loggable(name, value) for name, value in call.items() if name in columns}
            | {
                "invocation_id": trial["invocation_id"],
                "call_id": str(step),
                "ts": trial["ts"] + timedelta(microseconds=step),
            }
            for step, call in enumerate(fields.get(log) or ())
        ]
        try:
            to_table(log, calls[log])
        except pa.ArrowException as error:
            raise TypeError(f"the agent's {log} cannot be logged: {error}") from None
    if not all(call.get("tool") for call in calls["tool_calls"]):
        raise TypeError("each of the agent's tool_calls needs a `tool`")
    return output, calls


def _loggable(name: str, value: Any) -> Any:
    if name == "arguments" and not isinstance(value, str | None):
        return json.dumps(value, default=str)
    return (
        value.item() if hasattr(value, "item") else value if isinstance(value, str | int | float | None) else str(value)
    )
