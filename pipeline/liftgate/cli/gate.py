"""liftgate gate"""

from pathlib import Path
from typing import Annotated

import typer

from liftgate.cli.options import NameArgument, ProjectOption
from liftgate.design.project import Folder
from liftgate.report.terminal import print_decisions
from liftgate.warehouse.publishing.reader import decisions_on, read_experiments, read_latest

# The gravest first: with several arms, the first that any has decides.
EXIT_CODES = {"invalid": 4, "reject": 1, "inconclusive": 3, "collecting": 3, "ship": 0}


def gate(
    name: NameArgument,
    project: ProjectOption = None,
    arm: Annotated[str | None, typer.Option(help="The treatment arm. Default: all, each of which must ship.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the result as JUnit XML.")] = None,
) -> None:
    """Exit with an experiment's published decision, for CI.

    Exits 0 for ship, 1 for reject, 3 for collecting or inconclusive, 4 for invalid, and 2 when there is no decision.
    """
    raise typer.Exit(print_and_judge(Folder.locate(project), name, arm, junit))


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
