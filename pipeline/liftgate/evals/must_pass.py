"""Running a must-pass case again, before one noisy failure rejects."""

from collections.abc import Mapping, Sequence
from typing import Any

from liftgate.decide.golden_sets.evidence import GoldenSetEvidence
from liftgate.decide.golden_sets.regressions import broken_cases
from liftgate.decide.golden_sets.values import GoldenSetValues
from liftgate.design.variants import Variant
from liftgate.evals.runner import Job
from liftgate.evals.stored_trials import StoredTrials
from liftgate.evals.trial_sums import case_sums

RECHECKS = 2


async def recheck(
    stored: StoredTrials, variants: Sequence[Variant], required: frozenset[str], columns: Mapping[str, Any]
) -> None:
    runner, own, done = stored.runner, stored.own(), stored.own(rechecks=True)
    arms = [
        {id_: case_sums(runner, rows) for id_, rows in own[one.name].items() if id_ in required} for one in variants
    ]
    values = GoldenSetValues(runner.design, GoldenSetEvidence(arms, must_pass=required))
    jobs = [
        Job(stored.experiment, variant, stored.cases[id_], {**columns, "recheck": number + 1})
        for variant in variants
        if variant.name in runner.design.treatments
        for id_ in broken_cases(values, variant.name)
        for number in range(len(done[variant.name][id_]), RECHECKS)
    ]
    await runner.run(jobs, "Checking failed cases again")
