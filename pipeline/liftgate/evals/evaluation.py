"""One `liftgate eval`: its budget, its trials, and the record of how it went."""

import json
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from liftgate.decide.golden_sets.premises import DEAD_SHARE, field_problem
from liftgate.decide.wording import counted, listed
from liftgate.design.cases import Case
from liftgate.design.file_digests import file_digests
from liftgate.design.variants import Variant, load_variant
from liftgate.errors import LiftgateError
from liftgate.evals.budget import BudgetSpent
from liftgate.evals.code_versions import label_of
from liftgate.evals.failures import describe
from liftgate.evals.fixed import run_fixed
from liftgate.evals.model_changes import renew_baseline
from liftgate.evals.outlook import clearable_limit
from liftgate.evals.pilot import pilot
from liftgate.evals.promotion import register
from liftgate.evals.reruns import rerun
from liftgate.evals.runner import Runner
from liftgate.evals.sequential import SequentialRun, pair_variance
from liftgate.evals.session import NO_GRADER, cases_of, complete
from liftgate.evals.stored_trials import StoredTrials
from liftgate.evals.trees import Tree
from liftgate.ingest.case_facts import CaseFacts, case_facts
from liftgate.logs.evaluations import EvalRun
from liftgate.logs.records import append_records

UNSEEN = (
    "Liftgate cannot see which files this agent uses, so the next run will not reuse these trials. "
    "List them under `agent_files` to change that."
)


def evaluate(
    runner: Runner, name: str, baseline: Tree | None = None, tell: Callable[[str], None] = lambda _: None
) -> EvalRun:
    """Raises when it fails for any reason but its cap on spend. `tell` gets what to know before anything is spent."""
    design, folder = runner.design, runner.project.folder
    variants, cases, facts = _prepare(runner, design.logged_arms, baseline)
    # With a commit as the baseline, merging is the approval.
    if not baseline:
        register(folder, name, variants)
    modules = [path for grader in runner.graders for path in grader.files if path.is_relative_to(folder.root)]
    files = file_digests(folder.root, [design.cases or "", *(label_of(folder.root, path) for path in modules)])
    started = datetime.now(UTC), name, uuid.uuid4().hex[:12], "running", "It is still running.", runner.epoch
    record = EvalRun(*started, json.dumps(files | runner.arms.watched), baseline=baseline.commit if baseline else None)
    append_records(folder, [record])
    units = len(set(facts.families.values())) or len(cases)
    if outlook := clearable_limit(runner, variants, units, pair_variance(runner, variants[0], cases)):
        tell(outlook)

    def finish(status: str, detail: str, unneeded: int = 0) -> EvalRun:
        runner.ledger.flush()
        tally, saved = runner.tally, runner.tally.reused + unneeded
        saved_usd = tally.cost_usd / tally.runs * saved if tally.cost_usd is not None and tally.runs else None
        detail = runner.ledger.redact(" ".join([detail, *_notes(runner)]))
        _retire_dead_arms(runner, design.logged_as, variants, cases)
        ended = replace(record, recorded_at=datetime.now(UTC), status=status, detail=detail)
        ended = replace(ended, runs=tally.runs, runs_reused=tally.reused, runs_saved=saved, cost_usd=tally.cost_usd)
        codes = (grader.code for grader in runner.graders if grader.code)
        graded = {label: value for code in codes for label, value in code.watched.items()}
        ended = replace(ended, saved_usd=saved_usd, files=json.dumps(files | graded | runner.arms.watched))
        append_records(folder, [ended])
        return ended

    try:
        detail, unneeded = complete(runner, lambda: _run_on_todays_model(runner, variants, cases, facts))
    except BudgetSpent as spent:
        return finish("failed", f"{spent} Run `liftgate eval {name}` again to go on.")
    except BaseException as error:
        finish("failed", str(error) if isinstance(error, LiftgateError) else f"It was stopped ({describe(error)}).")
        raise
    return finish("completed", detail, unneeded)


def store_baseline(runner: Runner, baseline: Tree) -> str:
    """Runs the first arm alone, for later evaluations to reuse. Returns what was done."""
    design = runner.design
    variants, cases, _ = _prepare(runner, [design.control], baseline)
    # Under the day's name, so that trials which are too old to reuse are run again.
    experiment = f"{design.logged_as}/baseline/{datetime.now(UTC):%F}"
    trials = 1 if design.trials == "auto" else design.trials
    complete(runner, lambda: run_fixed(runner, experiment, variants, cases, trials))
    _retire_dead_arms(runner, experiment, variants, cases)
    stored = f"The baseline has {counted(trials, 'trial')} of {counted(len(cases), 'case')}."
    return runner.ledger.redact(" ".join([stored, f"Paid for {counted(runner.tally.runs, 'run')}.", *_notes(runner)]))


