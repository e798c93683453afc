"""Running a user's dbt command on a warehouse that is up to date. Nothing is published."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from datetime import UTC, datetime

from liftgate.design.project import Folder
from liftgate.progress import Progress
from liftgate.warehouse.dbt_command import DbtCommand, DbtOutcome, run_command
from liftgate.warehouse.publishing.reader import newest_day
from liftgate.workflows.run import locked_run
from liftgate.workflows.stamps import unmark_published


def run_dbt(
    folder: Folder, arguments: Sequence[str], showing_progress: Callable[[], AbstractContextManager[Progress]]
) -> DbtOutcome:
    """Progress is shown only until dbt's own output begins."""
    command = DbtCommand.parse(arguments)
    with ExitStack() as lock:
        with showing_progress() as progress:
            run = lock.enter_context(locked_run(folder, newest_day(folder) or datetime.now(UTC).date(), progress))
            # The next run must look at the warehouse, even if no log or design has changed.
            unmark_published(folder)
            run.build()
        return run_command(run.engine, run.plan, command)
