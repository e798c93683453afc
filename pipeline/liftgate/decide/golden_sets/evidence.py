"""What the logs say about one golden set, in summary. Arm 0 is the baseline, and stand-ins follow the design's arms."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from liftgate.decide.actions import Write, read_arguments
from liftgate.decide.fingerprints import Trace
from liftgate.decide.unowned import Unowned
from liftgate.logs.records import DecisionRecord, Violation


@dataclass(frozen=True)
class GraderSums:
    """One grader's scores of one arm's successful trials of one case."""

    scored: int
    passes: int
    losses: int
    score: float
    out_of_range: int = 0


@dataclass(frozen=True)
class CaseSums:
    """Over one arm's trials of one case. The texts are of one typical trial."""

    trials: int
    scored: int
    passes: int
    score: float
    errors: int = 0
    out_of_range: int = 0
    timed: int = 0
    latency_ms: float = 0
    model_calls: float = 0
    without_calls: int = 0
    failed_without_calls: int = 0
    sharing_an_id: int = 0
    calls_without_tokens: float = 0
    calls_without_cost: float = 0
    cost_usd: float = 0
    unpriced_model: str | None = None
    tokens: float = 0
    tool_calls: float = 0
    tool_errors: float = 0
    hard_violations: int = 0
    soft_violations: int = 0
    completed: int = 0
    graded: int = 0
    unsupported: int = 0
    policy_violations: int = 0
    effects: int = 0
    escalations: int = 0
    saw_later_state: int = 0
    queue_ms: float | None = None
    labelled: int = 0
    labelled_score: float = 0
    labelled_passes: float = 0
    score_correction: float = 0
    pass_correction: float = 0
    input: str | None = None
    expected_output: str | None = None
    output: str | None = None
    rationale: str | None = None
    variant_digest: str | None = None
    draw_prior: float | None = None
    shown_us: int = 0
    newest_us: int = 0
    soft_unchecked: int = 0
    retried: int = 0
    code_digest: str | None = None
    draw: int | None = None
    graders: Mapping[str, GraderSums] = field(default_factory=dict)

    @property
    def has_answer(self) -> bool:
        return bool(self.output and self.output.strip())

    @property
    def is_empty(self) -> bool:
        """It ran without a failure, and said nothing."""
        return not self.errors and not self.has_answer


Cases = dict[str, CaseSums]


@dataclass(frozen=True)
class ShownTrial:
    """One arm's best or worst trial of a case, whole."""

    trial_id: int
    arm_index: int
    case_id: str
    ts_us: int
    is_ok: bool
    score: float | None
    input: str | None
    expected_output: str | None
    output: str | None
    rationale: str | None
    tools: list[str] | None
    tools_ok: list[bool] | None
    graders: list[str] | None
    scores: list[float | None] | None
    rationales: list[str | None] | None
    broken_contracts: list[int] | None
    """Their places in the design."""
    tool_arguments: list[str | None] | None = None
    tool_results: list[str | None] | None = None
    tool_effects: list[str | None] | None = None

    def actions(self, effect: str | None = None) -> list[tuple[str, bool, Any]]:
        """Return each call's tool, success and arguments, or only those of the calls with an effect."""
        calls = zip(
            self.tools or (), self.tools_ok or (), self.tool_arguments or (), self.tool_effects or (), strict=False
        )
        return [(tool, is_ok, read_arguments(text)) for tool, is_ok, text, own in calls if effect in (None, own)]


@dataclass(frozen=True)
class ContractCount:
    contract_index: int
    arm_index: int
    trials: int
    violations: int
    unchecked: int
    example_case: str | None


@dataclass(frozen=True)
class GraderPair:
    grader: str
    arm_index: int
    case_id: str
    score: float | None
    trusted_score: float
    trials: int


@dataclass(frozen=True)
class PricedModel:
    """One arm's calls to a model, as far as their cost comes from `prices`."""

    arm_index: int
    model_version: str | None
    has_default_price: bool
    most_input_tokens: int
    first_us: int
    last_us: int


@dataclass(frozen=True)
class Conflict:
    """A copy of a row that disagrees with the one that counts, and what it would add to its case's sums."""

    arm_index: int
    case_id: str
    is_first_draw: bool
    trial_id: int
    log: str
    copies: int
    changes_trace: bool
    score: float
    passes: float
    scored: float
    errors: float
    latency_ms: float
    timed: float
    cost_usd: float | None
    tokens: float
    tool_errors: float

    @property
    def completed(self) -> float:
        return -self.errors


@dataclass(frozen=True)
class Step:
    kind: str
    name: str
    is_ok: bool
    calls: int


@dataclass(frozen=True)
class Reach:
    """What a golden set does, or what production does."""

    steps: list[Step] = field(default_factory=list)
    paths: list[tuple[str, tuple[str, ...]]] = field(default_factory=list)
    """Each case or turn, with a sequence of tools that it took."""
    boundaries: dict[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class FutureCount:
    """The rows of one arm that are dated after now."""

    log: str
    arm: str
    delivered: int
    future: int
    hides_a_version: bool


@dataclass(frozen=True)
class Attempt:
    """One try against today's baseline."""

    counted_by: str
    """Tries differ in `version`, or in the `case` digests that a fresh start changes. The longer list counts."""
    first_us: int


@dataclass(frozen=True)
class GoldenSetEvidence:
    arms: list[Cases]
    logs_present: frozenset[str] = frozenset({"trials"})
    logged_arms: list[str] = field(default_factory=list)
    unusable_shares: dict[str, float] = field(default_factory=dict)
    contracts: list[ContractCount] = field(default_factory=list)
    grader_pairs: list[GraderPair] = field(default_factory=list)
    traces: dict[int, list[Trace]] = field(default_factory=dict)
    reach: Reach = field(default_factory=Reach)
    production: Reach = field(default_factory=Reach)
    not_run: dict[str, int] = field(default_factory=dict)
    """Of a shadow: the trials logged as shed or expired."""
    draws: list[Cases] = field(default_factory=list)
    """Of a sequential run: each arm's trials from the first draw of each case."""
    future: list[FutureCount] = field(default_factory=list)
    priced_models: list[PricedModel] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    """In the order of their trials and logs."""
    problem: str | None = None
    """Why a contract could not be checked."""
    fields: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each field that the design reads, its value in the cases that have one."""
    families: Mapping[str, str] = field(default_factory=dict)
    """The unit of each case that may share one with others."""
    must_pass: frozenset[str] = frozenset()
    rechecks: list[Cases] = field(default_factory=list)
    """Each arm's further trials of the cases that got worse. They count toward no rate."""
    attempts: Sequence[Attempt] = ()
    shown: list[ShownTrial] = field(default_factory=list)
    past_violations: Sequence[Violation] = ()
    unowned: Sequence[Unowned] = ()
    """The calls from the time of its trials that join none."""
    tool_statuses: Collection[tuple[int, str]] = ()
    """Each arm's index, with each class of design/statuses.py that its tool calls fall in."""
    writes: Sequence[Write] = ()
    """Of a shadow."""
    decisions: Sequence[DecisionRecord] = ()
    """Its own history, oldest first."""
    text_from: date = date.min
    """The text of earlier days has expired."""
    attempt: int = 1
    """Which attempt this is, of those that share one alpha."""

    @property
    def draw_prior(self) -> float | None:
        """The variance that earlier runs led this one to expect."""
        return next((sums.draw_prior for draws in self.draws for sums in draws.values()), None)
