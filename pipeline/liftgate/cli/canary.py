"""liftgate canary"""

import getpass
from enum import StrEnum
from typing import Annotated

import typer

from liftgate.cli.options import NameArgument, NoteOption, ProjectOption
from liftgate.design.project import Folder, load_project
from liftgate.report.terminal import console, plain
from liftgate.workflows.steering import steer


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
) -> None:
    """Pause, resume or stop a canary at once. The next run publishes that, and tells the webhook.

    Example: liftgate canary stop v2_rollout --note "Support sees complaints."
    """
    person = (by or "").strip() or getpass.getuser()
    console().print(plain(steer(load_project(Folder.locate(project)), name, action.value, person, note)))
