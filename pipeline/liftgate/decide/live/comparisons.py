"""One metric of one look: a treatment against the control, or why that cannot be estimated."""

from collections.abc import Iterable
from dataclasses import replace

from liftgate.decide.cost_notes import UNKNOWN_USAGE_FIX, default_priced, no_price
from liftgate.decide.live.contracts import soft_gaps
from liftgate.decide.live.evidence import EVERYONE, Judged, Look, Usage
from liftgate.decide.live.joins import unjoined
from liftgate.decide.wording import counted, listed, number, percent
from liftgate.design.contracts import UNKNOWN_USAGE
from liftgate.design.metrics import Metric
from liftgate.design.soft_violations import SoftViolationRate
from liftgate.stats.comparison import Comparison
from liftgate.stats.ppi import JUDGED, compare_judged
from liftgate.stats.quantile import compare_quantiles
from liftgate.stats.ratio import Moments, compare_ratios
from liftgate.stats.sensitivity import without

UNMETERED_SHARE_TO_WITHHOLD = 0.01
NO_SCORES = (
    "An arm has no turn with a score from this grader. Check its name in the scores log, or run `liftgate judge`."
)


def compare_moments(
    metric: Metric, control: Moments | None, treatment: Moments | None, *, use_history: bool = True
) -> Comparison:
    numerator, denominator = metric.sums
    return compare_ratios(
        control, treatment, counts_events=numerator.is_count, per_count=denominator.is_count, use_history=use_history
    )


def noted(comparison: Comparison, note: str) -> Comparison:
    return replace(comparison, note=f"{note} {comparison.note}" if comparison.note else note)


def compare(look: Look, name: str, arm_index: int) -> Comparison:
    look = look.of(name)
    if (name, arm_index) not in look.comparisons:
        look.comparisons[name, arm_index] = _compare(look, name, arm_index)
    return look.comparisons[name, arm_index]


def _compare(look: Look, name: str, arm_index: int) -> Comparison:
    design, metric = look.design, look.design.metrics[name]
    if faults := [fault for log in sorted(metric.logs) if (fault := unjoined(look, log))]:
        return Comparison(note=" ".join(faults))
    if look.cutoff < 0:
        first_day = look.calendar.first_day_counting(design.start)
        return Comparison(note=f"No session has had its whole outcome window. The first ones count on {first_day}.")
    if design.excluded_days and look.enrolments and not look.users(0) + look.users(arm_index):
        return Comparison(note="No session counts so far: each one's window touches a day under `exclude`.")
    index = look.design.metric_index(name)
    if metric.quantile:
        control, treatment = look.quantile(index, 0), look.quantile(index, arm_index)
        comparison = compare_quantiles(control, treatment, is_rounded=metric.is_rounded)
    elif design.corrector_of(metric):
        comparison = _corrected([look.judged(name, arm) for arm in (0, arm_index)], design.trusted_grader)
    else:
        comparison = _ratio(look, metric, index, arm_index)
    if isinstance(metric, SoftViolationRate):
        comparison = _with_known_checks(comparison, look, arm_index)
    if look.is_final and look.cutoff_date != design.end:
        found = f"It is incomplete: only sessions through {look.cutoff_date} had its whole window by the final day."
        comparison = noted(comparison, found)
    return _with_known_usage(comparison, metric, [look.usage[0], look.usage[arm_index]], UNKNOWN_USAGE in design.accept)


def without_dominant_units(look: Look, name: str, arm_index: int) -> Comparison | None:
    """Return None unless the metric is a ratio with an estimate, and a unit dominates one of the two arms."""
    look, metric, index = look.of(name), look.design.metrics[name], look.design.metric_index(name)
    units = {arm: look.evidence.dominant_units.get(look.place(index, arm), []) for arm in (0, arm_index)}
    # A corrected judge's moments are the judge's own, and say nothing of its estimate.
    if not any(units.values()) or look.design.corrector_of(metric) or compare(look, name, arm_index).diff is None:
        return None
    arms = ((look.moments(index, arm), dominant) for arm, dominant in units.items())
    control, treatment = (whole and without(whole, (unit.moments for unit in dominant)) for whole, dominant in arms)
    return compare_moments(metric, control, treatment, use_history=not look.earlier_treatment)


