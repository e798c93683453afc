"""liftgate gate"""

from pathlib import Path
from typing import Annotated

import typer

from liftgate.cli.options import AllowOption, JsonOption, NameArgument, ProjectOption
from liftgate.cli.printing import print_json
from liftgate.design.project import Folder
from liftgate.logs.canaries import CanaryEvent, has_stop
from liftgate.report.terminal import print_decisions
from liftgate.tables.golden_sets import Regression
from liftgate.tables.results import Decision
from liftgate.warehouse.publishing.reader import Latest, decisions_on, read_experiments, read_latest, read_own
from liftgate.workflows.verifying import require_current

# The gravest first: with several arms, the first that any has decides.
EXIT_CODES = {"invalid": 4, "reject": 1, "inconclusive": 3, "collecting": 3, "ship": 0}


def gate(
    name: NameArgument,
    project: ProjectOption = None,
    arm: Annotated[str | None, typer.Option(help="The treatment arm. Default: all, each of which must ship.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the result as JUnit XML.")] = None,
    allow: AllowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Exit with an experiment's published decision, for CI.

    Exits 0 for ship, 1 for reject, 3 for collecting or inconclusive, 4 for invalid, and 2 when it cannot verify
    that the decision is about the design, the settings and the variants as they now stand.
    """
    folder = Folder.locate(project)
    require_current(folder, name, ["ship", allow] if allow else ["ship"])
    raise typer.Exit(print_and_judge(folder, name, arm, junit, allows_inconclusive=bool(allow), as_json=as_json))


def print_and_judge(
    folder: Folder,
    name: str,
    arm: str | None = None,
    junit: Path | None = None,
    *,
    allows_inconclusive: bool = False,
    as_json: bool = False,
) -> int:
    """Returns the exit code."""
    latest = read_latest(folder)
    chosen = decisions_on(latest, name, arm)
    if as_json:
        tables = read_experiments(folder, [name])[name]
        print_json([vars(row) | tables.behind(row) for row in chosen])
    else:
        print_decisions(chosen, latest, {row.experiment for row in chosen})
    allowed = _merely_inconclusive(folder, latest, chosen) if allows_inconclusive else []
    if junit:
        from liftgate.report.junit import junit as as_junit

        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_bytes(as_junit(read_experiments(folder, [name])[name], chosen, allowed))
    decided = {"ship" if row.arm in allowed else row.decision for row in chosen}
    return next(code for word, code in EXIT_CODES.items() if word in decided)


def _merely_inconclusive(folder: Folder, latest: Latest, chosen: list[Decision]) -> list[str]:
    """The arms that lack only evidence."""
    if chosen[0].kind == "canary" and has_stop(read_own(folder, CanaryEvent, chosen[0].experiment)):
        return []
    regressed = read_own(folder, Regression, chosen[0].experiment)
    broken = {row.arm for row in regressed if row.is_deciding and row.status == "reproducible"}
    return [
        row.arm
        for row in chosen
        if row.decision == "inconclusive" and not (latest.is_blocked(row) or row.arm in broken)
    ]
