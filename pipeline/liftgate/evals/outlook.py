"""What an evaluation can show, before it has spent anything."""

from collections.abc import Sequence
from datetime import UTC, datetime

from liftgate.decide.golden_sets.attempts import attempt_number, share_of_alpha
from liftgate.decide.golden_sets.evidence import Attempt
from liftgate.decide.wording import counted, size
from liftgate.design.calendar import instant_us
from liftgate.design.graders import SCORE_METRICS, split_metric
from liftgate.design.offline import OfflineDesign
from liftgate.design.variants import Variant
from liftgate.evals.arms import version_of
from liftgate.evals.runner import Runner
from liftgate.logs.evaluations import baseline_from_us, read_eval_runs
from liftgate.logs.records import DecisionRecord, read_records
from liftgate.stats.power import z_sum


def next_attempt(runner: Runner, variants: Sequence[Variant]) -> int:
    """Return which attempt a run of these variants is, by the runner's own trials. The warehouse has the last word."""
    design, folder = runner.design, runner.project.folder
    names = {name for name, other in runner.project.offline.items() if other.logged_as == design.logged_as}
    runs = [run for run in read_eval_runs(folder) if run.experiment in names]
    since_us = baseline_from_us(runs, runs[-1].experiment) if runs else 0
    designs = runner.project.offline.values()
    sharing = [other for other in designs if (other.cases, other.control) == (design.cases, design.control)]
    candidates = {(other.logged_as, arm) for other in sharing for arm in other.logged_arms[len(other.arms) > 1 :]}
    epochs = [(instant_us(run.recorded_at), run.epoch) for run in runs]
    starts: dict[object, int] = {}
    for trial in runner.ledger.trials.values():
        if (trial["experiment"], trial["arm"]) in candidates and (at_us := instant_us(trial["ts"])) >= since_us:
            epoch = next((epoch for ended_us, epoch in epochs if ended_us >= at_us), runner.epoch)
            starts.setdefault((trial["arm"], version_of(trial), epoch), at_us)
    for variant in variants[len(design.arms) > 1 :]:
        starts.setdefault((variant.name, runner.arms.version(variant), runner.epoch), instant_us(datetime.now(UTC)))
    decisions = [row for row in read_records(folder, DecisionRecord) if row.experiment in names]
    return attempt_number(design, [Attempt("version", at_us) for at_us in starts.values()], decisions)


def score_limits(design: OfflineDesign) -> dict[str, float]:
    """Return how far each guardrail on a score lets it fall."""
    guardrails = design.guardrails.items()
    return {name: limit.amount(1) for name, limit in guardrails if split_metric(name)[1] in SCORE_METRICS}


def clearable_limit(runner: Runner, variants: Sequence[Variant], units: int, variance: float | None) -> str | None:
    """Say which limit on a score these units can clear. `variance` is that of two runs' difference, if it is known."""
    design = runner.design
    if not (limits := score_limits(design)):
        return None
    name = min(limits, key=lambda name: limits[name])
    attempt = next_attempt(runner, variants)
    alpha = design.alpha_of(name) * share_of_alpha(design, attempt)
    # Wilson's bound, when no case gets worse.
    z_squared, limit = z_sum(alpha, 0.5) ** 2, limits[name]
    least = z_squared / (units + z_squared)
    needed = int(z_squared * (1 / max(limit, 1e-6) - 1)) + 1
    noun, lead = "family" if design.family else "case", f"In attempt {attempt}, " if attempt > 1 else "At best, "
    sentences = [f"{lead}{counted(units, noun)} can clear a limit of {size('share', least)} on {name}."]
    if least >= limit:
        sentences.append(f"This design's limit is tighter, and needs at least {counted(needed, noun)} for a `ship`.")
    elif variance and isinstance(design.trials, int):
        likely = max(z_sum(alpha, 0.8) * (variance / units / design.trials) ** 0.5, least)
        sentences.append(f"With the noise of earlier runs, an unchanged agent usually clears {size('share', likely)}.")
    return " ".join(sentences)
