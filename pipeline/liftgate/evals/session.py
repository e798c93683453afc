"""Holding a project's runner: one at a time, and whatever was paid for reaches the logs."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from liftgate.design.offline import Case, OfflineDesign
from liftgate.design.project import Project
from liftgate.errors import LiftgateError
from liftgate.evals.runner import Runner
from liftgate.ingest.cases import read_cases
from liftgate.logs.evaluations import read_eval_runs, runner_lock
from liftgate.logs.locks import waiting_lock
from liftgate.progress import Progress

Result = TypeVar("Result")


@contextmanager
def runner_for(
    project: Project, name: str, progress: Progress, *, fresh: bool = False, max_cost: float | None = None
) -> Iterator[Runner]:
    design = project.design(name, OfflineDesign)
    design = design.model_copy(update={"max_cost_usd": max_cost}) if max_cost else design
    with waiting_lock(runner_lock(project.folder), lambda: progress("Waiting for another evaluation to finish", "")):
        runs = read_eval_runs(project.folder)
        epochs = {run.experiment: run.epoch for run in runs}
        epoch = 1 + max(epochs.values(), default=0) if fresh else epochs.get(name, 0)
        runner = Runner(project, design, epoch, progress)
        # Whatever made one experiment start afresh, such as a changed model, may concern the others' trials too.
        fresh_starts = {run.epoch: run.recorded_at for run in reversed(runs) if run.epoch}
        runner.reusable_from = max([runner.reusable_from, *fresh_starts.values()])
        try:
            yield runner
        finally:
            runner.ledger.flush()


def complete(runner: Runner, work: Callable[[], Awaitable[Result]]) -> Result:
    async def then_close() -> Result:
        try:
            return await work()
        finally:
            await runner.chat.close()

    return asyncio.run(then_close())


def cases_of(runner: Runner) -> list[Case]:
    if runner.design.kind != "offline":
        raise LiftgateError("A shadow runs on requests, not on cases. Use `liftgate shadow NAME FILE...`.")
    if not runner.design.cases:
        raise LiftgateError(
            "The design has no `cases` to run. Add a golden set, such as `cases: golden/support.jsonl`."
        )
    return list(read_cases(runner.project.folder, runner.design.cases, runner.design.scoring_criteria).values())
