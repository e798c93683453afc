"""Whether a golden set tells a variant from its mutants."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import numpy as np

from liftgate.design.variants import Variant
from liftgate.errors import LiftgateError
from liftgate.evals.fixed import run_fixed
from liftgate.evals.mutants import Mutant
from liftgate.evals.runner import Runner
from liftgate.evals.session import cases_of, complete
from liftgate.logs.evaluations import MutantResult
from liftgate.logs.records import append_records
from liftgate.stats.shift import shift

Scores = Mapping[str, Sequence[float]]
"""Each case's trials."""


def kill_test(original: Scores, mutant: Scores, alpha: float) -> tuple[float, float, float, bool]:
    """Both mean scores, p by permuting trials within cases, and whether the mutant is clearly worse."""
    if not (cases := [case for case in original if len(original[case]) and len(mutant.get(case, ()))]):
        raise LiftgateError("No case has a score for both the variant and its mutant. Check the grader.")
    rows = np.array(
        [
            (score, side, at)
            for side, arm in enumerate((original, mutant))
            for at, case in enumerate(cases)
            for score in arm[case]
        ]
    )
    found = shift(rows[:, :1], rows[:, 1] > 0, rows[:, 2].astype(np.int64))
    before, after = (float(np.mean([np.mean(arm[case]) for case in cases])) for arm in (original, mutant))
    return before, after, found.p_value, found.p_value < alpha and bool(found.sizes[0] < 0)


def mutation_test(
    runner: Runner, name: str, variant: Variant, mutants: Sequence[Mutant], trials: int
) -> list[MutantResult]:
    design, cases = runner.design, cases_of(runner)
    if not mutants:
        raise LiftgateError(f"variants/{variant.name}.yaml: has no `prompt`, `tools` or `context` to mutate.")
    variants = [variant, *(Variant(f"{variant.name}/{title}", variant.content | keys) for title, _, keys in mutants)]
    runner.use_agent(variants)
    runner.use_grader(design.grader, cases)
    ran = complete(runner, lambda: run_fixed(runner, f"{design.logged_as}/mutants", variants, cases, trials))
    original, *others = (
        {
            case: [score for trial in own if (score := runner.score(trial)) is not None]
            for case, own in ran[one.name].items()
        }
        for one in variants
    )
    key = datetime.now(UTC), name, variant.name, variant.digest
    results = [
        MutantResult(*key, title, change, *kill_test(original, scores, design.alpha))
        for (title, change, _), scores in zip(mutants, others, strict=True)
    ]
    append_records(runner.project.folder, results)
    return results
