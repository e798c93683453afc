"""What a golden set's defaults let through and catch, on real runs: reruns.py HOTPOTQA [SETS].

Each trial is one of the recorded runs of its case. The product's own reruns and rule decide. Prints a Markdown table.
"""

import sys
from dataclasses import replace
from datetime import date
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from golden_sets import recorded_runs
from liftgate.decide.golden_sets.evidence import CaseSums, GoldenSetEvidence
from liftgate.decide.golden_sets.judging import golden_set_tests
from liftgate.decide.golden_sets.regressions import must_pass, regressions
from liftgate.decide.golden_sets.values import GoldenSetValues
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.offline import OfflineDesign
from liftgate.evals.reruns import due_reruns
from liftgate.tables.golden_sets import Dated

CASES, REQUIRED = 100, 20
KEY = Dated("x", date(2026, 3, 2))
GUARDRAILS = {"pass_rate": {"absolute": 0.1}, "latency_ms": {"relative": 0.2}}
DESIGN = OfflineDesign.model_validate(
    {"kind": "offline", "logged_as": "x", "arms": ["0", "1"], "guardrails": GUARDRAILS}
)
Runs = dict[str, list[tuple[bool, float]]]


def summed(trials: list[tuple[bool, float]]) -> CaseSums:
    count, (passes, latency_ms) = len(trials), map(sum, zip(*trials, strict=True))
    return CaseSums(count, count, passes, passes, timed=count, latency_ms=latency_ms)


def evaluated(
    random: np.random.RandomState, runs: Runs, trials: int, least: float
) -> tuple[GoldenSetValues, list[str]]:
    """The candidate is the baseline, but always fails two cases that the baseline passes at `least` this often."""
    ids = random.choice(sorted(runs), CASES, replace=False).tolist()
    broken = [id_ for id_ in ids if np.mean([passed for passed, _ in runs[id_]]) >= least][-2:]

    def trial(arm: str, id_: str) -> tuple[bool, float]:
        passed, latency_ms = runs[id_][random.randint(len(runs[id_]))]
        return passed and not (arm == "1" and id_ in broken), latency_ms

    arms = [{id_: summed([trial(arm, id_) for _ in range(trials)]) for id_ in ids} for arm in DESIGN.arms]
    evidence = GoldenSetEvidence(arms, frozenset(LOG_COLUMNS), must_pass=frozenset(ids[:REQUIRED]))
    again: dict[str, dict[str, list[tuple[bool, float]]]] = {arm: {} for arm in DESIGN.arms}
    while True:
        rechecks = [{id_: summed(own) for id_, own in cases.items()} for cases in again.values()]
        values = GoldenSetValues(DESIGN, replace(evidence, rechecks=rechecks))
        if not (due := due_reruns(values)):
            return values, broken
        for arm, id_ in due:
            again[arm].setdefault(id_, []).append(trial(arm, id_))


def row(model: str, runs: Runs, trials: int, sets: int) -> str:
    random, found, further = np.random.RandomState(trials), [], []
    for _ in range(sets):
        same, _ = evaluated(random, runs, trials, np.inf)
        verdicts = [test.verdict for test in golden_set_tests(same, "1", deciding_only=True)]
        is_rejected = "fail" in (*verdicts, must_pass(KEY, same, "1").verdict)
        found.append([is_rejected, set(verdicts) == {"pass"}])
        for least in (0.9, 0.5):
            worse, broken = evaluated(random, runs, trials, least)
            reported = {one.case_id for one in regressions(KEY, worse, "1") if one.status == "reproducible"}
            found[-1].append(reported >= set(broken))
        reruns = (sum(sums.trials for arm in own.evidence.rechecks for sums in arm.values()) for own in (same, worse))
        further += [count / (2 * CASES * trials) for count in reruns]
    shares = *np.mean(found, axis=0), np.mean(further), max(further)
    return f"| {model} | {trials} | {' | '.join(f'{share:.1%}' for share in shares)} |"


def main(hotpotqa: Path, sets: int) -> None:
    runs = {
        model: {id_: [(passed, trace.latency_ms) for trace, passed in own] for id_, own in cases.items()}
        for model, cases in recorded_runs(hotpotqa).items()
    }
    print("| Runs of | Trials | Rejected | Passes both | Steady cases found | Any cases found | Reruns | At most |")
    print("|---|---|---|---|---|---|---|---|")
    with Pool() as pool:
        jobs = [(model, own, trials, sets) for trials in (3, 1) for model, own in runs.items()]
        print("\n".join(pool.starmap(row, jobs, 1)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1000)
