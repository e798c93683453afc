"""The rows of the tables that explain a decision. Field names are the published column names."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from liftgate.design.metrics import Limit
from liftgate.design.project import Design


@dataclass(frozen=True)
class MetricDefinition:
    experiment: str
    metric: str
    role: str
    definition: str
    unit: str
    better: str
    absolute_limit: float | None
    relative_limit: float | None

    @property
    def worse_sign(self) -> int:
        return -1 if self.better == "higher" else 1

    @property
    def limit(self) -> Limit | None:
        if self.absolute_limit is None and self.relative_limit is None:
            return None
        return Limit(absolute=self.absolute_limit, relative=self.relative_limit)


def definitions(experiment: str, design: Design) -> Iterator[MetricDefinition]:
    for name, metric in design.metrics.items():
        limits = (limit.absolute, limit.relative) if (limit := design.guardrails.get(name)) else (None, None)
        better = "lower" if metric.worse_sign > 0 else "higher"
        yield MetricDefinition(experiment, name, design.role(name), metric.definition, metric.unit, better, *limits)


@dataclass(frozen=True)
class Effect:
    """A treatment against the control in a part of the data."""

    experiment: str
    as_of: date
    arm: str
    metric: str
    control_units: int
    treatment_units: int
    control_value: float | None
    treatment_value: float | None
    diff: float | None
    se: float | None
    ci_low: float | None
    ci_high: float | None


@dataclass(frozen=True)
class DayEffect(Effect):
    day: date


@dataclass(frozen=True)
class AgeEffect(Effect):
    days_since_exposure: int


@dataclass(frozen=True)
class SegmentResult(Effect):
    dimension: str
    segment: str
    p_value: float | None
    q_value: float | None
    heterogeneity_q: float | None
    verdict: str
    exploratory: bool
    note: str | None


@dataclass(frozen=True)
class DayEnrolment:
    experiment: str
    day: date
    arm: str
    users: int
    planned_share: float


@dataclass(frozen=True)
class ModelVersion:
    experiment: str
    day: date
    arm: str
    model_version: str | None
    calls: int
