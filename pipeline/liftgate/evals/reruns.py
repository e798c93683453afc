"""Running the cases that got worse again, to tell a regression from a flake."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from liftgate.decide.golden_sets.evidence import Cases, GoldenSetEvidence
from liftgate.decide.golden_sets.regressions import Loss, is_rerun_for, losses
from liftgate.decide.golden_sets.values import GoldenSetValues
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.variants import Variant
from liftgate.evals.runner import Job
from liftgate.evals.stored_trials import StoredTrials, Trials
from liftgate.evals.trial_sums import case_sums

FURTHER_SHARE, FEWEST_ALLOWED = 0.25, 30
"""The reruns that are allowed, as a share of the other trials, and at least."""
MOST_OF_A_CASE = 8
"""In one arm. A grader that gives no score would otherwise be asked for ever."""


def due_reruns(values: GoldenSetValues) -> list[tuple[str, str]]:
    """Return the arm and the case of each trial to run next, or nothing once all is known or the allowance is spent.

    A case gets one trial at a time, and the candidate's come first, because one pass shows that it is flaky.
    """
    design, evidence = values.design, values.evidence
    done = dict(zip(design.logged_arms, evidence.rechecks, strict=True))
    trials, spent = (
        sum(sums.trials for cases in arms for sums in cases.values()) for arms in (evidence.arms, evidence.rechecks)
    )
    left, due = max(int(FURTHER_SHARE * trials), FEWEST_ALLOWED) - spent, dict[tuple[str, str], None]()
    for arm, loss in _open_losses(values):
        # Enough is set aside to finish a case. Those that must pass decide, and so are run whatever it takes.
        if loss.is_required or sum(loss.lacking) < left:
            left -= sum(loss.lacking) + 1
            next_arm = arm if loss.lacking[1] else design.control
            if loss.case_id not in done[next_arm] or done[next_arm][loss.case_id].trials < MOST_OF_A_CASE:
                due[next_arm, loss.case_id] = None
    return list(due)


def _open_losses(values: GoldenSetValues) -> Iterable[tuple[str, Loss]]:
    found = [
        (arm, loss)
        for arm in values.design.treatments
        for loss in losses(values, arm)
        if loss.status == "unconfirmed" and (loss.is_required or is_rerun_for(values, loss.grader))
    ]
    return sorted(found, key=lambda pair: (not pair[1].is_required, sum(pair[1].lacking)))


async def rerun(
    stored: StoredTrials, variants: Sequence[Variant], required: frozenset[str], columns: Mapping[str, Any]
) -> None:
    runner, by_name = stored.runner, {variant.name: variant for variant in variants}

    def sums(trials: Trials) -> list[Cases]:
        return [{id_: case_sums(runner, rows) for id_, rows in cases.items()} for cases in trials.values()]

    arms = sums(stored.own())
    while True:
        done = stored.own(rechecks=True)
        evidence = GoldenSetEvidence(arms, frozenset(LOG_COLUMNS), must_pass=required, rechecks=sums(done))
        if not (due := due_reruns(GoldenSetValues(runner.design, evidence))):
            return
        jobs = [
            Job(stored.experiment, by_name[arm], stored.cases[id_], {**columns, "recheck": len(done[arm][id_]) + 1})
            for arm, id_ in due
        ]
        await runner.run(jobs, "Running the cases that got worse again")
