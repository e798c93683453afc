"""The rows of the tables that only golden sets have. Field names are the published column names."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class Dated:
    experiment: str
    as_of: date


@dataclass(frozen=True)
class ArmResult(Dated):
    arm: str
    variant_digest: str | None
    cases: int
    trials: int
    errors: int
    unscored: int
    flaky_cases: int
    pass_rate: float | None
    pass_ci_low: float | None
    pass_ci_high: float | None
    mean_score: float | None
    latency_ms: float | None
    cost_per_trial: float | None
    tokens_per_trial: float | None
    tool_error_rate: float | None


@dataclass(frozen=True)
class PassHat(Dated):
    arm: str
    k: int
    cases: int
    pass_hat_k: float


@dataclass(frozen=True)
class Winner(Dated):
    winner: str | None
    runner_up: str
    margin: float
    ci_low: float | None
    ci_high: float | None
    is_supported: bool
    statement: str


@dataclass(frozen=True)
class CaseResult(Dated):
    arm: str
    case_id: str
    trials: int
    scored: int
    passes: int
    errors: int
    violations: int
    mean_score: float | None
    is_flaky: bool
    input: str | None
    expected_output: str | None
    output: str | None
    rationale: str | None


@dataclass(frozen=True)
class ContractResult(Dated):
    arm: str
    contract: str
    severity: str
    trials: int
    violations: int
    unchecked: int
    example_case: str | None


@dataclass(frozen=True)
class GraderResult(Dated):
    grader: str
    arm: str | None
    trials: int
    errors: int
    agreement: float | None
    kappa: float | None
    pass_agreement: float | None
    pass_kappa: float | None
    bias: float | None
    bias_ci_low: float | None
    bias_ci_high: float | None


@dataclass(frozen=True)
class RunMix(Dated):
    arm: str
    stand_in: str
    share_run: float
    recommended_share: float | None
    expected_saving: float | None
    statement: str


@dataclass(frozen=True)
class CoverageResult(Dated):
    dimension: str
    covered: int
    total: float | None
    share: float | None
    detail: str


@dataclass(frozen=True)
class CoverageGap(Dated):
    dimension: str
    item: str
    production_share: float | None


@dataclass(frozen=True)
class BehaviourShift(Dated):
    baseline: str
    candidate: str
    baseline_traces: int
    candidate_traces: int
    p_value: float
    is_shifted: bool
    feature: str
    baseline_mean: float
    candidate_mean: float
    feature_p_value: float


@dataclass(frozen=True)
class FunnelStage(Dated):
    stage: str
    requests: int
    detail: str
