"""Running every case a set number of times, less what is already on record."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from liftgate.design.offline import Case
from liftgate.design.variants import Variant
from liftgate.evals.ledger import Row
from liftgate.evals.runner import Job, Runner

# The share of the cases that an arm runs itself when it has a stand-in.
DEAR_SHARE, FEWEST_DEAR = 0.25, 20

Trials = dict[str, dict[str, list[Row]]]
"""By arm and case."""


async def run_fixed(
    runner: Runner, experiment: str, variants: Sequence[Variant], cases: Sequence[Case], trials: int
) -> Trials:
    digests = {case.id: runner.case_digest(case) for case in cases}
    own = {variant.name: _cases_for(runner, variant, cases) for variant in variants}
    wanted = [(variant, case) for case in cases for variant in variants if case.id in own[variant.name]]
    _reuse(runner, experiment, wanted, digests, trials)
    done, logged = _recorded(runner, experiment, variants, digests), runner.ledger.of(experiment)
    await runner.grade((trial, case) for variant, case in wanted for trial in done[variant.name][case.id])
    # The pipeline counts the newest digests, so one that was changed and changed back needs a new trial to count again.
    newest_variant = {trial["arm"]: trial["variant_digest"] for trial in logged}
    newest_case = {trial["case_id"]: trial["case_digest"] for trial in logged}
    jobs = []
    for variant, case in wanted:
        is_outdated = newest_variant.pop(variant.name, variant.digest) != variant.digest
        is_outdated |= newest_case.pop(case.id, digests[case.id]) != digests[case.id]
        count = len(done[variant.name][case.id])
        jobs += [Job(experiment, variant, case, {"trial": n}) for n in range(count, max(trials, count + is_outdated))]
    # Arms take turns, so that a slow hour or a stop in the middle favours none.
    await runner.run(sorted(jobs, key=lambda job: job.columns["trial"]))
    return _recorded(runner, experiment, variants, digests)


def _cases_for(runner: Runner, variant: Variant, cases: Sequence[Case]) -> set[str]:
    ids = sorted(case.id for case in cases)
    if variant.name in runner.design.stand_ins:
        ids = random.Random(0).sample(ids, min(max(math.ceil(DEAR_SHARE * len(ids)), FEWEST_DEAR), len(ids)))
    return set(ids)


def _recorded(runner: Runner, experiment: str, variants: Sequence[Variant], digests: dict[str, str]) -> Trials:
    found: Trials = {variant.name: defaultdict(list) for variant in variants}
    current = {variant.name: variant.digest for variant in variants}
    for trial in runner.ledger.of(experiment):
        if (trial["variant_digest"], trial["case_digest"]) == (
            current.get(trial["arm"]),
            digests.get(trial["case_id"]),
        ):
            found[trial["arm"]][trial["case_id"]].append(trial)
    return found


def _reuse(
    runner: Runner, experiment: str, wanted: Sequence[tuple[Variant, Case]], digests: dict[str, str], trials: int
) -> None:
    """Takes in other experiments' recent trials of the same variant and case, whatever they scored."""
    now, own = datetime.now(UTC), runner.ledger.of(experiment)
    # No trial may serve two arms, or an arm would be compared with itself.
    taken = {trial["invocation_id"] for trial in own}
    have: dict[tuple[str, str, str], int] = defaultdict(int)
    for trial in own:
        have[trial["arm"], trial["variant_digest"], trial["case_digest"]] += 1
    spare = defaultdict(list)
    for trial in runner.ledger.trials.values():
        # A sequential run's last draws stopped it, and a pilot's trials set the budget, so neither is a fair sample.
        is_fair = not trial.get("draw") and not (
            trial["experiment"].endswith("/pilot") or experiment.endswith("/pilot")
        )
        if is_fair and not trial.get("reused_from") and trial["ts"] >= runner.reusable_from:
            spare[trial["variant_digest"], trial["case_digest"]].append(trial)
    copies = []
    for variant, case in wanted:
        key = variant.digest, digests[case.id]
        free = [trial for trial in spare[key] if trial["invocation_id"] not in taken]
        for trial in free[: max(trials - have[variant.name, *key], 0)]:
            taken.add(trial["invocation_id"])
            copies.append(
                trial | {"experiment": experiment, "arm": variant.name, "ts": now, "reused_from": trial["experiment"]}
            )
    if copies:
        runner.ledger.add(trials=copies)
    runner.tally.reused += len(copies)
