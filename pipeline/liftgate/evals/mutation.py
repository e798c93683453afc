"""Whether a golden set tells a variant from its mutants."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from liftgate.decide.wording import listed
from liftgate.design.variants import Variant
from liftgate.errors import LiftgateError
from liftgate.evals.fixed import run_fixed
from liftgate.evals.ledger import Row
from liftgate.evals.mutants import Mutant
from liftgate.evals.runner import Runner
from liftgate.evals.session import cases_of, complete, use_plain_grader
from liftgate.logs.evaluations import MutantResult
from liftgate.logs.records import append_records
from liftgate.stats.shift import shift

Scores = Mapping[str, Sequence[float]]
"""Each case's trials."""
Breaking = Callable[[str, list[str]], list[list[str]]]
"""Given an experiment and its arms, the hard contracts that each arm breaks."""


def kill_test(original: Scores, mutant: Scores, alpha: float) -> tuple[float, float, float, bool]:
    """Both mean scores, p by permuting trials within cases, and whether the mutant is clearly worse."""
    if not (cases := [case for case in original if len(original[case]) and len(mutant.get(case, ()))]):
        raise LiftgateError("No case has a score for both the variant and its mutant. Check the grader.")
    arms = original, mutant
    rows = np.array(
        [(score, side, at) for side, arm in enumerate(arms) for at, case in enumerate(cases) for score in arm[case]]
    )
    found = shift(rows[:, :1], rows[:, 1] > 0, rows[:, 2].astype(np.int64))
    before, after = (float(np.mean([np.mean(arm[case]) for case in cases])) for arm in arms)
    return before, after, found.p_value, found.p_value < alpha and bool(found.sizes[0] < 0)


def mutation_test(
    runner: Runner, name: str, variant: Variant, mutants: Sequence[Mutant], trials: int, breaking: Breaking
) -> list[MutantResult]:
    design, cases = runner.design, cases_of(runner)
    if not mutants:
        raise LiftgateError(f"variants/{variant.name}.yaml: has no `prompt`, `tools` or `context` to mutate.")
    variants = [variant, *(Variant(f"{variant.name}/{title}", variant.content | keys) for title, _, keys in mutants)]
    use_plain_grader(runner, cases)
    runner.use_agent(variants, cases)
    experiment = f"{design.logged_as}/mutants"
    ran = complete(runner, lambda: run_fixed(runner, experiment, variants, cases, trials))
    runner.ledger.flush()
    own_breaches, *breaches = breaking(experiment, list(ran)) if design.hard_contracts else [[] for _ in ran]

    def scores_of(rows: Sequence[Row]) -> list[float]:
        return [score for trial in rows if (score := runner.score(trial)) is not None]

    original, *others = ({case: scores_of(rows) for case, rows in ran[arm.name].items()} for arm in variants)
    key = datetime.now(UTC), name, variant.name, variant.digest
    results = []
    for (title, change, _), scores, broken in zip(mutants, others, breaches, strict=True):
        result = MutantResult(*key, title, change, *kill_test(original, scores, design.alpha))
        if new := [contract for contract in broken if contract not in own_breaches]:
            result = replace(result, change=f"{change} (breaks the contract {listed(new)})", is_killed=True)
        results.append(result)
    append_records(runner.project.folder, results)
    return results
