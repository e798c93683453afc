"""Running trials."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import pyarrow as pa

from liftgate.design.cases import Case, Message, last_said
from liftgate.design.digests import digest
from liftgate.design.log_columns import CALL_COLUMNS
from liftgate.design.offline import OfflineDesign
from liftgate.design.project import Project
from liftgate.design.variants import Variant
from liftgate.errors import LiftgateError
from liftgate.evals.agents import Agent
from liftgate.evals.arms import Arms
from liftgate.evals.failures import Failure, describe
from liftgate.evals.ledger import Row
from liftgate.evals.marking import Marker
from liftgate.evals.replies import Reply
from liftgate.evals.simulated_user import SimulatedUser
from liftgate.evals.trees import Tree
from liftgate.logs.writer import to_table
from liftgate.progress import Progress

PROBES = 3
TOO_MANY_REQUESTS = 429
CUT_OFF = "The answer was cut off at the model's token limit."


@dataclass(frozen=True)
class Job:
    experiment: str
    variant: Variant
    case: Case
    columns: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class Conversation:
    messages: list[Message]
    replies: list[Reply] = field(default_factory=list)
    began: float = 0.0
    """When the newest call of the agent did."""
    failures: list[Failure] = field(default_factory=list)
    """Of its attempts, whether or not a later one answered."""


class Runner(Marker):
    arms: Arms

    def __init__(self, project: Project, design: OfflineDesign, epoch: int, progress: Progress) -> None:
        super().__init__(project, design, progress)
        self.epoch, self.closing = epoch, ExitStack()
        self.reusable_from = datetime.now(UTC) - timedelta(design.reuse_days)
        self._user: SimulatedUser | None = None
        self._shortest: list[Case] = []

    def use_agent(self, variants: Sequence[Variant], cases: Sequence[Case], baseline: Tree | None = None) -> None:
        """Call it last, because it is the first thing to write to the logs."""
        if any(case.user for case in cases):
            if not (endpoint := self.design.simulated_user or self.design.judge or self.project.settings.judge):
                raise LiftgateError("A case has a `user`, which needs a model. Add `simulated_user: {model: NAME}`.")
            self.use_model(endpoint)
            self._user = SimulatedUser(self, endpoint)
        for variant in variants:
            self.ledger.secret_names |= {str(variant.content.get(key)) for key in ("api_key_env", "url_key_env")}
        self._shortest = sorted((case for case in cases if case.messages), key=lambda case: len(case.shown_input))
        self.arms = Arms(self.design, self.ledger, self.chat, variants, baseline, self.closing)
        self.arms.find_versions()

    async def disconnect(self) -> None:
        await super().disconnect()
        if hasattr(self, "arms"):
            await self.arms.disconnect()

    def case_digest(self, case: Case) -> str:
        played_by = [self._user.endpoint.model] if case.user and self._user else []
        # Stored trials are found by this digest, so the None must stay.
        return digest(case.texts, None, self.epoch, *played_by)

    async def run(self, jobs: Sequence[Job], stage: str = "Running trials") -> None:
        await self._each([partial(self._trial, job) for job in jobs], stage)

    async def _trial(self, job: Job) -> None:
        case, name, talk = job.case, job.variant.name, Conversation(job.case.messages)
        agent = self.arms[name].agent
        trial: Row = {"invocation_id": uuid.uuid4().hex, "ts": datetime.now(UTC), "status": "ok", "latency_ms": 0.0}
        try:
            async with self._set_up(agent, case, trial["invocation_id"]) as prepared:
                await self._converse(agent, case, prepared, talk)
        except Failure as failure:
            trial["status"] = "timeout" if failure.is_timeout else "error"
            trial["rationale"] = self.ledger.redact(failure.text)
            trial["latency_ms"] = 1000 * (time.perf_counter() - talk.began)
            self.tally.errors[f"{name}: {trial['rationale']}"] += 1
            self.tally.timeouts[name] += failure.is_timeout
            del talk.failures[-1:]
        # A rate limit comes from the pace of the run, and not from an arm.
        trial["retries"] = sum(failure.status != TOO_MANY_REQUESTS for failure in talk.failures)
        self.tally.retried[name] += bool(trial["retries"])
        if talk.replies and talk.replies[-1].state:
            trial["state"] = talk.replies[-1].state
        self.arms.record_uses(name)
        if any(reply.is_cut_off for reply in talk.replies):
            trial.setdefault("rationale", CUT_OFF)
            self.tally.cut_off[name] += 1
        trial["latency_ms"] += sum(reply.latency_ms for reply in talk.replies)
        trial |= {"experiment": job.experiment, "arm": name, "case_id": case.id, **job.columns}
        trial["input"] = json.dumps(talk.messages, ensure_ascii=False) if case.user else case.shown_input
        trial["output"] = "\n\n".join(reply.output for reply in talk.replies) if talk.replies else None
        trial |= {"expected_output": case.expected_output, "case_digest": self.case_digest(case)}
        trial["variant_digest"], trial["code_digest"] = self.arms.version(job.variant)
        self.ledger.add(**_call_rows(trial, talk.replies), trials=[{"rationale": None} | trial])
        self.tally.runs += 1
        await self._grade_new(trial, case)

    async def _hook(self, agent: Agent, name: str, given: dict[str, Any]) -> None:
        """A trial in a state that nobody set up says nothing about the agent, so a failure here stops the run."""
        if name in self.design.hooks:
            try:
                await asyncio.wait_for(agent.call_hook(name, given), self.design.timeout_seconds)
            except LiftgateError:
                raise
            except Exception as error:
                raise LiftgateError(f"`{name}` failed on the case {given['id']} ({describe(error)}).") from None

    @asynccontextmanager
    async def _set_up(self, agent: Agent, case: Case, trial_id: str) -> AsyncIterator[dict[str, Any]]:
        """Yield the case as all of a trial's calls get it."""
        given = case.as_dict() | {"trial_id": trial_id}
        await self._hook(agent, "setup", given)
        try:
            yield given
        finally:
            await self._hook(agent, "teardown", given)

    async def _probe(self, agent: Agent, case: Case, said: Mapping[str, Any]) -> Reply:
        """Ask as a trial of its own, which is not logged."""
        async with self._set_up(agent, case, uuid.uuid4().hex) as given:
            conversation = {key: said[key] for key in said.keys() & {"messages", "input_text"}}
            return _loggable(await agent.answer(given | conversation))

    async def _converse(self, agent: Agent, case: Case, prepared: dict[str, Any], talk: Conversation) -> None:
        async def attempt(given: dict[str, Any]) -> Reply:
            # A failed attempt may have changed the state. After the first turn, the earlier ones need that state.
            if talk.failures and not talk.replies:
                await self._hook(agent, "teardown", prepared)
                await self._hook(agent, "setup", prepared)
            talk.began = time.perf_counter()
            return _loggable(await agent.answer(given))

        others = [
            partial(self._probe, agent, short, {}) for short in self._shortest[: PROBES + 1] if short.id != case.id
        ]
        for turn in range(case.max_turns):
            given = dict(prepared)
            if case.user and self._user:
                if not last_said(talk.messages[-1:]):
                    if not (said := await self._user.say(case, talk.messages, may_end=turn > 0)):
                        return
                    talk.messages.append({"role": "user", "content": said})
                given |= {"messages": list(talk.messages), "input_text": last_said(talk.messages)}
            elif agent.is_provider:
                given["messages"] = talk.messages
            reply = await self.retrier.call(
                partial(attempt, given),
                agent.variant.name,
                others,
                is_provider=agent.is_provider,
                again=partial(self._probe, agent, case, given),
                retried=talk.failures,
            )
            if not reply.model_calls:
                # An agent that reports no calls may have made some.
                self.tally.cost_usd = None
            talk.replies.append(reply)
            talk.messages = [*talk.messages, {"role": "assistant", "content": reply.output}]


def _loggable(reply: Reply) -> Reply:
    for log, calls in reply.calls.items():
        try:
            to_table(log, calls)
        except pa.ArrowException as error:
            raise TypeError(f"the agent's {log} cannot be logged: {error}") from None
    return reply


def _call_rows(trial: Row, replies: Sequence[Reply]) -> dict[str, list[Row]]:
    rows: dict[str, list[Row]] = {log: [] for log in CALL_COLUMNS}
    for log in rows:
        for step, call in enumerate(call for reply in replies for call in reply.calls[log]):
            ts = trial["ts"] + timedelta(microseconds=step)
            rows[log].append(call | {"invocation_id": trial["invocation_id"], "call_id": str(step), "ts": ts})
    return rows
