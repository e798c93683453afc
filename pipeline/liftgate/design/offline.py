"""The design of a comparison on a golden set."""

import re
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, PrivateAttr, model_validator

from liftgate.design.checks import require_acceptable
from liftgate.design.contracts import MAX_RULES, SOFT_VIOLATIONS, Contracts, Coverage
from liftgate.design.criteria import MAX_ARMS, Criteria
from liftgate.design.digests import digest
from liftgate.design.expressions import Expression
from liftgate.design.fields import (
    FilledProse,
    KeyProblem,
    Names,
    Number,
    Prose,
    Section,
    Text,
    choices,
    fold,
    has_repeats,
)
from liftgate.design.graders import FUNCTION, OPTIONS, SCORE_METRICS, Graders, Grading, split_metric
from liftgate.design.metrics import CURRENCY, Unit, display_unit
from liftgate.design.settings import Endpoint, is_web_address

# Criteria that are published among the metrics.
MIN_PASS_RATE, MUST_PASS = "min_pass_rate", "must_pass"
AMOUNTS = ("latency_ms", "cost_per_trial", "tokens_per_trial")
OVER_CAP, OVER_CAP_LIMIT = ".over_cap", 0.05


@dataclass(frozen=True)
class TrialMetric:
    definition: str
    unit: Unit
    worse_sign: int
    sums: tuple[str, str]
    """The columns of the model case_sums whose ratio is a case's value."""
    log: str = "trials"
    symbol: str | None = None
    description: str | None = None

    @property
    def display_unit(self) -> str:
        return display_unit(self.unit, self.symbol)


TRIAL_METRICS = {
    "mean_score": TrialMetric("the score from 0 to 1, a failed trial's being 0", "number", -1, ("score", "scored")),
    "pass_rate": TrialMetric("the share of trials that reach pass_score", "share", -1, ("passes", "scored")),
    "error_rate": TrialMetric("the share of trials that failed or timed out", "share", 1, ("errors", "trials")),
    "latency_ms": TrialMetric("a trial's mean latency", "ms", 1, ("latency_ms", "timed")),
    "cost_per_trial": TrialMetric(
        "the cost of a trial's model calls, in USD", "number", 1, ("cost_usd", "trials"), "model_calls", CURRENCY
    ),
    "tokens_per_trial": TrialMetric(
        "a trial's input and output tokens", "number", 1, ("tokens", "trials"), "model_calls"
    ),
    "tool_error_rate": TrialMetric(
        "the share of tool calls that failed", "share", 1, ("tool_errors", "trials"), "tool_calls"
    ),
    SOFT_VIOLATIONS: TrialMetric(
        "the share of trials that break a soft contract", "share", 1, ("soft_violations", "trials")
    ),
}


def _function(text: str) -> str:
    if not re.fullmatch(FUNCTION, text):
        raise ValueError("write module:function, such as my_agent:answer.")
    return text


