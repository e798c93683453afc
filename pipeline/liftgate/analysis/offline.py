"""A suite's evidence in; its health checks, estimates and decisions out, dated by its newest trial."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property

from liftgate.analysis.behaviour import shift_rows
from liftgate.decide.comparisons import noted
from liftgate.decide.details import MetricDefinition
from liftgate.decide.estimates import Test, metric_results
from liftgate.decide.fingerprints import Difference, compare_traces
from liftgate.decide.health.registration import design_changed
from liftgate.decide.results import Decision, HealthCheck, MetricResult
from liftgate.decide.rule import Ruling
from liftgate.decide.suites import health, scorecards
from liftgate.decide.suites.coverage import coverage
from liftgate.decide.suites.evidence import SuiteEvidence
from liftgate.decide.suites.graders import grader_results
from liftgate.decide.suites.reasons import reason
from liftgate.decide.suites.rows import Dated, Winner
from liftgate.decide.suites.values import SuiteValues
from liftgate.decide.wording import counted, listed
from liftgate.design.metrics import Limit
from liftgate.design.offline import HARD_CONTRACTS, MIN_PASS_RATE
from liftgate.design.plan import Suite
from liftgate.logs.records import DesignRecord
from liftgate.stats.comparison import Comparison, Tails
from liftgate.stats.paired import compare_cases, constant

CHECKS = {
    "unscored_trials": "Every trial has a usable score.",
    "unpaired_cases": "Every case ran in every arm.",
    "behaviour_shift": "The arms' traces are alike.",
}


class OfflineAnalysis:
    def __init__(self, suite: Suite, evidence: SuiteEvidence, history: Sequence[DesignRecord]) -> None:
        self.name, self.design, self.cases = suite.name, suite.design, suite.cases or {}
        self.evidence, self.values = evidence, SuiteValues(suite.design, evidence)
        self.history = [record for record in history if record.experiment == suite.name]
        newest_us = max((one.newest_us for cases in evidence.arms for one in cases.values()), default=0)
        self.key = Dated(suite.name, datetime.fromtimestamp(newest_us // 10**6, UTC).date())
        self.has_trials = any(evidence.arms)

    @cached_property
    def differences(self) -> dict[str, Difference]:
        baseline, *others = (self.evidence.traces.get(index, []) for index in range(len(self.design.arms)))
        found = {arm: compare_traces(baseline, own) for arm, own in zip(self.design.arms[1:], others, strict=True)}
        return {arm: difference for arm, difference in found.items() if difference}

    @cached_property
    def health_checks(self) -> list[HealthCheck]:
        if not self.has_trials:
            return []
        findings = {
            "unscored_trials": health.unscored_trials(self.values),
            "unpaired_cases": health.unpaired_cases(self.values, self.cases),
            "join_rate": health.join_rate(self.values),
            "rejected_rows": health.rejected_rows(self.values),
            "behaviour_shift": health.behaviour_shift(self.differences, self.design.alpha),
            "design_changed": design_changed(self.design, self.history),
        }
        return [HealthCheck(self.name, self.key.as_of, name, **vars(one)) for name, one in findings.items()]

    @property
    def is_valid(self) -> bool:
        return self.has_trials and all(check.status != "fail" for check in self.health_checks)

    @cached_property
    def tests(self) -> list[Test]:
        return [test for arm in self.design.treatments for test in self._tests(arm)] if self.is_valid else []

    def _tests(self, arm: str) -> Iterator[Test]:
        design = self.design
        for name, metric in design.metrics.items() if arm != design.control else ():
            comparison, alpha = self.values.compare(name, design.control, arm), design.alpha_of(name)
            limit = design.guardrails.get(name)
            yield Test(arm, name, design.role(name), metric.worse_sign, limit, comparison, alpha, Tails.even(alpha))
        if design.min_pass_rate:
            own = self.values.of("pass_rate", arm)
            comparison = Comparison()
            if own.values:
                comparison = compare_cases(constant(design.min_pass_rate, len(own.values.terms)), own.values)
            comparison, tails = noted(comparison, own.note) if own.note else comparison, Tails.even(design.alpha)
            yield Test(arm, MIN_PASS_RATE, "guardrail", -1, Limit(absolute=0), comparison, design.alpha, tails)

    @cached_property
    def metric_results(self) -> list[MetricResult]:
        results = metric_results(self.name, self.key.as_of, self.tests)
        if self.is_valid and self.design.hard_contracts:
            results += map(self._hard_contracts, self.design.treatments)
        return results

    def _hard_contracts(self, arm: str) -> MetricResult:
        """No statistics: one violation fails."""
        rows = scorecards.contract_results(self.key, self.values)
        own = [row for row in rows if row.arm == arm and row.severity == "hard"]
        verdict, note = "pass", f"No trial of {arm} breaks a hard contract."
        if broken := [row for row in own if row.violations]:
            found = (
                f"{row.contract} in {counted(row.violations, 'trial')} (such as case {row.example_case})"
                for row in broken
            )
            verdict, note = "fail", f"{arm} breaks the hard contract {listed(found)}."
        elif unchecked := [f"{row.contract} on {counted(row.unchecked, 'trial')}" for row in own if row.unchecked]:
            verdict, note = (
                "inconclusive",
                f"The logs lack the calls, cost, latency or output to check {listed(unchecked)}.",
            )
        elif not own:
            verdict, note = "inconclusive", f"{arm} has no trials of its own to check the contracts on."
        arms = [list(self.values.own(one).values()) for one in (self.design.control, arm)]
        shares = [sum(one.hard_violations for one in sums) / max(sum(one.trials for one in sums), 1) for sums in arms]
        key = self.name, self.key.as_of, arm, HARD_CONTRACTS, "guardrail"
        return MetricResult(
            *key, shares[0] if arm != self.design.control else None, shares[1], verdict=verdict, note=note
        )

    @cached_property
    def winner(self) -> Winner | None:
        return scorecards.winner(self.key, self.values) if self.is_valid else None

    def ruling(self, arm: str) -> Ruling:
        return Ruling(
            self.health_checks, [row for row in self.metric_results if row.arm == arm], may_ship=True, is_final=True
        )

    @cached_property
    def decisions(self) -> list[Decision]:
        design, rows = self.design, []
        for arm in design.treatments if self.has_trials else ():
            ruling, cases = (
                self.ruling(arm),
                len(self.values.widest(design.control).keys() & self.values.widest(arm).keys()),
            )
            text = reason(ruling, design, arm, {test.metric: test for test in self.tests if test.arm == arm}, cases)
            units = cases if arm != design.control else 0, cases
            rows.append(ruling.row((self.name, design.kind, self.key.as_of, arm), text, None, units, design.primary))
        return rows

    def details(self) -> Iterator[object]:
        yield from self._definitions()
        if not self.has_trials:
            return
        key, values = self.key, self.values
        yield from scorecards.case_results(key, values, self.cases)
        yield from scorecards.contract_results(key, values)
        yield from grader_results(key, values)
        yield from coverage(key, self.design, self.evidence)
        for arm, difference in self.differences.items():
            yield from shift_rows(key, self.design.control, arm, difference, self.design.alpha / len(self.differences))
        if self.is_valid:
            for arm in self.design.logged_arms:
                yield scorecards.arm_result(key, values, arm)
                yield from scorecards.pass_hats(key, values, arm)
            yield from filter(None, [self.winner])
            yield from scorecards.run_mixes(key, values)

    def _definitions(self) -> Iterator[MetricDefinition]:
        design = self.design
        for name, metric in design.metrics.items() if len(design.arms) > 1 else ():
            limits = (limit.absolute, limit.relative) if (limit := design.guardrails.get(name)) else (None, None)
            better = "lower" if metric.worse_sign > 0 else "higher"
            yield MetricDefinition(self.name, name, design.role(name), metric.definition, metric.unit, better, *limits)
        if design.min_pass_rate:
            text = "pass_rate against the design's minimum, which stands as the control"
            yield MetricDefinition(self.name, MIN_PASS_RATE, "guardrail", text, "share", "higher", 0, None)
        if design.hard_contracts:
            text = "the share of trials that break a hard contract; any fails"
            yield MetricDefinition(self.name, HARD_CONTRACTS, "guardrail", text, "share", "lower", None, None)
