"""The rows of the result tables. Field names are the published column names."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, get_args

Status = Literal["skipped", "pass", "warn", "hold", "fail"]
STATUSES: tuple[str, ...] = get_args(Status)
"""The gravest last."""
HARMS, CLEARS = frozenset({"worse", "fail"}), frozenset({"better", "pass"})
"""The verdicts on a deciding metric that reject an arm, and those that let it ship."""


@dataclass(frozen=True)
class Finding:
    """What one health check found. The detail says what to do unless it passes."""

    status: Status
    value: float | None
    detail: str
    accepted_because: str | None = None


def skipped(why: str) -> Finding:
    return Finding("skipped", None, f"Not checked: {why}")


@dataclass(frozen=True)
class HealthCheck:
    """One row per experiment, day and health check."""

    experiment: str
    """The experiment: its design file's name."""
    as_of: date
    """The last day that this row sees, in the design's zone. Offline, the newest trial's."""
    check_name: str
    """The check."""
    status: str
    """pass, warn, hold (nothing ships), fail (the test is invalid), or skipped when the check did not apply."""
    value: float | None
    """The check's figure, where it has one: p for a test, days for log_gaps, else a share."""
    detail: str
    """What was found, and what to do about it."""
    was_checked: bool = True
    """Whether the status is any but skipped."""
    accepted_because: str | None = None
    """The design's reason under `accept`, if that turned a hold or a failure into this warning."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "was_checked", self.status != "skipped")

    @property
    def needs_attention(self) -> bool:
        return self.status not in ("skipped", "pass")

    @property
    def is_blocking(self) -> bool:
        return self.status in ("hold", "fail")


@dataclass(frozen=True)
class ProductionCheck(HealthCheck):
    """One row per check on all live traffic, at its newest day.

    About all live traffic. It holds no experiment.
    """

    experiment: str
    """Always (production)."""
    since: date | None = None
    """The first day of a metric's alert."""


@dataclass(frozen=True)
class MetricResult:
    """One row per experiment, day, treatment arm and metric. A day on which the test is invalid has none."""

    experiment: str
    """The experiment: its design file's name."""
    as_of: date
    """The last day that this row sees, in the design's zone. Offline, the newest trial's."""
    arm: str
    """The treatment arm that is compared with the control."""
    metric: str
    """The metric's name in the design."""
    role: str
    """primary, guardrail or secondary."""
    control_value: float | None
    """The metric in the control, before CUPED."""
    treatment_value: float | None
    """The metric in this arm, before CUPED."""
    raw_diff: float | None = None
    """Treatment minus control, before CUPED."""
    raw_se: float | None = None
    """Standard error of raw_diff, clustered by user."""
    diff: float | None = None
    """Treatment minus control, after CUPED."""
    se: float | None = None
    """Standard error of diff, clustered by user."""
    ci_low: float | None = None
    """Lower bound of the interval of diff, which allows for the daily looks and, for the primary, the arms."""
    ci_high: float | None = None
    """Upper bound of that interval."""
    p_value: float | None = None
    """Two-sided p-value of diff against 0, as if this were the only look and arm. Read the interval."""
    lift: float | None = None
    """diff over the absolute control value. Null when that is 0."""
    lift_ci_low: float | None = None
    """Lower bound of the interval of lift."""
    lift_ci_high: float | None = None
    """Upper bound of the interval of lift."""
    verdict: str = "inconclusive"
    """pass, fail or inconclusive for a guardrail; otherwise better, worse or inconclusive."""
    note: str | None = None
    """Why a figure is null, or what to know when reading it."""
    exploratory: bool = False
    """Whether this result decides nothing, and is corrected for false discoveries."""
    q_value: float | None = None
    """The false discovery rate at which an exploratory result stands out, allowing for the daily looks."""


@dataclass(frozen=True)
class Decision:
    """One row per experiment, day and treatment arm."""

    experiment: str
    """The experiment: its design file's name."""
    kind: str
    """The design's kind."""
    as_of: date
    """The last day that this row sees, in the design's zone. Offline, the newest trial's."""
    arm: str
    """The treatment arm that is compared with the control."""
    decision: str
    """ship, reject, collecting, inconclusive or invalid."""
    reason: str
    """The deciding numbers and the next step."""
    cutoff: date | None
    """The last day whose sessions count. Null until a day's sessions have had their whole window."""
    control_units: int
    """Users in the control with a session that counts; or the cases or families that both arms ran."""
    treatment_units: int
    """Users in this arm with a session that counts; or the cases or families that both arms ran."""
    primary_metric: str | None
    """The metric that the following columns estimate. They are null when the test is invalid."""
    diff: float | None
    """Treatment minus control, after CUPED."""
    ci_low: float | None
    """Lower bound of the interval of diff, which allows for the daily looks and, for the primary, the arms."""
    ci_high: float | None
    """Upper bound of that interval."""
    p_value: float | None
    """Two-sided p-value of diff against 0, as if this were the only look and arm. Read the interval."""
    symbol: str | None = None
    """What follows diff and its bounds, such as USD."""
    attempt: int | None = None
    """Of a golden set or a shadow: which attempt on its cases this is."""
    unit: str | None = None
    """Of a golden set or a shadow: what the units are, such as case, family, request or user."""
    display_unit: str | None = None
    """The primary metric's unit: share, number, ms or its symbol. Pages show a change in a share in points."""
    finding: str | None = None
    """The part of the reason that says what decided. Results that an earlier release archived have no parts."""
    cause: str | None = None
    """The part that says why, where that is known."""
    next_step: str | None = None
    """The part that says what to do."""
    caveats: str | None = None
    """The rest of the reason."""
    deciding_metric: str | None = None
    """The metric that rejects the arm, or else one that is still open, or else the primary."""
    deciding_effect: str | None = None
    """Its change and interval, in words."""
