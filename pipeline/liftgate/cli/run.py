"""liftgate run"""

import json
from dataclasses import asdict
from datetime import UTC, date, datetime
from typing import Annotated

import typer

from liftgate.cli.options import ProjectOption
from liftgate.cli.progress import showing_progress
from liftgate.decide.wording import counted
from liftgate.design.fields import parse_day
from liftgate.design.project import Folder, Project, load_project
from liftgate.errors import LiftgateError
from liftgate.orchestration.stamps import inputs_stamp, is_published
from liftgate.report.terminal import console, plain, print_decisions
from liftgate.warehouse.publishing.reader import read_latest


def run(
    project: ProjectOption = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="DAY", help="The last day to look at, such as 2026-03-18. Default: yesterday.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the newest decisions as a JSON list.")] = False,
) -> None:
    """Bring every experiment up to date and publish liftgate.duckdb.

    Exits 0 whatever the decisions, and 2 when a design or a file needs mending.
    """
    try:
        day = parse_day(as_of) if as_of is not None else None
    except ValueError as error:
        raise LiftgateError(f"--as-of {as_of}: {error}") from None
    run_and_print(Folder.locate(project), day, as_json=as_json)


def run_and_print(folder: Folder, as_of: date | None = None, *, as_json: bool = False) -> None:
    project, now = load_project(folder), datetime.now(UTC)
    project.require_a_design()
    if as_of:
        _require_ended(project, as_of, now)
    day = min(as_of or date.max, now.date())
    if not is_published(folder, inputs_stamp(project, day, now)):
        with showing_progress() as progress:
            progress("Loading Dagster and dbt", "")
            # Imported here because it takes seconds, which a run with nothing new need not spend.
            from liftgate.orchestration.execute import execute, warnings_of

            result = execute(folder, day, progress)
        for warning in warnings_of(result):
            console(stderr=True).print(plain(warning, "yellow"))
    _print(project, as_json=as_json)
    project.raise_problems()


def _require_ended(project: Project, as_of: date, now: datetime) -> None:
    for name, design in project.designs.items():
        if as_of > (yesterday := design.calendar.yesterday(now)):
            raise LiftgateError(
                f"--as-of {as_of}: that day has not ended in {design.timezone}, the zone of {name}. "
                f"Use {yesterday} or earlier, or leave the option out."
            )


def _print(project: Project, *, as_json: bool) -> None:
    latest = read_latest(project.folder)
    decisions = [row for row in latest.decisions if row.experiment in project.designs]
    if as_json:
        print(json.dumps([asdict(row) for row in decisions], indent=2, default=date.isoformat))
    elif decisions:
        print_decisions(decisions, latest.checks)
    notes = console(stderr=True)
    for name in sorted(project.designs.keys() - {row.experiment for row in decisions}):
        notes.print(plain(f"{name} has no rows yet. Its first are as of its start, {project.designs[name].start}."))
    if latest.unusable_rows:
        notes.print(
            f"Left out as unusable: {counted(latest.unusable_rows, 'log row')}. The table data_quality says why."
        )
