"""Error rates and speed on golden sets: golden_sets.py [HOTPOTQA].

Prints Markdown tables. HOTPOTQA is a project folder with the hotpotqa runs, for the fingerprints' figures.
"""

import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from multiprocessing import Pool
from pathlib import Path

import duckdb
import numpy as np

from liftgate.decide.estimates import Test
from liftgate.decide.fingerprints import Trace, compare_traces
from liftgate.design.metrics import Limit
from liftgate.stats.comparison import Tails
from liftgate.stats.paired import CaseValues, compare_cases
from timing import timed

LIMIT, GOLDEN_SETS, HALVES = 0.05, 4000, 600
# Each case's chance to pass in the baseline, given a generator and the number of cases; and the trials of each.
BASELINES = {
    "Always passes, 1 trial": (lambda random, cases: np.ones(cases), 1),
    "Cases of mixed difficulty, 1 trial": (lambda random, cases: random.beta(0.8, 0.2, cases), 1),
    "The same, 5 trials": (lambda random, cases: random.beta(0.8, 0.2, cases), 5),
    "Coin flips, 1 trial": (lambda random, cases: np.full(cases, 0.5), 1),
}
LARGE = """
create macro draw(key, salt) as ('0x' || md5(key::varchar || salt)[:12])::bigint / 281474976710656.0;
create table trials as
select 'large' as experiment, 'v' || (1 + i % 2) as arm, 'case-' || i // 10 as case_id, i as trial,
    md5(i::varchar) as invocation_id, timestamptz '2026-03-02' + to_seconds(i // 10) as ts,
    (draw(i, 'pass') < draw(i // 10, 'ease'))::int as score, 5000 * draw(i, 'ms') as latency_ms,
    repeat(md5(case_id), 8) as input, repeat(invocation_id, 8) as output
from range(100000) t(i);
create view steps as select invocation_id, step as call_id, ts + to_seconds(step) as ts,
    draw(trial * 5 + step, 'x') as chance from trials, range(5) t(step);
copy trials to '{logs}/trials/all.parquet';
copy (select *, 'flash' as model_version, (2000 * chance)::int as input_tokens, 100 as output_tokens from steps)
    to '{logs}/model_calls/all.parquet';
copy (select *, 'tool_' || (chance * 997)::int % 8 as tool, if(chance < 0.05, 'error', 'ok') as status from steps)
    to '{logs}/tool_calls/all.parquet';
"""
LARGE_DESIGN = """\
kind: offline
arms: [v1, v2]
guardrails: {pass_rate: {absolute: 0.05}, cost_per_trial: {relative: 0.1}}
contracts: {safe: {forbids: [delete], order: [tool_1, tool_2], output_avoids: secret, severity: soft}}
"""


def pass_rate_test(control, treatment, limit: Limit | None) -> Test:
    comparison = compare_cases(CaseValues(control), CaseValues(treatment))
    return Test("v2", "pass_rate", "guardrail", -1, limit, comparison, 0.05, Tails.even(0.05))


def false_ships(baseline: str, cases: int, breaks_cases: bool, golden_sets: int = GOLDEN_SETS) -> float:
    """The candidate is worse by exactly the limit: a little on every case, or wholly on a few."""
    (draw, trials), random = BASELINES[baseline], np.random.RandomState(cases)
    loss, ships = LIMIT / draw(random, 10**6).mean(), 0
    for _ in range(golden_sets):
        chances = draw(random, cases)
        worse = chances * (random.rand(cases) > loss if breaks_cases else 1 - loss)
        rates = (random.binomial(trials, own) / trials for own in (chances, worse))
        ships += pass_rate_test(*rates, Limit(absolute=LIMIT)).verdict == "pass"
    return ships / golden_sets


def recorded_runs(project: Path) -> dict:
    """By model and case, each trial's trace and whether it passed."""
    runs = defaultdict(lambda: defaultdict(list))
    for arm, case, is_ok, score, latency_ms, length, tools, tools_ok in duckdb.sql(f"""
        select arm, case_id, trials.status = 'ok', score, latency_ms, length(output), tools, tools_ok
        from '{project}/logs/trials/*.parquet' as trials left join (
            select invocation_id, list(tool order by ts) as tools, list(status = 'ok' order by ts) as tools_ok
            from '{project}/logs/tool_calls/*.parquet' group by all
        ) using (invocation_id) order by arm, case_id, trial
    """).fetchall():
        trace = Trace(case, tools or [], tools_ok or [], is_ok, latency_ms=latency_ms, output_length=length)
        runs[arm][case].append((trace, (score or 0) >= 0.7))
    return {arm: dict(cases) for arm, cases in runs.items()}


def alarms(one: dict, other: dict | None, cases: int, trials: int) -> np.ndarray:
    """How often fingerprints alarm, with latency and without, and how often pass rates do. None halves `one`."""
    random, found = np.random.RandomState(cases), []
    for _ in range(HALVES):
        arms = [], []
        for case in random.choice(sorted(one), cases, replace=False):
            order = random.permutation(len(one[case]))
            arms[0].append([one[case][at] for at in order[:trials]])
            arms[1].append([(other or one)[case][at] for at in order[-trials:]])
        traces = [[trace for runs in arm for trace, _ in runs] for arm in arms]
        untimed = [[replace(trace, latency_ms=None) for trace in arm] for arm in traces]
        rates = (np.array([np.mean([passed for _, passed in runs]) for runs in arm]) for arm in arms)
        shifts = [compare_traces(*groups).p_value < 0.05 for groups in (traces, untimed)]
        found.append([*shifts, pass_rate_test(*rates, None).verdict != "inconclusive"])
    return np.mean(found, axis=0)


def large_run() -> str:
    with tempfile.TemporaryDirectory() as root:
        for folder in ("experiments", "logs/trials", "logs/model_calls", "logs/tool_calls"):
            Path(root, folder).mkdir(parents=True)
        Path(root, "experiments/large.yaml").write_text(LARGE_DESIGN)
        Path(root, "liftgate.yaml").write_text("prices: {flash: {input: 0.3, output: 2.5}}")
        duckdb.connect().execute(LARGE.format(logs=f"{root}/logs"))
        timing = timed("-m", "liftgate", "run", "--project", root)
    return f"100,000 trials with a million calls: {timing.seconds:.0f} s, {timing.peak_gb:.1f} GB"


def main(hotpotqa: Path | None) -> None:
    print(large_run(), flush=True)
    with Pool() as pool:
        print("\n| Baseline | The loss | 30 cases | 100 | 300 |\n|---|---|---|---|---|")
        for baseline, (_, trials) in BASELINES.items():
            for breaks_cases in (False, True) if trials > 1 else (False,):
                rates = pool.starmap(false_ships, [(baseline, cases, breaks_cases) for cases in (30, 100, 300)])
                loss = "breaks a few cases" if breaks_cases else "is even"
                print(f"| {baseline} | {loss} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)
        if hotpotqa:
            runs = recorded_runs(hotpotqa)
            jobs = {f"Halves of {arm}, 100 cases, 5 trials": (runs[arm], None, 100, 5) for arm in runs}
            jobs |= {f"{a} and {b}, 20 cases, 2 trials": (runs[a], runs[b], 20, 2) for a in runs for b in runs if a < b}
            print("\n| Compared | Fingerprints | Without latency | Pass rates |\n|---|---|---|---|")
            for title, rates in zip(jobs, pool.starmap(alarms, jobs.values(), 1), strict=True):
                print(f"| {title} | {' | '.join(f'{rate:.1%}' for rate in rates)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
