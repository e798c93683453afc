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
    # Imported here because it loads scipy and jinja2, which a run with nothing new does not need.
    from liftgate.workflows.run import locked_run

    with locked_run(project.folder, day, progress) as run:
        return run.complete()
