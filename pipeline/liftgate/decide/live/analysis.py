"""An online experiment's evidence in; its health checks, estimates and decisions out, for every day."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from itertools import chain

from liftgate.decide.analysis import Analysis, analyse
from liftgate.decide.estimates import Test
from liftgate.decide.live.comparisons import compare, noted
from liftgate.decide.live.daily_looks import DailyLooks
from liftgate.decide.live.drivers import Accounts, drivers, has_moved
from liftgate.decide.live.evidence import Evidence, Look
from liftgate.decide.live.expiry import logs_gone, volumes
from liftgate.decide.live.health.interaction import Neighbours
from liftgate.decide.live.health.subject import LiveSubject
from liftgate.decide.live.reasons import Details, reason
from liftgate.decide.live.recounts import Recounts
from liftgate.decide.live.related_designs import RelatedDesigns
from liftgate.decide.live.segments import segment_results
from liftgate.decide.live.what_if import candidates
from liftgate.decide.registration import design_changed, late_metrics
from liftgate.decide.rule import Ruling
from liftgate.design.online import OnlineDesign
from liftgate.design.plan import Experiment
from liftgate.logs.records import DecisionRecord, DesignRecord, Violation
from liftgate.tables.details import SegmentResult
from liftgate.tables.drivers import Driver
from liftgate.tables.results import HARMS, Decision, HealthCheck, MetricResult

LATE_METRIC = "It was added to the design after results were seen."


@dataclass(frozen=True)
class OnlineAnalysis:
    related: RelatedDesigns
    experiment: Experiment
    evidence: Evidence
    history: Sequence[DesignRecord]
    """Of all experiments, oldest first."""
    requires_stages: bool = False
    setting_changes: Sequence[str] = ()
    most_rows: Counter[str] = field(default_factory=Counter)
    """What the logs of a finished test have held. Empty if it has shipped before, which no loss can have caused."""
    past_violations: Sequence[Violation] = ()
    accounts: Callable[[str], Accounts] | None = None
    """Gives a metric's sums in each part and segment. They take a while, so only some metrics are asked for."""
    recounts: Recounts | None = None
    shipped_before: Collection[tuple[str, str]] = ()
    """The experiments and the arms that shipped before this test did."""
    earlier_decisions: Sequence[DecisionRecord] = ()

    @property
    def name(self) -> str:
        return self.experiment.name

    @property
    def design(self) -> OnlineDesign:
        return self.experiment.design

    @cached_property
    def looks(self) -> list[Look]:
        return [Look(self.design, self.evidence, day) for day in self.experiment.days]

    @property
    def health_checks(self) -> list[HealthCheck]:
        return [row for analysis in self.by_day.values() for row in analysis.checks]

    @cached_property
    def by_day(self) -> dict[date, Analysis]:
        name, design = self.name, self.design
        # Every day's rows follow today's design, so a change to it concerns them all.
        changed = design_changed(name, design, self.history, self.setting_changes, self.earlier_decisions)
        same_salt = self.related.same_salt(design)
        gone = logs_gone(name, volumes(self.looks[-1]), self.most_rows) if self.most_rows and self.looks else None
        by_day, neighbours = {}, None
        if self.recounts and self.looks:
            others = self.related.overlapping(design)
            neighbours = Neighbours(others, self.shipped_before, self.looks[-1].as_of, self.recounts)
        for look in self.looks:
            tests = self._tests_by_arm[look.as_of]
            context = changed, self.past_violations, same_salt, gone, neighbours
            subject = LiveSubject(name, look, list(chain(*tests.values())), candidates(look, tests), *context)
            by_day[look.as_of] = analyse(subject)
        return by_day

    @cached_property
    def _late_metrics(self) -> list[str]:
        return late_metrics(self.name, self.design, self.history)

    @cached_property
    def _tests_by_arm(self) -> dict[date, dict[str, list[Test]]]:
        design = self.design
        tests: dict[date, dict[str, list[Test]]] = defaultdict(lambda: defaultdict(list))
        for arm_index, arm in enumerate(design.treatments, 1):
            for index, (name, metric) in enumerate(design.metrics.items()):
                daily, limit = DailyLooks(design, name), design.guardrails.get(name)
                for look in (one.of(name) for one in self.looks):
                    comparison = compare(look, name, arm_index)
                    comparison = noted(comparison, LATE_METRIC) if name in self._late_metrics else comparison
                    tails = daily.tails(look, comparison, _size(look, index, 0) + _size(look, index, arm_index))
                    test = Test(arm, name, design.role(name), metric.worse_sign, limit, comparison, daily.alpha, tails)
                    tests[look.as_of][arm].append(test)
        return tests

    @cached_property
    def tests(self) -> dict[date, list[Test]]:
        """Of the days on which no health check fails. The others still count as looks."""
        return {day: list(analysis.subject.tests) for day, analysis in self.by_day.items() if analysis.is_valid}

    @property
    def metric_results(self) -> list[MetricResult]:
        return [row for analysis in self.by_day.values() for row in analysis.metrics]

    @cached_property
    def segment_results(self) -> list[SegmentResult]:
        """Of the newest day."""
        return list(segment_results(self.name, self.looks[-1], self.newest_tests)) if self.looks else []

    @property
    def newest_tests(self) -> list[Test]:
        return self.tests.get(self.looks[-1].as_of, []) if self.looks else []

    @cached_property
    def drivers(self) -> list[Driver]:
        """Of the deciding metrics that have clearly moved by the newest day."""
        return self.drivers_of([test for test in self.newest_tests if test.role != "secondary" and has_moved(test)])

    def drivers_of(self, tests: Sequence[Test]) -> list[Driver]:
        if not self.accounts:
            return []
        accounts = {metric: self.accounts(metric) for metric in dict.fromkeys(test.metric for test in tests)}
        arms = self.design.arm_names
        return [row for test in tests for row in drivers(self.name, test, arms.index(test.arm), accounts[test.metric])]

    def ruling(self, look: Look, arm: str) -> Ruling:
        ruling = self.by_day[look.as_of].ruling(arm, may_ship=look.may_ship, is_final=look.is_final)
        metrics = [row for row in ruling.metrics if row.metric not in self._late_metrics]
        return replace(ruling, metrics=metrics, earlier_harms=self._earlier_harms[look.as_of, arm])

    @cached_property
    def _earlier_harms(self) -> dict[tuple[date, str], dict[str, date]]:
        """A boundary that was crossed stays crossed, so a rejection does not come and go with each day's noise."""
        found: dict[tuple[date, str], dict[str, date]] = defaultdict(dict)
        since: dict[tuple[str, str], date] = {}
        for day, tests in self.tests.items():
            for test in (test for test in tests if test.role != "secondary"):
                if test.verdict in HARMS:
                    since.setdefault((test.arm, test.metric), day)
                elif (test.arm, test.metric) in since and (excess := test.excess) and excess.value > 0:
                    found[day, test.arm][test.metric] = since[test.arm, test.metric]
        return found

    @cached_property
    def decisions(self) -> list[Decision]:
        design, rows = self.design, []
        for look in (one.leading for one in self.looks):
            rulings = {arm: self.ruling(look, arm) for arm in design.treatments}
            winners = {arm: ruling for arm, ruling in rulings.items() if ruling.decision == "ship"}
            is_newest = look.as_of == self.looks[-1].as_of
            for index, (arm, ruling) in enumerate(rulings.items(), 1):
                details = Details(
                    [row for row in self.segment_results if is_newest and row.arm == arm],
                    [row for row in self.drivers if is_newest and row.arm == arm],
                    self.recounts if is_newest else None,
                )
                needs_approval = self.requires_stages and arm in design.variants
                text = reason(ruling, look, arm, winners, details, needs_approval=needs_approval)
                key, units = (self.name, design.kind, look.as_of, arm), (look.users(0), look.users(index))
                rows.append(ruling.row(key, text, look.cutoff_date, units, design))
        return rows


def _size(look: Look, metric_index: int, arm_index: int) -> float:
    moments = look.moments(metric_index, arm_index)
    return abs(moments.denominator) if moments else look.users(arm_index)
