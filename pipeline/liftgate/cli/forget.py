"""liftgate forget and liftgate expire"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from liftgate.cli.options import JsonOption, ProjectOption
from liftgate.cli.printing import note, say
from liftgate.cli.run import publish
from liftgate.decide.wording import counted, listed
from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError
from liftgate.report.terminal import warn

UNSEEN_WRITERS = "If another user or machine has one of these open for writing, stop that writer first."
YesOption = Annotated[bool, typer.Option("--yes", help="Rewrite the files without asking.")]


def forget(
    user: Annotated[str, typer.Argument(help="The user_id as it is logged, or the id of a design's unit.")],
    project: ProjectOption = None,
    yes: YesOption = False,
    unit: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="user_id, or a design's unit. Default: user_id, unless only a unit has the id."
        ),
    ] = None,
    requests: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="A shadow's request log, in which to find the user's pairs. Repeat for more."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Remove a user or an account from the logs and the results, and keep them out. It cannot be undone."""
    from liftgate.warehouse.privacy.erasing import forgetting
    from liftgate.workflows.erasure import erase

    if not (user := user.strip()):
        raise LiftgateError("The user's id is empty.")
    loaded = load_project(Folder.locate(project))
    erased, warnings = erase(loaded, lambda: forgetting(loaded, user, requests or (), unit), _asking(yes), _say)
    said = f"Erased from {_rows(erased)}. Their rows that arrive later are left out of every result."
    say(said, as_json, rows=erased)
    warn(*warnings)
    publish(loaded)


def expire(project: ProjectOption = None, yes: YesOption = False, as_json: JsonOption = False) -> None:
    """Remove raw text that is older than raw_text_days in liftgate.yaml. It cannot be undone."""
    from liftgate.warehouse.privacy.erasing import expiring
    from liftgate.workflows.erasure import erase

    loaded = load_project(Folder.locate(project))
    if not loaded.settings.raw_text_days:
        raise LiftgateError("liftgate.yaml sets no retention. Add one, such as `raw_text_days: 30`.")
    before = loaded.settings.text_from
    erased, warnings = erase(loaded, lambda: expiring(loaded, before), _asking(yes), _say)
    say(f"Removed the text of {_rows(erased)}.", as_json, rows=erased)
    warn(*warnings)
    publish(loaded)


def _say(stage: str, _: str) -> None:
    note(f"{stage}...")


def _rows(by_file: dict[str, int]) -> str:
    return f"{counted(sum(by_file.values()), 'row')} in {counted(len(by_file), 'file')}"


def _asking(yes: bool) -> Callable[[dict[str, int]], None]:
    def confirm(found: dict[str, int]) -> None:
        note(f"This changes {_rows(found)}{': ' if found else ''}{listed(found)}.")
        if any(not label.endswith(".parquet") for label in found):
            note(UNSEEN_WRITERS)
        if not yes and not (sys.stdin.isatty() and typer.confirm("Go on?", err=True)):
            raise LiftgateError("Nothing was changed. To go on without being asked, add --yes.")

    return confirm
