"""liftgate report"""

from typing import Annotated

import typer

from liftgate.cli.options import NameArgument, ProjectOption
from liftgate.cli.verifying import require_current
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.warehouse.publishing.reader import decisions_on, read_experiments, read_latest, require_published


def report(
    name: NameArgument,
    project: ProjectOption = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a summary for a pull request.")] = False,
) -> None:
    """Print where an experiment's page is, or its published result as Markdown."""
    from liftgate.report.html import page_name, write_reports
    from liftgate.report.markdown import escape, summary

    folder = Folder.locate(project)
    latest = read_latest(folder)
    if markdown:
        decisions_on(latest, name, None)
        try:
            require_current(folder, name, ["ship", "inconclusive"])
        except LiftgateError as error:
            print(f"**This result may be out of date.** {escape(str(error))}\n")
        print(summary(read_experiments(folder, [name])[name]))
    else:
        require_published(name, latest.problems)
        if not (page := folder.reports / page_name(name)).exists():
            write_reports(folder)
        print(page)
