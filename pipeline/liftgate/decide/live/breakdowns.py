"""What explains an online experiment's newest day: its segments, its days, its users and its models."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from liftgate.decide.estimates import Test
from liftgate.decide.live.analysis import OnlineAnalysis
from liftgate.decide.live.comparisons import compare, compare_moments
from liftgate.decide.live.contracts import contract_results, hard_definitions, require_checked_outputs
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.judges import judge_results
from liftgate.decide.live.over_time import Arms, by_age, by_day, has_daily_effects
from liftgate.decide.live.row_fates import row_fates
from liftgate.decide.live.segments import effect_fields
from liftgate.stats.comparison import Tails
from liftgate.tables.details import (
    AgeEffect,
    DayEffect,
    DayEnrolment,
    ModelVersion,
    OverallResult,
    PhaseResult,
    definitions,
)


def breakdowns(analysis: OnlineAnalysis) -> Iterator[object]:
    name, design = analysis.name, analysis.design
    yield from definitions(name, design)
    yield from hard_definitions(name, design)
    for look in analysis.looks[-1:]:
        require_checked_outputs(look)
        yield from contract_results(name, look)
        yield from _enrolments(name, look)
        yield from _model_versions(name, look)
        yield from row_fates(name, look)
        tests = [test for test in analysis.newest_tests if test.comparison.diff is not None]
        yield from _over_time(name, look, [test for test in tests if has_daily_effects(design, test.metric)])
        yield from _overall(name, look, tests)
        yield from _phases(name, look, tests) if design.phases else ()
        yield from judge_results(name, look, tests) if look.as_of in analysis.tests else ()
        yield from (*analysis.segment_results, *analysis.drivers)


def _enrolments(name: str, look: Look) -> Iterator[DayEnrolment]:
    users: Counter[tuple[int, int | None]] = Counter()
    for row in look.enrolments:
        users[row.day, row.arm_index] += row.users
    for day in sorted({day for day, _ in users}):
        for index, (arm, share) in enumerate(zip(look.design.arms, look.design.period_on(day).shares, strict=True)):
            yield DayEnrolment(name, look.design.calendar.date_of(day), arm, users[day, index], share)


def _model_versions(name: str, look: Look) -> Iterator[ModelVersion]:
    for index, arm in enumerate(look.design.arms):
        for row in look.model_days(index):
            yield ModelVersion(name, look.design.calendar.date_of(row.day), arm, row.model_version, row.calls)


def _over_time(name: str, look: Look, tests: list[Test]) -> Iterator[DayEffect | AgeEffect]:
    design = look.design

    def effect(test: Test, arms: Arms, tails: Tails) -> dict[str, Any]:
        comparison = compare_moments(design.metrics[test.metric], *arms)
        return effect_fields(name, look, test, [arm.users if arm else 0 for arm in arms], comparison, tails)

    # Together, a metric's intervals hold on all days with chance 1 - alpha.
    all_days = Tails.even(design.alpha / design.calendar.days)
    for test in tests:
        arm_index = design.treatments.index(test.arm) + 1
        for day, arms in by_day(look, test.metric, arm_index).items():
            yield DayEffect(**effect(test, arms, all_days), day=design.calendar.date_of(day))
        if look.of(test.metric).window.since == "session":
            for age, arms in by_age(look, test.metric, arm_index).items():
                yield AgeEffect(**effect(test, arms, Tails(*map(min, all_days, test.tails))), days_since_exposure=age)


def _overall(name: str, look: Look, triggered: list[Test]) -> Iterator[OverallResult]:
    for test in triggered:
        if look.design.trigger and test.role != "secondary":
            overall, arm_index = look.of(test.metric).overall, look.design.arm_names.index(test.arm)
            units, comparison = [overall.users(0), overall.users(arm_index)], compare(overall, test.metric, arm_index)
            yield OverallResult(**effect_fields(name, look, test, units, comparison, test.tails))


def _phases(name: str, look: Look, pooled: list[Test]) -> Iterator[PhaseResult]:
    design = look.design
    for test in pooled:
        arm_index = design.arm_names.index(test.arm)
        for number, (phase, period) in enumerate(zip(look.of(test.metric).phases, design.periods, strict=False), 1):
            if any(units := [phase.users(0), phase.users(arm_index)]):
                yield PhaseResult(
                    **effect_fields(name, look, test, units, compare(phase, test.metric, arm_index), test.tails),
                    phase=number,
                    first_day=design.calendar.date_of(period.days.start),
                    share=period.shares[arm_index],
                )
