"""Checks that both arms log the events that decide, and log their values."""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from scipy import special

from liftgate.decide.checks import check, gravest
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.health.shares import share_gaps
from liftgate.decide.wording import counted, listed, p_value, percent
from liftgate.design.check_ratios import check_ratios
from liftgate.design.measures import UNANSWERED_TURN
from liftgate.design.metrics import Metric
from liftgate.tables.results import Finding, skipped

VANISHED_SHARE = 0.05


class Logged(NamedTuple):
    """Something that a deciding metric counts."""

    worse_sign: int
    """1 if more of it makes the metric worse, and -1 if better."""
    by_arm: list[int]
    subject: str
    fix: str


@check("one_sided_event")
def one_sided_event(look: Look) -> Finding:
    return gravest(map(_in_one_window, look.in_each_window))


def _in_one_window(look: Look) -> Finding:
    design, arms = look.design, look.design.arm_names
    if not (watched := [*_events(look), *_filtered_rows(look)]):
        return skipped("no deciding metric reads an event, or has a `where` on a logged column.")
    for treatment, one in product(range(1, len(arms)), watched):
        # A bad event flatters the treatment by leaving it, and a good one by leaving the control.
        few, many = (treatment, 0) if one.worse_sign > 0 else (0, treatment)
        if _has_vanished(one.by_arm[few], look.users(few), one.by_arm[many], look.users(many), design.srm_alpha):
            detail = (
                f"{one.subject} {counted(one.by_arm[many], 'time')} in {arms[many]}, but "
                f"{counted(one.by_arm[few], 'time')} in {arms[few]}. Check that {arms[few]} still logs {one.fix}. "
                "If the change is real, say so under `accept: {one_sided_event: REASON}`."
            )
            return Finding("hold", one.by_arm[few] / (one.by_arm[few] + one.by_arm[many]), detail)
    return Finding("pass", None, "No event that decides has vanished from an arm in a treatment's favour.")


def _events(look: Look) -> Iterator[Logged]:
    design = look.design
    metrics = [metric for name, metric in design.deciding_metrics.items() if design.windows[name] == look.window]
    counts: Counter[tuple[str | None, int | None]] = Counter()
    for row in look.counted_rows:
        counts[row.event, row.arm_index] += row.row_count
    for event, worse_sign in sorted({one for metric in metrics for one in _effects(metric)}):
        by_arm = [counts[event, arm] for arm in range(len(design.arms))]
        yield Logged(
            worse_sign, by_arm, f"{event} was logged", "it under that name, and list any other name in the metric"
        )


def _filtered_rows(look: Look) -> Iterator[Logged]:
    design = look.design
    for index, ratio in check_ratios(design).items():
        if ratio.check == "one_sided_event" and design.windows[ratio.metric] == look.window:
            sums = (look.moments(index, arm) for arm in range(len(design.arms)))
            yield Logged(
                design.metrics[ratio.metric].worse_sign,
                [round(one.numerator) if one else 0 for one in sums],
                f"The `where` of {ratio.metric} was met",
                "those columns, with the same names, capitals and formats",
            )


def _effects(metric: Metric) -> Iterator[tuple[str, int]]:
    """Each logged event, with 1 if more of it makes the metric worse, and -1 if better."""
    for part, side in zip(metric.sums, (1, -1), strict=False):
        for event in set(part.events) - {UNANSWERED_TURN}:
            yield event, metric.worse_sign * side * (-1 if part.is_inverted else 1)


def _has_vanished(few: int, own_users: int, many: int, other_users: int, alpha: float) -> bool:
    if not many or not own_users or few * other_users > VANISHED_SHARE * many * own_users:
        return False
    return bool(special.bdtr(few, few + many, own_users / (own_users + other_users)) < alpha)


@check("missing_values")
def missing_values(look: Look) -> Finding:
    design = look.design
    if not (gaps := list(share_gaps(look, "missing_values"))):
        return skipped("no deciding metric with an estimate adds up values that may be empty.")
    ratio, gap = min(gaps, key=lambda one: one[1].p_value)
    if gap.p_value >= design.srm_alpha:
        return Finding("pass", gap.p_value, "No arm has significantly more empty values than another.")
    rows = ratio.sums[1]
    found = (
        f"{percent(gap.control)} of the {f'{listed(rows.names)} events' if rows.kind == 'count' else rows.name} in "
        f"{design.control} have no value, against {percent(gap.treatment)} in {gap.arm} ({p_value(gap.p_value)})."
    )
    effect = (
        "A quantile leaves those rows out. Log the values."
        if design.metrics[ratio.metric].quantile
        else "A sum takes an empty value for 0. Log the values, or use `mean`, which leaves those rows out."
    )
    fix = "If they are rightly empty, say so under `accept: {missing_values: REASON}`."
    return Finding("hold", gap.p_value, f"{found} {effect} {fix}")
