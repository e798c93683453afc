"""`trials: auto`: how many trials a case needs, from how much the baseline's answers vary."""

import math
import random
from collections.abc import Sequence

from liftgate.design.cases import Case
from liftgate.design.variants import Variant
from liftgate.evals.fixed import run_fixed
from liftgate.evals.outlook import score_limits
from liftgate.evals.runner import Runner
from liftgate.evals.sequential import pair_variance, repeat_variances
from liftgate.stats.power import z_sum

PILOT_CASES, PILOT_POWER, MOST_AUTO_TRIALS = 20, 0.9, 20


async def pilot(runner: Runner, baseline: Variant, cases: Sequence[Case]) -> tuple[int, str]:
    """The trials with which an unchanged agent clears the tightest limit on scores nine times in ten, and why."""
    design = runner.design
    # Under another name, because what set the budget is no evidence.
    experiment = f"{design.logged_as}/pilot"
    sample = random.Random(0).sample(sorted(cases, key=lambda case: case.id), min(PILOT_CASES, len(cases)))
    await run_fixed(runner, experiment, [baseline], sample, 2)
    margin = min(filter(None, score_limits(design).values()), default=design.indifference)
    if (repeated := repeat_variances(runner, baseline, sample, experiment)) and not any(repeated):
        return 1, ". The pilot's answers never varied, so more trials would show nothing. For more evidence, add cases."
    variance = pair_variance(runner, baseline, sample, experiment) or 0.25
    pairs = z_sum(design.alpha, PILOT_POWER) ** 2 * variance / margin**2
    return min(math.ceil(pairs / len(cases)), MOST_AUTO_TRIALS), ", as the pilot advised."
