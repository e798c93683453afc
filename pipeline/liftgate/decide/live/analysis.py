"""An online experiment's evidence in; its health checks, estimates and decisions out, for every day."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import chain

from liftgate.decide.checks import run_checks
from liftgate.decide.estimates import Test, metric_results
from liftgate.decide.live.comparisons import compare
from liftgate.decide.live.contracts import hard_contracts
from liftgate.decide.live.daily_looks import DailyLooks
from liftgate.decide.live.evidence import Evidence, Look
from liftgate.decide.live.expiry import logs_gone, volumes
from liftgate.decide.live.health.subject import Subject
from liftgate.decide.live.reasons import reason
from liftgate.decide.live.related_designs import RelatedDesigns
from liftgate.decide.live.segments import segment_results
from liftgate.decide.live.what_if import candidates
from liftgate.decide.registration import design_changed
from liftgate.decide.rule import Ruling
from liftgate.design.online import OnlineDesign
from liftgate.design.plan import Experiment
from liftgate.logs.records import DesignRecord, Violation
from liftgate.tables.details import SegmentResult
from liftgate.tables.results import Decision, HealthCheck, MetricResult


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

    @property
    def name(self) -> str:
        return self.experiment.name

    @property
    def design(self) -> OnlineDesign:
        return self.experiment.design

    @cached_property
    def looks(self) -> list[Look]:
        return [Look(self.experiment.design, self.evidence, day) for day in self.experiment.days]

    @cached_property
    def health_checks(self) -> list[HealthCheck]:
        return [row for rows in self._checks_by_day.values() for row in rows]

    @cached_property
    def _checks_by_day(self) -> dict[date, list[HealthCheck]]:
        name, design = self.experiment.name, self.experiment.design
        # Every day's rows follow today's design, so a change to it concerns them all.
        history = [record for record in self.history if record.experiment == name]
        changed = design_changed(design, history, self.setting_changes)
        same_salt = self.related.same_salt(design)
        gone = logs_gone(name, volumes(self.looks[-1]), self.most_rows) if self.most_rows and self.looks else None
        by_day = {}
        for look in self.looks:
            tests = self._tests_by_arm[look.as_of]
            subject = Subject(look, list(chain(*tests.values())), candidates(look, tests), changed, same_salt, gone)
            findings = run_checks(design.kind, subject, design.accept)
            by_day[look.as_of] = [
                HealthCheck(name, look.as_of, check, **vars(found)) for check, found in findings.items()
            ]
        return by_day

    @cached_property
    def _tests_by_arm(self) -> dict[date, dict[str, list[Test]]]:
        design = self.experiment.design
        tests: dict[date, dict[str, list[Test]]] = defaultdict(lambda: defaultdict(list))
        for arm_index, arm in enumerate(design.treatments, 1):
            for index, (name, metric) in enumerate(design.metrics.items()):
                daily, limit = DailyLooks(design, name), design.guardrails.get(name)
                for look in (one.of(name) for one in self.looks):
                    comparison = compare(look, name, arm_index)
                    tails = daily.tails(look, comparison, _size(look, index, 0) + _size(look, index, arm_index))
                    test = Test(arm, name, design.role(name), metric.worse_sign, limit, comparison, daily.alpha, tails)
                    tests[look.as_of][arm].append(test)
        return tests

    @cached_property
    def tests(self) -> dict[date, list[Test]]:
        """Of the days on which no health check fails. The others still count as looks."""
        invalid_days = {check.as_of for check in self.health_checks if check.status == "fail"}
        by_day = self._tests_by_arm.items()
        return {day: list(chain(*by_arm.values())) for day, by_arm in by_day if day not in invalid_days}

    @cached_property
    def _results_by_day(self) -> dict[date, list[MetricResult]]:
        return {
            look.as_of: [
                *metric_results(self.name, look.as_of, self.tests[look.as_of]),
                *hard_contracts(self.name, look, self.past_violations),
            ]
            for look in self.looks
            if look.as_of in self.tests
        }

    @property
    def metric_results(self) -> list[MetricResult]:
        return [row for rows in self._results_by_day.values() for row in rows]

    @cached_property
    def segment_results(self) -> list[SegmentResult]:
        """Of the newest day."""
        return [
            row for look in self.looks[-1:] for row in segment_results(self.name, look, self.tests.get(look.as_of, []))
        ]

    def ruling(self, look: Look, arm: str) -> Ruling:
        checks = self._checks_by_day[look.as_of]
        metrics = [row for row in self._results_by_day.get(look.as_of, []) if row.arm == arm]
        return Ruling(checks, metrics, may_ship=look.may_ship, is_final=look.is_final)

    @cached_property
    def decisions(self) -> list[Decision]:
        design, rows = self.experiment.design, []
        for look in (one.leading for one in self.looks):
            rulings = {arm: self.ruling(look, arm) for arm in design.treatments}
            winners = {arm: one for arm, one in rulings.items() if one.decision == "ship"}
            for index, (arm, ruling) in enumerate(rulings.items(), 1):
                segments = [one for one in self.segment_results if (one.as_of, one.arm) == (look.as_of, arm)]
                needs_approval = self.requires_stages and arm in design.variants
                text = reason(ruling, look, arm, winners, segments, needs_approval=needs_approval)
                key, units = (self.name, design.kind, look.as_of, arm), (look.users(0), look.users(index))
                rows.append(ruling.row(key, text, look.cutoff_date, units, design))
        return rows


def _size(look: Look, metric_index: int, arm_index: int) -> float:
    moments = look.moments(metric_index, arm_index)
    return abs(moments.denominator) if moments else look.users(arm_index)
