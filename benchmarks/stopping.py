"""What stopping early saves, and what it risks: stopping.py [HOTPOTQA].

Scripted agents pass each case at a recorded model's rate, and the runner's own rule decides. Without HOTPOTQA, a
project folder with those runs, the rates are drawn at random. Prints a Markdown table.
"""

import math
import sys
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from scipy import stats

from golden_sets import recorded_runs
from liftgate.decide.golden_sets.draws import draw_key, replay
from liftgate.decide.golden_sets.evidence import CaseSums, GoldenSetEvidence
from liftgate.decide.golden_sets.judging import golden_set_tests
from liftgate.design.offline import OfflineDesign
from liftgate.evals.mutation import kill_test

LIMIT, RUNS, MOST_DRAWS = 0.1, 2000, 500
DESIGN = {"kind": "offline", "logged_as": "x", "analysis": "sequential"}
PAIRED = OfflineDesign.model_validate(DESIGN | {"arms": ["a", "b"], "guardrails": {"pass_rate": {"absolute": LIMIT}}})


def stops(
    design: OfflineDesign, chances: list[np.ndarray], runs: int, prior: float | None = None
) -> tuple[float, float]:
    """The share of runs that pass, and their mean number of draws. `chances` has each arm's, by case."""
    random, outcomes = np.random.RandomState(0), []
    sums = [CaseSums(1, 1, passed, passed, draw_prior=prior) for passed in (0, 1)]
    keys = [draw_key(number) for number in range(1, MOST_DRAWS + 1)]
    for _ in range(runs):
        cases = random.randint(len(chances[0]), size=MOST_DRAWS)
        draws = [dict(zip(keys, (sums[x] for x in random.binomial(1, own[cases])), strict=True)) for own in chances]
        values, is_settled = replay(design, GoldenSetEvidence(draws, draws=draws), "b")
        outcomes.append(
            (is_settled and next(golden_set_tests(values, "b", deciding_only=True)).verdict == "pass", values.last)
        )
    return tuple(np.mean(outcomes, axis=0))


def fixed_runs(rate: float) -> int:
    """An arm, for an unpaired test at one-sided 0.025 with 90% power."""
    return math.ceil(2 * rate * (1 - rate) * (stats.norm.isf([0.025, 0.1]).sum() / LIMIT) ** 2)


def false_kills(rates: np.ndarray, runs: int) -> float:
    random = np.random.RandomState(1)
    copies = (
        ({case: random.binomial(1, rate, 3) for case, rate in enumerate(rates)} for _ in range(2)) for _ in range(runs)
    )
    return float(np.mean([kill_test(*arms, 0.05)[-1] for arms in copies]))


def row(name: str, rates: np.ndarray) -> str:
    worse, variance = rates * (1 - LIMIT / rates.mean()), 2 * np.mean(rates * (1 - rates))
    alone = OfflineDesign.model_validate(DESIGN | {"arms": ["b"], "min_pass_rate": rates.mean()})
    (passes, draws), fixed = stops(PAIRED, [rates, rates], RUNS), fixed_runs(rates.mean())
    warm_draws = stops(PAIRED, [rates, rates], RUNS, variance)[1]
    errors = [stops(PAIRED, [rates, worse], RUNS, prior)[0] for prior in (None, 0.001)]
    errors += [stops(alone, [rates], RUNS)[0], false_kills(rates, RUNS // 2)]
    saving = f"{passes:.1%} | {draws:.0f} | {fixed} | {1 - draws / fixed:.0%} | {warm_draws:.0f}"
    return f"| {name} | {saving} | {' | '.join(f'{rate:.1%}' for rate in errors)} |"


def main(hotpotqa: Path | None) -> None:
    models = {"drawn": np.random.RandomState(0).beta(0.3, 0.08, 100)}
    if hotpotqa:
        runs = recorded_runs(hotpotqa)
        models = {arm: np.array([np.mean([ok for _, ok in own]) for own in runs[arm].values()]) for arm in runs}
    print("| Model | Unchanged passes | Pairs | Fixed test | Fewer | Pairs, warm ", end="")
    print("| Passes at the limit | With a wrong prior | SPRT at the minimum | Copy killed |")
    print("|---" * 10 + "|")
    with Pool() as pool:
        print("\n".join(pool.starmap(row, models.items(), 1)))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
