"""Drawing cases at random until the answer is known."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from liftgate.decide.golden_sets.draws import draw_key, replay
from liftgate.decide.golden_sets.evidence import Cases, GoldenSetEvidence
from liftgate.design.contracts import SOFT_VIOLATIONS
from liftgate.design.digests import digest
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.offline import Case
from liftgate.design.variants import Variant
from liftgate.evals.ledger import Row
from liftgate.evals.runner import Job, Runner
from liftgate.evals.trial_sums import trial_sums

FEWEST_REPEATS = 10


async def run_sequential(
    runner: Runner, experiment: str, variants: Sequence[Variant], cases: Sequence[Case], most: int
) -> int:
    """Returns how many trials the series has. `most` is the most draws."""
    design, cases = runner.design, sorted(cases, key=lambda case: case.id)
    series, prior = _series(runner, experiment, variants, cases)

    def drawn(number: int) -> Case:
        return random.Random(f"{series}:{number}").choice(cases)

    def trials() -> dict[tuple[str, int], Row]:
        return {
            (one["arm"], one["draw"]): one for one in runner.ledger.of(experiment) if one.get("draw_series") == series
        }

    await runner.grade((trial, drawn(number)) for (_, number), trial in trials().items())
    if (newest := runner.ledger.of(experiment)[-1:]) and trials() and newest[0].get("draw_series") != series:
        # The pipeline reads the newest series, so one that is taken up again needs a new draw.
        number = 1 + max(number for _, number in trials())
        columns = {"draw": number, "draw_series": series, "draw_prior": prior}
        await runner.run([Job(experiment, variant, drawn(number), columns) for variant in variants])
    last, batch = 0, math.ceil(design.concurrency / len(variants))
    # Contracts are checked in the warehouse, so the runner cannot know when such a criterion is settled.
    can_stop = design.role(SOFT_VIOLATIONS) == "secondary"
    while True:
        done = trials()
        draws: list[Cases] = [
            {draw_key(n): trial_sums(runner, one) for (arm, n), one in done.items() if arm == variant.name}
            for variant in variants
        ]
        evidence = GoldenSetEvidence(draws, frozenset(LOG_COLUMNS), draws=draws)
        replays = {arm: replay(design, evidence, arm) for arm in design.treatments}
        open_ = {arm: values.last for arm, (values, is_settled) in replays.items() if not (is_settled and can_stop)}
        if not open_ or (last := max(last, min(open_.values()))) >= most:
            return len(done)
        numbers = range(last + 1, min(last + batch, most) + 1)
        jobs = [
            Job(experiment, variant, drawn(number), {"draw": number, "draw_series": series, "draw_prior": prior})
            for number in numbers
            for variant in variants
            if variant.name in (design.control, *open_) and (variant.name, number) not in done
        ]
        await runner.run(jobs, "Drawing cases")
        last = numbers[-1]


def _series(
    runner: Runner, experiment: str, variants: Sequence[Variant], cases: Sequence[Case]
) -> tuple[str, float | None]:
    """The series to go on with, or a new one with its own draws, and the variance that history suggests for it."""
    digests = list(map(runner.case_digest, cases))
    setup, logged = digest([(one.name, one.digest) for one in variants], digests), runner.ledger.of(experiment)
    earlier = [trial for trial in logged if trial.get("draw_series")]
    # Starting over would be a second chance at the same question. Only a change to the cases since then forces it.
    for trial in reversed(logged):
        if trial["case_digest"] not in digests:
            break
        if (trial.get("draw_series") or "").startswith(setup):
            return trial["draw_series"], trial["draw_prior"]
    return f"{setup}-{len(earlier)}", pair_variance(runner, variants[0], cases)


def pair_variance(
    runner: Runner, variant: Variant, cases: Sequence[Case], experiment: str | None = None
) -> float | None:
    """Of the difference between two runs of one case, from the variant's trials in one experiment or in all."""
    digests, own_digest = set(map(runner.case_digest, cases)), variant.digest
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    for trial in runner.ledger.of(experiment) if experiment else runner.ledger.trials.values():
        if (
            trial["variant_digest"] == own_digest
            and trial["case_digest"] in digests
            and (score := runner.score(trial)) is not None
        ):
            scores[trial["case_id"]][trial["invocation_id"]] = score >= runner.design.pass_mark
    repeated = [np.var(list(own.values()), ddof=1) for own in scores.values() if len(own) > 1]
    # One more case, at its least steady, so that a steady past does not pass for certainty.
    return 2 * float(sum(repeated) + 0.25) / (len(repeated) + 1) if len(repeated) >= FEWEST_REPEATS else None
