"""The published tables whose rows Python makes, by the type of their rows."""

from dataclasses import dataclass
from datetime import date

from liftgate.decide.readiness import VariantEvidence, VariantStatus
from liftgate.logs.evaluations import EvalRun, MutantResult, RelationResult
from liftgate.logs.records import DecisionRecord, DesignRecord
from liftgate.logs.versions import Proposal, VariantEvent, Version
from liftgate.tables import golden_sets as rows
from liftgate.tables.details import AgeEffect, DayEffect, DayEnrolment, MetricDefinition, ModelVersion, SegmentResult
from liftgate.tables.results import Decision, HealthCheck, MetricResult, ProductionCheck


@dataclass(frozen=True)
class ExperimentRow:
    experiment: str
    kind: str | None = None
    hypothesis: str | None = None
    control: str | None = None
    start_day: date | None = None
    end_day: date | None = None
    final_day: date | None = None
    registered: str | None = None
    problem: str | None = None
    basis: str | None = None


# Those that come from a design's analysis, and are kept while the design cannot be read.
RESULT_TABLES: dict[type, str] = {
    Decision: "decisions",
    MetricResult: "metric_results",
    HealthCheck: "health_checks",
    MetricDefinition: "metrics",
    SegmentResult: "segment_results",
    DayEffect: "effects_by_day",
    AgeEffect: "effects_since_exposure",
    DayEnrolment: "enrolments",
    ModelVersion: "model_versions",
    rows.ArmResult: "arm_results",
    rows.PassHat: "pass_hat_k",
    rows.Winner: "winners",
    rows.CaseResult: "case_results",
    rows.ContractResult: "contract_results",
    rows.GraderResult: "grader_results",
    rows.FunnelStage: "shadow_funnel",
    rows.RunMix: "run_mixes",
    rows.CoverageResult: "coverage",
    rows.CoverageGap: "coverage_gaps",
    rows.BehaviourShift: "behaviour_shifts",
}
TABLES = RESULT_TABLES | {
    ExperimentRow: "experiments",
    ProductionCheck: "production_checks",
    DecisionRecord: "decision_history",
    DesignRecord: "design_history",
    EvalRun: "eval_runs",
    MutantResult: "mutation_results",
    RelationResult: "relation_results",
    VariantEvent: "variant_history",
    Version: "variants",
    Proposal: "proposals",
    VariantStatus: "variant_status",
    VariantEvidence: "variant_evidence",
}
