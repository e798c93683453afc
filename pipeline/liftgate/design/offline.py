"""The design of a comparison on a golden set."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from liftgate.design.contracts import MAX_RULES, SOFT_VIOLATIONS, Contracts, Coverage
from liftgate.design.criteria import MAX_ARMS, Criteria
from liftgate.design.fields import KeyProblem, Names, Number, Prose, Section, Text, choices, fold
from liftgate.design.metrics import CURRENCY, Unit, display_unit

# A criterion that is published among the metrics.
MIN_PASS_RATE = "min_pass_rate"


@dataclass(frozen=True)
class TrialMetric:
    definition: str
    unit: Unit
    worse_sign: int
    log: str = "trials"
    symbol: str | None = None
    description: str | None = None

    @property
    def display_unit(self) -> str:
        return display_unit(self.unit, self.symbol)


@dataclass(frozen=True)
class Case:
    id: str
    input_text: str
    expected_output: str | None
    scoring_criteria: str | None
    further: dict[str, str]
    """The file's other columns."""


TRIAL_METRICS = {
    "mean_score": TrialMetric("the score from 0 to 1, a failed trial's being 0", "number", -1),
    "pass_rate": TrialMetric("the share of trials that reach pass_score", "share", -1),
    "error_rate": TrialMetric("the share of trials that failed or timed out", "share", 1),
    "latency_ms": TrialMetric("a trial's mean latency", "ms", 1),
    "cost_per_trial": TrialMetric("the cost of a trial's model calls, in USD", "number", 1, "model_calls", CURRENCY),
    "tokens_per_trial": TrialMetric("a trial's input and output tokens", "number", 1, "model_calls"),
    "tool_error_rate": TrialMetric("the share of tool calls that failed", "share", 1, "tool_calls"),
    SOFT_VIOLATIONS: TrialMetric("the share of trials that break a soft contract", "share", 1),
}


def _function(text: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", text):
        raise ValueError("write module:function, such as my_agent:answer.")
    return text


def _trials(value: object) -> int | str:
    if value != "auto" and not (str(value).isdecimal() and 1 <= int(str(value)) <= 10_000):
        raise ValueError("write a whole number from 1 to 10000, or auto.")
    return "auto" if value == "auto" else int(str(value))


Function = Annotated[Text, AfterValidator(_function)]


class Relation(Section):
    """A change to a case, and what must hold between the two answers."""

    transform: Function
    holds: Function | None = None


class OfflineDesign(Criteria):
    kind: Literal["offline"]
    arms: Annotated[Names, Field(min_length=1, max_length=MAX_ARMS)]
    pass_score: Annotated[Number, Field(gt=0, le=1)] = 0.7
    max_score: Annotated[float, Field(gt=0)] = 1
    min_pass_rate: Annotated[Number, Field(gt=0, lt=1)] | None = None
    grader: Text | None = None
    trusted_grader: Text | None = None
    stand_ins: dict[Text, Text] = Field(default_factory=dict)
    contracts: Contracts = Field(default_factory=dict)
    coverage: Coverage = Coverage()
    cases: Prose | None = None
    scoring_criteria: Prose | None = None
    agent: Function | None = None
    trials: Annotated[int | Literal["auto"], PlainValidator(_trials)] = 1
    indifference: Annotated[Number, Field(gt=0, lt=1)] = 0.1
    reuse_days: Annotated[float, Field(ge=0, le=3650)] = 7
    relations: Annotated[dict[Text, Relation], Field(max_length=MAX_RULES)] = Field(default_factory=dict)
    same_answer: Function | None = None

    @model_validator(mode="after")
    def _criteria_agree(self) -> Self:
        self.require_distinct_arms()
        self.require_metrics_among(list(self.metrics), "is not a built-in metric")
        if len(self.arms) == 1 and (self.primary or self.guardrails):
            raise KeyProblem(("arms",), "one arm has no baseline. Add one, or hold it to `min_pass_rate` alone.")
        if not (self.primary or self.guardrails or self.min_pass_rate or self.hard_contracts):
            fix = "Add one, or `min_pass_rate`, such as `guardrails: {pass_rate: {absolute: 0.05}}`."
            raise KeyProblem(("primary",), f"is missing, and so are guardrails and hard contracts. {fix}")
        return self

    @model_validator(mode="after")
    def _corrections_agree(self) -> Self:
        if self.trusted_grader and fold(self.trusted_grader) == fold(self.grader or ""):
            raise KeyProblem(("trusted_grader",), "is the grader itself. Name the one to check it by, such as human.")
        if self.stand_ins and self.trusted_grader:
            raise KeyProblem(("stand_ins",), "cannot be combined with `trusted_grader`. Use a design for each.")
        if self.analysis == "sequential" and (self.stand_ins or self.trusted_grader):
            raise KeyProblem(("analysis",), "cannot be sequential with `stand_ins` or `trusted_grader`. Use fixed.")
        for arm in self.stand_ins:
            if arm not in self.arms:
                raise KeyProblem(("stand_ins", arm), f"is not an arm. {choices(arm, list(self.arms))}")
        if len({fold(arm) for arm in self.logged_arms}) < len(self.logged_arms):
            raise KeyProblem(("stand_ins",), "give each arm a stand-in of its own, that is not under `arms`.")
        return self

    @property
    def arm_names(self) -> list[str]:
        return list(self.arms)

    @property
    def logged_arms(self) -> list[str]:
        return [*self.arms, *self.stand_ins.values()]

    @property
    def metrics(self) -> dict[str, TrialMetric]:
        has_soft = len(self.contracts) > len(self.hard_contracts)
        return {name: metric for name, metric in TRIAL_METRICS.items() if has_soft or name != SOFT_VIOLATIONS}

    @property
    def pass_mark(self) -> float:
        """Scaling can leave a score a hair under the pass_score that it meets."""
        return self.pass_score - 1e-9

    @property
    def hard_contracts(self) -> list[str]:
        return [name for name, contract in self.contracts.items() if contract.severity == "hard"]

    @property
    def needed_logs(self) -> list[str]:
        logs = {metric.log for name, metric in self.metrics.items() if self.role(name) != "secondary"}
        return sorted({"trials", *logs, *(["scores"] if self.grader else [])})

    def contract_logs(self, severity: str) -> set[str]:
        return {log for one in self.contracts.values() if one.severity == severity for log in one.logs}

    @property
    def deciding_logs(self) -> list[str]:
        """The needed logs, and those that may be absent but whose rows can change the decision."""
        logs = {*self.needed_logs, *self.contract_logs("hard"), *(["scores"] if self.trusted_grader else [])}
        return sorted(logs | self.contract_logs("soft") if self.role(SOFT_VIOLATIONS) != "secondary" else logs)
