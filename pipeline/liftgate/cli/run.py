"""liftgate run"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Annotated

import typer

from liftgate.cli.options import ProjectOption
from liftgate.cli.printing import note, print_json
from liftgate.cli.progress import showing_progress
from liftgate.decide.wording import counted, listed
from liftgate.design.canary import CanaryDesign
from liftgate.design.fields import choices
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Design, Folder, Project, load_project
from liftgate.errors import LiftgateError
from liftgate.report.terminal import print_decisions, warn
from liftgate.warehouse.publishing.reader import Latest, read_latest
from liftgate.workflows.refresh import ended_day, refresh
from liftgate.workflows.withdrawing import failing_safe

# More than this would scroll the table away.
MOST_DETAILED = 10


def run(
    project: ProjectOption = None,
    as_of: Annotated[
        str | None,
        typer.Option(
            metavar="DAY",
            help="The last day to look at, such as 2026-03-18, or a time in UTC, such as 2026-03-18T18:00. "
            "Default: yesterday, every trial, and canaries up to now.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the newest decisions as a JSON list.")] = False,
    details: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Print this experiment's reasons even if nothing changed. Repeat for more."),
    ] = None,
) -> None:
    """Bring every experiment up to date and publish liftgate.duckdb.

    Exits 0 whatever the decisions, and 2 when a design or a file needs fixing.
    """
    with failing_safe(folder := Folder.locate(project)):
        run_and_print(folder, as_of, as_json=as_json, details=details or ())


def run_and_print(
    folder: Folder,
    as_of: str | None = None,
    *,
    as_json: bool = False,
    details: Sequence[str] = (),
    most_detailed: int = MOST_DETAILED,
) -> None:
    project, before = load_project(folder), dict[str, set[tuple[str, str]]]()
    if unknown := [name for name in details if name not in (*project.designs, *project.problems)]:
        raise LiftgateError(f"--details {unknown[0]}: is no experiment. {choices(unknown[0], list(project.designs))}")
    with suppress(LiftgateError):
        before = _states(read_latest(folder))
    publish(project, None if as_of is None else ended_day(project, as_of))
    latest = read_latest(folder)
    changed = [name for name, state in _states(latest).items() if state != before.get(name)]
    _print(project, latest, {*details, *changed} if len(changed) <= most_detailed else {*details}, as_json=as_json)
    if problems := latest.design_faults:
        raise LiftgateError("\n".join(problems))


def _states(latest: Latest) -> dict[str, set[tuple[str, str]]]:
    """By experiment, its decisions and the checks that do not pass."""
    states: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for row in latest.decisions:
        states[row.experiment].add((row.arm, row.decision))
    for check in latest.checks:
        if check.needs_attention and check.experiment in states:
            states[check.experiment].add((check.check_name, check.status))
    return states


def publish(project: Project, as_of: date | None = None) -> None:
    with showing_progress() as progress:
        warnings = refresh(project, progress, as_of)
    warn(*warnings)


def _print(project: Project, latest: Latest, detailed: set[str], *, as_json: bool) -> None:
    readable = {name for name in project.designs if not latest.problems.get(name)}
    decisions = [row for row in latest.decisions if row.experiment in readable]
    if as_json:
        print_json(decisions)
    elif decisions:
        print_decisions(decisions, latest, detailed)
        if any(row.experiment not in detailed for row in decisions):
            print("For an experiment's reasons, add `--details NAME`, or open reports/index.html.")
    for name in sorted(readable - {row.experiment for row in decisions}):
        note(f"{name} has no rows yet: {_why_no_rows(project.designs[name])}")
    warn(*(check.detail for check in latest.production if check.status == "warn"))
    if not latest.problems:
        note(f"{project.folder.experiments} has no design, so only production is watched.")
        for check in latest.watched:
            if check.status != "warn":
                note(check.detail if check.was_checked else f"{check.check_name}. {check.detail}")
    if latest.unusable_rows:
        note(f"Left out as unusable: {counted(latest.unusable_rows, 'log row')}. The table data_quality says why.")


def _why_no_rows(design: Design) -> str:
    if isinstance(design, OnlineDesign):
        return f"it starts on {design.start}. For a past test, set its dates."
    if isinstance(design, CanaryDesign):
        return f"its first look is at {design.start + design.look_every:%F %R} UTC."
    return f"no usable trial names the experiment {design.logged_as} and one of its arms ({listed(design.arms)})."
