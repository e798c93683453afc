"""Each metric of one look, with its interval and verdict."""

from collections.abc import Iterator
from dataclasses import replace

from liftgate.decide.evidence import Look, ModelDay
from liftgate.decide.health.logs import unjoined
from liftgate.decide.results import MetricResult
from liftgate.decide.wording import counted, listed, percent
from liftgate.design.metrics import Metric
from liftgate.design.online import OnlineDesign
from liftgate.stats.comparison import Comparison
from liftgate.stats.quantile import compare_quantiles
from liftgate.stats.ratio import compare_ratios

UNMETERED_SHARE_TO_WITHHOLD = 0.01
NO_INTERVAL = (None, None)


def metric_results(experiment: str, look: Look) -> Iterator[MetricResult]:
    design = look.design
    for arm_index, arm in enumerate(design.treatments, 1):
        for metric_index, name in enumerate(design.metrics):
            comparison = _compare(look, design.metrics[name], metric_index, arm_index)
            alpha = design.alpha / len(design.treatments) if name == design.primary else design.alpha
            tested = comparison if look.is_final else _before_the_final_day(comparison)
            difference, lift = tested.difference(), tested.relative_difference()
            ci_low, ci_high = difference.interval(alpha) if difference else NO_INTERVAL
            lift_ci_low, lift_ci_high = lift.interval(alpha) if lift else NO_INTERVAL
            yield MetricResult(
                experiment=experiment,
                as_of=look.as_of,
                arm=arm,
                metric=name,
                role=design.role(name),
                control_value=comparison.control,
                treatment_value=comparison.treatment,
                raw_diff=comparison.raw_diff,
                raw_se=comparison.raw_se,
                diff=comparison.diff,
                se=comparison.se,
                ci_low=ci_low,
                ci_high=ci_high,
                p_value=difference.p_value if difference else None,
                lift=comparison.lift,
                lift_ci_low=lift_ci_low,
                lift_ci_high=lift_ci_high,
                verdict=verdict(design, name, tested, alpha),
                note=tested.note,
            )


def verdict(design: OnlineDesign, name: str, comparison: Comparison, alpha: float) -> str:
    limit = design.guardrails.get(name)
    allowed = {"absolute": limit.absolute or 0, "relative": limit.relative or 0} if limit else {}
    if (excess := comparison.excess(design.metrics[name].worse_sign, **allowed)) is not None:
        low, high = excess.interval(alpha)
        if low > 0:
            return "fail" if limit else "worse"
        if high < 0:
            return "pass" if limit else "better"
    return "inconclusive"


def _before_the_final_day(comparison: Comparison) -> Comparison:
    if comparison.spread is None:
        return comparison
    return _noted(replace(comparison, spread=None), "Intervals come on the final day.")


def _noted(comparison: Comparison, note: str) -> Comparison:
    return replace(comparison, note=f"{note} {comparison.note}" if comparison.note else note)


def _compare(look: Look, metric: Metric, metric_index: int, arm_index: int) -> Comparison:
    if faults := [fault for log in sorted(metric.logs) if (fault := unjoined(look, log))]:
        return Comparison(note=" ".join(faults))
    if look.cutoff < 0:
        first_day = look.design.calendar.first_day_counting(look.design.start)
        return Comparison(note=f"No session has had its whole outcome window; the first count on {first_day}.")
    if look.design.excluded_days and look.enrolments and not look.users(0) + look.users(arm_index):
        return Comparison(note="No session counts so far: each one's window touches a day under `exclude`.")
    if metric.quantile:
        summaries = (look.evidence.quantiles.get((look.cutoff, metric_index, arm)) for arm in (0, arm_index))
        return compare_quantiles(*summaries)
    control, treatment = look.moments(metric_index, 0), look.moments(metric_index, arm_index)
    numerator, denominator = metric.sums
    comparison = compare_ratios(control, treatment, counts_events=numerator.is_count, per_count=denominator.is_count)
    if control and treatment:
        # Pairs 0 and 1 are the metric and its history. Each column follows, with whether users have it.
        flags = enumerate(look.design.cuped.columns, 2)
        if empty := [name for pair, name in flags if not control.mean[2 * pair + 1] + treatment.mean[2 * pair + 1]]:
            comparison = _noted(comparison, f"CUPED found no numbers in {listed(empty)} on first exposures.")
    return _with_known_usage(comparison, metric, [look.model_days(0), look.model_days(arm_index)])


def _with_known_usage(comparison: Comparison, metric: Metric, arms: list[list[ModelDay]]) -> Comparison:
    """An unknown cost or token count must not pass for zero."""
    kinds = sorted({part.kind for part in metric.sums})
    unpriced = {row.model_version or "calls that name no model" for arm in arms for row in arm if row.unpriced_calls}
    if "cost_usd" in kinds and unpriced:
        fix = 'Add it under `prices` in liftgate.yaml, where "*" stands for any other model.'
        return Comparison(note=f"There is no price for {listed(sorted(unpriced))}. {fix}")
    for kind in kinds:
        lacking = [sum(row.calls_without(kind) for row in arm) for arm in arms]
        if any(lacking):
            usage = "cost_usd, and not both input_tokens and output_tokens" if kind == "cost_usd" else kind
            share = max(
                count / sum(row.calls for row in arm) for count, arm in zip(lacking, arms, strict=True) if count
            )
            if share > UNMETERED_SHARE_TO_WITHHOLD:
                found = f"{percent(share)} of an arm's successful model calls have no {usage}."
                return Comparison(note=f"{found} Log them, or map their columns in liftgate.yaml.")
            note = f"What is missing counts as 0 in {counted(sum(lacking), 'model call')} with no {usage}."
            comparison = _noted(comparison, note)
    return comparison
