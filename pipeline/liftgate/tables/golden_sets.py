"""The rows of the tables that only golden sets have. Field names are the published column names."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class Dated:
    experiment: str
    """The experiment: its design file's name."""
    as_of: date
    """The day of the newest trial, in UTC."""


@dataclass(frozen=True)
class ArmResult(Dated):
    """One row per experiment and arm, over all its cases, each case weighing the same."""

    arm: str
    """The arm, which may be the baseline."""
    variant_digest: str | None
    """The newest digest on the arm's trials, whose trials alone count."""
    cases: int
    """Cases with a trial."""
    trials: int
    """Trials that count."""
    errors: int
    """Trials that failed or timed out, which score 0."""
    unscored: int
    """Trials without a usable score, which are left out of the rates."""
    flaky_cases: int
    """Cases that both passed and failed."""
    pass_rate: float | None
    """The share of trials that reach pass_score."""
    pass_ci_low: float | None
    """Lower bound of its interval, which allows for repeated trials."""
    pass_ci_high: float | None
    """Upper bound of that interval."""
    mean_score: float | None
    """The score, from 0 to 1."""
    latency_ms: float | None
    """A trial's mean latency."""
    cost_per_trial: float | None
    """In USD. Null when it is not known."""
    tokens_per_trial: float | None
    """Input and output tokens. Null when they are not known."""
    tool_error_rate: float | None
    """The share of tool calls that failed."""


@dataclass(frozen=True)
class PassHat(Dated):
    """One row per experiment, arm and k up to 20."""

    arm: str
    """The arm, which may be the baseline."""
    k: int
    """A number of trials."""
    cases: int
    """Cases with at least k scored trials."""
    pass_hat_k: float
    """The chance that k trials of one of those cases all pass."""


@dataclass(frozen=True)
class Winner(Dated):
    """One row per experiment of several arms."""

    winner: str | None
    """The arm with the highest mean score. Null for a tie."""
    runner_up: str
    """The next arm."""
    margin: float
    """The winner's mean score less the runner-up's."""
    ci_low: float | None
    """Lower bound of the margin, which allows for every pair of arms."""
    ci_high: float | None
    """Upper bound of the margin."""
    is_supported: bool
    """Whether the winner is clearly above every other arm."""
    statement: str
    """The same in words."""


@dataclass(frozen=True)
class CaseResult(Dated):
    """One row per experiment, arm and case. Texts are of the trial nearest the mean score, cut to 2,000 characters."""

    arm: str
    """The arm, which may be the baseline."""
    case_id: str
    """The case."""
    trials: int
    """Trials that count."""
    scored: int
    """Trials with a score, the failed ones included."""
    passes: int
    """Trials that reach pass_score."""
    errors: int
    """Trials that failed or timed out, which score 0."""
    violations: int
    """Trials that break a hard contract, plus those that break a soft one."""
    mean_score: float | None
    """From 0 to 1, as the grader gave it."""
    is_flaky: bool
    """Whether it both passed and failed."""
    input: str | None
    """The case's input."""
    expected_output: str | None
    """The case's expected output."""
    output: str | None
    """The agent's answer."""
    rationale: str | None
    """The grader's reason, or the status of a failed trial."""


@dataclass(frozen=True)
class Regression(Dated):
    """One row per candidate, grader and case on which it passes less often than the baseline."""

    arm: str
    """The candidate."""
    case_id: str
    """The case."""
    grader: str | None
    """The grader. Null for the plain scores."""
    control_passes: int
    """The baseline's trials that pass. All four counts include the reruns."""
    control_scored: int
    """The baseline's trials with a score."""
    treatment_passes: int
    """The candidate's trials that pass."""
    treatment_scored: int
    """The candidate's trials with a score."""
    must_pass: bool
    """Whether the case meets the design's must_pass."""
    status: str | None = None
    """reproducible, flaky, or unconfirmed when there are too few trials to tell."""
    is_deciding: bool | None = None
    """Whether `eval` reruns cases for this grader, and a reproducible loss by it overrules `--allow inconclusive`."""


