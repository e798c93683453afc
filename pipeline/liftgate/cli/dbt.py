"""liftgate dbt"""

from typing import Annotated

import typer

from liftgate.cli.options import ProjectOption
from liftgate.cli.progress import showing_progress
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.report.terminal import console, plain


def dbt(
    arguments: Annotated[list[str], typer.Argument(metavar="ARGS...", help="A dbt command with its options.")],
    project: ProjectOption = None,
) -> None:
    """Run dbt on the project's working database.

    The models are brought up to date first, and nothing is published. The exit status is dbt's.

    Example: liftgate dbt run --full-refresh -s fct_sessions
    """
    # Imported here because it takes seconds, which other commands need not spend.
    from liftgate.workflows.running_dbt import run_dbt

    outcome, notes = run_dbt(Folder.locate(project), arguments, showing_progress), console(stderr=True)
    if outcome.usage_error:
        raise LiftgateError(f"dbt: {outcome.usage_error}")
    if outcome.docs:
        notes.print(plain(f"Open the docs in a browser: {outcome.docs}"), soft_wrap=True)
    if outcome.needs_rebuild:
        notes.print("This may have left wrong rows in the models, so the next command will build them all again.")
    raise typer.Exit(outcome.status)
