"""liftgate gate"""

import json
from pathlib import Path
from typing import Annotated

import typer

from liftgate.cli.options import AllowOption, NameArgument, ProjectOption
from liftgate.decide.registration import registered
from liftgate.decide.wording import listed
from liftgate.design.basis import basis
from liftgate.design.contracts import HARD_CONTRACTS
from liftgate.design.criteria import Criteria
from liftgate.design.offline import MUST_PASS
from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError
from liftgate.logs.evaluations import EvalRun, edited_files
from liftgate.report.terminal import print_decisions, warn
from liftgate.tables.results import Decision, HealthCheck, MetricResult
from liftgate.warehouse.publishing.reader import (
    ExperimentTables,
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
    allow: AllowOption = None,
) -> None:
    """Exit with an experiment's published decision, for CI.

    Exits 0 for ship, 1 for reject, 3 for collecting or inconclusive, 4 for invalid, and 2 when it cannot verify
    that the decision is about the design, the settings and the variants as they now stand.
    """
    folder = Folder.locate(project)
    _require_same_basis(folder, name, ["ship", *filter(None, [allow])])
    raise typer.Exit(print_and_judge(folder, name, arm, junit, allows_inconclusive=bool(allow)))


def _require_same_basis(folder: Folder, name: str, passing: list[str]) -> None:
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
    is_held = any(
        (one.experiment, one.check_name, one.status) == (name, "stale_variants", "hold") for one in latest.checks
    )
    if not is_held and any(row.decision in passing for row in latest.decisions if row.experiment == name):
        changed += edited_files(folder, read_own(folder, EvalRun, name)).get(name, [])
    if changed:
        raise LiftgateError(
            f"{name}: {listed(dict.fromkeys(changed))} changed after its decision was published. Run `liftgate run`."
        )


def print_and_judge(
    folder: Folder, name: str, arm: str | None = None, junit: Path | None = None, *, allows_inconclusive: bool = False
) -> int:
    """Returns the exit code."""
    latest = read_latest(folder)
    chosen = decisions_on(latest, name, arm)
    print_decisions(chosen, latest, {row.experiment for row in chosen})
    allowed = _merely_inconclusive(read_experiments(folder, [name])[name], chosen) if allows_inconclusive else []
    if junit:
        from liftgate.report.junit import junit as as_junit

        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_bytes(as_junit(read_experiments(folder, [name])[name], chosen, allowed))
    decided = {"ship" if row.arm in allowed else row.decision for row in chosen}
    return next(code for word, code in EXIT_CODES.items() if word in decided)


def _merely_inconclusive(tables: ExperimentTables, chosen: list[Decision]) -> list[str]:
    """The arms that lack only evidence."""
    rules = (row for row in tables.newest(MetricResult) if row.metric in (HARD_CONTRACTS, MUST_PASS))
    unchecked = {row.arm for row in rules if row.verdict != "pass"}
    is_held = any(check.is_blocking for check in tables.newest(HealthCheck))
    return [row.arm for row in chosen if row.decision == "inconclusive" and not is_held and row.arm not in unchecked]
