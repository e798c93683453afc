"""A golden set's decision in words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from scipy import special

from liftgate.decide import wording
from liftgate.decide.estimates import Test
from liftgate.decide.golden_sets.attempts import share_of_alpha
from liftgate.decide.rule import Reason, Ruling
from liftgate.decide.wording import counted, number, percent
from liftgate.design.graders import SCORE_METRICS
from liftgate.design.offline import MIN_PASS_RATE, OfflineDesign
from liftgate.stats.paired import TailEstimate
from liftgate.tables.details import SegmentResult
from liftgate.tables.results import MetricResult

MOST_CASES = 1_000_000
NAMED_VERDICTS = {"reject": ("worse", "fail", "better"), "ship": ("better", "pass")}


def reason(
    ruling: Ruling,
    design: OfflineDesign,
    arm: str,
    tests: Mapping[str, Test],
    units: tuple[int, str],
    *,
    waiting: str,
    caveats: Sequence[str],
) -> Reason:
    """`units` is how many there are, and what one is called."""
    decision, keep = ruling.decision, f"Keep {design.control}" if arm != design.control else f"Do not ship {arm}"
    if decision == "invalid":
        return Reason(ruling.failures, [], ["There is no verdict until that is fixed."], ruling.amendments)
    named = NAMED_VERDICTS.get(decision, ("inconclusive", "better"))
    shown = [result for verdict in named for result in ruling.deciding if result.verdict == verdict]
    findings = [_finding(design, tests, result, is_held=bool(ruling.holds)) for result in shown]
    said = Reason(findings, caveats=[*caveats, *ruling.acceptances, *ruling.amendments])
    if decision == "reject":
        said.caveats += ruling.holds
        said.next_step = [f"{keep}. {wording.causes(result.metric for result in ruling.harms)}."]
    elif decision == "ship":
        said.next_step = [f"Take {arm} on to the next stage."]
    elif ruling.holds:
        said.finding, said.caveats = ruling.holds, [*findings, *said.caveats]
        said.next_step = [waiting if decision == "collecting" else f"{keep} until that is fixed."]
    elif decision == "collecting":
        said.next_step = [waiting]
    else:
        open_ = [tests.get(result.metric) for result in shown if result.verdict == "inconclusive"]
        said.next_step = [_more_cases(open_, *units) or f"{keep} until that is fixed."]
        said.next_step += [_advise_cap(test) for test in filter(None, open_) if isinstance(test.excess, TailEstimate)]
        if design.trusted_grader or design.stand_ins:
            said.next_step.append("The trusted sample must grow too. More labels alone may be enough.")
    return said


def unguarded_losses(design: OfflineDesign, ruling: Ruling, segments: Sequence[SegmentResult]) -> list[str]:
    """What is clearly worse, though no criterion reads it."""
    named = {row.metric for row in ruling.secondary_losses}
    worse = [row for row in segments if row.verdict == "worse" and row.metric not in named]
    # A failed pass rate has said what the mean score would.
    is_said = any(row.metric in SCORE_METRICS for row in ruling.harms)
    others = replace(ruling, metrics=[row for row in ruling.metrics if not (is_said and row.metric in SCORE_METRICS)])
    sentences = [*others.unguarded(design), *wording.worse_segments(worse, design)]
    # `must_pass` reads only the design's own grader.
    if ruling.decision != "reject" and not design.must_pass and any(row.metric in SCORE_METRICS for row in worse):
        sentences.append("`must_pass` can guard such cases.")
    return sentences


def attempt_sentences(design: OfflineDesign, attempt: int) -> list[str]:
    place, chance = "on this golden set" if design.kind == "offline" else "in this shadow", design.alpha / 2
    if not (design.primary or design.guardrails or design.min_pass_rate):
        return [f"This is attempt {attempt:,} {place}."]
    if attempt == 1:
        return [f"This is attempt 1 {place}, so the chance of a false `ship` is {percent(chance)} at most."]
    if share_of_alpha(design, attempt) < 1:
        return [
            f"This is attempt {attempt:,} {place} since the last `ship` or new baseline, "
            "so it needs more evidence to ship.",
            f"That keeps the chance of a false `ship` in any number of attempts at {percent(chance * math.pi**2 / 6)}.",
        ]
    risk = f"up to {percent(attempt * chance)}" if attempt * chance < 1 else "not limited"
    return [
        f"This is attempt {attempt:,} {place}. If none of them should ship, the chance that one does is {risk}.",
        "New cases can confirm a result." if design.kind == "offline" else "New requests can confirm a result.",
    ]


def _advise_cap(test: Test) -> str:
    cap = number(2 * max(test.comparison.control or 0, test.comparison.treatment or 0)).replace(",", "")
    return (
        f"The interval of {test.metric} allows for a rare, very large value that these cases may have missed. "
        f"With a cap, such as `caps: {{{test.metric}: {cap}}}`, it needs far fewer cases."
    )


def _finding(design: OfflineDesign, tests: Mapping[str, Test], result: MetricResult, *, is_held: bool) -> str:
    if (test := tests.get(result.metric)) is None:
        return result.note or ""
    if result.metric != MIN_PASS_RATE:
        unit = design.metrics[result.metric].display_unit
        found = wording.finding(unit, test.worse_sign, test.limit, result, is_held=is_held)
        # What the mean of a latency leaves out must not pass unseen.
        needs_note = result.metric == "latency_ms" and result.note and result.ci_low is not None
        return f"{found} {result.note}" if needs_note else found
    if result.ci_low is None or result.ci_high is None:
        return f"pass_rate has no interval: {result.note}"
    least = design.min_pass_rate or 0
    state = {"pass": "meets", "fail": "is below", "inconclusive": "may be below"}[result.verdict]
    interval = f"interval {percent(max(least + result.ci_low, 0))} to {percent(min(least + result.ci_high, 1))}"
    return f"pass_rate {state} the minimum of {percent(least)}: {percent(result.treatment_value or 0)} ({interval})."


def _more_cases(open_: list[Test | None], cases: int, unit: str) -> str | None:
    """If the estimates hold, a test's z grows with the root of the cases."""
    factors = []
    for test in open_:
        if not test or not (excess := test.excess):
            return None
        z = -float(special.ndtri(excess.p_value / 2))
        level = test.tails.signed(test.worse_sign)[excess.value <= 0]
        factors.append((excess.value > 0, (float(special.ndtri(level)) / z) ** 2 if z > 0 else math.inf))
    if not factors:
        return None
    # One failure settles it, but a ship needs every one.
    against = [factor for is_harm, factor in factors if is_harm]
    factor, outcome = (min(against), "reject") if against else (max(factor for _, factor in factors), "ship")
    if cases * factor > MOST_CASES:
        is_limited = all(test and test.limit for test in open_)
        where = "at its limit" if is_limited else "at no change, or at a limit"
        return f"An estimate is almost exactly {where}. If it stays there, more cases will not settle it."
    more = max(math.ceil(cases * factor) - cases, 1)
    return f"If the results stay like this, about {counted(more, f'more {unit}')} would be enough to {outcome}."
