"""Whether a log joins the users of a test. Estimates and health checks both ask."""

from liftgate.decide.live.evidence import Look
from liftgate.decide.wording import counted, listed
from liftgate.design.fields import fold

JOIN_KEYS = {"model_calls": "invocation_id", "tool_calls": "invocation_id", "outcomes": "user_id and session_id"}


def no_users(look: Look) -> str:
    design = look.design
    if look.enrolments:
        return f"No user is in {listed(design.arms)}. Check the names under `arms`."
    if design.population and any(row.arm_index is not None for row in look.fates):
        return "No user meets the `population`. A condition on an empty column is not met, so check for those."
    if fold(design.logged_as) in look.evidence.logged_experiments:
        period = f"{design.start} to {min(look.as_of, design.end)}"
        return f"The exposures of {design.logged_as} lie outside {period}. Check `start` and `end`."
    names = listed(look.evidence.logged_experiments) or "none"
    return (
        f"No exposure since {design.start} names the experiment {design.logged_as} (the logs name {names}). "
        "Check `logged_as`, `start` and the exposures log."
    )


def unjoined(look: Look, log: str, readers: str = "metrics") -> str | None:
    """Why a log cannot be used, if it cannot."""
    if log == "scores" and log not in look.evidence.logs_present:
        return "There are no scores yet. Put them in logs/scores, or run `liftgate judge`."
    if log not in look.evidence.logs_present:
        fix = f"check logs.{log}.path or its database query in liftgate.yaml, or drop the {readers} that read it."
        return f"The {log} log is absent. Put its files in logs/{log}, {fix}"
    if log not in JOIN_KEYS:
        return None
    first_us = look.evidence.first_joins_us.get(log)
    if first_us is not None and first_us < look.design.calendar.ends_us(look.as_of):
        return None
    if not (rows := sum(row.distinct_rows for day, row in look.log_days[log].items() if day >= 0)):
        return None
    fix = f"Both need the same {JOIN_KEYS[log]}; map other names under logs.LOG.columns in liftgate.yaml."
    if any(row.log == log and row.fate in ("before_exposure", "after_window") for row in look.fates):
        fix = "Their ids match, but their times lie outside the sessions. Check each log's `timezone` in liftgate.yaml."
    fix = fix if look.enrolments else no_users(look)
    return f"The {log} log has {counted(rows, 'row')} in the period, and none joins an exposure of this test. {fix}"
