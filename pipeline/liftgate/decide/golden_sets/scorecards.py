"""Each arm by itself, each case, and which arm scored highest."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import astuple, replace
from datetime import date
from math import comb

import numpy as np

from liftgate.decide.estimates import NO_INTERVAL
from liftgate.decide.golden_sets.values import GoldenSetValues, means
from liftgate.decide.wording import number, percent
from liftgate.design.calendar import day_of
from liftgate.design.cases import Case
from liftgate.stats.paired import best_mix, constant, pass_hat
from liftgate.stats.ppi import FEWEST_LABELLED
from liftgate.tables.golden_sets import ArmResult, CaseResult, ContractResult, Dated, PassHat, RunMix, Winner

MOST_K = 20
FURTHER_METRICS = ("mean_score", "latency_ms", "cost_per_trial", "tokens_per_trial", "tool_error_rate")


def arm_result(key: Dated, golden_set: GoldenSetValues, rates: GoldenSetValues, arm: str) -> ArmResult:
    """`rates` is the golden set again, or a sequential run's draws."""
    sums, passing = list(golden_set.own(arm).values()), rates.of("pass_rate", arm).values
    estimate = rates.pair("", constant(0, len(passing.terms)), passing).difference() if passing else None
    low, high = (
        (min(max(end, 0.0), 1.0) for end in estimate.interval(golden_set.design.alpha)) if estimate else NO_INTERVAL
    )
    further = {name: rates.of(name, arm).values for name in FURTHER_METRICS}
    return ArmResult(
        experiment=key.experiment,
        as_of=key.as_of,
        arm=arm,
        variant_digest=golden_set.digest_of(arm),
        cases=len(sums),
        trials=sum(case.trials for case in sums),
        errors=sum(case.errors for case in sums),
        unscored=sum(case.trials - case.scored for case in sums),
        flaky_cases=sum(0 < case.passes < case.scored for case in sums),
        pass_rate=passing.mean if passing else None,
        pass_ci_low=low,
        pass_ci_high=high,
        **{name: values.mean if values else None for name, values in further.items()},
    )


def pass_hats(key: Dated, golden_set: GoldenSetValues, arm: str) -> Iterator[PassHat]:
    if golden_set.design.kind != "offline":
        return
    passes, trials = np.array([(one.passes, one.scored) for one in golden_set.own(arm).values()] or [(0, 0)], float).T
    for k in range(1, min(int(trials.max()), MOST_K) + 1):
        has = trials >= k
        yield PassHat(key.experiment, key.as_of, arm, k, int(has.sum()), pass_hat(passes[has], trials[has], k))


def case_results(
    key: Dated, golden_set: GoldenSetValues, listed: Mapping[str, Case], text_from: date
) -> Iterator[CaseResult]:
    for arm in golden_set.design.logged_arms:
        for id_, sums in golden_set.own(arm).items():
            case = listed.get(id_)
            if day_of(sums.shown_us) < text_from:
                sums = replace(sums, input=None, expected_output=None, output=None, rationale=None)
            yield CaseResult(
                key.experiment,
                key.as_of,
                arm,
                id_,
                sums.trials,
                sums.scored,
                sums.passes,
                sums.errors,
                sums.hard_violations + sums.soft_violations,
                sums.score / sums.scored if sums.scored else None,
                0 < sums.passes < sums.scored,
                sums.input or (case.shown_input if case else None),
                sums.expected_output or (case.expected_output if case else None),
                sums.output,
                sums.rationale,
            )


def contract_results(key: Dated, golden_set: GoldenSetValues) -> Iterator[ContractResult]:
    contracts = list(golden_set.design.contracts.items())
    for row in golden_set.evidence.contracts:
        (name, contract), arm = contracts[row.contract_index], golden_set.design.logged_arms[row.arm_index]
        yield ContractResult(key.experiment, key.as_of, arm, name, contract.severity, *astuple(row)[2:])


def winner(key: Dated, golden_set: GoldenSetValues, rejected: Container[str]) -> Winner | None:
    arms = golden_set.design.arms
    shared = golden_set.ids("mean_score", *arms)
    scores = {arm: values.mean for arm in arms if (values := golden_set.of("mean_score", arm, shared).values)}
    if len(scores) < max(len(arms), 2):
        return None
    best, second, *rest = sorted(arms, key=lambda arm: -round(scores[arm], 12))
    # The pair is chosen after looking, so every pair is paid for.
    alpha = golden_set.design.alpha / comb(len(arms), 2)
    comparisons = [golden_set.compare("mean_score", other, best) for other in (second, *rest)]
    intervals = [one.interval(alpha) if (one := pair.difference()) else NO_INTERVAL for pair in comparisons]
    margin, is_tie = comparisons[0].diff or 0.0, abs(scores[best] - scores[second]) < 1e-12
    is_supported = not is_tie and all(low is not None and low > 0 for low, _ in intervals)
    statement = f"{best} and {second} have the same mean score, {number(scores[best])}."
    if not is_tie:
        support = "the evidence supports that" if is_supported else "that could be chance"
        both = f"{number(scores[best])} against {number(scores[second])} for {second}"
        statement = f"{best} has the higher mean score, {both}; {support}."
        if best in rejected:
            statement += f" But {best} is rejected, so do not choose it for its score."
    low, high = intervals[0]
    return Winner(
        key.experiment, key.as_of, None if is_tie else best, second, margin, low, high, is_supported, statement
    )


def run_mixes(key: Dated, golden_set: GoldenSetValues) -> Iterator[RunMix]:
    for arm, stand_in in golden_set.design.stand_ins.items():
        ids = golden_set.ids("pass_rate", arm)
        dear, cheap = (means(golden_set.own(one), ids, "passes", "scored") for one in (arm, stand_in))
        both = ~np.isnan(dear)
        costs = [values.mean for one in (arm, stand_in) if (values := golden_set.of("cost_per_trial", one).values)]
        mix: tuple[float | None, float | None] = None, None
        statement = f"A recommendation needs the cost of both, and {FEWEST_LABELLED} cases that both ran."
        if both.sum() >= FEWEST_LABELLED and len(costs) == 2 and costs[0]:
            share, saving = best_mix(dear[both], cheap[both], costs[1] / costs[0])
            mix = (share := max(share, FEWEST_LABELLED / len(ids))), saving
            statement = f"{stand_in} saves nothing at the same precision. Run {arm} on every case."
            if saving:
                statement = (
                    f"Run {stand_in} on every case and {arm} on a random {percent(share)}. With enough cases, that "
                    f"gives the same precision as {arm} alone for up to {percent(saving)} less."
                )
        yield RunMix(key.experiment, key.as_of, arm, stand_in, float(both.mean()) if ids else 0.0, *mix, statement)
