"""One `liftgate eval`: its budget, its trials, and the record of how it went."""

import json
import math
import random
import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from liftgate.decide.wording import counted
from liftgate.design.basis import file_digests
from liftgate.design.offline import Case
from liftgate.design.variants import Variant, load_variant
from liftgate.errors import LiftgateError
from liftgate.evals.budget import BudgetSpent
from liftgate.evals.calling import describe
from liftgate.evals.fixed import run_fixed
from liftgate.evals.promotion import register
from liftgate.evals.runner import Runner
from liftgate.evals.sequential import pair_variance, run_sequential
from liftgate.evals.session import cases_of, complete
from liftgate.logs.evaluations import EvalRun
from liftgate.logs.records import append_records
from liftgate.stats.power import z_sum

PILOT_CASES, PILOT_POWER, MOST_AUTO_TRIALS = 20, 0.9, 20


def evaluate(runner: Runner, name: str) -> EvalRun:
    """Raises when it fails for any reason but its cap on spend."""
    design, folder, cases = runner.design, runner.project.folder, cases_of(runner)
    variants = [load_variant(folder, arm) for arm in design.logged_arms]
    runner.use_agent(variants)
    runner.use_grader(design.grader, cases)
    register(folder, name, variants)
    modules = [one.path for one in (runner.agent, runner.grader and runner.grader.function) if one and one.path]
    labels = [path.relative_to(folder.root).as_posix() for path in modules if path.is_relative_to(folder.root)]
    files = json.dumps(file_digests(folder, [design.cases or "", *labels]))
    record = EvalRun(
        datetime.now(UTC), name, uuid.uuid4().hex[:12], "running", "It is still running.", runner.epoch, files
    )
    append_records(folder, [record])

    def finish(status: str, detail: str, unneeded: int = 0) -> EvalRun:
        runner.ledger.flush()
        tally, saved = runner.tally, runner.tally.reused + unneeded
        saved_usd = tally.cost_usd / tally.runs * saved if tally.cost_usd is not None and tally.runs else None
        if tally.errors:
            detail += f" Errors: {tally.errors.total():,}, most often {tally.errors.most_common(1)[0][0]}"
        ended = replace(record, recorded_at=datetime.now(UTC), status=status, detail=runner.ledger.redact(detail))
        ended = replace(ended, runs=tally.runs, runs_reused=tally.reused, runs_saved=saved)
        append_records(folder, [ended := replace(ended, cost_usd=tally.cost_usd, saved_usd=saved_usd)])
        return ended

    try:
        detail, unneeded = complete(runner, lambda: _run(runner, variants, cases))
    except BudgetSpent as spent:
        return finish("failed", f"{spent} Run `liftgate eval {name}` again to go on, without paying twice.")
    except BaseException as error:
        finish("failed", str(error) if isinstance(error, LiftgateError) else f"It was stopped ({describe(error)}).")
        raise
    return finish("completed", detail, unneeded)


async def _run(runner: Runner, variants: Sequence[Variant], cases: Sequence[Case]) -> tuple[str, int]:
    """What was done, and how many runs stopping early made needless."""
    design = runner.design
    trials = await _pilot(runner, variants[0], cases) if design.trials == "auto" else design.trials
    advised = ", as the pilot advised" if design.trials == "auto" else ""
    plan = f"{counted(trials, 'trial')} of {counted(len(cases), 'case')}{advised}"
    if design.analysis == "fixed":
        await run_fixed(runner, design.logged_as, variants, cases, trials)
        return f"Every arm has {plan}.", 0
    most = trials * len(cases)
    used = await run_sequential(runner, design.logged_as, variants, cases, most)
    unneeded = max(most * len(variants) - used, 0)
    ending = "stopped early" if unneeded else "ran to its end"
    return f"It {ending}, at {counted(used, 'run')}. An arm could have had {plan}.", unneeded


async def _pilot(runner: Runner, baseline: Variant, cases: Sequence[Case]) -> int:
    """The trials a case with which an unchanged agent clears the tightest limit on its scores nine times in ten."""
    design = runner.design
    sample = random.Random(0).sample(sorted(cases, key=lambda case: case.id), min(PILOT_CASES, len(cases)))
    # Under another name, because what set the budget is no evidence.
    await run_fixed(runner, f"{design.logged_as}/pilot", [baseline], sample, 2)
    variance = pair_variance(runner, baseline, sample, f"{design.logged_as}/pilot") or 0.25
    limits = [limit.amount(1) for name, limit in design.guardrails.items() if name in ("pass_rate", "mean_score")]
    margin = min(filter(None, limits), default=design.indifference)
    if design.min_pass_rate:
        variance = max(variance, design.min_pass_rate * (1 - design.min_pass_rate))
    # Ruling out a loss takes pairs even when nothing varies. A test that may stop at any time needs room to run long.
    pairs = z_sum(design.alpha, PILOT_POWER) ** 2 * max(variance, margin) / margin**2
    return min(math.ceil(pairs * (2 if design.analysis == "sequential" else 1) / len(cases)), MOST_AUTO_TRIALS)
