"""A canary's look in words."""

import math
from collections.abc import Sequence
from datetime import date, datetime, timedelta

from liftgate.decide import wording
from liftgate.decide.canary.looks import STILL_OPEN, StepLook
from liftgate.decide.estimates import Test
from liftgate.decide.rule import Reason
from liftgate.decide.wording import counted, listed
from liftgate.design.canary import LONGEST_WAIT, CanaryDesign
from liftgate.tables.results import MetricResult

ROLLED_BACK = "It is rolled back, and everyone gets the control."
RESTORED = "It can be judged again, so its users get the treatment again."


def clock(at: date) -> str:
    return f"{at:%Y-%m-%d %H:%M} UTC"


def share(value: float) -> str:
    return f"{value * 100:g}%"


def place(look: StepLook) -> str:
    step = f"step {look.run.number} of {len(look.design.steps)}, at {share(look.run.step.share)} of users"
    found = f"The look at {clock(look.at)} counted {counted(look.units[1], 'treated user')}"
    if (waiting := look.counts.enrolled[1] - look.units[1]) > 0:
        found += f", and {waiting:,} more had only sessions that were still open"
    return f"{found}. That was {step}."


def recorded_rollback(detail: str) -> Reason:
    """The event keeps its reason as one text."""
    found, step, rest = ([part.strip()] if part else [] for part in detail.partition(ROLLED_BACK))
    return Reason(found, [], step, rest)


def reach(withdrawn_at: datetime, users_by_step: Sequence[int]) -> str:
    steps = listed(f"{counted(users, 'user')} in step {step}" for step, users in enumerate(users_by_step, 1) if users)
    return f"It was withdrawn at {clock(withdrawn_at)}. By then it had reached {steps or 'no user in the logs'}."


def finding(design: CanaryDesign, result: MetricResult) -> str:
    if not (metric := design.metrics.get(result.metric)):
        return str(result.note)
    text = wording.finding(metric.display_unit, metric.worse_sign, design.guardrails.get(result.metric), result)
    text += f" {STILL_OPEN}" if STILL_OPEN in (result.note or "") else ""
    return text.replace(" is beyond its limit", " is clearly worse, and its estimate is beyond its limit", 1)


def waits(look: StepLook, deciding: Sequence[MetricResult]) -> list[str]:
    """What the step still needs, apart from its health."""
    design, run, units = look.design, look.run, look.units[1]
    found = [f"Its time is up at {clock(run.due)}."] if look.at < run.due else []
    if units < design.min_units:
        wait = _how_long(look, design.min_units / units if units else None)
        found.append(f"It needs {design.min_units:,} treated users. {wait}")
    for result in deciding:
        if result.verdict != "inconclusive":
            continue
        test = next((test for test in look.guardrails if test.metric == result.metric), None)
        if not test or not test.excess:
            # Without an estimate, it could not show harm either.
            found += [finding(design, result)] if not test or units >= design.min_units else []
        elif look.is_of_last_step and look.at >= run.due:
            found.append(f"{finding(design, result)} {_how_long(look, _growth(test))}")
        elif look.is_of_last_step:
            found.append(finding(design, result))
    return found


def _growth(test: Test) -> float | None:
    """By what factor the step must grow for a guardrail to pass, if its estimate stays."""
    if not (excess := test.excess) or excess.value >= 0:
        return None
    return ((excess.bounds(test.tails.signed(test.worse_sign))[1] - excess.value) / excess.value) ** 2


def _how_long(look: StepLook, growth: float | None) -> str:
    counted_for = (look.counts.leading.cutoff + 1) * look.counts.calendar.period
    ends = f"The canary ends undecided at {clock(look.run.due + LONGEST_WAIT)}."
    if not growth:
        outlook = "Waiting may not help." if look.units[1] else "So far there is nothing to judge the wait by."
        return f"{outlook} {ends}"
    hours = math.ceil((growth - 1) * (counted_for / timedelta(hours=1)))
    wait = f"At this rate, that takes about {counted(hours, 'more hour')}."
    return wait if hours < (look.run.due + LONGEST_WAIT - look.at) / timedelta(hours=1) else f"{wait} {ends}"