def _agent(text: str) -> str:
    if not is_web_address(text) and not re.fullmatch(FUNCTION, text):
        raise ValueError("write module:function, such as my_agent:answer, or an address that starts with http://.")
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
    graders: Graders = Field(default_factory=dict)
    unscored: Literal["skip", "fail"] = "skip"
    trusted_grader: Text | None = None
    dimensions: Annotated[Names, Field(max_length=10)] = ()
    must_pass: Expression | None = None
    family: Text | None = None
    caps: dict[Text, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    accept: dict[Text, FilledProse] = Field(default_factory=dict)
    stand_ins: dict[Text, Text] = Field(default_factory=dict)
    contracts: Contracts = Field(default_factory=dict)
    coverage: Coverage = Coverage()
    cases: Prose | None = None
    scoring_criteria: Prose | None = None
    agent: Annotated[Prose, AfterValidator(_agent)] | None = None
    agent_files: Names = ()
    python: Prose | None = None
    setup: Function | None = None
    teardown: Function | None = None
    simulated_user: Endpoint | None = None
    trials: Annotated[int | Literal["auto"], PlainValidator(_trials)] = 1
    indifference: Annotated[Number, Field(gt=0, lt=1)] = 0.1
    reuse_days: Annotated[float, Field(ge=0, le=3650)] = 7
    relations: Annotated[dict[Text, Relation], Field(max_length=MAX_RULES)] = Field(default_factory=dict)
    same_answer: Function | None = None
    _logged_graders: tuple[str, ...] = PrivateAttr(())

    @model_validator(mode="before")
    @classmethod
    def _guard_what_caps_hide(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(caps := given.get("caps"), dict):
            return given
        if not isinstance(limits := given.get("guardrails") or {}, dict):
            return given
        deciding = [name for name in AMOUNTS if name in caps and name in (given.get("primary"), *limits)]
        return given | {"guardrails": {name + OVER_CAP: {"absolute": OVER_CAP_LIMIT} for name in deciding} | limits}

    @model_validator(mode="after")
    def _criteria_agree(self) -> Self:
        self.require_distinct_arms()
        require_acceptable(self.kind, self.accept)
        if odd := next((name for name in self.caps if name not in AMOUNTS), None):
            raise KeyProblem(("caps", odd), f"cannot stand here. {choices(odd, list(AMOUNTS))}")
        self.require_metrics_among(list(self.metrics), "is not a built-in metric, nor GRADER.pass_rate")
        if len(self.arms) == 1 and (self.primary or self.guardrails):
            raise KeyProblem(("arms",), "one arm has no baseline. Add one, or judge it by `min_pass_rate` alone.")
        if not (self.primary or self.guardrails or self.min_pass_rate or self.hard_contracts or self.must_pass):
            fix = "Add one, or `min_pass_rate`, such as `guardrails: {pass_rate: {absolute: 0.05}}`."
            raise KeyProblem(("primary",), f"is missing, and so are guardrails and hard contracts. {fix}")
        return self

    @model_validator(mode="after")
    def _agent_agrees(self) -> Self:
        if self.python and (not self.agent or is_web_address(self.agent)):
            raise KeyProblem(("python",), "is for an agent that is a function. Add `agent: module:function`.")
        return self

    @model_validator(mode="after")
    def _corrections_agree(self) -> Self:
        if self.trusted_grader and fold(self.trusted_grader) == fold(self.grader or ""):
            raise KeyProblem(("trusted_grader",), "is the grader itself. Name the one to check it by, such as human.")
        if self.stand_ins and self.trusted_grader:
            raise KeyProblem(("stand_ins",), "cannot be combined with `trusted_grader`. Use a design for each.")
        if self.analysis == "sequential" and (self.stand_ins or self.trusted_grader):
            raise KeyProblem(("analysis",), "cannot be sequential with `stand_ins` or `trusted_grader`. Use fixed.")
        self.require_arms("stand_ins", self.stand_ins)
        if has_repeats(self.logged_arms):
            raise KeyProblem(("stand_ins",), "give each arm a stand-in of its own, that is not under `arms`.")
        return self

    @model_validator(mode="after")
    def _graders_agree(self) -> Self:
        if has_repeats(self.graders):
            raise KeyProblem(("graders",), "two names differ only in case, which the logs cannot tell apart.")
        for name, grading in self.graders.items():
            if grading.pairwise and len(self.logged_arms) != 2:
                raise KeyProblem(("graders", name), "is pairwise, so it needs two arms. Use a design for each pair.")
            if grading.pairwise and fold(name) == fold(self.grader or "") and (self.trusted_grader or self.must_pass):
                raise KeyProblem(("grader",), "is pairwise, which `trusted_grader` and `must_pass` cannot read.")
        return self

    def with_logged_graders(self, names: list[str]) -> Self:
        """The same design, which also reports these graders of the scores log."""
        made = self.model_copy()
        made._logged_graders = tuple(names)
        return made

    def alpha_of(self, metric: str) -> float:
        # Without a primary metric, the guardrails alone keep each of several candidates from shipping by chance.
        if not self.primary and (metric in self.guardrails or metric == MIN_PASS_RATE):
            return self.alpha / len(self.treatments)
        return super().alpha_of(metric)

    def grading_of(self, grader: str | None) -> Grading | None:
        return next((grading for name, grading in self.graders.items() if fold(name) == fold(grader or "")), None)

    def rubric_digest(self, grader: str) -> str | None:
        """Marks the scores of one of `graders`. Designs can share a trial, and give one name to different rubrics."""
        if not (grading := self.grading_of(grader)):
            return None
        return digest(fold(self.logged_as), fold(grader), grading.model_dump(exclude=set(OPTIONS)) | grading.options)

    @property
    def deciding_graders(self) -> list[str]:
        """Those that the primary metric or a guardrail names."""
        named = (split_metric(name)[0] for name in (self.primary or "", *self.guardrails))
        return list({fold(name): name for name in named if name}.values())

    @property
    def scores_decide(self) -> bool:
        """Whether a criterion reads the plain scores."""
        return bool(self.min_pass_rate or self.must_pass or {self.primary, *self.guardrails} & {*SCORE_METRICS})

    @property
    def needs_plain_scores(self) -> bool:
        return bool(self.grader or self.scores_decide or not self.deciding_graders)

    @property
    def unit_field(self) -> str | None:
        """Cases with one value of this field are one unit."""
        return self.family

    @property
    def case_fields(self) -> list[str]:
        """Those that the design reads."""
        named = self.unit_field, *self.dimensions, *(self.must_pass.columns if self.must_pass else ())
        return list(dict.fromkeys(filter(None, named)))

    @property
    def hooks(self) -> dict[str, str]:
        """The functions that run around each trial."""
        return {key: name for key in ("setup", "teardown") if (name := getattr(self, key))}

    @property
    def arm_names(self) -> list[str]:
        return list(self.arms)

    @property
    def logged_arms(self) -> list[str]:
        return [*self.arms, *self.stand_ins.values()]

    @property
    def metrics(self) -> dict[str, TrialMetric]:
        has_soft = len(self.contracts) > len(self.hard_contracts)
        found = {name: metric for name, metric in TRIAL_METRICS.items() if has_soft or name != SOFT_VIOLATIONS}
        for name, cap in self.caps.items():
            found[name] = replace(found[name], definition=f"{found[name].definition}, up to {cap:g} for a case")
            text = f"the share of cases whose {name} is above {cap:g}"
            found[name + OVER_CAP] = TrialMetric(text, "share", 1, found[name].sums, found[name].log)
        others = (name for name in (*self.graders, *self._logged_graders) if fold(name) != fold(self.grader or ""))
        named = [f"{grader}.{plain}" for grader in others for plain in SCORE_METRICS]
        # A criterion's own spelling comes last, and wins.
        for name in {fold(name): name for name in (*named, self.primary or "", *self.guardrails)}.values():
            grader, plain = split_metric(name)
            if grader:
                found[name] = replace(found[plain], definition=f"{found[plain].definition}, by {grader}", log="scores")
        return found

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
        return {log for rule in self.contracts.values() if rule.severity == severity for log in rule.logs}

    @property
    def deciding_logs(self) -> list[str]:
        """The needed logs, and those that may be absent but whose rows can change the decision."""
        soft = self.contract_logs("soft") if self.role(SOFT_VIOLATIONS) != "secondary" else set()
        labels = ["scores"] if self.trusted_grader else []
        return sorted({*self.needed_logs, *self.contract_logs("hard"), *soft, *labels})
