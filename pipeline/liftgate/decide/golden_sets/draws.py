"""A sequential run: it draws each unit once, and ends at the first that settles it.

The runner and the pipeline both replay the draws here, so the published decision is the one that the run stopped on.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile

import numpy as np

from liftgate.decide.golden_sets.evidence import GoldenSetEvidence
from liftgate.decide.golden_sets.judging import golden_set_tests
from liftgate.decide.golden_sets.values import GoldenSetValues
from liftgate.design.graders import SCORE_METRICS
from liftgate.design.offline import MIN_PASS_RATE, OfflineDesign
from liftgate.stats.betting import AnytimeEstimate, Prior, at_any_time
from liftgate.stats.comparison import Comparison
from liftgate.stats.paired import CaseValues
from liftgate.tables.results import CLEARS, HARMS

WARM_PAIRS = 40
EARLY_SHARE = 0.8
"""Of alpha, for stopping early. The rest is for a fixed test on all the trials, if the draws run out."""


class DrawValues(GoldenSetValues):
    """Over the cases of `draws`, which gives the number of each one's draw."""

    may_stop_early = True

    def __init__(self, design: OfflineDesign, evidence: GoldenSetEvidence, draws: dict[str, int]) -> None:
        arms = [{id_: sums for id_, sums in cases.items() if id_ in draws} for cases in evidence.draws]
        super().__init__(design, replace(evidence, arms=arms), EARLY_SHARE)
        self.draws, self.last = draws, max(draws.values(), default=0)

    def in_order(self, ids: Iterable[str]) -> list[str]:
        return sorted(ids, key=lambda id_: (self.draws[id_], id_))

    def pair(self, metric: str, control: CaseValues, treatment: CaseValues) -> Comparison:
        limit = self.design.guardrails.get(metric)
        prior = Prior((limit.absolute or limit.relative or 0.1) if limit else 0.1)
        if metric == MIN_PASS_RATE:
            prior = Prior(self.design.indifference, pairs=math.inf)
        elif cap := self.design.caps.get(metric):
            prior = Prior(
                limit.absolute if limit and limit.absolute else prior.distance * cap / 2, prior.variance * cap**2 / 4
            )
        elif self.evidence.draw_prior is not None and metric in SCORE_METRICS:
            prior = replace(prior, variance=self.evidence.draw_prior, pairs=WARM_PAIRS)
        return at_any_time(super().pair(metric, control, treatment), prior)


def replay(design: OfflineDesign, evidence: GoldenSetEvidence, arm: str, after: int = 0) -> tuple[DrawValues, bool]:
    """The draws that count for an arm, and whether they settle it. Those up to `after` are known not to."""
    draws = _complete_draws(design, evidence, arm)
    every = DrawValues(design, evidence, draws)
    numbers = np.unique(list(draws.values()))
    tests = list(golden_set_tests(every, arm, deciding_only=True))
    all_good, any_bad = np.full(len(numbers), bool(tests)), np.full(len(numbers), False)
    for test in tests:
        if not isinstance(excess := test.excess, AnytimeEstimate):
            all_good[:] = False
            continue
        # A draw that the grader failed on adds no pair, and leaves the test as it was.
        arms = [arm] if test.metric == MIN_PASS_RATE else [design.control, arm]
        ids = every.ids("pass_rate" if test.metric == MIN_PASS_RATE else test.metric, *arms)
        pairs_by = np.searchsorted(list({every.unit_of(id_): draws[id_] for id_ in ids}.values()), numbers, "right")
        # This only finds the draws worth testing, so it leaves out what later draws tell about the tail.
        excess = replace(excess, tail=None)
        tails = test.tails.signed(test.worse_sign)
        any_bad |= np.r_[False, excess.rules_out(0, 0, tails.below)][pairs_by]
        all_good &= np.r_[False, excess.rules_out(0, 1, tails.above)][pairs_by]
    for last in numbers[(all_good | any_bad) & (numbers > after)]:
        so_far = DrawValues(design, evidence, {id_: number for id_, number in draws.items() if number <= last})
        verdicts = {test.verdict for test in golden_set_tests(so_far, arm, deciding_only=True)}
        if verdicts & HARMS or verdicts <= CLEARS:
            return so_far, True
    return every, False


def _complete_draws(design: OfflineDesign, evidence: GoldenSetEvidence, arm: str) -> dict[str, int]:
    """Up to the first that one of the two arms lacks. A family counts at its first draw only."""
    both = [evidence.draws[design.arms.index(one)] for one in (design.control, arm)]
    drawn = sorted({(sums.draw or 0, id_) for cases in both for id_, sums in cases.items()})
    firsts: dict[str, int] = {}
    cases_of = defaultdict(list)
    for number, id_ in drawn:
        if firsts.setdefault(evidence.families.get(id_, id_), number) == number:
            cases_of[number].append(id_)
    complete = takewhile(lambda number: all(id_ in cases for id_ in cases_of[number] for cases in both), cases_of)
    return {id_: number for number in complete for id_ in cases_of[number]}
