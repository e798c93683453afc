"""Watching production's shared metrics."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from liftgate.decide.live.drivers import Accounts
from liftgate.decide.live.evidence import Evidence
from liftgate.decide.live.watching import Watch
from liftgate.design.plan import Experiment
from liftgate.design.production import PRODUCTION, production_design
from liftgate.errors import isolated
from liftgate.stats.changes import Change
from liftgate.tables.results import ProductionCheck, skipped
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.marts import read_evidence
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.questions.periods import PeriodAccounting, Periods
from liftgate.warehouse.requirements import absent_columns, ambiguous_numbers
from liftgate.warehouse.working import Connection


@dataclass(frozen=True)
class Watching:
    engine: Engine
    connection: Connection
    plan: Plan
    production: Experiment
    unexplained: dict[str, str]
    """Gets the reason if an alert's drivers cannot be found. The alert stands without them."""

    @cached_property
    def _evidence(self) -> Evidence:
        return read_evidence(self.engine, self.connection, self.plan, [PRODUCTION])[PRODUCTION]

    @cached_property
    def unwatchable(self) -> dict[str, str]:
        """Why, for each such metric. It may be meant for a test whose logs are yet to come, so it stops no run."""
        project, design = self.plan.project, self.production.design
        faults = (
            *absent_columns(self.connection, project, PRODUCTION, design),
            *ambiguous_numbers(self.engine, PRODUCTION, design),
        )
        return {written.key[1]: fault for written, fault in faults} | production_design(project.settings)[1]

    def watch(self, metric: str) -> Watch:
        return Watch(self.production, self._evidence, metric, self._accounts)

    def rows(self) -> Iterator[object]:
        for name in self.plan.project.settings.metrics:
            if why := self.unwatchable.get(name):
                yield ProductionCheck(PRODUCTION, self.production.days[-1], name, **vars(skipped(why)))
            else:
                yield from self.watch(name).rows()

    def _accounts(self, metric: str, change: Change) -> Accounts:
        experiment = self.production.by_window[self.production.design.windows[metric]]
        earlier = [day.number for day in change.earlier]
        with isolated(PRODUCTION, self.unexplained):
            periods = Periods(self.engine, self.connection, self.plan, experiment, earlier, change.since)
            return PeriodAccounting(periods).accounts(metric)
        return Accounts({}, [])
