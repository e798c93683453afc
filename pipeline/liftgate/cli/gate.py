"""liftgate gate"""

import json
from pathlib import Path
from typing import Annotated

import typer

from liftgate.cli.options import NameArgument, ProjectOption
from liftgate.decide.registration import registered
from liftgate.decide.wording import listed
from liftgate.design.basis import basis
from liftgate.design.criteria import Criteria
from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError
from liftgate.logs.evaluations import EvalRun, edited_files
from liftgate.report.terminal import print_decisions, warn
from liftgate.warehouse.publishing.reader import (
    decisions_on,
    read_experiments,
    read_latest,
    read_own,
    require_published,
)
from liftgate.warehouse.result_tables import ExperimentRow

# The gravest first: with several arms, the first that any has decides.
EXIT_CODES = {"invalid": 4, "reject": 1, "inconclusive": 3, "collecting": 3, "ship": 0}


def gate(
    name: NameArgument,
    project: ProjectOption = None,
    arm: Annotated[str | None, typer.Option(help="The treatment arm. Default: all, each of which must ship.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the result as JUnit XML.")] = None,
) -> None:
    """Exit with an experiment's published decision, for CI.

    Exits 0 for ship, 1 for reject, 3 for collecting or inconclusive, 4 for invalid, and 2 when it cannot verify
    that the decision is about the design, the settings and the variants as they now stand.
    """
    folder = Folder.locate(project)
    _require_same_basis(folder, name)
    raise typer.Exit(print_and_judge(folder, name, arm, junit))


def _require_same_basis(folder: Folder, name: str) -> None:
    latest = read_latest(folder)
    require_published(name, latest.problems)
    if not folder.experiments.exists() and not folder.settings.exists():
        warn(f"Only {folder.published.name} is here, so the decision was not compared with the design.")
        return
    project, (published,) = load_project(folder), read_own(folder, ExperimentRow, name)
    project.design(name, Criteria)
    if published.registered != registered(project.designs[name]):
        raise LiftgateError(f"The design of {name} changed after its decision was published. Run `liftgate run`.")
    today = basis(project, name)
    # The first release published no basis.
    then = json.loads(published.basis) if published.basis else today
    changed = [part for part in then | today if then.get(part) != today.get(part)]
    # Code that was edited before the run is already a hold.
    if any(row.decision == "ship" for row in latest.decisions if row.experiment == name):
        changed += edited_files(folder, read_own(folder, EvalRun, name)).get(name, [])
    if changed:
        raise LiftgateError(
            f"{name}: {listed(dict.fromkeys(changed))} changed after its decision was published. Run `liftgate run`."
        )


def print_and_judge(folder: Folder, name: str, arm: str | None = None, junit: Path | None = None) -> int:
    """Returns the exit code."""
    latest = read_latest(folder)
    chosen = decisions_on(latest, name, arm)
    print_decisions(chosen, latest.checks, latest.winners)
    if junit:
        from liftgate.report.junit import junit as as_junit

        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_bytes(as_junit(read_experiments(folder, [name])[name], chosen))
    return next(code for word, code in EXIT_CODES.items() if any(row.decision == word for row in chosen))
