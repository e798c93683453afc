"""Bringing a project up to date, unless it is."""

from datetime import UTC, date, datetime

from liftgate.design.project import Project
from liftgate.progress import Progress
from liftgate.workflows.stamps import inputs_stamp, is_published


def refresh(project: Project, progress: Progress, as_of: date | None = None) -> list[str]:
    """Returns the run's warnings."""
    project.require_a_design()
    now = datetime.now(UTC)
    day = min(as_of or date.max, now.date())
    if is_published(project.folder, inputs_stamp(project, day, now)):
        return []
    progress("Loading Dagster and dbt", "")
    # Imported here because it takes seconds, which a run with nothing new need not spend.
    from liftgate.orchestration.execute import execute, warnings_of

    return warnings_of(execute(project.folder, day, progress))
