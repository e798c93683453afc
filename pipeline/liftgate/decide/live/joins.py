"""Whether a log joins the users of a test. Estimates and health checks both ask."""

from liftgate.decide.live.evidence import LogDay, Look
from liftgate.decide.wording import counted, listed
from liftgate.design.fields import fold

JOIN_KEYS = {"model_calls": "invocation_id", "tool_calls": "invocation_id", "outcomes": "user_id and session_id"}


def days_so_far(look: Look, log: str) -> dict[int, LogDay]:
    """By day, those before `start` included and the excluded ones left out."""
    return {
        row.day: row
        for row in look.evidence.log_days
        if row.log == log
        and row.day is not None
        and row.day <= look.day
        and look.design.calendar.date_of(row.day) not in look.design.excluded_days
    }


def no_users(look: Look) -> str:
    design = look.design
    if look.enrolments:
        return f"No user is in {listed(design.arms)}. Check the names under `arms`."
    if fold(design.logged_as) in look.evidence.logged_experiments:
        period = f"{design.start} to {min(look.as_of, design.end)}"
        return f"The exposures of {design.logged_as} lie outside {period}. Check `start` and `end`."
    names = listed(look.evidence.logged_experiments) or "none"
    return (
        f"No exposure since {design.start} names the experiment {design.logged_as} (the logs name {names}). "
        "Check `logged_as`, `start` and the exposures log."
    )


def unjoined(look: Look, log: str) -> str | None:
    """Why a log cannot be used, if it cannot."""
    if log not in look.evidence.logs_present:
        fix = f"check logs.{log}.path in liftgate.yaml, or drop the metrics that read it."
        return f"The {log} log is absent. Put its files in logs/{log}, {fix}"
    if log not in JOIN_KEYS:
        return None
    rows = sum(row.distinct_rows for day, row in days_so_far(look, log).items() if day >= 0)
    first_us = look.evidence.first_joins_us.get(log)
    if not rows or (first_us is not None and first_us < look.design.calendar.ends_us(look.as_of)):
        return None
    fix = f"Both need the same {JOIN_KEYS[log]}; map other names under logs.LOG.columns in liftgate.yaml."
    fix = fix if look.enrolments else no_users(look)
    return f"The {log} log has {counted(rows, 'row')} in the period, and none joins an exposure of this test. {fix}"
