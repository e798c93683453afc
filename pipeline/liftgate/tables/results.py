"""The rows of the result tables. Field names are the published column names."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, TypeVar

Status = Literal["pass", "warn", "hold", "fail"]
HARMS, CLEARS = frozenset({"worse", "fail"}), frozenset({"better", "pass"})
"""The verdicts on a deciding metric that reject an arm, and those that let it ship."""
NOT_CHECKED = "Not checked"
PRODUCTION = "(production)"
"""Stands as the experiment of findings about all live traffic."""


@dataclass(frozen=True)
class Finding:
    """What one health check found. The detail says what to do unless it passes."""

    status: Status
    value: float | None
    detail: str


def not_checked(why: str) -> Finding:
    return Finding("pass", None, f"{NOT_CHECKED}: {why}")


@dataclass(frozen=True)
class HealthCheck:
    experiment: str
    as_of: date
    check_name: str
    status: str
    value: float | None
    detail: str

    @property
    def is_blocking(self) -> bool:
        return self.status in ("hold", "fail")

    @property
    def was_checked(self) -> bool:
        return not self.detail.startswith(NOT_CHECKED)


@dataclass(frozen=True)
class ProductionCheck(HealthCheck):
    """About all live traffic. It holds no experiment."""


@dataclass(frozen=True)
class MetricResult:
    experiment: str
    as_of: date
    arm: str
    metric: str
    role: str
    control_value: float | None
    treatment_value: float | None
    raw_diff: float | None = None
    raw_se: float | None = None
    diff: float | None = None
    se: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    lift: float | None = None
    lift_ci_low: float | None = None
    lift_ci_high: float | None = None
    verdict: str = "inconclusive"
    note: str | None = None
    exploratory: bool = False
    q_value: float | None = None


@dataclass(frozen=True)
class Decision:
    experiment: str
    kind: str
    as_of: date
    arm: str
    decision: str
    reason: str
    cutoff: date | None
    control_units: int
    treatment_units: int
    primary_metric: str | None
    diff: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float | None


Row = TypeVar("Row", Decision, HealthCheck)


def newest(rows: Sequence[Row]) -> list[Row]:
    """Each experiment's rows of its last day, from rows in order of day."""
    last_days = {row.experiment: row.as_of for row in rows}
    return [row for row in rows if row.as_of == last_days[row.experiment]]
