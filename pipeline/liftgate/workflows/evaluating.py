"""An evaluation from end to end: the trials, the pipeline's verdict, and the proposal that a `ship` opens."""

import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass

from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError
from liftgate.evals.evaluation import evaluate, store_baseline
from liftgate.evals.promotion import propose
from liftgate.evals.session import runner_for
from liftgate.evals.trees import checked_out
from liftgate.logs.archives import is_archived
from liftgate.logs.evaluations import EvalRun, read_eval_runs
from liftgate.logs.versions import Proposal
from liftgate.progress import Progress
from liftgate.warehouse.publishing.reader import read_experiments
from liftgate.workflows.refresh import refresh

SECONDS_TO_SHOW_RUNNING = 60


@dataclass(frozen=True)
class Evaluated:
    run: EvalRun
    proposals: list[Proposal | str]
    warnings: list[str]


def evaluate_and_publish(
    folder: Folder,
    name: str,
    progress: Progress,
    *,
    fresh: bool = False,
    max_cost: float | None = None,
    baseline: str | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> Evaluated:
    project, before = load_project(folder), len(read_eval_runs(folder))
    if is_archived(folder, name):
        raise LiftgateError(f"{name} is archived, so new trials would not count. Run `liftgate archive {name} --undo`.")
    try:
        with (
            checked_out(folder, baseline) if baseline is not None else nullcontext() as tree,
            runner_for(project, name, progress, fresh=fresh, max_cost=max_cost) as runner,
            _shown_running(folder),
        ):
            run = evaluate(runner, name, tree, tell)
    except LiftgateError as failure:
        if len(read_eval_runs(folder)) == before:
            raise
        with suppress(LiftgateError):
            refresh(project, progress)
        raise LiftgateError(f"{failure}\nWhat was run is kept. Run `liftgate eval {name}` again to go on.") from None
    warnings = refresh(project, progress)
    proposals = [] if baseline else propose(folder, read_experiments(folder, [name])[name])
    warnings += refresh(project, progress)
    return Evaluated(run, proposals, list(dict.fromkeys(warnings)))


def run_baseline(folder: Folder, name: str, reference: str, progress: Progress, max_cost: float | None) -> str:
    """Publishes nothing. Returns what was done."""
    project = load_project(folder)
    with checked_out(folder, reference) as tree, runner_for(project, name, progress, max_cost=max_cost) as runner:
        return store_baseline(runner, tree)


@contextmanager
def _shown_running(folder: Folder) -> Iterator[None]:
    """A long evaluation publishes once meanwhile, in another process so as not to slow the trials."""
    command = [sys.executable, "-m", "liftgate", "run", "--project", str(folder.root)]
    timer = threading.Timer(SECONDS_TO_SHOW_RUNNING, lambda: subprocess.run(command, capture_output=True, check=False))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
