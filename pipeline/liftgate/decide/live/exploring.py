"""The rows that `explore` gives. They decide nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from liftgate.decide.estimates import NO_INTERVAL
from liftgate.decide.live.comparisons import compare
from liftgate.decide.live.evidence import Look
from liftgate.decide.wording import listed
from liftgate.design.measures import UNANSWERED_TURN
from liftgate.stats.discoveries import q_values


@dataclass(frozen=True)
class Explored:
    metric: str
    arm: str
    segment: str | None
    control_value: float | None
    treatment_value: float | None
    diff: float | None
    ci_low: float | None
    ci_high: float | None
    q_value: float | None
    p_value: float | None
    control_units: int
    treatment_units: int
    display_unit: str
    note: str | None
    exploratory: bool = True


def explored(look: Look, name: str, segment: str | None, caution: str | None) -> Iterator[Explored]:
    """Yield each treatment's row. `look` has the evidence of that segment."""
    design, metric = look.design, look.design.metrics[name]
    unseen = sorted(metric.events - {UNANSWERED_TURN} - look.logged_names("outcomes"))
    notes = [f"The outcomes have no event {listed(unseen)}." if unseen else None, caution]

    def units(arm_index: int) -> int:
        index = look.design.metric_index(name)
        summary = look.moments(index, arm_index) or look.quantile(index, arm_index)
        return summary.users if summary else 0

    for arm in design.treatments:
        arm_index = design.arm_names.index(arm)
        comparison = compare(look, name, arm_index)
        difference = comparison.difference() if arm_index else comparison.control_level()
        figures = name, arm, segment, comparison.control, comparison.treatment, comparison.diff if arm_index else None
        ci_low, ci_high = difference.interval(design.alpha) if difference else NO_INTERVAL
        yield Explored(
            *figures,
            ci_low=ci_low,
            ci_high=ci_high,
            q_value=None,
            p_value=difference.p_value if difference and arm_index else None,
            control_units=units(0),
            treatment_units=units(arm_index),
            display_unit=metric.display_unit,
            note=" ".join(filter(None, [comparison.note, *notes])) or None,
        )


def with_q_values(rows: Sequence[Explored]) -> list[Explored]:
    """All the rows of one question are one family."""
    return [replace(row, q_value=q) for row, q in zip(rows, q_values([row.p_value for row in rows]), strict=True)]
