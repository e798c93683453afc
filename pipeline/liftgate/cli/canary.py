"""liftgate canary"""

import getpass
from enum import StrEnum
from typing import Annotated

import typer

from liftgate.cli.options import JsonOption, NameArgument, NoteOption, ProjectOption
from liftgate.cli.printing import say
from liftgate.cli.run import publish
from liftgate.design.project import Folder, load_project
from liftgate.report.terminal import warn
from liftgate.workflows.steering import pause_or_resume, stop
from liftgate.workflows.withdrawing import NothingToEdit


class Action(StrEnum):
    pause = "pause"
    resume = "resume"
    stop = "stop"


def canary(
    action: Annotated[Action, typer.Argument(help="pause keeps the share, and stop gives everyone the control.")],
    name: NameArgument,
    project: ProjectOption = None,
    by: Annotated[str | None, typer.Option(metavar="PERSON", help="The name to record. Default: your login.")] = None,
    note: NoteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Pause, resume or stop a canary at once. The next run publishes that, and tells the webhook.

    Example: liftgate canary stop v2_rollout --note "Support sees complaints."
    """
    folder, person = Folder.locate(project), (by or "").strip() or _login()
    if action != Action.stop:
        said = pause_or_resume(load_project(folder), name, action.value, person, note)
    else:
        try:
            said = stop(folder, name, person, note)
        except NothingToEdit as problem:
            warn(f"{name} is stopped, but {problem} Services will see the stop when that run has ended.")
            publish(load_project(folder))
            said = f"{name} is stopped. Everyone gets the control."
    say(said, as_json)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container's user often has no name.
        return "Someone"
