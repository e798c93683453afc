"""Everything that one run concludes, read from the built models."""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime

from liftgate.decide.behaviour import WEEK, between_arms, between_weeks
from liftgate.decide.golden_sets.analysis import CHECKS as GOLDEN_SET_CHECKS
from liftgate.decide.golden_sets.analysis import OfflineAnalysis
from liftgate.decide.golden_sets.shadow import CHECKS as SHADOW_CHECKS
from liftgate.decide.golden_sets.shadow import ShadowAnalysis
from liftgate.decide.live.analysis import CHECKS as LIVE_CHECKS
from liftgate.decide.live.analysis import OnlineAnalysis
from liftgate.decide.live.breakdowns import breakdowns
from liftgate.decide.live.related_designs import RelatedDesigns
from liftgate.design.calendar import ONE_DAY, midnight_us
from liftgate.design.shadow import ShadowDesign
from liftgate.errors import isolated
from liftgate.logs.evaluations import EvalRun
from liftgate.logs.records import DesignRecord, ShadowCount, read_records
from liftgate.tables.results import HealthCheck, newest
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.golden_set_marts import read_golden_sets
from liftgate.warehouse.marts import read_evidence
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.turn_traces import read_newest_turns, read_turns
from liftgate.warehouse.working import Connection

CHECKS = LIVE_CHECKS | GOLDEN_SET_CHECKS | SHADOW_CHECKS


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
        self.online: list[OnlineAnalysis] = []
        self.offline: list[OfflineAnalysis] = []
        self._details: list[object] = []

        evidence, related = read_evidence(engine, connection, plan), RelatedDesigns(project, history)
        for one in plan.experiments:
            with isolated(one.name, self.problems):
                requires_stages = bool(project.settings.require_stages)
                test = OnlineAnalysis(related, one, evidence[one.name], history, requires_stages)
                self._details += [*test.decisions, *breakdowns(test), *_arm_shifts(engine, test)]
                self.online.append(test)

        turns = read_newest_turns(engine, until_us, 2 * WEEK.days)
        counts = read_records(project.folder, ShadowCount)
        for golden_set, own in zip(
            plan.golden_sets, read_golden_sets(engine, connection, plan.golden_sets, turns), strict=True
        ):
            with isolated(golden_set.name, self.problems):
                analysis = (
                    ShadowAnalysis(golden_set, own, history, counts, through)
                    if isinstance(golden_set.design, ShadowDesign)
                    else OfflineAnalysis(golden_set, own, history, runs)
                )
                self._details += [*analysis.decisions, *analysis.details(text_from)]
                self.offline.append(analysis)

        weeks = between_weeks(project, turns, through)
        self.production, self._shifts = weeks[0] if weeks else None, weeks[1] if weeks else []
        self.analyses: list[OnlineAnalysis | OfflineAnalysis] = [*self.online, *self.offline]
        self.health_checks = [row for analysis in self.analyses for row in analysis.health_checks]
        self.metric_results = [row for analysis in self.analyses for row in analysis.metric_results]
        self.decisions = [row for analysis in self.analyses for row in analysis.decisions]

    @property
    def newest_checks(self) -> list[HealthCheck]:
        return [*newest(self.health_checks), *filter(None, [self.production])]

    def rows(self) -> Iterator[object]:
        yield from (*self.metric_results, *self.health_checks, *self._shifts, *self._details)
        yield from filter(None, [self.production])


def _arm_shifts(engine: Engine, test: OnlineAnalysis) -> Iterator[object]:
    if test.looks and (as_of := test.looks[-1].as_of) in test.tests:
        calendar = test.design.calendar
        period = calendar.starts_us(calendar.start), calendar.ends_us(min(as_of, calendar.end))
        yield from between_arms(test.experiment, read_turns(engine, *period))
