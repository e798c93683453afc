"""Rows with one id and different values: would a `ship` survive the least favourable choice between them?"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from liftgate.decide.checks import check
from liftgate.decide.estimates import Test
from liftgate.decide.golden_sets.evidence import Cases, CaseSums, Conflict, GoldenSetEvidence
from liftgate.decide.golden_sets.values import CORRECTIONS, PARTS, parts_of
from liftgate.decide.wording import counted, listed
from liftgate.design.contracts import HARD_CONTRACTS, SOFT_VIOLATIONS
from liftgate.design.offline import MIN_PASS_RATE, MUST_PASS, OfflineDesign
from liftgate.tables.results import CLEARS, Finding

DecidingTests = Callable[[GoldenSetEvidence, str], Iterable[Test]]
"""The tests that decide on an arm, given some evidence."""

CALL_LOGS = ("model_calls", "tool_calls")


@check("conflicting_copies")
def conflicting_copies(design: OfflineDesign, evidence: GoldenSetEvidence, deciding_tests: DecidingTests) -> Finding:
    if not (conflicts := evidence.conflicts):
        return Finding("pass", 0.0, "No rows with one id disagree.")
    counts: Counter[tuple[str, str]] = Counter()
    for conflict in conflicts:
        counts[conflict.log, design.logged_arms[conflict.arm_index]] += conflict.copies
    where = listed(f"{counted(count, 'row')} of {log} in {arm}" for (log, arm), count in sorted(counts.items()))
    found = f"Some rows have another row's id, but other values: {where}, such as in case {conflicts[0].case_id}."
    fix = "Remove the wrong rows, or give separate runs and calls their own ids."
    # Of scores, the newest already counts.
    if keys := [f"logs.{log}.copies" for log in sorted({log for log, _ in counts} - {"scores"})]:
        fix += f" If their times differ, you can set {listed(keys)} in liftgate.yaml to earliest or latest."
    at_stake = [
        f"{metric} of {arm}" for arm in design.treatments for metric in _at_stake(design, evidence, deciding_tests, arm)
    ]
    if at_stake:
        return Finding("hold", counts.total(), f"{found} With the other values, {listed(at_stake)} may not pass. {fix}")
    return Finding("warn", counts.total(), f"{found} Each counts once, and no passing metric rests on which. {fix}")


def _at_stake(design: OfflineDesign, evidence: GoldenSetEvidence, tests: DecidingTests, arm: str) -> Iterable[str]:
    own = [one for one in evidence.conflicts if design.logged_arms[one.arm_index] == arm]
    if any(one.changes_trace and one.log in design.contract_logs("hard") for one in own):
        yield HARD_CONTRACTS
    rivals = set(design.treatments) - {arm}
    compared = (one for one in evidence.conflicts if design.logged_arms[one.arm_index] not in rivals)
    if any(one.case_id in evidence.must_pass and one.passes for one in compared):
        yield MUST_PASS
    for test in tests(evidence, arm):
        if test.verdict in CLEARS:
            worst = _least_favourable(design, evidence, arm, test)
            if not worst or any(one.metric == test.metric and one.verdict not in CLEARS for one in tests(worst, arm)):
                yield test.metric


def _least_favourable(
    design: OfflineDesign, evidence: GoldenSetEvidence, arm: str, test: Test
) -> GoldenSetEvidence | None:
    """The evidence with the copies that are worst for the arm on one metric. None when those have no bound."""
    grader, metric = parts_of("pass_rate" if test.metric == MIN_PASS_RATE else test.metric)
    compared = {arm} if test.metric == MIN_PASS_RATE else {arm, design.control}
    compared |= {design.stand_ins[one] for one in compared & design.stand_ins.keys()}
    conflicts = [one for one in evidence.conflicts if design.logged_arms[one.arm_index] in compared]
    if metric == "cost_per_trial" and any(one.cost_usd is None for one in conflicts):
        return None
    # The copies' sums are of the plain scores, as each arm has them.
    is_pairwise = (grading := design.grading_of(design.grader)) and grading.pairwise
    if metric in CORRECTIONS and (grader or is_pairwise):
        return None if any(one.log not in CALL_LOGS for one in conflicts) else evidence
    # One score can move a correction either way.
    is_corrected = metric in CORRECTIONS and (design.trusted_grader or design.stand_ins)
    if is_corrected and any(one.score or one.scored or one.log == "scores" for one in conflicts):
        return None
    logs = design.contract_logs("soft") if metric == SOFT_VIOLATIONS else {design.metrics[metric].log}

    def worst(arms: Sequence[Cases], own: Sequence[Conflict]) -> list[Cases]:
        found = [dict(cases) for cases in arms]
        # The copies of a trial or a score exclude each other. Each call is a choice of its own.
        for _, group in groupby(own, lambda one: id(one) if one.log in CALL_LOGS else (one.trial_id, one.log)):
            copies = list(group)
            index, unit = copies[0].arm_index, copies[0].case_id
            if index < len(found) and (sums := found[index].get(unit)):
                sign = test.worse_sign if design.logged_arms[index] == arm else -test.worse_sign
                choices = [sums, *(_with(sums, one, metric, logs, sign) for one in copies)]
                found[index][unit] = _worst_of(choices, metric, sign)
        return found

    drawn = [one for one in conflicts if one.is_first_draw]
    return replace(evidence, arms=worst(evidence.arms, conflicts), draws=worst(evidence.draws, drawn))


def _with(sums: CaseSums, conflict: Conflict, metric: str, logs: set[str], sign: int) -> CaseSums:
    """A case's sums if this copy counted."""
    part, count = PARTS[metric]
    if hasattr(conflict, part):
        changed = {name: getattr(sums, name) + getattr(conflict, name, 0) for name in (part, count)}
    else:
        # A flag that is worked out from the trace may turn either way.
        turned = sign * (conflict.changes_trace and conflict.log in logs)
        changed = {part: min(max(getattr(sums, part) + turned, 0), sums.trials)}
    return replace(sums, **changed)


def _worst_of(choices: Sequence[CaseSums], metric: str, sign: int) -> CaseSums:
    part, count = PARTS[metric]
    measured = (sums for sums in choices if getattr(sums, count))
    return max(measured, key=lambda sums: sign * getattr(sums, part) / getattr(sums, count), default=choices[0])
