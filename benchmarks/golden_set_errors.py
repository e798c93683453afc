"""False ships where a golden set's or a shadow's error rate is hardest to keep: golden_set_errors.py [HOTPOTQA].

The product's own units, intervals and stopping rule decide. HOTPOTQA is a project folder with the hotpotqa runs, for
their latencies. Prints a Markdown table.
"""

import sys
from collections.abc import Callable
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from golden_sets import recorded_runs
from liftgate.decide.golden_sets.draws import EARLY_SHARE, replay
from liftgate.decide.golden_sets.evidence import Cases, CaseSums, GoldenSetEvidence
from liftgate.decide.golden_sets.judging import golden_set_tests
from liftgate.decide.golden_sets.values import GoldenSetValues
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.offline import OfflineDesign

RUNS, LIMIT, CASES = 1000, 0.1, 100
Random = np.random.RandomState
World = Callable[[Random], tuple[list[Cases], dict[str, str]]]
"""Draws each arm's cases, and their families."""


def design_of(metric: str, arms: int = 2, **keys: object) -> OfflineDesign:
    limit = {"absolute": LIMIT} if metric == "pass_rate" else {"relative": LIMIT}
    given = {"kind": "offline", "logged_as": "x", "arms": list(map(str, range(arms))), "guardrails": {metric: limit}}
    return OfflineDesign.model_validate(given | keys)


def passing(passes: np.ndarray, trials: int = 1, prior: float | None = None) -> Cases:
    return {
        str(at): CaseSums(trials, trials, int(n), int(n), draw=at + 1, draw_prior=prior) for at, n in enumerate(passes)
    }


def amounts(values: np.ndarray) -> Cases:
    return {
        str(at): CaseSums(1, 1, 1, 1, timed=1, latency_ms=value, model_calls=1, cost_usd=value, draw=at + 1)
        for at, value in enumerate(values.tolist())
    }


def clears(values: GoldenSetValues, arm: str) -> bool:
    return all(test.verdict == "pass" for test in golden_set_tests(values, arm, deciding_only=True))


def ships(design: OfflineDesign, arms: list[Cases], families: dict[str, str], attempt: int = 1) -> bool:
    """Whether any candidate does."""
    evidence = GoldenSetEvidence(arms, frozenset(LOG_COLUMNS), draws=arms, families=families, attempt=attempt)
    if design.analysis == "fixed":
        return any(clears(GoldenSetValues(design, evidence), arm) for arm in design.treatments)
    drawn, is_settled = replay(design, evidence, "1")
    return clears(drawn if is_settled else GoldenSetValues(design, evidence, 1 - EARLY_SHARE), "1")


def share_shipped(design: OfflineDesign, world: World, runs: int = RUNS, attempts: int = 1) -> float:
    random = Random(0)
    numbers = range(1, attempts + 1)
    return float(np.mean([any(ships(design, *world(random), attempt) for attempt in numbers) for _ in range(runs)]))


def breaks_cases(random: Random, cases: int = CASES, candidates: int = 1) -> tuple[list[Cases], dict[str, str]]:
    """Each candidate always fails a tenth of all the cases there could be."""
    return [passing(np.ones(cases)), *(passing(random.rand(cases) > LIMIT) for _ in range(candidates))], {}


def noisy(random: Random, candidates: int = 1, flattery: float = 0) -> tuple[list[Cases], dict[str, str]]:
    """`flattery` is the share of a candidate's failures that its judge passes."""
    chances = random.beta(1.6, 0.4, CASES)
    worse = 1 - (1 - chances * (1 - LIMIT / 0.8)) * (1 - flattery)
    return [passing(random.rand(CASES) < own) for own in (chances, *[worse] * candidates)], {}


def clustered(random: Random, sizes: np.ndarray) -> tuple[list[Cases], dict[str, str]]:
    """The candidate fails every case of a tenth of the families."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    arms = [passing(np.ones(len(owners))), passing((random.rand(len(sizes)) > LIMIT)[owners])]
    return arms, {str(at): str(owner) for at, owner in enumerate(owners)}


def costs(random: Random, noise: float, tail: float, factor: float) -> tuple[list[Cases], dict[str, str]]:
    """Cases differ in size. `noise` and `tail` are each arm's deviation between runs, on the log scale."""
    sizes = random.lognormal(0, 0.4, CASES)
    before, after = (sizes * random.lognormal(-(own**2) / 2, own, CASES) for own in (noise, tail))
    return [amounts(before), amounts(factor * after)], {}


