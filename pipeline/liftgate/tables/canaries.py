"""The rows of the table that only canaries have. Field names are the published column names."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class CanaryLook:
    """One row per canary, look and guardrail. Its figures are those of the step so far."""

    experiment: str
    """The experiment: its design file's name."""
    looked_at: datetime
    """The time up to which the look reads, in UTC."""
    step: int
    """The step. The first is 1."""
    share: float
    """The share of users that get the treatment in that step."""
    decision: str
    """The decision at this look."""
    control_units: int
    """Units in the control with a session that counts."""
    treatment_units: int
    """Units in the treatment with a session that counts."""
    metric: str
    """The guardrail."""
    control_value: float | None
    """The metric in the control."""
    treatment_value: float | None
    """The metric in the treatment."""
    diff: float | None
    """Treatment minus control."""
    ci_low: float | None
    """Lower bound of diff, which stays valid however often it is read."""
    ci_high: float | None
    """Upper bound of diff, which does too."""
    verdict: str
    """fail when it shows harm, pass when it is within its limit, and otherwise inconclusive."""
