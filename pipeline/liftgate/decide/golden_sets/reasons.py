"""A golden set's decision in words."""

import math
from collections.abc import Mapping

from scipy import special

from liftgate.decide import wording
from liftgate.decide.estimates import Test
from liftgate.decide.rule import Ruling
from liftgate.decide.wording import counted, listed, percent
from liftgate.design.offline import MIN_PASS_RATE, OfflineDesign
from liftgate.tables.results import MetricResult

MOST_CASES = 1_000_000


def reason(
    ruling: Ruling,
    design: OfflineDesign,
    arm: str,
    tests: Mapping[str, Test],
    cases: int,
    *,
    is_sequential: bool,
    waiting: str,
) -> str:
    decision, keep = ruling.decision, f"Keep {design.control}" if arm != design.control else f"Hold {arm} back"
    if decision == "invalid":
        return " ".join(["There is no verdict.", *ruling.failures, *ruling.amendments])
    named = {"reject": ("worse", "fail", "better"), "ship": ("better", "pass")}.get(
        decision, ("inconclusive", "better")
    )
    shown = [one for verdict in named for one in ruling.deciding if one.verdict == verdict]
    sentences = [*ruling.holds, *(_finding(design, tests, one) for one in shown)]
    if decision == "reject":
        sentences.append(f"{keep}, and mend {listed(one.metric for one in shown if one.verdict != 'better')}.")
    elif decision == "ship":
        sentences.append(f"Take {arm} on to the next stage.")
    elif decision == "collecting":
        sentences.append(waiting)
    elif ruling.holds:
        sentences.append(f"{keep} until that is mended.")
    elif is_sequential:
        sentences.append(
            f"Raise `trials` and run `liftgate eval` to go on from here; {cases:,} more draws may settle it."
        )
    else:
        open_ = [tests.get(one.metric) for one in shown if one.verdict == "inconclusive"]
        sentences.append(_more_cases(open_, cases) or f"{keep} until that is mended.")
        if design.trusted_grader or design.stand_ins:
            sentences.append("The trusted sample must grow in step, and a larger one alone may be enough.")
    if is_sequential:
        sentences.append(f"This rests on {counted(cases, 'draw')}, and is about this golden set.")
    return " ".join([*sentences, *ruling.amendments])


def _finding(design: OfflineDesign, tests: Mapping[str, Test], result: MetricResult) -> str:
    if (test := tests.get(result.metric)) is None:
        return result.note or ""
    if result.metric != MIN_PASS_RATE:
        return wording.finding(design.metrics[result.metric].display_unit, test.worse_sign, test.limit, result)
    if result.ci_low is None or result.ci_high is None:
        return f"pass_rate has no interval: {result.note}"
    least = design.min_pass_rate or 0
    state = {"pass": "meets", "fail": "is below", "inconclusive": "may be below"}[result.verdict]
    interval = f"interval {percent(max(least + result.ci_low, 0))} to {percent(min(least + result.ci_high, 1))}"
    return f"pass_rate {state} the minimum of {percent(least)}: {percent(result.treatment_value or 0)} ({interval})."


def _more_cases(open_: list[Test | None], cases: int) -> str | None:
    """If the estimates hold, a test's z grows with the root of the cases."""
    factors = []
    for test in open_:
        if not test or not (excess := test.excess):
            return None
        z = -float(special.ndtri(excess.p_value / 2))
        factors.append((excess.value > 0, (float(special.ndtri(test.alpha / 2)) / z) ** 2 if z > 0 else math.inf))
    if not factors:
        return None
    # One failure settles it, but a ship needs every one.
    against = [factor for is_harm, factor in factors if is_harm]
    factor, outcome = (min(against), "reject") if against else (max(factor for _, factor in factors), "ship")
    if cases * factor > MOST_CASES:
        return "An estimate lies on the line itself, so no number of more cases would settle it if that holds."
    more = max(math.ceil(cases * factor) - cases, 1)
    return f"About {counted(more, 'more case')} would settle it, as {outcome} if the estimates hold."