def label_scale(arms: Iterable[Judged]) -> float:
    """From the lowest score to the highest. A pass or a fail spans 1, whichever were seen."""
    return max(1, *(arm.label_range or 0 for arm in arms))


def _corrected(arms: list[Judged | None], trusted_grader: str | None) -> Comparison:
    seen = [arm for arm in arms if arm and arm.sums.mean[JUDGED]]
    if len(seen) < 2:
        return Comparison(note=NO_SCORES)
    spans = [arm.label_range or 0 for arm in seen]
    comparison = compare_judged(seen[0].sums, seen[1].sums, scale=label_scale(seen), spans=spans)
    if unused := sum(arm.labels - arm.sums.labels for arm in seen):
        note = f"{counted(unused, 'label')} of turns that the judge has not scored went unused."
        comparison = noted(comparison, note)
    if comparison.diff is None:
        return comparison
    labels = counted(sum(arm.sums.labels for arm in seen), "label")
    return noted(comparison, f"The judge is corrected by {labels} from {trusted_grader}.")


def _ratio(look: Look, metric: Metric, metric_index: int, arm_index: int) -> Comparison:
    control, treatment = look.moments(metric_index, 0), look.moments(metric_index, arm_index)
    if metric.grader and not (control and control.denominator and treatment and treatment.denominator):
        return Comparison(note=NO_SCORES)
    comparison = compare_moments(metric, control, treatment, use_history=not look.earlier_treatment)
    if earlier := look.earlier_treatment:
        found = f"CUPED leaves out the users' history, because their arms line up with those in {earlier}."
        comparison = noted(comparison, f"{found} A test with a new salt avoids this.")
    for cap in look.evidence.caps if look.segment_id == EVERYONE else ():
        if (cap.day, cap.metric_index) == (look.cutoff, metric_index) and cap.capped_users:
            caps = zip(metric.sums, (cap.numerator_cap, cap.denominator_cap), strict=True)
            limits = listed(f"{number(most)} {part.name}" for part, most in caps if most and not part.is_every_user)
            comparison = noted(comparison, f"Capping at {limits} scales down {counted(cap.capped_users, 'user')}.")
    if control and treatment:
        # Pairs 0 and 1 are the metric and its history. Each column follows, with whether users have it.
        flags = enumerate(look.design.cuped.columns, 2)
        if empty := [name for pair, name in flags if not control.mean[2 * pair + 1] + treatment.mean[2 * pair + 1]]:
            comparison = noted(comparison, f"CUPED found no numbers in {listed(empty)} on first exposures.")
    return comparison


def _with_known_checks(comparison: Comparison, look: Look, arm_index: int) -> Comparison:
    note, is_withheld = soft_gaps(look, arm_index)
    if is_withheld:
        return Comparison(note=note)
    return noted(comparison, note) if note else comparison


def _with_known_usage(comparison: Comparison, metric: Metric, arms: list[Usage], is_accepted: bool) -> Comparison:
    """An unknown cost or token count must not pass for zero."""
    kinds = sorted(metric.call_columns)
    unpriced = {model for arm in arms for model in arm.unpriced_models}
    if "cost_usd" in kinds and unpriced:
        return Comparison(note=no_price(unpriced))
    if "cost_usd" in kinds and (guessed := {model for arm in arms for model in arm.default_priced_models}):
        comparison = noted(comparison, default_priced(guessed))
    for kind in kinds:
        lacking = [arm.calls_without.get(kind, 0) for arm in arms]
        if any(lacking):
            usage = "cost_usd, and not both input_tokens and output_tokens" if kind == "cost_usd" else kind
            share = max(count / arm.calls for count, arm in zip(lacking, arms, strict=True) if count)
            if share > UNMETERED_SHARE_TO_WITHHOLD and not is_accepted:
                found = f"{percent(share)} of an arm's model calls have no {usage}."
                return Comparison(note=f"{found} {UNKNOWN_USAGE_FIX}")
            note = f"What is missing counts as 0 in {counted(sum(lacking), 'model call')} with no {usage}."
            comparison = noted(comparison, note)
    return comparison
