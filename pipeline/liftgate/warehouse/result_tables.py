"""The published tables whose rows Python makes, by the type of their rows."""

import json
from dataclasses import dataclass
from datetime import date

from liftgate.decide.readiness import VariantEvidence, VariantStatus
from liftgate.logs.canaries import CanaryEvent
from liftgate.logs.evaluations import EvalRun, MutantResult, RelationResult
from liftgate.logs.records import DecisionRecord, DesignRecord, SettingRecord
from liftgate.logs.versions import Proposal, VariantEvent, Version
from liftgate.tables import golden_sets as rows
from liftgate.tables.canaries import CanaryLook
from liftgate.tables.case_comparisons import CaseComparison
from liftgate.tables.details import (
    AgeEffect,
    DayEffect,
    DayEnrolment,
    JudgeResult,
    MetricDefinition,
    ModelVersion,
    OverallResult,
    PhaseResult,
    RecordedRelation,
    RowFate,
    SegmentResult,
    TestedArm,
    UsedPrice,
)
from liftgate.tables.drivers import Driver
from liftgate.tables.production import ProductionMetric
from liftgate.tables.results import Decision, HealthCheck, MetricResult, ProductionCheck


@dataclass(frozen=True)
class ExperimentRow:
    """One row per design file."""

    experiment: str
    """The experiment: its design file's name."""
    kind: str | None = None
    """The design's kind."""
    hypothesis: str | None = None
    """As in the design."""
    control: str | None = None
    """The arm that the others are compared with."""
    start_day: date | None = None
    """The design's start."""
    end_day: date | None = None
    """The design's end."""
    final_day: date | None = None
    """The first day on which every session has had its whole window."""
    registered: str | None = None
    """The parts of the design that may not change silently, as JSON."""
    problem: str | None = None
    """Why it could not be read or decided. Its rows in other tables are then an earlier run's."""
    basis: str | None = None
    """Digests of the other keys, settings and files that its decision rests on, as JSON."""
    archived: bool = False
    """Whether its results come from `liftgate archive`, and no longer from the logs."""
    stopped: bool = False
    """Whether the design says that the test was stopped."""
    owner: str | None = None
    """As in the design."""
    tags: str | None = None
    """The design's tags, as a JSON list."""
    is_holdout: bool | None = None
    """Whether a live test measures what has already shipped."""

    @property
    def tag_list(self) -> list[str]:
        return list(json.loads(self.tags or "[]"))


# Those that deciding makes. They are stored between runs, and kept while a design cannot be read.
RESULT_TABLES: dict[type, str] = {
    Decision: "decisions",
    MetricResult: "metric_results",
    HealthCheck: "health_checks",
    MetricDefinition: "metrics",
    SegmentResult: "segment_results",
    Driver: "drivers",
    OverallResult: "overall_results",
    PhaseResult: "phase_results",
    JudgeResult: "judge_results",
    DayEffect: "effects_by_day",
    AgeEffect: "effects_since_exposure",
    DayEnrolment: "enrolments",
    ModelVersion: "model_versions",
    UsedPrice: "used_prices",
    RowFate: "row_fates",
    RecordedRelation: "recorded_relations",
    rows.ArmResult: "arm_results",
    rows.PassHat: "pass_hat_k",
    rows.Winner: "winners",
    rows.CaseResult: "case_results",
    CaseComparison: "case_comparisons",
    rows.Regression: "regressions",
    rows.ContractResult: "contract_results",
    rows.GraderResult: "grader_results",
    rows.FunnelStage: "shadow_funnel",
    rows.RunMix: "run_mixes",
    rows.CoverageResult: "coverage",
    rows.CoverageGap: "coverage_gaps",
    rows.BehaviourShift: "behaviour_shifts",
    CanaryLook: "canary_looks",
    TestedArm: "tested_arms",
    ProductionCheck: "production_checks",
    ProductionMetric: "production_metrics",
}
TABLES = RESULT_TABLES | {
    ExperimentRow: "experiments",
    DecisionRecord: "decision_history",
    DesignRecord: "design_history",
    SettingRecord: "setting_history",
    CanaryEvent: "canary_events",
    EvalRun: "eval_runs",
    MutantResult: "mutation_results",
    RelationResult: "relation_results",
    VariantEvent: "variant_history",
    Version: "variants",
    Proposal: "proposals",
    VariantStatus: "variant_status",
    VariantEvidence: "variant_evidence",
}
