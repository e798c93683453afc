"""One metric of one look: a treatment against the control, or why that cannot be estimated."""

from dataclasses import replace

from liftgate.decide.cost_notes import FALSE_ZERO, default_priced, no_price
from liftgate.decide.live.evidence import EVERYONE, Look, Usage
from liftgate.decide.live.joins import unjoined
from liftgate.decide.wording import counted, listed, number, percent
from liftgate.design.metrics import Metric
from liftgate.stats.comparison import Comparison
from liftgate.stats.quantile import QuantileSummary, compare_quantiles
from liftgate.stats.ratio import Moments, compare_ratios

UNMETERED_SHARE_TO_WITHHOLD = 0.01


def compare_moments(
    metric: Metric, control: Moments | None, treatment: Moments | None, *, use_history: bool = True
) -> Comparison:
    numerator, denominator = metric.sums
    return compare_ratios(
        control, treatment, counts_events=numerator.is_count, per_count=denominator.is_count, use_history=use_history
    )


def quantile_summary(look: Look, metric_index: int, arm_index: int) -> QuantileSummary | None:
    """With how evenly the arm's turns are spread over its users."""
    summary, turns = look.quantile(metric_index, arm_index), look.turn_moments(arm_index)
    if summary and turns and turns.denominator:
        return replace(summary, evenness=turns.effective_users / turns.users)
    return summary


def noted(comparison: Comparison, note: str) -> Comparison:
    return replace(comparison, note=f"{note} {comparison.note}" if comparison.note else note)


def compare(look: Look, name: str, arm_index: int) -> Comparison:
    metric, metric_index = look.design.metrics[name], list(look.design.metrics).index(name)
    if faults := [fault for log in sorted(metric.logs) if (fault := unjoined(look, log))]:
        return Comparison(note=" ".join(faults))
    if look.cutoff < 0:
        first_day = look.design.calendar.first_day_counting(look.design.start)
        return Comparison(note=f"No session has had its whole outcome window; the first count on {first_day}.")
    if look.design.excluded_days and look.enrolments and not look.users(0) + look.users(arm_index):
        return Comparison(note="No session counts so far: each one's window touches a day under `exclude`.")
    if metric.quantile:
        return compare_quantiles(*(quantile_summary(look, metric_index, arm) for arm in (0, arm_index)))
    control, treatment = look.moments(metric_index, 0), look.moments(metric_index, arm_index)
    comparison = compare_moments(metric, control, treatment, use_history=not look.earlier_treatment)
    if look.earlier_treatment:
        found = (
            f"CUPED leaves out the users' history, because their arms line up with those in {look.earlier_treatment}."
        )
        comparison = noted(comparison, f"{found} A test with a new salt avoids this.")
    for cap in look.evidence.caps if look.segment_id == EVERYONE else ():
        if (cap.day, cap.metric_index) == (look.cutoff, metric_index) and cap.capped_users:
            caps = zip(metric.sums, (cap.numerator_cap, cap.denominator_cap), strict=True)
            limits = listed(f"{number(most)} {part.name}" for part, most in caps if most and part.kind != "users")
            comparison = noted(comparison, f"Capping at {limits} scales down {counted(cap.capped_users, 'user')}.")
    if control and treatment:
        # Pairs 0 and 1 are the metric and its history. Each column follows, with whether users have it.
        flags = enumerate(look.design.cuped.columns, 2)
        if empty := [name for pair, name in flags if not control.mean[2 * pair + 1] + treatment.mean[2 * pair + 1]]:
            comparison = noted(comparison, f"CUPED found no numbers in {listed(empty)} on first exposures.")
    return _with_known_usage(comparison, metric, [look.usage[0], look.usage[arm_index]])


def _with_known_usage(comparison: Comparison, metric: Metric, arms: list[Usage]) -> Comparison:
    """An unknown cost or token count must not pass for zero."""
    kinds = sorted({part.kind for part in metric.sums})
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
            if share > UNMETERED_SHARE_TO_WITHHOLD:
                found = f"{percent(share)} of an arm's successful model calls have no {usage}."
                return Comparison(note=f"{found} {FALSE_ZERO} Log the counts, or map their columns in liftgate.yaml.")
            note = f"What is missing counts as 0 in {counted(sum(lacking), 'model call')} with no {usage}."
            comparison = noted(comparison, note)
    return comparison
