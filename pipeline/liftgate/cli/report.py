"""liftgate report"""

from typing import Annotated

import typer

from liftgate.cli.options import JsonOption, NameArgument, ProjectOption
from liftgate.cli.printing import print_json
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.warehouse.publishing.reader import decisions_on, read_experiments, read_latest, require_published
from liftgate.workflows.verifying import require_current


def report(
    name: NameArgument,
    project: ProjectOption = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a summary for a pull request.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Print where an experiment's page is, or its published result as Markdown."""
    from liftgate.report.html import page_name, write_reports
    from liftgate.report.markdown import escape, summary

    folder = Folder.locate(project)
    latest = read_latest(folder)
    if markdown:
        decisions_on(latest, name, None)
        caveat = ""
        try:
            require_current(folder, name, ["ship", "inconclusive"])
        except LiftgateError as error:
            caveat = f"**This result may be out of date.** {escape(str(error))}\n\n"
        result = {"markdown": caveat + summary(read_experiments(folder, [name])[name])}
    else:
        require_published(name, latest.problems)
        if not (page := folder.reports / page_name(name)).exists():
            write_reports(folder)
        result = {"page": str(page)}
    if as_json:
        print_json(result)
    else:
        print(*result.values())
