"""Each grader against the trusted one."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from liftgate.decide.estimates import NO_INTERVAL
from liftgate.decide.golden_sets.evidence import GraderPair
from liftgate.decide.golden_sets.values import GoldenSetValues
from liftgate.stats.agreement import agreement_and_kappa
from liftgate.stats.paired import CaseValues
from liftgate.tables.golden_sets import Dated, GraderResult

Table = Counter[tuple[Hashable, Hashable]]


def grader_results(key: Dated, golden_set: GoldenSetValues) -> Iterator[GraderResult]:
    """For all arms together, then for each."""
    groups: dict[tuple[str, int], list[GraderPair]] = defaultdict(list)
    for pair in golden_set.evidence.grader_pairs:
        for arm_index in (-1, pair.arm_index):
            groups[pair.grader, arm_index].append(pair)
    for (grader, arm_index), pairs in sorted(groups.items()):
        grades, passes, mark = Table(), Table(), golden_set.design.pass_mark
        gaps: dict[str, list[float]] = defaultdict(list)
        for pair in pairs:
            if pair.score is not None:
                grades[round(pair.score, 9), round(pair.trusted_score, 9)] += pair.trials
                passes[pair.score >= mark, pair.trusted_score >= mark] += pair.trials
                gaps[pair.case_id] += [pair.score - pair.trusted_score] * pair.trials
        bias = CaseValues(np.array([sum(own) / len(own) for own in gaps.values()]), (-1, 1))
        estimate = bias.estimate()
        yield GraderResult(
            key.experiment,
            key.as_of,
            grader,
            golden_set.design.logged_arms[arm_index] if arm_index >= 0 else None,
            grades.total(),
            sum(pair.trials for pair in pairs) - grades.total(),
            *agreement_and_kappa(grades),
            *agreement_and_kappa(passes),
            bias.mean if gaps else None,
            *(estimate.interval(golden_set.design.alpha) if estimate else NO_INTERVAL),
        )
