"""What a live test's evidence is worth beyond its decision. None of it changes a decision."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from scipy import special

from liftgate.decide import wording
from liftgate.decide.live.comparisons import compare
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.outlook import variance_after
from liftgate.decide.rule import Ruling
from liftgate.tables.details import SegmentResult
from liftgate.tables.results import MetricResult

FUTILE_BELOW = 0.02
FEWEST_TO_RAISE = 100
LEANING = 0.05
"""The p-value at which a loss is reason to wait with a ramp. It is no reason to reject."""
UNEVEN_Q = 0.005


def roll_out(look: Look, arm: str, winners: Mapping[str, Ruling], condition: str) -> str:
    """`winners` are the arms that ship."""
    design, go = look.design, f"Roll out {arm}{condition}."
    if len(winners) < 2:
        return go
    if not design.primary:
        return f"{wording.listed(winners)} pass, and no primary metric ranks them. Roll out one of them{condition}."
    gains = {name: ruling.deciding[0] for name, ruling in winners.items()}
    worse_sign = design.metrics[design.primary].worse_sign
    leader, *others = sorted(winners, key=lambda name: worse_sign * (gains[name].diff or 0))
    # The leader is chosen after looking, so every pair is paid for.
    z = -float(special.ndtri(design.alpha / 2 / math.comb(len(design.treatments), 2)))
    close = [name for name in others if not _is_ahead(look, gains[leader], gains[name], z)]
    chosen = next((name for name in (leader, *close) if not winners[name].secondary_losses), leader)
    harm = wording.listed(loss.metric for loss in winners[leader].secondary_losses)
    if chosen != leader:
        advice = go if arm == chosen else f"Choose {chosen}."
        return f"{leader} is not clearly ahead of {chosen}, and it makes {harm} clearly worse. {advice}"
    if arm == leader:
        ahead = f"is not clearly ahead of {wording.listed(close)}" if close else "is clearly ahead"
        return f"Of the {len(winners)} arms that win, none has a better estimate. It {ahead}. {go}"
    if arm in close:
        return f"{leader} is not clearly ahead of it. Choose this arm only if it is cheaper or simpler."
    if harm:
        return f"{leader} is clearly ahead of it, but makes {harm} clearly worse. Weigh that before you choose."
    return f"{leader} is clearly ahead of it, so choose that arm."


def _is_ahead(look: Look, leader: MetricResult, other: MetricResult, z: float) -> bool:
    """The two share the control, whose part of each variance cancels."""
    variance = 0.0
    for result in (leader, other):
        users = look.users(look.design.arm_names.index(result.arm))
        variance += (result.se or 0) ** 2 * look.users(0) / (look.users(0) + users)
    return abs((leader.diff or 0) - (other.diff or 0)) > z * math.sqrt(variance)


def ruled_out(look: Look, open_: Sequence[MetricResult]) -> list[str]:
    """For the deciding metrics that a finished test left open."""
    design = look.design
    primary = next((result for result in open_ if result.role == "primary"), None)
    if not primary or primary.ci_low is None or primary.ci_high is None:
        names = wording.listed(result.metric for result in open_)
        return [f"Keep {design.control}. Only a test with more users could clear {names}."]
    metric = design.metrics[primary.metric]
    loss, gain = sorted(-metric.worse_sign * end for end in (primary.ci_low, primary.ci_high))
    most_gain, most_loss = (wording.size(metric.display_unit, end) for end in (gain, loss))
    found = f"The test rules out that it is better by more than {most_gain}, or worse by more than {most_loss}."
    if not design.min_effect:
        return [found, f"Keep {design.control}, unless a smaller gain would be worth a larger test."]
    if gain < design.min_effect.amount(primary.control_value or 0):
        return [found, f"Keep {design.control}. The gain that you planned for is not there."]
    return [found, f"Keep {design.control}. The gain that you planned for could be there, but needs a larger test."]


def futility(look: Look, arm_index: int) -> list[str]:
    """The chance of a win at the end, given the estimate so far and its error."""
    design = look.design
    if not design.primary or look.cutoff < 1 or not (estimate := compare(look, design.primary, arm_index).difference()):
        return []
    metric, se = design.metrics[design.primary], max(estimate.se_above, estimate.se_below)
    left = variance_after(look, design.primary, arm_index, design.calendar.days)
    if not se or not 0 < left < 1:
        return []
    needed = -float(special.ndtri(design.alpha_of(design.primary) / 2)) * math.sqrt(left)
    if special.ndtr((-metric.worse_sign * estimate.value / se - needed) / math.sqrt(1 - left)) >= FUTILE_BELOW:
        return []
    return [f"Going on is very unlikely to help: the chance of a win on {design.primary} is under {FUTILE_BELOW:.0%}."]


def below_plan(look: Look, primary: MetricResult) -> list[str]:
    """For a win whose whole interval is under `min_effect`."""
    design, most = look.design, max(abs(primary.ci_low or 0), abs(primary.ci_high or 0))
    if not design.min_effect or most >= (planned := design.min_effect.amount(primary.control_value or 0)):
        return []
    size = wording.size(design.metrics[primary.metric].display_unit, planned)
    return [f"That is clearly less than the {size} that you planned for."]


def harmed_segments(look: Look, segments: Sequence[SegmentResult]) -> list[SegmentResult]:
    """A guardrail may worsen up to its limit, in a segment too. A reason names no chance find."""
    design = look.design
    searched = [row for row in segments if row.metric in design.deciding_metrics]
    return [
        row
        for row in searched
        if row.verdict == "worse" and (row.p_value or 0) * len(searched) < design.alpha
        if not (limit := design.guardrails.get(row.metric)) or abs(row.diff or 0) > limit.amount(row.control_value or 0)
    ]


def uneven_segments(look: Look, segments: Sequence[SegmentResult]) -> list[str]:
    """Name each dimension in which the primary's effect clearly differs, by half of the largest effect or more."""
    design, by_dimension = look.design, defaultdict[str, list[Any]](list)
    for row in segments:
        is_uneven = row.heterogeneity_q is not None and row.heterogeneity_q < UNEVEN_Q
        if row.metric == design.primary and row.se and is_uneven:
            by_dimension[row.dimension].append(row)
    sentences = []
    for dimension, rows in by_dimension.items():
        # A small segment's estimate is often the most extreme one, so each is taken at its nearer bound.
        low = min(rows, key=lambda row: row.diff + 2 * row.se)
        high = max(rows, key=lambda row: row.diff - 2 * row.se)
        if low is not high and high.diff - low.diff >= max(abs(low.diff), abs(high.diff)) / 2:
            unit = design.metrics[low.metric].display_unit
            effects = " and ".join(f"{wording.change(unit, row.diff)} for {row.segment}" for row in (high, low))
            sentences.append(f"The effect on {low.metric} clearly differs by {dimension}: it is {effects}.")
    return sentences