def _prepare(runner: Runner, arms: Sequence[str], baseline: Tree | None) -> tuple[list[Variant], list[Case], CaseFacts]:
    """Whatever can be wrong is found before anything is spent."""
    design, cases = runner.design, cases_of(runner)
    if baseline and len(design.arms) < 2:
        raise LiftgateError("--baseline needs a second arm to compare with it, as in `arms: [base, agent]`.")
    variants = [
        _baseline_variant(runner, baseline)
        if baseline and arm == design.control
        else load_variant(runner.project.folder, arm)
        for arm in arms
    ]
    by_id = {case.id: case for case in cases}
    facts = case_facts(design, by_id, {}, are_listed=True)
    if (problem := field_problem(design, facts.fields, facts.must_pass, by_id)) and problem.status == "hold":
        raise LiftgateError(f"{design.cases}: {problem.detail}")
    if design.needs_plain_scores and not design.grader:
        raise LiftgateError(NO_GRADER)
    runner.use_graders(filter(None, [design.grader, *design.graders]), cases)
    runner.use_agent(variants, cases, baseline)
    return variants, cases, facts


def _baseline_variant(runner: Runner, baseline: Tree) -> Variant:
    """A first arm without a file of its own is the second arm, as the commit has it."""
    first, second = runner.design.arms[:2]
    has_own = any(folder.variant(first).exists() for folder in (baseline.folder, runner.project.folder))
    try:
        return Variant(first, load_variant(baseline.folder, first if has_own else second).content)
    except LiftgateError as problem:
        raise LiftgateError(f"In the baseline's commit, {problem} Merge the variant before you gate on it.") from None


async def _run_on_todays_model(
    runner: Runner, variants: Sequence[Variant], cases: Sequence[Case], facts: CaseFacts
) -> tuple[str, int]:
    began = datetime.now(UTC)
    detail, unneeded = await _run(runner, variants, cases, facts)
    if change := await renew_baseline(runner, variants, cases, began):
        detail, unneeded = await _run(runner, variants, cases, facts)
    columns = SequentialRun(runner, variants, cases, facts).columns if runner.design.analysis == "sequential" else {}
    stored = StoredTrials(runner, runner.design.logged_as, variants, cases, columns.get("draw_series"))
    await rerun(stored, variants, facts.must_pass, columns)
    return f"{change} {detail}".strip(), unneeded


async def _run(runner: Runner, variants: Sequence[Variant], cases: Sequence[Case], facts: CaseFacts) -> tuple[str, int]:
    """What was done, and how many runs stopping early made needless."""
    design = runner.design
    trials, advice = await pilot(runner, variants[0], cases) if design.trials == "auto" else (design.trials, "")
    plan = f"{counted(trials, 'trial')} of {counted(len(cases), 'case')}{advice or '.'}"
    if design.analysis == "fixed":
        await run_fixed(runner, design.logged_as, variants, cases, trials)
        return f"Every arm has {plan}", 0
    used = await SequentialRun(runner, variants, cases, facts).run(trials)
    unneeded = max(trials * len(cases) * len(variants) - used, 0)
    ending = "stopped early" if unneeded else "ran to its end"
    return f"It {ending}, at {counted(used, 'trial')}. An arm could have had {plan}", unneeded


def _notes(runner: Runner) -> list[str]:
    tally, notes = runner.tally, [UNSEEN] if runner.arms.is_partly_unseen else []
    if tally.cut_off:
        where = listed(f"{count:,} of {arm}" for arm, count in tally.cut_off.items())
        notes.append(f"Answers were cut off at the model's token limit: {where}.")
    for counts, what in ((tally.retried, "were tried again"), (tally.timeouts, "timed out")):
        if counts.total():
            notes.append(f"Trials that {what}: {listed(f'{counts[arm]:,} of {arm}' for arm in runner.arms.arms)}.")
    if tally.errors:
        notes.append(f"Errors: {tally.errors.total():,}, most often {tally.errors.most_common(1)[0][0]}")
    return notes


def _retire_dead_arms(runner: Runner, experiment: str, variants: Sequence[Variant], cases: Sequence[Case]) -> None:
    """The cause may lie outside the code, such as a variable that is not set. Then no edit would void the failures."""
    for arm, by_case in StoredTrials(runner, experiment, variants, cases).own().items():
        failed = [trial["status"] != "ok" for rows in by_case.values() for trial in rows]
        if (code := runner.arms[arm].code) and sum(failed) > DEAD_SHARE * len(failed):
            code.retire()
