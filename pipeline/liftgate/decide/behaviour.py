"""Fingerprints of production turns: between a live test's arms, and between one week and the next."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

from liftgate.decide.fingerprints import Difference, Trace, compare_traces
from liftgate.decide.wording import p_value
from liftgate.design.calendar import day_of
from liftgate.design.fields import fold
from liftgate.design.plan import Experiment
from liftgate.design.production import PRODUCTION
from liftgate.design.project import Project
from liftgate.tables.golden_sets import BehaviourShift, Dated
from liftgate.tables.results import ProductionCheck

MOST_FEATURES_PUBLISHED = 20
# The weeks are compared anew each day, so a false alarm must be rare.
WEEKLY_ALPHA = 0.005
WEEK = timedelta(7)


@dataclass(frozen=True)
class Turn:
    experiment: str | None
    arm: str | None
    user_key: int | str
    invocation_key: int
    ts_us: int
    trace: Trace

    @cached_property
    def day(self) -> date:
        return day_of(self.ts_us)


def shift_rows(
    key: Dated, baseline: str, candidate: str, difference: Difference, alpha: float
) -> Iterator[BehaviourShift]:
    test = *difference.traces, difference.p_value, difference.p_value < alpha
    for move in difference.moves[:MOST_FEATURES_PUBLISHED]:
        figures = move.feature, move.baseline, move.candidate, move.p_value
        yield BehaviourShift(key.experiment, key.as_of, baseline, candidate, *test, *figures)


def between_arms(experiment: Experiment, turns: Sequence[Turn]) -> Iterator[BehaviourShift]:
    design, key = experiment.design, Dated(experiment.name, experiment.days[-1])
    logged_as = fold(design.logged_as)
    sampled = _one_a_user(turn for turn in turns if turn.experiment == logged_as)
    control, *treatments = ([turn.trace for turn in sampled if turn.arm == arm] for arm in map(fold, design.arms))
    for arm, traces in zip(design.treatments, treatments, strict=True):
        if difference := compare_traces(control, traces):
            yield from shift_rows(key, design.control, arm, difference, design.alpha / len(treatments))


def between_weeks(
    project: Project, turns: Sequence[Turn], through: date
) -> tuple[ProductionCheck, list[BehaviourShift]] | None:
    """The newest seven days of turns against the seven before. A turn that a known treatment served is left out."""
    if not (last := max((turn.day for turn in turns if turn.day <= through), default=None)):
        return None
    treatments = {(fold(test.logged_as), fold(arm)) for test in project.live.values() for arm in test.treatments}
    recent = [turn for turn in turns if last - 2 * WEEK < turn.day <= last]
    treated = {turn.invocation_key for turn in recent if (turn.experiment, turn.arm) in treatments}
    weeks: tuple[list[Trace], list[Trace]] = [], []
    for turn in _one_a_user(turn for turn in recent if turn.invocation_key not in treated):
        weeks[turn.day > last - WEEK].append(turn.trace)
    if not (difference := compare_traces(*weeks)):
        return None
    labels = [f"the week to {day}" for day in (last - WEEK, last)]
    status, detail = "pass", f"Production used its tools and models alike in {labels[1]} and the week before."
    if difference.p_value < WEEKLY_ALPHA:
        found = f"Production behaved differently in {labels[1]} than the week before ({p_value(difference.p_value)})"
        status, detail = "warn", f"{found}, in {difference.moved(WEEKLY_ALPHA)}. Look for a change of model or traffic."
    rows = shift_rows(Dated(PRODUCTION, last), labels[0], labels[1], difference, WEEKLY_ALPHA)
    return ProductionCheck(PRODUCTION, last, "behaviour_shift", status, difference.p_value, detail), list(rows)


def _one_a_user(turns: Iterable[Turn]) -> list[Turn]:
    """So that traces are independent. Keys are hashes, so the lowest is a random one."""
    by_user = {turn.user_key: turn for turn in sorted(turns, key=lambda turn: -turn.invocation_key)}
    return sorted(by_user.values(), key=lambda turn: turn.invocation_key)