def next_phase(look: Look, ruling: Ruling, arm_index: int, *, is_harmful: bool, is_uneven: bool) -> list[str]:
    """Say whether it is safe to raise the arm's share, if a later phase does that or one could."""
    design, now = look.design, look.design.period_on(look.day).shares[arm_index]
    later = (period for period in design.periods if period.days.start > look.day)
    if raising := next((period for period in later if period.shares[arm_index] > now), None):
        day = design.calendar.date_of(raising.days.start)
        what, wait = f"raise the share to {raising.shares[arm_index] * 100:.4g}% on {day}", "Move that phase back"
    elif design.phases and look.as_of < design.end and now < 0.9 / len(design.arms):
        what, wait = "raise the share", "Add no phase"
    else:
        return []
    losing = []
    unknown = [row.metric for row in ruling.deciding if row.metric not in design.metrics and row.verdict != "pass"]
    for name, metric in design.deciding_metrics.items():
        comparison, limit = compare(look, name, arm_index), design.guardrails.get(name)
        worsening, allowed = comparison.excess(metric.worse_sign), limit.amount(comparison.control or 0) if limit else 0
        if worsening and worsening.value > allowed and worsening.p_value < LEANING:
            losing.append(name)
        elif not worsening or (limit and worsening.value > allowed):
            unknown.append(name)
    if losing or is_harmful or ruling.holds:
        why = f"{wording.listed(losing)} leans the wrong way" if losing else "a check objects"
        return [f"It is not safe to {what}, because {why}. {wait} until that has cleared."]
    if (users := look.users(arm_index)) < FEWEST_TO_RAISE or unknown:
        why = f"{wording.listed(unknown)} is not settled" if users >= FEWEST_TO_RAISE else "too few users count so far"
        return [f"It is too early to tell whether it is safe to {what}, because {why}."]
    if is_uneven:
        return [f"Nothing points to harm overall, but the segments differ. Look at them before you {what}."]
    return [f"It is safe to {what}: nothing points to harm among the {users:,} users who have had it."]
