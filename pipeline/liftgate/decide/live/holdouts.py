"""A holdout measures what has shipped already, so its result is a worth, and not a choice."""

from dataclasses import replace

from liftgate.decide import wording
from liftgate.decide.live.comparisons import compare
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.recounts import Recounts
from liftgate.decide.rule import Reason, Ruling
from liftgate.stats.comparison import Comparison

FORTNIGHT = 14


def worded(said: Reason, ruling: Ruling, look: Look, arm: str, recounts: Recounts | None) -> Reason:
    design = look.design
    if ruling.holds:
        return said if ruling.decision == "collecting" else replace(said, next_step=["Fix that before you quote it."])
    if ruling.decision == "reject":
        names = wording.listed(result.metric for result in ruling.harms)
        said = replace(said, next_step=[f"Find out which of the shipped changes made {names} worse."])
    elif ruling.decision != "collecting":
        step = f"There is nothing to roll out. You can release the users of {design.control}."
        said = replace(said, next_step=[step])
    primary = next((result for result in ruling.deciding if result.role == "primary"), None)
    if not primary or primary.diff is None or primary.ci_low is None or primary.ci_high is None:
        return said
    unit = design.metrics[primary.metric].display_unit
    worth = (
        f"The shipped changes are worth {wording.change(unit, primary.diff)} in {primary.metric}, on average since "
        f"{design.start} (interval {wording.interval(unit, primary.ci_low, primary.ci_high)})."
    )
    found = [worth, *_fortnight(look.of(primary.metric), primary.metric, design.arm_names.index(arm), recounts)]
    # The primary's own finding would say the same again.
    others = [sentence for sentence in said.finding if not sentence.startswith(f"{primary.metric} ")]
    return replace(said, finding=[*others, *found] if ruling.decision == "reject" else [*found, *others])


def _fortnight(look: Look, name: str, arm_index: int, recounts: Recounts | None) -> list[str]:
    if not recounts or look.cutoff < FORTNIGHT:
        return []
    metric, whole = look.design.metrics[name], compare(look, name, arm_index)
    evidence = replace(look.evidence, **recounts.newest_days(name, look.cutoff, FORTNIGHT))
    newest = compare(replace(look, evidence=evidence), name, arm_index)
    # A sum per user grows with the days, so only its relative change can be compared.
    unit = "lift" if metric.is_per_user else metric.display_unit
    effect = Comparison.relative_difference if metric.is_per_user else Comparison.difference
    if not (recent := effect(newest)) or not (average := effect(whole)):
        return []
    return [
        f"In the newest fortnight they are worth {wording.change(unit, recent.value)} "
        f"(interval {wording.interval(unit, *recent.interval(look.design.alpha))}), "
        f"against {wording.change(unit, average.value)} on average."
    ]
