"""What stopping early saves, and what it risks: stopping.py [HOTPOTQA].

Scripted agents pass each case at a recorded model's rate, and the runner's own rule decides. Without HOTPOTQA, a
project folder with those runs, the rates are drawn at random. Prints a Markdown table.
"""

import sys
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from golden_set_errors import LIMIT, clears, design_of, passing
from golden_sets import recorded_runs
from liftgate.decide.golden_sets.draws import EARLY_SHARE, replay
from liftgate.decide.golden_sets.evidence import GoldenSetEvidence
from liftgate.decide.golden_sets.values import GoldenSetValues
from liftgate.design.offline import OfflineDesign
from liftgate.evals.mutation import kill_test

RUNS, STORED = 1000, 5
PAIRED = design_of("pass_rate", analysis="sequential")


def stops(
    design: OfflineDesign,
    chances: list[np.ndarray],
    runs: int,
    *,
    stored: int = 1,
    prior: float | None = None,
    new_cases: int = 0,
) -> tuple[float, float]:
    """The share of runs that pass, and their mean number of draws.

    `chances` has each arm's, by case, and `stored` is the baseline's trials of each. With `new_cases`, each run has a
    golden set of its own, drawn from these.
    """
    random, outcomes, arm = np.random.RandomState(0), [], design.treatments[0]
    for _ in range(runs):
        cases = random.randint(len(chances[0]), size=new_cases) if new_cases else random.permutation(len(chances[0]))
        counts = [stored, 1][-len(chances) :]
        draws = [passing(random.binomial(n, own[cases]), n, prior) for n, own in zip(counts, chances, strict=True)]
        evidence = GoldenSetEvidence(draws, draws=draws)
        drawn, is_settled = replay(design, evidence, arm)
        outcomes.append(
            (clears(drawn if is_settled else GoldenSetValues(design, evidence, 1 - EARLY_SHARE), arm), drawn.last)
        )
    return tuple(np.mean(outcomes, axis=0))


def false_kills(rates: np.ndarray, runs: int) -> float:
    random = np.random.RandomState(1)
    copies = (
        ({case: random.binomial(1, rate, 3) for case, rate in enumerate(rates)} for _ in range(2)) for _ in range(runs)
    )
    return float(np.mean([kill_test(*arms, 0.05)[-1] for arms in copies]))


def row(name: str, rates: np.ndarray) -> str:
    worse, alone = (
        rates * (1 - LIMIT / rates.mean()),
        design_of("pass_rate", 1, analysis="sequential", guardrails=None, min_pass_rate=rates.mean()),
    )
    (passes, draws), (stored_passes, stored_draws) = (
        stops(PAIRED, [rates, rates], RUNS, stored=n) for n in (1, STORED)
    )
    errors = [
        stops(PAIRED, [rates, worse], RUNS, new_cases=300, **keys)[0]
        for keys in ({}, {"stored": STORED}, {"prior": 0.001})
    ]
    errors += [stops(alone, [rates], RUNS, new_cases=300)[0], false_kills(rates, RUNS // 2)]
    saving = f"{2 * draws:.0f} | {passes:.1%} | {stored_draws:.0f} | {stored_passes:.1%}"
    return f"| {name} | {saving} | {' | '.join(f'{rate:.1%}' for rate in errors)} |"


def main(hotpotqa: Path | None) -> None:
    models = {"drawn": np.random.RandomState(0).beta(0.3, 0.08, 100)}
    if hotpotqa:
        runs = recorded_runs(hotpotqa)
        models = {arm: np.array([np.mean([ok for _, ok in own]) for own in runs[arm].values()]) for arm in runs}
    print("| Model | Runs | Passes | Runs, stored baseline | Passes ", end="")
    print("| At the limit | With a stored baseline | With a wrong prior | At the minimum | Copy killed |")
    print("|---" * 10 + "|")
    with Pool() as pool:
        print("\n".join(pool.starmap(row, models.items(), 1)))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
