"""liftgate archive"""

from typing import Annotated

import typer

from liftgate.cli.options import JsonOption, NameArgument, ProjectOption
from liftgate.cli.printing import say
from liftgate.cli.progress import showing_progress
from liftgate.cli.run import publish
from liftgate.design.project import Folder, load_project
from liftgate.warehouse.publishing.reader import newest_day


def archive(
    name: NameArgument,
    project: ProjectOption = None,
    undo: Annotated[bool, typer.Option("--undo", help="Set the archive aside, and decide from the logs.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Keep an experiment's results for good, so that its logs may expire.

    They are stored in logs/archive, and then published unchanged whatever becomes of its logs or the prices.
    """
    from liftgate.workflows import archiving

    folder = Folder.locate(project)
    with showing_progress() as progress:
        if undo:
            moved = archiving.unarchive(folder, name, progress).relative_to(folder.root)
            done = f"{name} is decided from the logs again. Its archive is now in {moved}, which you may delete."
        else:
            when = " from before its logs went" if archiving.archive(folder, name, progress) else ""
            done = f"The results of {name}{when} are in logs/archive/{name}. Users' rows and texts are not kept there."
    publish(load_project(folder), newest_day(folder))
    say(done, as_json, archived=not undo)
