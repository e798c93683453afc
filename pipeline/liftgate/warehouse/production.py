"""Planning production, whose days and sessions depend on what the logs have."""

from datetime import date

from liftgate.design.plan import Experiment, plan_production
from liftgate.design.project import Project
from liftgate.ingest.typed_rows import SLOT_US
from liftgate.warehouse.requirements import absent_column
from liftgate.warehouse.working import Connection


def planned_production(connection: Connection, project: Project, through: date) -> Experiment | None:
    """Return None while the logs have no exposure. Days after the last one would seem to have had no outcomes."""
    design = project.production
    calendar = design.calendar
    ((first, last),) = connection.execute(f"""
        select min(slot), max(slot) from raw.file_slots
        where log = 'exposures' and problem is null and slot < {calendar.ends_us(through) // SLOT_US}
    """).fetchall()
    if last is None:
        return None
    first_day, last_day = (calendar.day_at(slot * SLOT_US) for slot in (first, last))
    design = design.through(first_day, last_day)
    # Without ids, each user would have one session in all these weeks.
    if absent_column(connection, project.settings.of_log("exposures"), "exposures", ["session_id"]):
        design = design.with_keys(session_gap=design.session_gap or design.outcome_window)
    return plan_production(project, design, last_day)
