"""liftgate eval, and liftgate improve, which ends in one"""

import sys
from contextlib import redirect_stdout, suppress
from typing import Annotated

import typer

from liftgate.cli.gate import print_and_judge
from liftgate.cli.options import AllowOption, JsonOption, MaxCostOption, NameArgument, ProjectOption
from liftgate.cli.printing import say
from liftgate.cli.progress import showing_progress
from liftgate.decide.wording import percent
from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError
from liftgate.report.evaluations import spending
from liftgate.report.terminal import console, plain, warn
from liftgate.warehouse.publishing.reader import read_status

BelowOption = Annotated[float, typer.Option(min=0, max=1, help="Rewrite only when the pass rate is under this.")]


def eval_(
    name: NameArgument,
    project: ProjectOption = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Count no earlier trial, as after a hosted model changed.")
    ] = False,
    max_cost: MaxCostOption = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="GIT_REF", help="Run the first arm from this commit's code and files.")
    ] = None,
    baseline_only: Annotated[
        bool, typer.Option("--baseline-only", help="Only store the trials of --baseline, for later runs to reuse.")
    ] = False,
    allow: AllowOption = None,
    improving: Annotated[
        bool, typer.Option("--improve", help="Go on to `improve`. The exit code is still about this design.")
    ] = False,
    below: BelowOption = 0.7,
    as_json: JsonOption = False,
) -> None:
    """Run an offline design's trials, publish, and exit as `gate` does.

    It goes on from where an earlier run stopped, and runs only what changed since.

    Example: liftgate eval support --baseline origin/main
    """
    from liftgate.workflows.evaluating import evaluate_and_publish, run_baseline

    folder = Folder.locate(project)
    if improving and baseline is not None:
        raise LiftgateError("--improve rewrites the active variant, which --baseline does not use. Give one of them.")
    if baseline_only:
        if baseline is None or fresh:
            raise LiftgateError("--baseline-only needs a commit, as in `--baseline HEAD`, and takes no --fresh.")
        with showing_progress() as progress:
            said = run_baseline(folder, name, baseline, progress, max_cost)
        say(said, as_json)
        return
    with showing_progress() as progress:
        evaluated = evaluate_and_publish(
            folder, name, progress, fresh=fresh, max_cost=max_cost, baseline=baseline, tell=warn
        )
    warn(*evaluated.warnings)
    out = console(stderr=as_json)
    out.print(plain(f"{evaluated.run.detail} {spending(evaluated.run)}\n"))
    code = print_and_judge(folder, name, allows_inconclusive=bool(allow), as_json=as_json)
    for proposal in evaluated.proposals:
        if isinstance(proposal, str):
            said = proposal
        else:
            status = next(status for status, _ in read_status(folder) if status.digest == proposal.digest)
            opened = f"Proposal {proposal.proposal} is open. Its evidence is {status.summary}."
            said = f"{opened}\nNext step: {status.next_step}"
        out.print(plain(said), soft_wrap=True)
    if improving and evaluated.run.status == "completed":
        cap = max_cost or load_project(folder).designs[name].max_cost_usd
        # That a rewrite ships says nothing about the arms that CI asked about.
        with suppress(typer.Exit), redirect_stdout(sys.stderr if as_json else sys.stdout):
            improve(name, project, below, _left(cap, evaluated.run.cost_usd))
    raise typer.Exit(code)


def improve(
    name: NameArgument,
    project: ProjectOption = None,
    below: BelowOption = 0.7,
    max_cost: MaxCostOption = None,
    as_json: JsonOption = False,
) -> None:
    """Have a model rewrite the active prompt from failing cases, and test it on the other cases.

    Exits 0 when no rewrite is needed, and otherwise as `eval` does.
    """
    from liftgate.evals.rewriting import rewrite
    from liftgate.evals.session import runner_for

    with (
        showing_progress() as progress,
        runner_for(load_project(Folder.locate(project)), name, progress, max_cost=max_cost) as runner,
    ):
        done = rewrite(runner, name, below)
    found = f"The active variant, {done.active}, passes {percent(done.pass_rate)} of its trials."
    if not done.experiment:
        say(f"{found} That is not under {percent(below)}, so it stays as it is.", as_json, pass_rate=done.pass_rate)
        return
    console(stderr=as_json).print(plain(f"{found} The rewrite is variants/{done.experiment}.yaml."))
    eval_(done.experiment, project, max_cost=_left(runner.design.max_cost_usd, runner.tally.cost_usd), as_json=as_json)


def _left(cap: float | None, spent: float | None) -> float | None:
    return cap and max(cap - (spent or 0), 1e-9)