@dataclass(frozen=True)
class ContractResult(Dated):
    """One row per experiment, arm and contract. In a live test, read turns for trials."""

    as_of: date
    """The day of the newest trial, in UTC, or a live test's newest day."""
    arm: str
    """The arm, which may be the baseline."""
    contract: str
    """Its name in the design."""
    severity: str
    """hard or soft."""
    trials: int
    """Trials that count, or every turn that the arm served."""
    violations: int
    """Trials that break it."""
    unchecked: int
    """Other trials whose logs lack something that it reads."""
    example_case: str | None
    """A case that breaks it, or the time of the first turn that does."""


@dataclass(frozen=True)
class GraderResult(Dated):
    """One row per experiment, grader and arm, against the design's trusted_grader."""

    grader: str
    """The grader; trials.score is the trials log's own score."""
    arm: str | None
    """The arm, or null for all together."""
    trials: int
    """Trials that both scored."""
    errors: int
    """Trusted trials to which it gave no score, or one out of range."""
    agreement: float | None
    """The share of trials with the very same score."""
    kappa: float | None
    """Cohen's kappa, each score being a category."""
    pass_agreement: float | None
    """The share on which they agree whether it passes."""
    pass_kappa: float | None
    """Cohen's kappa on pass or fail."""
    bias: float | None
    """The grader's score less the trusted one, from -1 to 1, each case weighing the same."""
    bias_ci_low: float | None
    """Lower bound of the bias."""
    bias_ci_high: float | None
    """Upper bound of the bias."""


@dataclass(frozen=True)
class RunMix(Dated):
    """One row per experiment and arm that has a stand-in."""

    arm: str
    """The arm, which may be the baseline."""
    stand_in: str
    """The cheap arm that runs every case."""
    share_run: float
    """The share of cases that the arm itself ran."""
    recommended_share: float | None
    """The share that gives the most precise pass rate for the money."""
    expected_saving: float | None
    """The share of cost saved, at the precision of running the arm alone."""
    statement: str
    """The same in words."""


@dataclass(frozen=True)
class CoverageResult(Dated):
    """One row per experiment and dimension of coverage."""

    dimension: str
    """tools, paths, states, boundaries or models."""
    covered: int
    """How many the trials reach."""
    total: float | None
    """How many are declared or seen anywhere; for paths, an estimate. Null when unknown."""
    share: float | None
    """covered over total."""
    detail: str
    """What is missing."""


@dataclass(frozen=True)
class CoverageGap(Dated):
    """What is declared, or done in production, and never in the trials. At most 50 rows a dimension."""

    dimension: str
    """tools, paths, states, boundaries or models."""
    item: str
    """The tool, path, state, boundary or model."""
    production_share: float | None
    """Its share of production's calls, or for a path of its turns. Null without production."""


@dataclass(frozen=True)
class BehaviourShift(Dated):
    """One row per comparison of traces and feature, for the 20 features that moved most."""

    experiment: str
    """The experiment, or (production) for one week against the one before."""
    as_of: date
    """The experiment's newest day, or production's."""
    baseline: str
    """The arm or the week that is compared with."""
    candidate: str
    """The other arm or week."""
    baseline_traces: int
    """Traces sampled from the baseline."""
    candidate_traces: int
    """Traces sampled from the candidate."""
    p_value: float
    """Of all features together, by permutation."""
    is_shifted: bool
    """Whether that is significant."""
    feature: str
    """What is counted in each trace."""
    baseline_mean: float
    """Its mean in the baseline."""
    candidate_mean: float
    """Its mean in the candidate."""
    feature_p_value: float
    """Of this feature, allowing for all the others."""


@dataclass(frozen=True)
class FunnelStage(Dated):
    """One row per shadow and stage, in order, and one for each thing that its candidate was blocked from."""

    stage: str
    """From seen to graded."""
    requests: int
    """How many reached it."""
    detail: str
    """What to know about it."""
