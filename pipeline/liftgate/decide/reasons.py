"""Each decision in words: the numbers that decided it, and the next step."""

from collections.abc import Sequence

from liftgate.decide import wording
from liftgate.decide.evidence import Look
from liftgate.decide.health.arms import no_users
from liftgate.decide.results import HealthCheck, MetricResult
from liftgate.decide.wording import counted, listed, percent
from liftgate.design.online import OnlineDesign


def reason(decision: str, look: Look, arm: str, checks: Sequence[HealthCheck], metrics: Sequence[MetricResult]) -> str:
    design = look.design
    deciding = sorted((one for one in metrics if one.role != "secondary"), key=lambda one: one.role != "primary")
    holds = [f"The {check.check_name} check holds it: {check.detail}" for check in checks if check.status == "hold"]
    match decision:
        case "invalid":
            failed = (
                f"The {check.check_name} check fails: {check.detail}" for check in checks if check.status == "fail"
            )
            sentences = ["Do not use this test.", *failed]
        case "reject":
            harms = [one for one in deciding if one.verdict in ("worse", "fail")]
            gains = [one for one in deciding if one.verdict == "better"]
            sentences = [*(_finding(design, one) for one in harms + gains), *holds]
            sentences.append(
                f"Keep {design.control}, and mend {listed(one.metric for one in harms)} before a new test."
            )
        case "ship":
            sentences = [_finding(design, one) for one in deciding if one.role == "primary" or not design.primary]
            if design.primary and design.guardrails:
                sentences.append(f"Every guardrail passes ({listed(design.guardrails)}).")
            sentences.append(f"Roll out {arm}.")
        case "collecting":
            sentences = [_progress(look, deciding), *holds]
        case _:
            sentences = _unsettled(look, deciding, holds)
    amended = (check.detail for check in checks if (check.check_name, check.status) == ("design_changed", "warn"))
    return " ".join([*sentences, *amended])


def _finding(design: OnlineDesign, result: MetricResult) -> str:
    metric, limit = design.metrics[result.metric], design.guardrails.get(result.metric)
    if result.diff is None or result.ci_low is None or result.ci_high is None:
        return f"{result.metric} has no interval: {result.note}"
    values = " to ".join(wording.level(metric, value or 0) for value in (result.control_value, result.treatment_value))
    if limit and limit.relative is not None and result.lift is not None:
        bounds = (percent(bound or 0, signed=True) for bound in (result.lift_ci_low, result.lift_ci_high))
        moved = percent(result.lift, signed=True)
    else:
        bounds = (wording.change(metric, bound, unit=False) for bound in (result.ci_low, result.ci_high))
        moved = wording.change(metric, result.diff)
    adjusted = " after CUPED" if result.diff != result.raw_diff else ""
    numbers = f"{values}, {moved}{adjusted} (interval {' to '.join(bounds)})"
    if limit:
        states = {"pass": "is within", "fail": "is beyond", "inconclusive": "may be beyond"}
        return f"{result.metric} {states[result.verdict]} its limit of {wording.limit(metric, limit)}: {numbers}."
    state = "shows no clear change" if result.verdict == "inconclusive" else f"is {result.verdict}"
    return f"{result.metric} {state}: {numbers}."


def _progress(look: Look, deciding: Sequence[MetricResult]) -> str:
    exposed = sum(row.users for row in look.enrolments)
    so_far = f"{counted(exposed, 'user')} exposed so far." if exposed else no_users(look)
    if look.as_of == look.design.stopped:
        return f"{so_far} The test was stopped before its answer was due. Remove `stopped` to let it finish."
    # A missing price, say, is better mended now than found on the final day.
    blocked = [f"{one.metric} has no estimate: {one.note}" for one in deciding if one.diff is None and look.cutoff >= 0]
    due = f"The answer is due with the logs of {look.design.calendar.final_day}; keep the test as it is until then."
    return " ".join([so_far, *blocked, due])


def _unsettled(look: Look, deciding: Sequence[MetricResult], holds: list[str]) -> list[str]:
    design = look.design
    if not look.enrolments:
        return [no_users(look)]
    open_ = [one for one in deciding if one.verdict == "inconclusive"]
    sentences = [*holds, *(_finding(design, one) for one in deciding if one in open_ or one.role == "primary")]
    if holds or any(one.ci_low is None for one in open_):
        return [*sentences, f"Keep {design.control} until that is mended."]
    return [*sentences, f"Keep {design.control}, or run a new test with more users."]
