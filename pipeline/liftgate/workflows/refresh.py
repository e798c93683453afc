"""Bringing a project up to date, unless it is."""

from datetime import UTC, date, datetime

from liftgate.design.calendar import ONE_DAY
from liftgate.design.fields import in_zone
from liftgate.design.project import Project
from liftgate.progress import Progress
from liftgate.workflows.serving_file import renew
from liftgate.workflows.stamps import inputs_stamp, is_published


def refresh(project: Project, progress: Progress, as_of: date | None = None) -> list[str]:
    """Returns the run's warnings. With a time in `as_of`, live tests run through the last whole UTC day before it."""
    project.require_a_design()
    now = datetime.now(UTC)
    day, moment = min(as_of.date() - ONE_DAY if isinstance(as_of, datetime) else as_of or date.max, now.date()), None
    if isinstance(as_of, datetime):
        moment = as_of
    elif as_of:
        moment = min(in_zone(as_of + ONE_DAY), now)
    if is_published(project.folder, inputs_stamp(project, day, now, moment)):
        renew(project.folder)
        return []
    # Imported here because it loads scipy and jinja2, which a run with nothing new does not need.
    from liftgate.workflows.run import locked_run

    with locked_run(project.folder, day, progress, moment=moment) as run:
        return run.complete()
