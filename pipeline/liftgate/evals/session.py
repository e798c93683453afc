"""Holding a project's runner: one at a time, and whatever was paid for reaches the logs."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from liftgate.design.cases import Case
from liftgate.design.offline import OfflineDesign
from liftgate.design.project import Project
from liftgate.errors import LiftgateError
from liftgate.evals.budget import Spender
from liftgate.evals.runner import Runner
from liftgate.ingest.cases import read_cases
from liftgate.logs.evaluations import read_eval_runs, runner_lock
from liftgate.logs.locks import waiting_lock
from liftgate.progress import Progress

Result = TypeVar("Result")
NO_GRADER = (
    "The design has no `grader`. "
    "Add one: exact, contains, tool_calls, judge, module:function, or a name under `graders`."
)


@contextmanager
def runner_for(
    project: Project, name: str, progress: Progress, *, fresh: bool = False, max_cost: float | None = None
) -> Iterator[Runner]:
    design = project.design(name, OfflineDesign)
    design = design.model_copy(update={"max_cost_usd": max_cost}) if max_cost else design
    with waiting_lock(runner_lock(project.folder), progress, "evaluation"):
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
            runner.closing.close()
            runner.ledger.flush()


def complete(spender: Spender, work: Callable[[], Awaitable[Result]]) -> Result:
    async def then_close() -> Result:
        try:
            return await work()
        finally:
            await spender.disconnect()

    return asyncio.run(then_close())


def use_plain_grader(runner: Runner, cases: list[Case]) -> None:
    """For work on one variant's own scores."""
    if not (name := runner.design.grader):
        raise LiftgateError(NO_GRADER)
    runner.use_graders([name], cases)
    if runner.graders[0].grading.pairwise:
        raise LiftgateError(f"The grader {name} is pairwise, so it cannot score one variant. Name another as `grader`.")


def cases_of(runner: Runner) -> list[Case]:
    if runner.design.kind != "offline":
        raise LiftgateError("A shadow runs on requests, not on cases. Use `liftgate shadow NAME FILE...`.")
    if not runner.design.cases:
        raise LiftgateError(
            "The design has no `cases` to run. Add a golden set, such as `cases: golden/support.jsonl`."
        )
    return list(read_cases(runner.project.folder, runner.design.cases, runner.design.scoring_criteria).values())
