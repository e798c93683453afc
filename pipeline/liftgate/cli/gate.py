"""liftgate gate"""

from pathlib import Path
from typing import Annotated

import typer

from liftgate.cli.options import NameArgument, ProjectOption
from liftgate.design.fields import choices, fold
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.report.terminal import print_decisions
from liftgate.warehouse.publishing.reader import read_experiments, read_latest, require_published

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
    folder = Folder.locate(project)
    latest = read_latest(folder)
    require_published(name, list(latest.problems))
    if problem := latest.problems[name]:
        raise LiftgateError(f"{problem}\nMend the design, then run `liftgate run`.")
    decisions = [row for row in latest.decisions if row.experiment == name]
    if not decisions:
        raise LiftgateError(
            f"{name} has no decision yet. Run `liftgate run` once it has trials, or its first day has ended."
        )
    chosen = [row for row in decisions if arm is None or fold(row.arm) == fold(arm)]
    if not chosen:
        raise LiftgateError(f"{name} has no treatment arm {arm}. {choices(arm or '', [row.arm for row in decisions])}")
    print_decisions(chosen, latest.checks, latest.winners)
    if junit:
        from liftgate.report.junit import junit as as_junit

        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_bytes(as_junit(read_experiments(folder)[name], chosen))
    raise typer.Exit(next(code for word, code in EXIT_CODES.items() if any(row.decision == word for row in chosen)))
