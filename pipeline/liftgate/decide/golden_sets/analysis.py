"""A golden set's evidence in; its health checks, estimates and decisions out, dated by its newest trial."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property

from liftgate.decide.analysis import Analysis, analyse
from liftgate.decide.behaviour import shift_rows
from liftgate.decide.estimates import Test
from liftgate.decide.fingerprints import Difference, compare_traces
from liftgate.decide.golden_sets import conflicts, health, premises, scorecards  # noqa: F401 (they register checks)
from liftgate.decide.golden_sets.attempts import attempt_number
from liftgate.decide.golden_sets.case_comparisons import case_comparisons
from liftgate.decide.golden_sets.coverage import coverage
from liftgate.decide.golden_sets.draws import EARLY_SHARE, replay
from liftgate.decide.golden_sets.evidence import GoldenSetEvidence
from liftgate.decide.golden_sets.graders import grader_results
from liftgate.decide.golden_sets.grades import further_graders
from liftgate.decide.golden_sets.judging import golden_set_tests, hard_contracts
from liftgate.decide.golden_sets.reasons import attempt_sentences, reason, unguarded_losses
from liftgate.decide.golden_sets.regressions import must_pass, regressions, summary
from liftgate.decide.golden_sets.segments import segment_results
from liftgate.decide.golden_sets.values import GoldenSetValues
from liftgate.decide.registration import design_changed
from liftgate.decide.rule import Ruling
from liftgate.decide.wording import counted
from liftgate.design.calendar import day_of
from liftgate.design.contracts import HARD_CONTRACTS
from liftgate.design.offline import MIN_PASS_RATE, MUST_PASS
from liftgate.design.plan import GoldenSet
from liftgate.errors import LiftgateError
from liftgate.logs.evaluations import EvalRun
from liftgate.logs.records import DesignRecord
from liftgate.tables.details import MetricDefinition, SegmentResult, definitions
from liftgate.tables.golden_sets import Dated, Regression, Winner
from liftgate.tables.results import Decision, HealthCheck, MetricResult


class OfflineAnalysis:
    """The health checks ask for its attributes by name."""

    nouns = "case", "family"

    def __init__(
        self,
        golden_set: GoldenSet,
        evidence: GoldenSetEvidence,
        history: Sequence[DesignRecord],
        runs: Sequence[EvalRun] = (),
        setting_changes: Sequence[str] = (),
    ) -> None:
        if evidence.problem:
            raise LiftgateError(evidence.problem)
        evidence = replace(evidence, attempt=attempt_number(golden_set.design, evidence.attempts, evidence.decisions))
        self.name, self.cases, self.digests = golden_set.name, golden_set.cases or {}, golden_set.digests
        self.design = golden_set.design.with_logged_graders(further_graders(golden_set.design, evidence))
        self.edited, self.evidence = golden_set.edited, evidence
        self.golden_set = GoldenSetValues(self.design, evidence)
        self.changed = design_changed(self.name, self.design, history, setting_changes)
        newest_us = max((sums.newest_us for cases in evidence.arms for sums in cases.values()), default=0)
        self.key = Dated(golden_set.name, day_of(newest_us))
        self.has_trials = any(evidence.arms)
        self.is_sequential = self.design.analysis == "sequential" and any(evidence.draws)
        last = next((run for run in reversed(runs) if run.experiment == golden_set.name), None)
        # Trials that came some other way after a failed run supersede it.
        is_open = last and (last.status == "running" or (last.status == "failed" and last.ended_us >= newest_us))
        self.unfinished = last if is_open else None
        self.waiting = f"The evaluation has not finished: {self.unfinished.detail}" if self.unfinished else ""
        """Why there is no final answer yet, if there is none."""
        self.look_count = 1

    @cached_property
    def units(self) -> dict[str, GoldenSetValues]:
        """What each treatment is judged on: the cases, or the draws up to its stop."""
        return {arm: self._units(self.evidence, arm) for arm in self.design.treatments}

    def _units(self, evidence: GoldenSetEvidence, arm: str) -> GoldenSetValues:
        if not self.is_sequential:
            return GoldenSetValues(self.design, evidence)
        drawn, is_settled = replay(self.design, evidence, arm)
        if is_settled or self.waiting or not self.cases or self.cases.keys() - drawn.draws.keys():
            return drawn
        return GoldenSetValues(self.design, evidence, 1 - EARLY_SHARE)

    @cached_property
    def rates(self) -> GoldenSetValues:
        return max(self.units.values(), key=lambda values: len(values.own(self.design.control)))

    @cached_property
    def differences(self) -> dict[str, Difference]:
        baseline, *others = (self.evidence.traces.get(index, []) for index in range(len(self.design.arms)))
        found = {
            arm: compare_traces(baseline, traces) for arm, traces in zip(self.design.arms[1:], others, strict=True)
        }
        return {arm: difference for arm, difference in found.items() if difference}

    @property
    def as_of(self) -> date:
        return self.key.as_of

    @cached_property
    def analysis(self) -> Analysis:
        return analyse(self)

    @property
    def health_checks(self) -> list[HealthCheck]:
        return self.analysis.checks if self.has_trials else []

    @property
    def metric_results(self) -> list[MetricResult]:
        return self.analysis.metrics if self.has_trials else []

    def deciding_tests(self, evidence: GoldenSetEvidence, arm: str) -> Iterator[Test]:
        return golden_set_tests(self._units(evidence, arm), arm, deciding_only=True, looks=self.look_count)

    @property
    def is_valid(self) -> bool:
        return self.has_trials and self.analysis.is_valid

    @cached_property
    def tests(self) -> list[Test]:
        return [
            test for arm, units in self.units.items() for test in golden_set_tests(units, arm, looks=self.look_count)
        ]

    def rules(self) -> Iterator[MetricResult]:
        for rule, is_set in ((hard_contracts, self.design.hard_contracts), (must_pass, self.design.must_pass)):
            if is_set:
                yield from (rule(self.key, self.golden_set, arm) for arm in self.design.treatments)

    @cached_property
    def segment_results(self) -> list[SegmentResult]:
        return list(segment_results(self.key, self.golden_set)) if self.is_valid else []

    @cached_property
    def regressions(self) -> list[Regression]:
        return [row for arm in self.design.treatments for row in regressions(self.key, self.golden_set, arm)]

    @cached_property
    def winner(self) -> Winner | None:
        rejected = {arm for arm in self.design.treatments if self.ruling(arm).decision == "reject"}
        return scorecards.winner(self.key, self.rates, rejected) if self.is_valid else None

    def ruling(self, arm: str) -> Ruling:
        return self.analysis.ruling(arm, may_ship=not self.waiting, is_final=not self.waiting)

    @cached_property
    def decisions(self) -> list[Decision]:
        design, rows = self.design, []
        for arm, values in self.units.items() if self.has_trials else ():
            ruling, paired = self.ruling(arm), values.widest(design.control).keys() & values.widest(arm).keys()
            count = values.unit_count(paired)
            tests = {test.metric: test for test in self.tests if test.arm == arm} if self.is_valid else {}
            unit = self.nouns[0] if count == len(paired) else "family" if design.family else self.nouns[1]
            attempt = self.evidence.attempt
            segments = [segment for segment in self.segment_results if segment.arm == arm]
            caveats = [*unguarded_losses(design, ruling, segments), *self._caveats()]
            said = reason(ruling, design, arm, tests, (count, unit), waiting=self.waiting, caveats=caveats)
            if self.is_valid:
                if count < len(paired):
                    said.caveats.append(f"Its {counted(len(paired), self.nouns[0])} count as {counted(count, unit)}.")
                if self.cases and len(paired) < len(self.cases) and self.is_sequential:
                    said.caveats.append(f"This rests on {len(paired):,} of the {counted(len(self.cases), 'case')}.")
                worse = [row for row in self.regressions if row.arm == arm and row.is_deciding]
                if design.kind == "offline" and (found := summary(worse)):
                    part = said.caveats if ruling.decision == "ship" else said.cause
                    part.append(f"The cases that got worse are {found}.")
                said.caveats += attempt_sentences(design, attempt)
            units = count if arm != design.control else 0, count
            row = ruling.row((self.name, design.kind, self.key.as_of, arm), said, None, units, design)
            rows.append(replace(row, attempt=attempt, unit=unit))
        return rows

    def _caveats(self) -> list[str]:
        """What a reader should know before acting, besides the metrics."""
        return []

    def details(self, text_from: date) -> Iterator[object]:
        """The text of trials before `text_from` is past its retention."""
        yield from self._definitions()
        if not self.has_trials:
            return
        key, values = self.key, self.golden_set
        yield from scorecards.case_results(key, values, self.cases, text_from)
        yield from case_comparisons(key, values, self.cases, text_from)
        yield from scorecards.contract_results(key, values)
        yield from grader_results(key, values)
        yield from coverage(key, self.design, self.evidence)
        for arm, difference in self.differences.items():
            yield from shift_rows(key, self.design.control, arm, difference, self.design.alpha / len(self.differences))
        if self.is_valid:
            for arm in self.design.logged_arms:
                yield scorecards.arm_result(key, values, self.rates, arm)
                yield from scorecards.pass_hats(key, values, arm)
            yield from self.regressions
            yield from self.segment_results
            yield from filter(None, [self.winner])
            yield from scorecards.run_mixes(key, values)

    def _definitions(self) -> Iterator[MetricDefinition]:
        design = self.design
        if len(design.arms) > 1:
            yield from definitions(self.name, design)
        if design.min_pass_rate:
            text = "pass_rate, compared with the design's minimum in place of a control"
            yield MetricDefinition(self.name, MIN_PASS_RATE, "guardrail", text, "share", "higher", 0, None)
        if design.must_pass:
            text = f"the share of the cases with {design.must_pass} that pass, none of which may break"
            yield MetricDefinition(self.name, MUST_PASS, "guardrail", text, "share", "higher", None, None)
        if design.hard_contracts:
            text = "the share of trials that break a hard contract, which must be 0"
            yield MetricDefinition(self.name, HARD_CONTRACTS, "guardrail", text, "share", "lower", None, None)
