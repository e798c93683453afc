"""Noticing that a provider has changed the model that answered a stored baseline."""

import uuid
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from liftgate.decide.wording import listed
from liftgate.design.cases import Case
from liftgate.design.variants import Variant
from liftgate.evals.ledger import Row
from liftgate.evals.runner import Job, Runner
from liftgate.evals.stored_trials import StoredTrials


async def renew_baseline(runner: Runner, variants: Sequence[Variant], cases: Sequence[Case], began: datetime) -> str:
    """Set the baseline's stored trials aside if another version would answer them now. Return why, or nothing.

    A candidate may have another model on purpose, so one more run of the baseline tells.
    """
    design, ledger, baseline = runner.design, runner.ledger, variants[0]

    def calls(trials: Iterable[Row]) -> list[Row]:
        return [call for trial in trials for call in ledger.calls_of("model_calls", trial) if call.get("model_version")]

    arms = StoredTrials(runner, design.logged_as, variants, cases).own()
    stored = {id_: [call for call in calls(rows) if call["ts"] < began] for id_, rows in arms[baseline.name].items()}
    before = {call["model_version"] for rows in stored.values() for call in rows}
    every = calls(trial for trials in arms.values() for rows in trials.values() for trial in rows)
    unseen = {call["model_version"] for call in every if call["ts"] >= began} - before
    if len(design.arms) < 2 or not before or not unseen:
        return ""
    # As a pilot's, this trial is no fair sample, and is never reused.
    experiment = f"{design.logged_as}/model/pilot"
    case = next(case for case in cases if stored.get(case.id))
    await runner.run([Job(experiment, baseline, case)], "Checking the baseline's model")
    probe = ledger.of(experiment)[-1]
    if not (now := {call["model_version"] for call in calls([probe])} - before):
        return ""
    mark = uuid.uuid4().hex[:16]
    ledger.add(trials=[probe | {"ts": datetime.now(UTC), "starts_anew": mark}])
    runner.arms.start_anew(baseline.name, mark)
    old, new = listed(sorted(before)), listed(sorted(now))
    return f"The stored baseline was answered by {old}, and is now by {new}, so it ran again."
