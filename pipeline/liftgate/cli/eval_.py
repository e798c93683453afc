"""liftgate eval, and liftgate improve, which ends in one"""

from typing import Annotated

import typer

from liftgate.cli.gate import print_and_judge
from liftgate.cli.options import MaxCostOption, NameArgument, ProjectOption
from liftgate.cli.progress import showing_progress
from liftgate.decide.wording import percent
from liftgate.design.project import Folder, load_project
from liftgate.report.evaluations import spending
from liftgate.report.terminal import console, plain, warn
from liftgate.warehouse.publishing.reader import read_status


def eval_(
    name: NameArgument,
    project: ProjectOption = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Count no earlier trial, as after a hosted model changed.")
    ] = False,
    max_cost: MaxCostOption = None,
) -> None:
    """Run an offline design's trials, publish, and exit as `gate` does.

    It goes on from where an earlier run stopped, and runs only what changed since.
    """
    from liftgate.workflows.evaluating import evaluate_and_publish

    folder = Folder.locate(project)
    with showing_progress() as progress:
        evaluated = evaluate_and_publish(folder, name, progress, fresh=fresh, max_cost=max_cost)
    warn(*evaluated.warnings)
    console().print(plain(f"{evaluated.run.detail} {spending(evaluated.run)}\n"))
    code = print_and_judge(folder, name)
    for one in evaluated.proposals:
        if not isinstance(one, str):
            status = next(status for status, _ in read_status(folder) if status.digest == one.digest)
            one = f"Proposal {one.proposal} is open. Its evidence is {status.summary}.\nNext step: {status.next_step}"
        console().print(plain(one), soft_wrap=True)
    raise typer.Exit(code)


def improve(
    name: NameArgument,
    project: ProjectOption = None,
    below: Annotated[float, typer.Option(min=0, max=1, help="Rewrite only when the pass rate is under this.")] = 0.7,
    max_cost: MaxCostOption = None,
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
        console().print(plain(f"{found} That is not under {percent(below)}, so it stays as it is."))
        return
    console().print(plain(f"{found} The rewrite is variants/{done.experiment}.yaml."))
    cap = runner.design.max_cost_usd
    eval_(done.experiment, project, max_cost=cap and max(cap - (runner.tally.cost_usd or 0), 1e-9))
