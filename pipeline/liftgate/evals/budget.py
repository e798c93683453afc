"""Paid calls, a few at a time, within a budget."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from liftgate.design.costs import cost_of
from liftgate.design.project import Design, Project
from liftgate.design.settings import Endpoint
from liftgate.errors import LiftgateError
from liftgate.evals.calling import Retrier
from liftgate.evals.chat import Chat
from liftgate.evals.failures import Failure
from liftgate.evals.judges import Grade
from liftgate.evals.ledger import Ledger
from liftgate.progress import Progress


class BudgetSpent(LiftgateError):
    """Not a fault: what was run so far is published."""


@dataclass
class Tally:
    runs: int = 0
    reused: int = 0
    cost_usd: float | None = 0.0
    errors: Counter[str] = field(default_factory=Counter)
    cut_off: Counter[str] = field(default_factory=Counter)
    retried: Counter[str] = field(default_factory=Counter)
    timeouts: Counter[str] = field(default_factory=Counter)
    """The last three count trials, by arm."""

    @property
    def cost_clause(self) -> str:
        return "" if self.cost_usd is None else f", for {self.cost_usd:.4g} USD"


class Spender:
    """Use it only while holding the runner's lock."""

    def __init__(self, project: Project, design: Design, progress: Progress) -> None:
        self.project, self.progress = project, progress
        self.concurrency, self.max_cost_usd = design.concurrency, design.max_cost_usd
        self.ledger, self.chat, self.tally = Ledger(project.folder), Chat(), Tally()
        self.retrier = Retrier(design.timeout_seconds, self.spend)

    def use_model(self, endpoint: Endpoint) -> None:
        """Check that it has its key, and keep that key out of the logs."""
        self.chat.client(endpoint)
        self.ledger.secret_names.add(endpoint.api_key_env)

    async def disconnect(self) -> None:
        await self.chat.close()

    def spend(self, calls: Iterable[Mapping[str, Any]]) -> None:
        for call in calls:
            cost = cost_of(self.project.settings, call)
            self.tally.cost_usd = None if cost is None or self.tally.cost_usd is None else self.tally.cost_usd + cost

    async def _each(self, tasks: Sequence[Callable[[], Awaitable[None]]], stage: str) -> None:
        """After a fault nothing new starts, but what is under way has been paid for, and is kept."""
        waiting, faults = list(reversed(tasks)), list[LiftgateError]()

        async def work() -> None:
            while waiting and not faults:
                try:
                    self.require_budget()
                    await waiting.pop()()
                except LiftgateError as fault:
                    faults.append(fault)
                spent = f", {self.tally.cost_usd:.4f} USD" if self.tally.cost_usd else ""
                self.progress(stage, f"{self.tally.runs:,} run, {len(waiting):,} waiting{spent}")

        await asyncio.gather(*(work() for _ in range(self.concurrency)))
        if faults:
            raise type(faults[0])(self.ledger.redact(str(faults[0])))

    def require_budget(self) -> None:
        if (cap := self.max_cost_usd) is None:
            return
        if self.tally.cost_usd is None:
            fix = "Add the model under `prices` in liftgate.yaml, and have the agent return its model calls."
            raise LiftgateError(f"A call's cost is not known, so max_cost_usd cannot be kept. {fix}")
        if self.tally.cost_usd >= cap:
            raise BudgetSpent(f"It spent {self.tally.cost_usd:.4g} USD, which reaches its cap of {cap:g}.")

    async def _ask_grader(self, attempt: Callable[[], Awaitable[Grade]], endpoint: Endpoint | None) -> Grade:
        greeting = [partial(self.chat.ask, endpoint, "", [{"role": "user", "content": "Hi"}], {})] if endpoint else []
        try:
            grade = await self.retrier.call(attempt, "judge" if endpoint else "grader", greeting)
        except Failure as failure:
            grade = Grade(None, f"Grader error: {failure}")
        if grade.score is None:
            self.tally.errors[self.ledger.redact(grade.rationale or "")[:200]] += 1
        return Grade(grade.score, grade.rationale and str(grade.rationale))
