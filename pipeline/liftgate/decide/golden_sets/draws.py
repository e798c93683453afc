"""A sequential run: its unit is the draw of a case, and it ends at the first draw that settles it.

The runner and the pipeline both replay the draws here, so the published decision is the one that the run stopped on.
"""

import math
from dataclasses import replace
from itertools import count

import numpy as np

from liftgate.decide.golden_sets.evidence import GoldenSetEvidence
from liftgate.decide.golden_sets.judging import golden_set_tests
from liftgate.decide.golden_sets.values import GoldenSetValues
from liftgate.design.offline import MIN_PASS_RATE, OfflineDesign
from liftgate.stats.betting import AnytimeEstimate, Prior, at_any_time
from liftgate.stats.comparison import Comparison
from liftgate.stats.paired import CaseValues
from liftgate.tables.results import CLEARS, HARMS

WARM_PAIRS = 40


def draw_key(number: int) -> str:
    return f"{number:09}"


class DrawValues(GoldenSetValues):
    """Over draws 1 to `last`."""

    def __init__(self, design: OfflineDesign, evidence: GoldenSetEvidence, last: int) -> None:
        arms = [{key: sums for key, sums in draws.items() if key <= draw_key(last)} for draws in evidence.draws]
        super().__init__(design, replace(evidence, arms=arms))
        self.last = last

    def pair(self, metric: str, control: CaseValues, treatment: CaseValues) -> Comparison:
        limit = self.design.guardrails.get(metric)
        prior = Prior((limit.absolute or limit.relative or 0.1) if limit else 0.1)
        if metric == MIN_PASS_RATE:
            prior = Prior(self.design.indifference, pairs=math.inf)
        elif self.evidence.draw_prior is not None and metric in ("pass_rate", "mean_score"):
            prior = replace(prior, variance=self.evidence.draw_prior, pairs=WARM_PAIRS)
        return at_any_time(super().pair(metric, control, treatment), prior)


def replay(design: OfflineDesign, evidence: GoldenSetEvidence, arm: str) -> tuple[DrawValues, bool]:
    """The draws that count for an arm, and whether they settle it."""
    both = [evidence.draws[design.arms.index(one)] for one in (design.control, arm)]
    complete = next(number for number in count(1) if any(draw_key(number) not in draws for draws in both)) - 1
    every = DrawValues(design, evidence, complete)
    tests = list(golden_set_tests(every, arm, deciding_only=True))
    all_good, any_bad = np.full(complete + 1, bool(tests)), np.full(complete + 1, False)
    for test in tests:
        if not isinstance(excess := test.excess, AnytimeEstimate):
            all_good[:] = False
            continue
        # A draw that the grader failed on adds no pair, and leaves the test as it was.
        ids = (
            every.ids("pass_rate", arm) if test.metric == MIN_PASS_RATE else every.ids(test.metric, design.control, arm)
        )
        pairs_by = np.searchsorted([int(id_) for id_ in ids], np.arange(complete + 1), "right")
        any_bad |= np.r_[False, excess.rules_out(0, 0, test.alpha / 2)][pairs_by]
        all_good &= np.r_[False, excess.rules_out(0, 1, test.alpha / 2)][pairs_by]
    for number in np.flatnonzero(all_good | any_bad):
        so_far = DrawValues(design, evidence, int(number))
        verdicts = {test.verdict for test in golden_set_tests(so_far, arm, deciding_only=True)}
        if verdicts & HARMS or verdicts <= CLEARS:
            return so_far, True
    return every, False
