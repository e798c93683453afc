"""The rows of the tables that explain a decision. Field names are the published column names."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from liftgate.design.metrics import Limit, display_unit
from liftgate.design.project import Design


@dataclass(frozen=True)
class MetricDefinition:
    """One row per experiment and metric, as its design defines it."""

    experiment: str
    """The experiment: its design file's name."""
    metric: str
    """The metric's name in the design."""
    role: str
    """primary, guardrail or secondary."""
    definition: str
    """What is counted."""
    unit: str
    """share (of 1), ms or number."""
    better: str
    """higher or lower."""
    absolute_limit: float | None
    """The most that a guardrail may worsen, in its unit."""
    relative_limit: float | None
    """The most that a guardrail may worsen, as a share of the control's value."""
    symbol: str | None = None
    """What follows its numbers: the design's `symbol`, or USD for a cost."""
    description: str | None = None
    """As in the design."""

    @property
    def display_unit(self) -> str:
        return display_unit(self.unit, self.symbol)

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
        role, words = design.role(name), (metric.symbol, metric.description)
        yield MetricDefinition(experiment, name, role, metric.definition, metric.unit, better, *limits, *words)


@dataclass(frozen=True)
class Effect:
    """A treatment against the control in a part of the data."""

    experiment: str
    """The experiment: its design file's name."""
    as_of: date
    """The last day that this row sees, in the design's zone. Offline, the newest trial's."""
    arm: str
    """The treatment arm that is compared with the control."""
    metric: str
    """The metric's name in the design."""
    control_units: int
    """Users of the control in this part of the data."""
    treatment_units: int
    """Users of this arm in this part of the data."""
    control_value: float | None
    """The metric in the control, before CUPED."""
    treatment_value: float | None
    """The metric in this arm, before CUPED."""
    diff: float | None
    """Treatment minus control, without CUPED."""
    se: float | None
    """Standard error of diff, clustered by user."""
    ci_low: float | None
    """Lower bound of the interval of diff, which allows for there being one for each day."""
    ci_high: float | None
    """Upper bound of that interval."""


@dataclass(frozen=True)
class DayEffect(Effect):
    """One row per experiment, treatment arm, ratio metric and day, from that day's sessions alone. Exploratory."""

    day: date
    """The day on which the sessions started."""


@dataclass(frozen=True)
class AgeEffect(Effect):
    """One row per experiment, treatment arm, ratio metric and number of days since the first exposure. Exploratory."""

    days_since_exposure: int
    """From the day of the user's first exposure to the session's, up to 27."""


@dataclass(frozen=True)
class OverallResult(Effect):
    """One row per test with a trigger, treatment arm and deciding metric, over all users, at the newest day."""

    diff: float | None
    """Treatment minus control, after CUPED."""
    ci_low: float | None
    """Lower bound of the interval of diff, at the level of the triggered result's."""


@dataclass(frozen=True)
class PhaseResult(Effect):
    """One row per ramp, phase, treatment arm and metric, from that phase alone, at the newest day. Exploratory."""

    diff: float | None
    """Treatment minus control, after CUPED."""
    ci_low: float | None
    """Lower bound of the interval of diff, at the level of the pooled result's."""
    phase: int
    """The first is 1."""
    first_day: date
    """The day on which the phase began."""
    share: float
    """The share of users that the phase gives this arm."""


@dataclass(frozen=True)
class JudgeResult:
    """One row per live test, metric whose judge is corrected, and arm, at the newest day."""

    experiment: str
    """The experiment: its design file's name."""
    as_of: date
    """The last day that this row sees, in the design's zone."""
    arm: str
    """The arm, which may be the control."""
    metric: str
    """The metric's name in the design."""
    grader: str
    """The judge."""
    trusted_grader: str
    """The grader that corrects it."""
    judged_turns: int
    """Turns that count and have a score from the judge."""
    labelled_turns: int
    """Those that also have a trusted score."""
    judge_value: float
    """The judge's own mean score, uncorrected."""
    agreement: float | None
    """The share of the labelled turns whose two scores are under 0.5 apart."""
    bias: float | None
    """How much higher the judge scores a labelled turn than the trusted grader does. Null with under 10 labels."""
    bias_low: float | None
    """Lower bound of its 95% interval."""
    bias_high: float | None
    """Upper bound of that interval."""
    labels_needed: int | None
    """More labels, in this arm and the control together, that would give a verdict if the estimate stayed. Null for
    the control, and when labels alone would not."""


