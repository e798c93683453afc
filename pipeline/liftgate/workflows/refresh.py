"""Bringing a project up to date, unless it is."""

from datetime import UTC, date, datetime

from liftgate.design.calendar import ONE_DAY
from liftgate.design.fields import in_zone, parse_day_or_time
from liftgate.design.project import Project
from liftgate.errors import LiftgateError
from liftgate.progress import Progress
from liftgate.workflows.serving_file import renew
from liftgate.workflows.stamps import inputs_stamp, is_published


def refresh(project: Project, progress: Progress, as_of: date | None = None) -> list[str]:
    """Returns the run's warnings. With a time in `as_of`, live tests run through the last whole UTC day before it."""
    project.require_a_usable_design()
    now = datetime.now(UTC)
    day, moment = now.date(), None
    if isinstance(as_of, datetime):
        day, moment = min(as_of.date() - ONE_DAY, day), as_of
    elif as_of:
        day, moment = min(as_of, day), min(in_zone(as_of + ONE_DAY), now)
    if is_published(project.folder, inputs_stamp(project, day, now, moment)):
        renew(project.folder)
        return []
    # Imported here because it loads scipy and jinja2, which a run with nothing new does not need.
    from liftgate.workflows.run import locked_run

    with locked_run(project.folder, day, progress, moment=moment) as run:
        return run.complete()


def ended_day(project: Project, as_of: str) -> date:
    """Read a day or a time that a user typed, which must have passed."""
    try:
        day = parse_day_or_time(as_of)
    except ValueError as error:
        raise LiftgateError(f"--as-of {as_of}: {error}") from None
    day = in_zone(day) if isinstance(day, datetime) else day
    _require_ended(project, day, datetime.now(UTC))
    return day


def _require_ended(project: Project, as_of: date, now: datetime) -> None:
    if isinstance(as_of, datetime):
        if as_of > now:
            raise LiftgateError(
                f"--as-of {as_of:%Y-%m-%dT%H:%M}: that is after now, which is {now:%Y-%m-%dT%H:%M} in UTC."
            )
        return
    for name, design in project.online.items():
        if as_of > (yesterday := design.calendar.yesterday(now)):
            raise LiftgateError(
                f"--as-of {as_of}: that day has not ended in {design.timezone}, the zone of {name}. "
                f"Use {yesterday} or earlier, or leave the option out."
            )