def latencies(
    random: Random, before: np.ndarray, after: np.ndarray, factor: float, stalls: float = 0, cases: int = CASES
) -> tuple[list[Cases], dict[str, str]]:
    """Each model's runs by case, scaled to a mean of 1. `stalls` is the share of runs that add the whole limit."""
    drawn = random.randint(len(before), size=cases)
    one, other = (own[drawn, random.randint(own.shape[1], size=cases)] / own.mean() for own in (before, after))
    added = (random.rand(cases) < stalls) * LIMIT / stalls if stalls else 0
    return [amounts(one), amounts(factor * other + added)], {}


def situations(hotpotqa: Path | None) -> dict[str, tuple[str, World, dict[str, object]]]:
    """By title: the metric, the world, and further keys of the design."""
    users = np.maximum(np.round(3000 * (weights := Random(0).lognormal(0, 1.2, 300)) / weights.sum()), 1).astype(int)
    found: dict[str, tuple[str, World, dict[str, object]]] = {
        **{
            f"{n} cases, of a kind that breaks": ("pass_rate", partial(breaks_cases, cases=n), {}) for n in (5, 20, 100)
        },
        "100 noisy cases": ("pass_rate", noisy, {}),
        **{
            f"{n} candidates in one design": ("pass_rate", partial(noisy, candidates=n), {"arms": n + 1})
            for n in (5, 20)
        },
        "A shadow of 3,000 requests from 300 users": ("pass_rate", partial(clustered, sizes=users), {}),
        "20 cases in 10 copies each": ("pass_rate", partial(clustered, sizes=np.full(20, 10)), {}),
        "Ordinary costs": ("cost_per_trial", partial(costs, noise=0.18, tail=0.18, factor=1.1), {}),
        **{
            f"The candidate's costs have a {length} tail": (
                "cost_per_trial",
                partial(costs, noise=0.18, tail=tail, factor=1.1),
                {},
            )
            for length, tail in (("short", 0.5), ("middling", 0.8), ("long", 1.2))
        },
        "Should ship: unchanged ordinary costs": (
            "cost_per_trial",
            partial(costs, noise=0.18, tail=0.18, factor=1),
            {},
        ),
    }
    if hotpotqa:
        own = {
            arm: np.array([[trace.latency_ms for trace, _ in runs] for runs in cases.values()])
            for arm, cases in recorded_runs(hotpotqa).items()
        }
        claude = partial(latencies, before=own["claude"], after=own["claude"])
        for arm, runs in own.items():
            found[f"Latency like claude's becomes like {arm}'s"] = (
                "latency_ms",
                partial(claude, after=runs, factor=1.1),
                {},
            )
        found["claude's latency, and 1% of runs stall"] = "latency_ms", partial(claude, factor=1, stalls=0.01), {}
        found["Should ship: claude's latency unchanged"] = "latency_ms", partial(claude, factor=1), {}
        found["Should ship: the same, capped at twice its mean"] = (
            "latency_ms",
            partial(claude, factor=1),
            {"caps": {"latency_ms": 2}},
        )
        found["Should ship: the same, capped, 300 cases"] = (
            "latency_ms",
            partial(claude, factor=1, cases=300),
            {"caps": {"latency_ms": 2}},
        )
    return found


def row(title: str, metric: str, world: World, keys: dict[str, object]) -> str:
    is_paired = "arms" not in keys and getattr(world, "func", None) is not clustered
    kinds = ("fixed", "sequential") if is_paired else ("fixed",)
    cells = [f"{share_shipped(design_of(metric, **keys, analysis=kind), world):.1%}" for kind in kinds]
    return f"| {title} | {' | '.join([*cells, ''][:2])} |"


def main(hotpotqa: Path | None) -> None:
    print("| Situation | Fixed | Sequential |\n|---|---|---|")
    with Pool() as pool:
        print("\n".join(pool.starmap(row, [(title, *rest) for title, rest in situations(hotpotqa).items()], 1)))
    for attempts in (5, 20):
        shipped = share_shipped(design_of("pass_rate"), noisy, attempts=attempts)
        print(f"| {attempts} attempts, one after another | {shipped:.1%} | |")
    flattered = share_shipped(design_of("pass_rate"), partial(noisy, flattery=0.5))
    print(f"| An unchecked judge passes half of the candidate's failures | {flattered:.1%} | |")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
