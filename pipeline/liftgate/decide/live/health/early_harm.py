"""The check that does not wait for the outcome window when harm is already plain."""

from liftgate.decide.checks import check
from liftgate.decide.live.comparisons import compare_moments
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.over_time import has_daily_effects, open_days
from liftgate.decide.wording import level
from liftgate.tables.results import Finding, skipped

PLAIN = 0.001
"""The one-sided chance of a false warning on one day, over all arms, metrics and open days."""
FEWEST_UNITS = 10


@check("early_harm")
def early_harm(look: Look) -> Finding:
    design = look.design
    names = [
        name for name, metric in design.deciding_metrics.items() if has_daily_effects(design, name) and not metric.cap
    ]
    days = [
        (name, arm, day, control, treatment)
        for name in names
        for index, arm in enumerate(design.treatments, 1)
        for day, (control, treatment) in open_days(look, name, index).items()
        if control and treatment and min(control.users, treatment.users) >= FEWEST_UNITS
    ]
    if not days:
        return skipped("few or no sessions are open.")
    for name, arm, day, control, treatment in days:
        metric, limit = design.metrics[name], design.guardrails.get(name)
        comparison = compare_moments(metric, control, treatment, use_history=False)
        if not (worsening := comparison.excess(metric.worse_sign)) or worsening.p_value / 2 * len(days) >= PLAIN:
            continue
        if worsening.value > (limit.amount(comparison.control or 0) if limit else 0):
            was, now = (level(metric.display_unit, value or 0) for value in (comparison.control, comparison.treatment))
            when = design.calendar.date_of(day)
            found = f"In the sessions of {when}, {name} is already {now} in {arm}, against {was}."
            fix = f"If you take the test down, give the time as `stopped`, such as {look.as_of}T14:30."
            return Finding("warn", None, f"{found} Those sessions are still open, but the arm is clearly worse. {fix}")
    return Finding("pass", None, "No open session shows plain harm.")
