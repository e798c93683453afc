"""liftgate report"""

from typing import Annotated

import typer

from liftgate.cli.options import NameArgument, ProjectOption
from liftgate.design.project import Folder
from liftgate.warehouse.publishing.reader import decisions_on, read_experiments, read_latest, require_published


def report(
    name: NameArgument,
    project: ProjectOption = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a summary for a pull request.")] = False,
) -> None:
    """Print where an experiment's page is, or its published result as Markdown."""
    from liftgate.report.html import page_name, write_reports
    from liftgate.report.markdown import summary

    folder = Folder.locate(project)
    latest = read_latest(folder)
    if markdown:
        decisions_on(latest, name, None)
        print(summary(read_experiments(folder, [name])[name]))
    else:
        require_published(name, latest.problems)
        if not (page := folder.reports / page_name(name)).exists():
            write_reports(folder)
        print(page)
