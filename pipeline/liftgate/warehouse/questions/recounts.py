"""The counts of decide/live/recounts.py."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from liftgate.decide.live.recounts import Estimates
from liftgate.design.measures import Measure
from liftgate.design.plan import Analysis, Experiment
from liftgate.ingest.typed_rows import SLOT_US
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.marts import of_estimates
from liftgate.warehouse.measured_rows import nested
from liftgate.warehouse.measures import Compiler, column_names
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.questions.splits import SplitCompiler
from liftgate.warehouse.questions.traffic import Traffic
from liftgate.warehouse.summaries.looks import Looks, Tables
from liftgate.warehouse.summaries.ratios import Ratios
from liftgate.warehouse.summaries.store import for_estimates
from liftgate.warehouse.working import Connection


@dataclass(frozen=True)
class _OfStoredSums(Compiler):
    """Of some of an analysis's metrics, whose sums are stored under the names that the whole gave them."""

    whole: Analysis

    @cached_property
    def columns(self) -> dict[Measure, str]:
        return column_names(self.whole)


@dataclass(frozen=True)
class _SoFar(SplitCompiler):
    until_us: int = 0

    def counted(self, source: str, *, with_selections: bool = True, with_firsts: bool = False) -> str:
        rows = super().counted(source, with_selections=with_selections, with_firsts=with_firsts)
        return f"select * from {nested(rows)} as so_far where ts_us < {self.until_us}"


@dataclass(frozen=True)
class Recounting:
    engine: Engine
    connection: Connection
    plan: Plan
    test: Experiment

    def _traffic(self, metric: str) -> Traffic:
        return Traffic(self.engine, self.connection, self.plan, self.test.by_window[self.test.design.windows[metric]])

    def _of_metrics(self, traffic: Traffic, metrics: Sequence[str]) -> Analysis:
        return traffic.experiment.analysis.of_metrics([self.test.design.metric_index(name) for name in metrics])

    def _looks(self, traffic: Traffic, metric: str, cutoff: int) -> Looks:
        own, whole = self._of_metrics(traffic, [metric]), traffic.experiment.analysis
        return traffic.looks(_OfStoredSums(traffic.project, own, [traffic.analysis_id], whole), cutoff)

    def newest_days(self, metric: str, cutoff: int, days: int) -> Estimates:
        return _estimates(replace(self._looks(self._traffic(metric), metric, cutoff), span=days))

    def in_other_arms(self, metric: str, days: range, arms: Sequence[tuple[str, str]]) -> Estimates:
        traffic, text, cutoff = self._traffic(metric), self.engine.literal, days[-1]
        calendar = traffic.experiment.analysis.scope.calendar
        end_us = calendar.ends_us(calendar.first_day_counting(calendar.date_of(cutoff)))
        listed = ", ".join(f"({at}, {text(name)}, {text(arm)})" for at, (name, arm) in enumerate(arms, 1))
        segments = f"""(
            select analysis_id, unit_key, segment_id
            from ({traffic.members()}) as members join fct_assignments as others using (user_key)
            join (values {listed}) as listed (segment_id, experiment, arm)
                on others.experiment = listed.experiment and others.arm = listed.arm
            where others.slot < {end_us // SLOT_US}
        )"""
        looks = self._looks(traffic, metric, cutoff)
        return _estimates(replace(looks, tables=Tables(segments=segments), span=len(days) if days.start else None))

    def so_far(self, metrics: Sequence[str], day: int, until_us: int) -> Estimates:
        traffic = self._traffic(metrics[0])
        traffic.last_day = day
        return replace(_SoFar.of(traffic, self._of_metrics(traffic, metrics)), until_us=until_us).evidence()[0]


def _estimates(looks: Looks) -> Estimates:
    found = for_estimates(Ratios(looks))
    return of_estimates(lambda name: [row for table in found[name] for row in table.to_pylist()])
