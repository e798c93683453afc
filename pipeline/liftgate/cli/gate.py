"""liftgate gate"""

from pathlib import Path
from typing import Annotated

import typer

from liftgate.cli.options import NameArgument, ProjectOption
from liftgate.decide.health.registration import registered
from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError
from liftgate.report.terminal import print_decisions
from liftgate.warehouse.publishing.reader import decisions_on, read_experiments, read_latest, read_registered

# The gravest first: with several arms, the first that any has decides.
EXIT_CODES = {"invalid": 4, "reject": 1, "inconclusive": 3, "collecting": 3, "ship": 0}


def gate(
    name: NameArgument,
    project: ProjectOption = None,
    arm: Annotated[str | None, typer.Option(help="The treatment arm. Default: all, each of which must ship.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the result as JUnit XML.")] = None,
) -> None:
    """Exit with an experiment's published decision, for CI.

    Exits 0 for ship, 1 for reject, 3 for collecting or inconclusive, 4 for invalid, and 2 when there is no decision
    on the design as it now stands.
    """
    folder = Folder.locate(project)
    _require_same_design(folder, name)
    raise typer.Exit(print_and_judge(folder, name, arm, junit))


def _require_same_design(folder: Folder, name: str) -> None:
    """Where the designs are at hand: a job may have only the published file."""
    published = read_registered(folder, name)
    try:
        design = load_project(folder).designs.get(name)
    except LiftgateError:
        return
    if design and published and published != registered(design):
        raise LiftgateError(f"The design of {name} changed after its decision was published. Run `liftgate run`.")


def print_and_judge(folder: Folder, name: str, arm: str | None = None, junit: Path | None = None) -> int:
    """Returns the exit code."""
    latest = read_latest(folder)
    chosen = decisions_on(latest, name, arm)
    print_decisions(chosen, latest.checks, latest.winners)
    if junit:
        from liftgate.report.junit import junit as as_junit

        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_bytes(as_junit(read_experiments(folder)[name], chosen))
    return next(code for word, code in EXIT_CODES.items() if any(row.decision == word for row in chosen))
