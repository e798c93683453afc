"""The check that a ratio did not improve only because the treatment changed what it is divided by."""

from collections.abc import Sequence
from dataclasses import replace

from liftgate.decide.checks import check
from liftgate.decide.estimates import Test
from liftgate.decide.live.comparisons import compare_moments
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.over_time import by_age
from liftgate.decide.live.what_if import Candidate, Ratio, hold_or_warn
from liftgate.decide.wording import change, p_value, percent
from liftgate.design.check_ratios import PER_USER, check_ratios, first_sessions_index
from liftgate.design.measures import USERS, Measure
from liftgate.stats.comparison import Estimate, Tails
from liftgate.stats.power import FIRST_SESSIONS_LEVEL
from liftgate.stats.ratio import Moments, compare_ratios
from liftgate.stats.sensitivity import change_without_extras, denominator_per_user, variance_without_extras
from liftgate.tables.results import Finding, skipped

# At the default srm_alpha, a tenth of the gains that more sessions fake in a small test would ship.
LEVEL, EARLY_LEVEL = 0.025, 0.1
CALLS = ("model_calls", "tool_calls")
SPENDING = (*CALLS, "cost_usd", "input_tokens", "output_tokens")


@check("denominator_shift")
def denominator_shift(look: Look, candidates: Sequence[Candidate]) -> Finding:
    # A few days show a shift less clearly than the gain that it fakes, and waiting costs a true win only time.
    level = max(look.design.srm_alpha, EARLY_LEVEL if look.may_ship_early else LEVEL)
    p_values, shifts = [], []
    for candidate in candidates:
        for ratio in candidate.ratios:
            is_sampled_unevenly = ratio.metric.grader and "grading" in look.design.accept
            if (denominator := ratio.metric.sums[1]).is_every_user or is_sampled_unevenly:
                continue
            control, treatment = _per_user(ratio, candidate.arm_index)
            comparison = compare_ratios(
                control, treatment, counts_events=denominator.is_count, use_history=not look.earlier_treatment
            )
            if (shift := comparison.difference()) is None or comparison.lift is None:
                continue
            p_values.append(shift.p_value)
            if _is_a_saving(ratio, shift.value):
                continue
            amount = f"{percent(abs(comparison.lift))} {'more' if shift.value > 0 else 'fewer'} {denominator.name}"
            found = f"{candidate.arm} has {amount} per user than {look.design.control} ({p_value(shift.p_value)})."
            if doubt := _doubt(candidate, ratio, shift, level):
                fix = (
                    "Measure it per user, and say why in `amended`. "
                    "If the change is welcome, say why under `accept: {denominator_shift: REASON}`."
                )
                return Finding(hold_or_warn(look), shift.p_value, f"The arm {found} {doubt} {fix}")
            if shift.p_value < level:
                shifts.append(found)
    if not p_values:
        return skipped("no deciding metric with an estimate is divided by anything but users.")
    if shifts:
        return Finding("pass", min(p_values), f"The arm {shifts[0]} No `ship` rests on that.")
    return Finding("pass", min(p_values), "No `ship` rests on a change in a deciding metric's denominator.")


def _per_user(ratio: Ratio, arm_index: int) -> list[Moments]:
    """Return the control's and the treatment's denominator per user."""
    look = ratio.look
    for index, counted in check_ratios(look.design).items():
        if (counted.check, counted.metric) == (PER_USER, ratio.name):
            return [look.evidence.moments[look.place(index, arm)] for arm in (0, arm_index)]
    return [denominator_per_user(arm) for arm in (ratio.control, ratio.treatment)]


def _doubt(candidate: Candidate, ratio: Ratio, shift: Estimate, level: float) -> str | None:
    """Say why the result may rest on the shift, if it may."""
    first = _first_sessions(candidate, ratio) if ratio.name == ratio.look.design.primary else None
    # A rise too small to see can fake a gain among users who have many sessions.
    may_fake_a_gain = first is not None and shift.value > 0
    is_suspect = shift.p_value < level or may_fake_a_gain
    # A limit on the shift says that it is bearable, and not that it is a gain.
    is_settled = _is_guarded(candidate, ratio.metric.sums[1], shift.value) and not may_fake_a_gain
    if not is_suspect or is_settled or not _could_explain(candidate, ratio, shift.value):
        return None
    explains = f"That alone could explain the result for {ratio.name}, which is divided by {ratio.metric.sums[1].name}."
    if not first:
        return explains
    # No later session reaches the first.
    if first.verdict != "better":
        gain = change(ratio.metric.display_unit, first.comparison.diff or 0)
        return f"{explains} In users' first sessions alone, it changes by {gain}, which is no clear gain."
    # But an extra session on a user's first day may be the first, as when one is abandoned and begun again.
    control, treatment = by_age(ratio.look, ratio.name, candidate.arm_index, is_weighted=False).get(0, (None, None))
    early: Estimate | None = shift
    if control and treatment:
        early = compare_ratios(*map(denominator_per_user, (control, treatment)), counts_events=True).difference()
    if not early or early.p_value >= level or early.value * shift.value <= 0:
        return None
    return explains if early.value > 0 or _could_explain(candidate, ratio, early.value) else None


def _is_a_saving(ratio: Ratio, shift: float) -> bool:
    """Fewer calls are the agent's own doing, and what fewer sessions do not spend is not spent."""
    spends = ratio.metric.sums[0].kind in SPENDING and ratio.test.role == "guardrail"
    return shift < 0 and (ratio.metric.sums[1].kind in CALLS or spends)


def _first_sessions(candidate: Candidate, ratio: Ratio) -> Test | None:
    look = ratio.look
    if (index := first_sessions_index(look.design)) is None:
        return None
    arms = (look.moments(index, arm) for arm in (0, candidate.arm_index))
    comparison = compare_moments(ratio.metric, *arms, use_history=not look.earlier_treatment)
    # An early ship gets many tries, and waiting costs a true win only time.
    tails = Tails.even(0.05 if look.may_ship_early else 2 * FIRST_SESSIONS_LEVEL)
    return replace(ratio.test, comparison=comparison, tails=tails) if comparison.diff is not None else None


def _is_guarded(candidate: Candidate, denominator: Measure, shift: float) -> bool:
    metrics = candidate.look.design.metrics
    return any(
        test.verdict == "pass" and test.worse_sign * shift > 0 and metrics[test.metric].sums == (denominator, USERS)
        for test in candidate.tests
    )


def _could_explain(candidate: Candidate, ratio: Ratio, extras_per_user: float) -> bool:
    """Takes each extra or missing one to be as good, or as bad, as the most extreme that any user shows."""
    look, extras = ratio.look, extras_per_user * _per_user(ratio, candidate.arm_index)[1].denominator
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
