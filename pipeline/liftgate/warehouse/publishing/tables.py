"""The published tables whose rows Python makes, by the type of their rows."""

from dataclasses import dataclass
from datetime import date

from liftgate.decide.details import AgeEffect, DayEffect, DayEnrolment, MetricDefinition, ModelVersion, SegmentResult
from liftgate.decide.results import Decision, HealthCheck, MetricResult
from liftgate.logs.records import DecisionRecord, DesignRecord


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
}
TABLES = RESULT_TABLES | {
    ExperimentRow: "experiments",
    DecisionRecord: "decision_history",
    DesignRecord: "design_history",
}
