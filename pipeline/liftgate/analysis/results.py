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
from liftgate.logs.evaluations import EvalRun
from liftgate.logs.records import DesignRecord, ShadowCount, read_records
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.marts import read_evidence
from liftgate.warehouse.plan_tables import Plan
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
        evidence, relatives = read_evidence(engine, connection, plan), Relatives(plan.project, history)
        requires_stages = bool(plan.project.settings.require_stages)
        self.online = [
            online.OnlineAnalysis(relatives, one, evidence[one.name], history, requires_stages)
            for one in plan.experiments
        ]
        until_us = midnight_us(through + ONE_DAY)
        turns = read_newest_turns(engine, until_us, 2 * WEEK.days)
        suites = zip(plan.suites, read_suites(engine, connection, plan.suites, turns), strict=True)
        self.offline = [
            shadow.ShadowAnalysis(suite, own, history, read_records(plan.project.folder, ShadowCount), through)
            if isinstance(suite.design, ShadowDesign)
            else offline.OfflineAnalysis(suite, own, history, runs)
            for suite, own in suites
        ]
        days = plan.project.settings.raw_text_days
        self.text_from = datetime.now(UTC).date() - days * ONE_DAY if days else date.min
        self.analyses: list[online.OnlineAnalysis | offline.OfflineAnalysis] = [*self.online, *self.offline]
        weeks = between_weeks(plan.project, turns, through)
        self.production, self.shifts = weeks[0] if weeks else None, weeks[1] if weeks else []
        for analysis in self.online:
            if analysis.looks and analysis.looks[-1].as_of in analysis.tests:
                calendar = analysis.design.calendar
                period = (
                    calendar.starts_us(calendar.start),
                    calendar.ends_us(min(analysis.looks[-1].as_of, calendar.end)),
                )
                self.shifts += between_arms(analysis.experiment, read_turns(engine, *period))
        self.health_checks = [row for analysis in self.analyses for row in analysis.health_checks]
        self.metric_results = [row for analysis in self.analyses for row in analysis.metric_results]
        self.decisions = [row for analysis in self.analyses for row in analysis.decisions]

    @property
    def newest_checks(self) -> list[HealthCheck]:
        return [*newest(self.health_checks), *filter(None, [self.production])]

    def rows(self) -> Iterator[object]:
        yield from (*self.decisions, *self.metric_results, *self.health_checks, *self.shifts)
        yield from filter(None, [self.production])
        for test in self.online:
            yield from breakdowns(test)
        for suite in self.offline:
            yield from suite.details(self.text_from)
