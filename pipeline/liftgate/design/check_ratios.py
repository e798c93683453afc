"""The ratios that health checks read. They are counted like a design's metrics, and numbered after them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from liftgate.design.checks import EMPTY, VANISHED
from liftgate.design.measures import SESSIONS, TURNS, USERS, Measure
from liftgate.design.metrics import Metric
from liftgate.design.online import OnlineDesign
from liftgate.design.row_columns import FACT_COLUMNS, LOG_OF_SUM, USAGE, columns_of
from liftgate.sql import literal

FIRST_SESSIONS, PER_USER = "first_sessions", "per_user"
UNANSWERED_RATE = (Measure("turns", value="unanswered_turns"), TURNS)


class CheckRatio(NamedTuple):
    check: str
    metric: str
    """The deciding metric that it is about, and whose window it has."""
    sums: tuple[Measure, Measure]


def check_ratios(design: OnlineDesign) -> dict[int, CheckRatio]:
    """By their number. UNANSWERED_RATE has the first after the metrics', in every window."""
    found = [
        CheckRatio(check, name, (part, whole))
        for name, metric in design.deciding_metrics.items()
        for check, part, whole in _ratios(metric, SESSIONS if design.grades_sessions(metric) else TURNS)
    ]
    if design.primary and _is_per_session(primary := design.metrics[design.primary]):
        part, whole = (replace(measure, first_only=True) for measure in primary.sums)
        found.append(CheckRatio(FIRST_SESSIONS, design.primary, (part, whole)))
    # A ramp's users have weights, so a ratio's own moments do not tell its denominator per user.
    for name, metric in design.deciding_metrics.items():
        if design.phases and metric.sums and not metric.sums[1].is_every_user:
            found.append(CheckRatio(PER_USER, name, (metric.sums[1], USERS)))
    return dict(enumerate(found, len(design.metrics) + 1))


def first_sessions_index(design: OnlineDesign) -> int | None:
    """Return the number of the primary metric on units' first sessions alone, if it is a rate per session."""
    return next((index for index, ratio in check_ratios(design).items() if ratio.check == FIRST_SESSIONS), None)


def _is_per_session(metric: Metric) -> bool:
    if not metric.sums or metric.sums[0].counts_users:
        return False
    return metric.sums[1].kind == "sessions" and metric.sums[1].since == "session"


def _ratios(metric: Metric, graded: Measure) -> Iterator[tuple[str, Measure, Measure]]:
    if metric.among:
        yield "selection", replace(SESSIONS, among=metric.among), SESSIONS
    if metric.grader:
        yield "grading", metric.sums[1], replace(graded, among=metric.among)
        return
    if metric.numerator and is_matched_by_spelling(metric.numerator):
        yield VANISHED, replace(metric.sums[0], value=None), USERS
    for part in metric.measures:
        # Unknown usage and unanswered turns have checks of their own.
        is_checked = part.source != "outcomes" and part.value in (*LOG_OF_SUM, *USAGE, "turns")
        # A mean's denominator shows its empty values.
        if part.value and not is_checked and not metric.mean:
            yield EMPTY, replace(part, adds="absence"), replace(part, value=None)


def is_matched_by_spelling(measure: Measure) -> bool:
    """Its `where` can stop matching when a name, a column or a format changes. Liftgate's own numbers cannot."""
    kinds = FACT_COLUMNS[measure.source]
    columns = columns_of(measure.where, measure.source) if measure.where else ()
    return any(kinds.get(name) not in ("number", "timestamp") for name in columns)


def judged_measures(scores: Measure, trusted_grader: str) -> tuple[Measure, ...]:
    """The five sums of stats/ppi.py, then the labels that agree with the judge, then all labels."""
    (judge,) = map(literal, scores.names)
    labelled = replace(scores, where="trusted_score is not null")
    return (
        replace(scores, adds="presence"),
        scores,
        replace(labelled, adds="presence"),
        labelled,
        replace(labelled, value="trusted_score"),
        replace(scores, where="abs(score - trusted_score) < 0.5", value=None),
        replace(scores, names=(trusted_grader,), where=f"label_for is null or label_for = {judge}", adds="presence"),
    )
