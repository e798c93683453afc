"""liftgate shadow"""

from pathlib import Path
from typing import Annotated

import typer

from liftgate.cli.gate import print_and_judge
from liftgate.cli.options import JsonOption, NameArgument, ProjectOption
from liftgate.cli.progress import showing_progress
from liftgate.cli.run import publish
from liftgate.decide.wording import counted
from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError
from liftgate.report.terminal import console

LEFT_OUT = {
    "forgotten": "from users who were forgotten",
    "incomparable": "with a value that `eligible` or `ineligible` cannot compare",
}


def shadow(
    name: NameArgument,
    requests: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Production's requests, as JSON Lines.")],
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a shadow's candidate on a log of requests, and publish. Lines that were read before are passed over."""
    from liftgate.agent.shadow.dispatch import Dispatcher
    from liftgate.agent.shadow.request_log import feed

    folder = Folder.locate(project)
    dispatcher, is_whole = Dispatcher(folder, name), False
    with showing_progress() as progress:
        try:
            new = sum(feed(dispatcher, path, lambda line: progress("Shadowing", f"line {line:,}")) for path in requests)
            is_whole = True
        finally:
            dispatcher.close(drain=is_whole)
    out = console(stderr=as_json)
    out.print(
        f"Read {counted(new, 'new request')}. The candidate has run on {dispatcher.funnel.total('run'):,.0f} in all."
    )
    for stage, why in LEFT_OUT.items():
        if count := round(dispatcher.funnel.stage_total(stage)):
            out.print(f"Left out {counted(count, 'request')} in all, {why}.")
    publish(load_project(folder))
    if dispatcher.funnel.stopped:
        raise LiftgateError(
            f"The shadow has stopped. {dispatcher.funnel.stopped} `liftgate gate {name}` says how to go on."
        )
    print_and_judge(folder, name, as_json=as_json)