@dataclass(frozen=True)
class SegmentResult(Effect):
    """One row per experiment, treatment arm, metric and value of a dimension, at the newest day. Exploratory."""

    diff: float | None
    """Treatment minus control, after CUPED."""
    ci_low: float | None
    """Lower bound of the interval of diff, which allows for the daily looks and, for the primary, the arms."""
    dimension: str
    """The column of the first exposure, or the field of the cases."""
    segment: str
    """Its value: (none) for null, and (other) for the rarest ones together."""
    p_value: float | None
    """Two-sided p-value of diff against 0, as if this were the only look and arm. Read the interval."""
    q_value: float | None
    """The false discovery rate at which an exploratory result stands out, allowing for the daily looks."""
    heterogeneity_q: float | None
    """The false discovery rate at which this dimension's segments differ in their effect."""
    verdict: str
    """better, worse or inconclusive, after the correction."""
    exploratory: bool
    """Whether this result decides nothing, and is corrected for false discoveries."""
    note: str | None
    """Why a figure is null, or what to know when reading it."""


@dataclass(frozen=True)
class DayEnrolment:
    """One row per experiment, day with new users, and arm."""

    experiment: str
    """The experiment: its design file's name."""
    day: date
    """The day of the first exposure."""
    arm: str
    """The arm, which may be the control."""
    users: int
    """Users first exposed on that day."""
    planned_share: float
    """The share of users that the design gives this arm."""


@dataclass(frozen=True)
class ModelVersion:
    """One row per experiment, day, arm and model version, over the sessions that count."""

    experiment: str
    """The experiment: its design file's name."""
    day: date
    """The day on which the sessions started."""
    arm: str
    """The arm, which may be the control."""
    model_version: str | None
    """As logged. Null for calls that name none."""
    calls: int
    """Model calls of those sessions."""


@dataclass(frozen=True)
class UsedPrice:
    """One row per experiment and model whose price in liftgate.yaml its costs rest on."""

    experiment: str
    """The experiment: its design file's name."""
    model_version: str | None
    """As logged. Null for calls that name none."""
    first_day: date
    """The first day, in UTC, whose price matters."""
    last_day: date
    """The last such day."""
    most_input_tokens: int
    """The longest input that was priced."""


@dataclass(frozen=True)
class RowFate:
    """One row per live test, log, arm and fate, from `start` through the newest day. Each logged row has one fate."""

    experiment: str
    """The experiment: its design file's name."""
    log: str
    """The exposures, or a log that one of the design's metrics reads."""
    arm: str | None
    """The arm, which may be the control. Null where it cannot be told."""
    fate: str
    """What became of the rows, such as counted, repeat or after_window. docs/checks.md defines each."""
    row_count: int
    """The number of rows."""
    example: str | None
    """The time of the first such row, or why an unusable one cannot be read."""
    causes: str | None = None
    """For unusable and excluded rows: a JSON object with the number of rows for each cause."""


@dataclass(frozen=True)
class TestedArm:
    """One row per experiment and arm, which ties its decision to a version of a variant."""

    experiment: str
    """The experiment: its design file's name."""
    arm: str
    """The arm, which may be the control."""
    has_results: bool
    """Whether the arm has trials, or its live test has users."""
    variant_digest: str | None
    """The digest on the trials that count. Null for a live test."""


@dataclass(frozen=True)
class RecordedRelation:
    """One row per live test, arm and relation, about turns whose recorded inputs are alike. It decides nothing."""

    experiment: str
    """The experiment: its design file's name."""
    as_of: date
    """The last day that this row sees, in the design's zone."""
    arm: str
    """The arm that served the turns, which may be the control."""
    relation: str
    """permutation, perturbation, or repeat for equal inputs, which shows how often answers differ anyway."""
    transcripts: int
    """The arm's turns whose transcript has an input and an output."""
    compared: int
    """Those that were compared: all, or a random sample when they are many."""
    pairs: int
    """Pairs of these whose inputs are related in this way."""
    broken_pairs: int
    """Those whose answers have different words."""
