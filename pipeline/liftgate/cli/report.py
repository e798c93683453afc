"""liftgate report"""

from typing import Annotated

import typer

from liftgate.cli.options import NameArgument, ProjectOption
from liftgate.decide.results import Decision
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.warehouse.publishing.reader import read_experiments, require_published


def report(
    name: NameArgument,
    project: ProjectOption = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a summary for a pull request.")] = False,
) -> None:
    """Print where an experiment's page is, or its published result as Markdown."""
    from liftgate.report.html import page_name, write_reports
    from liftgate.report.markdown import summary

    folder = Folder.locate(project)
    experiments = read_experiments(folder)
    require_published(name, list(experiments))
    tables = experiments[name]
    if problem := tables.experiment.problem:
        raise LiftgateError(f"{problem}\nMend the design, then run `liftgate run`.")
    if not markdown:
        if not (page := folder.reports / page_name(name)).exists():
            write_reports(folder)
        print(page)
    elif tables.newest(Decision):
        print(summary(tables))
    else:
        raise LiftgateError(f"{name} has no decision yet. Run `liftgate run` once it has logs.")
