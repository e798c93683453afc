"""The check that the arms of another live test do not change this one's effect."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

from liftgate.decide.checks import check, gravest
from liftgate.decide.live.comparisons import compare
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.recounts import Recounts
from liftgate.decide.live.what_if import Candidate, hold_or_warn
from liftgate.decide.wording import change, listed, p_value
from liftgate.design.fields import fold
from liftgate.design.online import OnlineDesign
from liftgate.stats.comparison import Estimate, gap_between
from liftgate.tables.results import Finding, skipped

# Each is over all the pairs of arms. The days before the final one are many tries.
LEVEL, EARLY_LEVEL = 0.01, 0.001
LEAST_GAP = 0.25
"""Of the larger effect. With enough users, any two gains in one rate add up to a little less than their sum."""


@dataclass(frozen=True)
class Neighbours:
    """The live tests that have some of this one's days."""

    designs: Mapping[str, OnlineDesign]
    shipped: Collection[tuple[str, str]]
    """The experiment and the arm of each `ship` that came before this test's own."""
    newest_day: date
    recounts: Recounts


class Contrast(NamedTuple):
    """This test's effect among the users of another test's control, and of one of its treatments."""

    candidate: Candidate
    other: str
    other_arm: str
    alone: Estimate
    together: Estimate

    @property
    def gap(self) -> Estimate:
        return gap_between(self.together, self.alone)


@check("interaction")
def interaction(look: Look, candidates: Sequence[Candidate], neighbours: Neighbours | None) -> Finding:
    shared = {row.other_experiment for row in look.evidence.overlaps if row.day <= look.day}
    overlapping = neighbours.designs if neighbours else {}
    designs = {name: other for name, other in overlapping.items() if fold(other.logged_as) in shared}
    if not (neighbours and designs):
        return skipped("no other live test shares its users and its days.")
    if not (metric := look.design.primary):
        return skipped("there is no primary metric.")
    may_hold = look.may_ship and any(candidate.would_ship for candidate in candidates)
    if look.as_of != neighbours.newest_day and not (may_hold and designs.keys() & dict(neighbours.shipped).keys()):
        return skipped("only the newest day is compared with other tests.")
    if not (contrasts := list(_contrasts(look.of(metric), metric, candidates, designs, neighbours.recounts))):
        return skipped("too few users are in the arms of both tests.")
    findings = [Finding("pass", None, f"The effect is alike in the arms of {listed(designs)}.")]
    for contrast in sorted(contrasts, key=lambda contrast: contrast.gap.p_value):
        p = contrast.gap.p_value * len(contrasts)
        is_large = abs(contrast.gap.value) >= LEAST_GAP * max(abs(contrast.alone.value), abs(contrast.together.value))
        if is_large and p < (LEVEL if look.is_final else EARLY_LEVEL):
            findings.append(_finding(look, metric, contrast, p, neighbours))
    return gravest(findings)


def _contrasts(
    look: Look, metric: str, candidates: Sequence[Candidate], designs: Mapping[str, OnlineDesign], recounts: Recounts
) -> Iterator[Contrast]:
    """Only the days that two tests share can show what their changes do together."""
    by_days, index = defaultdict[range, list[tuple[str, str]]](list), look.calendar.index
    for name, design in designs.items():
        if days := range(max(index(design.start), 0), min(index(design.last_session_day), look.cutoff) + 1):
            by_days[days] += [(name, arm) for arm in design.arms]
    for days, arms in by_days.items():
        logged = [(fold(designs[name].logged_as), fold(arm)) for name, arm in arms]
        evidence = replace(look.evidence, **recounts.in_other_arms(metric, days, logged))
        then = replace(look.at_cutoff(days[-1]), evidence=evidence)
        for candidate in candidates:
            effects = {
                key: compare(replace(then, segment_id=segment), metric, candidate.arm_index).difference()
                for segment, key in enumerate(arms, 1)
            }
            for (name, arm), together in effects.items():
                if arm != designs[name].control and together and (alone := effects[name, designs[name].control]):
                    yield Contrast(candidate, name, arm, alone, together)


def _finding(look: Look, name: str, contrast: Contrast, p: float, neighbours: Neighbours) -> Finding:
    metric, (candidate, other, other_arm, alone, together) = look.design.metrics[name], contrast
    found = (
        f"The arms of {other} change the effect of {candidate.arm} on {name} ({p_value(p)}). "
        f"On the days that they share, it is {change(metric.display_unit, alone.value)} "
        f"among the users of its {neighbours.designs[other].control}, "
        f"and {change(metric.display_unit, together.value)} among those of its {other_arm}."
    )
    gains = metric.worse_sign * together.value < 0 and together.p_value < look.design.alpha
    if gains or not candidate.would_ship or (other, other_arm) not in neighbours.shipped:
        return Finding("warn", p, f"{found} Decide on the two changes together.")
    fix = "Test again on top of it. If you will not roll it out, say so under `accept: {interaction: REASON}`."
    return Finding(hold_or_warn(look), p, f"{found} {other} ships first, and this gain is absent beside it. {fix}")
