"""The check that a ratio did not improve only because the treatment changed what it is divided by."""

from collections.abc import Sequence

from liftgate.decide.checks import check
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.what_if import Candidate, Ratio, hold_or_warn
from liftgate.decide.wording import p_value, percent
from liftgate.design.measures import USERS, Measure
from liftgate.stats.ratio import compare_ratios
from liftgate.stats.sensitivity import change_without_extras, denominator_per_user, variance_without_extras
from liftgate.tables.results import Finding, skipped

# At the default srm_alpha, a tenth of the gains that more sessions fake in a small test would ship.
LEVEL, EARLY_LEVEL = 0.025, 0.1


@check("denominator_shift")
def denominator_shift(look: Look, candidates: Sequence[Candidate]) -> Finding:
    # A few days show a shift less clearly than the gain that it fakes, and waiting costs a true win only time.
    is_early = look.may_ship and not look.is_final
    level = max(look.design.srm_alpha, EARLY_LEVEL if is_early else LEVEL)
    p_values, shifts = [], []
    for candidate in candidates:
        for ratio in candidate.ratios:
            is_sampled_unevenly = ratio.metric.grader and "grading" in look.design.accept
            if (denominator := ratio.metric.sums[1]).is_every_user or is_sampled_unevenly:
                continue
            per_user = map(denominator_per_user, (ratio.control, ratio.treatment))
            comparison = compare_ratios(
                *per_user, counts_events=denominator.is_count, use_history=not look.earlier_treatment
            )
            if (shift := comparison.difference()) is None or comparison.lift is None:
                continue
            p_values.append(shift.p_value)
            if shift.p_value >= level or _is_guarded(candidate, denominator, shift.value):
                continue
            amount = f"{percent(abs(comparison.lift))} {'more' if shift.value > 0 else 'fewer'} {denominator.name}"
            found = f"{candidate.arm} has {amount} per user than {look.design.control} ({p_value(shift.p_value)})."
            if _could_explain(candidate, ratio, shift.value * ratio.treatment.users):
                fix = (
                    f"That alone could explain the result for {ratio.name}, which is divided by {denominator.name}. "
                    f"Measure it per user, or add a guardrail on {denominator.name} per user with `better: "
                    f"{'lower' if shift.value > 0 else 'higher'}`. If the change is welcome, say why under "
                    "`accept: {denominator_shift: REASON}`."
                )
                return Finding(hold_or_warn(look), shift.p_value, f"The arm {found} {fix}")
            shifts.append(found)
    if not p_values:
        return skipped("no deciding metric with an estimate is divided by anything but users.")
    if shifts:
        return Finding("pass", min(p_values), f"The arm {shifts[0]} No `ship` rests on that.")
    return Finding("pass", min(p_values), "No deciding metric's denominator changed without a guardrail on it.")


def _is_guarded(candidate: Candidate, denominator: Measure, shift: float) -> bool:
    metrics = candidate.look.design.metrics
    return any(
        test.verdict == "pass" and test.worse_sign * shift > 0 and metrics[test.metric].sums == (denominator, USERS)
        for test in candidate.tests
    )


def _could_explain(candidate: Candidate, ratio: Ratio, extras: float) -> bool:
    """Takes each extra or missing one to be as good, or as bad, as the most extreme that any user shows."""
    look = ratio.look
    places = (look.place(ratio.index, arm) for arm in (0, candidate.arm_index))
    seen = [end for place in places for end in look.evidence.ratio_ranges.get(place, ())]
    # A further session can have none of what is summed, but a further rating cannot be below the scale.
    seen += [0] if seen and not ratio.metric.values else []
    ends = (0, 1) if ratio.metric.unit == "share" else (min(seen), max(seen)) if seen else ()
    arms = ratio.control, ratio.treatment
    return any(
        candidate.loses_ship(
            ratio.moved(0, change_without_extras(ratio.treatment, extras, each), variance_without_extras(arms, each))
        )
        for each in ends
    )
