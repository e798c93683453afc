"""liftgate cases"""

from typing import Annotated

import typer

from liftgate.cli.options import JsonOption, NameArgument, ProjectOption
from liftgate.cli.printing import say
from liftgate.cli.progress import showing_progress
from liftgate.design.project import Folder


def cases(
    name: NameArgument,
    source: Annotated[
        str, typer.Option("--from", metavar="EXPERIMENT", help="The live test whose turns to take, or production.")
    ],
    project: ProjectOption = None,
    where: Annotated[
        str | None, typer.Option(help="A SQL condition on a turn. Default: a tool failed, or there was no answer.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most cases to add. The newest turns come first.")] = 500,
    redact: Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="A further pattern to redact.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Add a live test's turns to a golden set, redacted and without repeats.

    Example: liftgate cases support --from triage --where "event = 'handoff'"
    """
    from liftgate.workflows.harvesting import FAILED, add_cases

    with showing_progress() as progress:
        said = add_cases(Folder.locate(project), name, source, where or FAILED, limit, redact or [], progress)
    say(said, as_json)
