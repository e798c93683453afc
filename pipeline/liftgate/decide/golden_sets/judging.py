"""The tests that one arm of a golden set is put to."""

from collections.abc import Iterator
from dataclasses import replace

from liftgate.decide.estimates import Test
from liftgate.decide.golden_sets.attempts import share_of_alpha
from liftgate.decide.golden_sets.scorecards import contract_results
from liftgate.decide.golden_sets.values import GoldenSetValues
from liftgate.decide.live.comparisons import noted
from liftgate.decide.violations import upheld, violation
from liftgate.decide.wording import counted, listed
from liftgate.design.calendar import day_of, instant_us
from liftgate.design.contracts import HARD_CONTRACTS, NEVER_FIX
from liftgate.design.metrics import Limit
from liftgate.design.offline import MIN_PASS_RATE
from liftgate.design.shadow import ShadowDesign
from liftgate.logs.records import Violation
from liftgate.stats.comparison import Comparison, Tails
from liftgate.stats.paired import constant
from liftgate.tables.golden_sets import Dated
from liftgate.tables.results import MetricResult


def golden_set_tests(
    golden_set: GoldenSetValues, arm: str, *, deciding_only: bool = False, looks: int = 1
) -> Iterator[Test]:
    """`looks` share the alpha evenly."""
    design, share = golden_set.design, golden_set.alpha_share / looks

    def tails(alpha: float, worse_sign: int, is_deciding: bool = True) -> Tails:
        """A repeated attempt needs more evidence to ship, and no more to be rejected."""
        stricter = share_of_alpha(design, golden_set.evidence.attempt) if is_deciding else 1
        return Tails(alpha * share / 2, alpha * share / 2 * stricter).signed(worse_sign)

    for name, metric in design.metrics.items() if arm != design.control else ():
        role = design.role(name)
        if not deciding_only or role != "secondary":
            comparison, alpha = golden_set.compare(name, design.control, arm), design.alpha_of(name)
            levels = tails(alpha, metric.worse_sign, role != "secondary")
            yield Test(arm, name, role, metric.worse_sign, design.guardrails.get(name), comparison, alpha, levels)
    if least := design.min_pass_rate:
        passing, comparison = golden_set.of("pass_rate", arm), Comparison()
        if passing.values:
            comparison = golden_set.pair(MIN_PASS_RATE, constant(least, len(passing.values.terms)), passing.values)
        if passing.note:
            comparison = noted(comparison, passing.note)
        alpha = design.alpha_of(MIN_PASS_RATE)
        yield Test(arm, MIN_PASS_RATE, "guardrail", -1, Limit(absolute=0), comparison, alpha, tails(alpha, -1))


def hard_contracts(dated: Dated, golden_set: GoldenSetValues, arm: str) -> MetricResult:
    """No statistics: one violation fails."""
    design = golden_set.design
    rows = [row for row in contract_results(dated, golden_set) if row.arm == arm and row.severity == "hard"]
    verdict, note = "pass", f"No trial of {arm} breaks a hard contract."
    if broken := [row for row in rows if row.violations]:
        found = (
            f"{row.contract} in {counted(row.violations, 'trial')} (such as case {row.example_case})" for row in broken
        )
        verdict, note = "fail", f"{arm} breaks the hard contract {listed(found)}."
    elif unchecked := [f"{row.contract} on {counted(row.unchecked, 'trial')}" for row in rows if row.unchecked]:
        verdict, note = "inconclusive", f"The logs lack the calls, times, cost or output to check {listed(unchecked)}."
        if any(design.contracts[row.contract].never for row in rows if row.unchecked):
            note += NEVER_FIX
    elif not rows:
        verdict, note = "inconclusive", f"{arm} has no trials of its own to check the contracts on."
    arms = [list(golden_set.own(side).values()) for side in (design.control, arm)]
    shares = [sum(one.hard_violations for one in sums) / max(sum(one.trials for one in sums), 1) for sums in arms]
    key = dated.experiment, dated.as_of, arm, HARD_CONTRACTS, "guardrail"
    result = MetricResult(*key, shares[0] if arm != design.control else None, shares[1], verdict=verdict, note=note)
    return upheld(result, design, _standing(golden_set, arm))


def _standing(golden_set: GoldenSetValues, arm: str) -> Iterator[Violation]:
    """Yield the records of the judged version. New trials replace earlier ones only if they may be of another."""
    design, newest_us = golden_set.design, max((sums.newest_us for sums in golden_set.own(arm).values()), default=0)
    for record in golden_set.evidence.past_violations:
        if isinstance(design, ShadowDesign):
            is_current = design.start <= day_of(record.at_us)
        else:
            is_current = newest_us <= instant_us(record.recorded_at) or record.code_digest == _code_of(golden_set, arm)
        if is_current and record.variant_digest == golden_set.digest_of(arm):
            yield record


def _code_of(golden_set: GoldenSetValues, arm: str) -> str:
    """A prompt alone has no code."""
    return next((sums.code_digest for sums in golden_set.own(arm).values()), None) or "none"


def violations_of_versions(golden_set: GoldenSetValues) -> Iterator[Violation]:
    """Yield a record of each hard contract that a candidate breaks, so that running it again cannot hide that."""
    design = golden_set.design
    for row in golden_set.evidence.contracts:
        name, arm = list(design.contracts)[row.contract_index], design.logged_arms[row.arm_index]
        if row.violations and name in design.hard_contracts and arm in design.treatments and golden_set.digest_of(arm):
            record = violation(design, arm, name, 0, golden_set.digest_of(arm))
            yield replace(record, code_digest=_code_of(golden_set, arm))
