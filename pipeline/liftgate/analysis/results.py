"""Everything that one run concludes, read from the built models."""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime

from liftgate.analysis import offline, online, shadow
from liftgate.analysis.behaviour import WEEK, between_arms, between_weeks
from liftgate.analysis.breakdowns import breakdowns
from liftgate.analysis.relatives import Relatives
from liftgate.decide.results import HealthCheck, newest
from liftgate.design.calendar import ONE_DAY, midnight_us
from liftgate.design.shadow import ShadowDesign
from liftgate.errors import isolated
from liftgate.logs.evaluations import EvalRun
from liftgate.logs.records import DesignRecord, ShadowCount, read_records
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.marts import read_evidence
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.suite_marts import read_suites
from liftgate.warehouse.turn_traces import read_newest_turns, read_turns
from liftgate.warehouse.working import Connection

CHECKS = online.CHECKS | offline.CHECKS | shadow.CHECKS


class Results:
    def __init__(
        self,
        engine: Engine,
        connection: Connection,
        plan: Plan,
        history: Sequence[DesignRecord],
        runs: Sequence[EvalRun],
        through: date,
    ) -> None:
        """`through` is the last UTC day of production to look at."""
        project, until_us = plan.project, midnight_us(through + ONE_DAY)
        days = project.settings.raw_text_days
        text_from = datetime.now(UTC).date() - days * ONE_DAY if days else date.min
        self.problems: dict[str, str] = {}
        self.online: list[online.OnlineAnalysis] = []
        self.offline: list[offline.OfflineAnalysis] = []
        self._details: list[object] = []

        evidence, relatives = read_evidence(engine, connection, plan), Relatives(project, history)
        for one in plan.experiments:
            with isolated(one.name, self.problems):
                requires_stages = bool(project.settings.require_stages)
                test = online.OnlineAnalysis(relatives, one, evidence[one.name], history, requires_stages)
                self._details += [*test.decisions, *breakdowns(test), *_arm_shifts(engine, test)]
                self.online.append(test)

        turns = read_newest_turns(engine, until_us, 2 * WEEK.days)
        counts = read_records(project.folder, ShadowCount)
        for suite, own in zip(plan.suites, read_suites(engine, connection, plan.suites, turns), strict=True):
            with isolated(suite.name, self.problems):
                analysis = (
                    shadow.ShadowAnalysis(suite, own, history, counts, through)
                    if isinstance(suite.design, ShadowDesign)
                    else offline.OfflineAnalysis(suite, own, history, runs)
                )
                self._details += [*analysis.decisions, *analysis.details(text_from)]
                self.offline.append(analysis)

        weeks = between_weeks(project, turns, through)
        self.production, self._shifts = weeks[0] if weeks else None, weeks[1] if weeks else []
        self.analyses: list[online.OnlineAnalysis | offline.OfflineAnalysis] = [*self.online, *self.offline]
        self.health_checks = [row for analysis in self.analyses for row in analysis.health_checks]
        self.metric_results = [row for analysis in self.analyses for row in analysis.metric_results]
        self.decisions = [row for analysis in self.analyses for row in analysis.decisions]

    @property
    def newest_checks(self) -> list[HealthCheck]:
        return [*newest(self.health_checks), *filter(None, [self.production])]

    def rows(self) -> Iterator[object]:
        yield from (*self.metric_results, *self.health_checks, *self._shifts, *self._details)
        yield from filter(None, [self.production])


def _arm_shifts(engine: Engine, test: online.OnlineAnalysis) -> Iterator[object]:
    if test.looks and (as_of := test.looks[-1].as_of) in test.tests:
        calendar = test.design.calendar
        period = calendar.starts_us(calendar.start), calendar.ends_us(min(as_of, calendar.end))
        yield from between_arms(test.experiment, read_turns(engine, *period))
