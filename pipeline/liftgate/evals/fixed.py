"""Running every case a set number of times, less what is already on record."""

import math
import random
from collections.abc import Sequence

from liftgate.design.cases import Case
from liftgate.design.variants import Variant
from liftgate.evals.arms import version_of
from liftgate.evals.runner import Job, Runner
from liftgate.evals.stored_trials import StoredTrials, Trials

# The share of the cases that an arm runs itself when it has a stand-in.
DEAR_SHARE, FEWEST_DEAR = 0.25, 20


async def run_fixed(
    runner: Runner, experiment: str, variants: Sequence[Variant], cases: Sequence[Case], trials: int
) -> Trials:
    stored = StoredTrials(runner, experiment, variants, cases)
    case_ids = {variant.name: _cases_for(runner, variant, cases) for variant in variants}
    wanted = [(variant, case) for case in cases for variant in variants if case.id in case_ids[variant.name]]
    done, copies = stored.own(), []
    for variant, case in wanted:
        have = done[variant.name][case.id]
        copies += stored.copies(variant.name, case, trials - len(have), have)
    stored.take(copies)
    done, logged = stored.own(), runner.ledger.of(experiment)
    # The pipeline counts the newest digests, so one that was changed and changed back needs a new trial to count again.
    newest_version = {trial["arm"]: version_of(trial) for trial in logged}
    newest_case = {trial["case_id"]: trial["case_digest"] for trial in logged}
    jobs = []
    for variant, case in wanted:
        version, digest = stored.versions[variant.name], stored.digests[case.id]
        is_outdated = (newest_version.pop(variant.name, version), newest_case.pop(case.id, digest)) != (version, digest)
        count = len(done[variant.name][case.id])
        jobs += [Job(experiment, variant, case, {"trial": n}) for n in range(count, max(trials, count + is_outdated))]
    # Arms take turns, so that a slow hour or a stop in the middle favours none.
    await runner.run(sorted(jobs, key=lambda job: job.columns["trial"]))
    return await stored.grade()


def _cases_for(runner: Runner, variant: Variant, cases: Sequence[Case]) -> set[str]:
    ids = sorted(case.id for case in cases)
    if variant.name in runner.design.stand_ins:
        ids = random.Random(0).sample(ids, min(max(math.ceil(DEAR_SHARE * len(ids)), FEWEST_DEAR), len(ids)))
    return set(ids)
