"""What live tests and canaries share: metrics on logged turns."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, ValidationInfo, model_validator

from liftgate.design.checks import require_acceptable
from liftgate.design.contracts import SOFT_VIOLATIONS, Contract, Contracts
from liftgate.design.criteria import Alpha, Criteria
from liftgate.design.expressions import Expression
from liftgate.design.fields import FilledProse, KeyProblem, Names, Text, Window, as_list, choices, duration_text, fold
from liftgate.design.measures import one_line
from liftgate.design.metrics import Metric, MetricWindow
from liftgate.design.rubrics import DEFAULT_GRADER, DEFAULT_RUBRIC, JudgedGrader, Rubric
from liftgate.design.settings import Settings
from liftgate.design.soft_violations import with_soft_violations
from liftgate.design.yaml_file import EXAMPLES

MAX_METRICS = 50


class LiveDesign(Criteria):
    outcome_window: Window
    session_gap: Window | None = None
    unit: Text = "user_id"
    population: Expression | None = None
    trigger: Expression | None = None
    trusted_grader: Text | None = None
    contracts: Contracts = Field(default_factory=dict)
    graders: Annotated[dict[Text, JudgedGrader], Field(max_length=MAX_METRICS)] = Field(default_factory=dict)
    graded_turns: Annotated[int, Field(ge=1, le=10_000_000)] = 2_000
    accept: dict[Text, FilledProse] = Field(default_factory=dict)
    srm_alpha: Alpha = 0.005
    secondary: Names = ()
    metrics: Annotated[dict[Text, Metric], Field(max_length=MAX_METRICS)] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _with_shared_metrics(cls, given: Any, info: ValidationInfo) -> Any:
        """The context has the metrics of liftgate.yaml. A design's own metric of the same name wins."""
        given = with_soft_violations(given)
        own, guardrails = given.get("metrics") or {}, given.get("guardrails")
        if not info.context or not isinstance(own, dict):
            return given
        guarded = list(guardrails) if isinstance(guardrails, dict) else None
        lists = as_list(given.get("primary")), guarded, as_list(given.get("secondary"))
        named = [str(name).strip() for names in lists if isinstance(names, list) for name in names]
        shared = {name: info.context[name] for name in named if name in info.context and name not in own}
        return given | {"metrics": own | shared}

    @model_validator(mode="after")
    def _criteria_agree(self, info: ValidationInfo) -> Self:
        self.require_criteria()
        known, absent = [*(self.metrics | (info.context or {}))], "is not under `metrics`, here or in liftgate.yaml"
        if not known:
            raise KeyProblem(("metrics",), f"is missing. Add it, such as `metrics: {EXAMPLES['metrics']}`.")
        self.require_metrics_among(known, absent)
        for at, name in enumerate(self.secondary):
            if name not in known:
                raise KeyProblem(("secondary", at), f"{absent}. {choices(name, known)}")
        return self

    @model_validator(mode="after")
    def _measures_agree(self) -> Self:
        for name, metric in self.metrics.items():
            for key, measure in metric.written.items():
                if measure.after >= (window := measure.window or self.outcome_window):
                    fix = f"is not before the window's end, at {duration_text(window)}. Give a longer `window`."
                    raise KeyProblem(("metrics", name, key, "after"), fix)
        if self.trusted_grader and not any(metric.grader for metric in self.metrics.values()):
            raise KeyProblem(("trusted_grader",), "has nothing to correct. Add a metric such as {grader: judge}.")
        return self

    @model_validator(mode="after")
    def _graders_agree(self) -> Self:
        read = {fold(metric.grader) for metric in self.metrics.values() if metric.grader}
        may_be_any = any("scores" in metric.logs and not metric.grader for metric in self.metrics.values())
        for name in self.graders:
            if fold(name) == fold(self.trusted_grader or ""):
                raise KeyProblem(("graders", name), "is the trusted grader, whose scores come from people. Remove it.")
            if sum(fold(name) == fold(other) for other in self.graders) > 1:
                raise KeyProblem(("graders", name), "differs from another grader only in case. Rename one.")
            if fold(name) not in read and not may_be_any:
                raise KeyProblem(("graders", name), f"is read by no metric. Add {{grader: {name}, better: higher}}.")
        return self

    @model_validator(mode="after")
    def _acceptable(self) -> Self:
        require_acceptable(self.kind, self.accept)
        return self

    def require_criteria(self) -> None:
        raise NotImplementedError

    def metric_index(self, name: str) -> int:
        """Summaries know a metric by this number."""
        return list(self.metrics).index(name)

    @cached_property
    def windows(self) -> dict[str, MetricWindow]:
        """By metric."""
        return {name: metric.window(self.outcome_window) for name, metric in self.metrics.items()}

    @cached_property
    def deciding_windows(self) -> list[MetricWindow]:
        return sorted({self.windows[name] for name in self.deciding_metrics})

    @property
    def leading_window(self) -> MetricWindow:
        return self.deciding_windows[-1]

    @cached_property
    def main_window(self) -> MetricWindow:
        """That of the sessions which the health checks read, and which are published for analysts."""
        otherwise = MetricWindow(min(self.outcome_window, self.leading_window.length))
        return max((window for window in self.deciding_windows if window.since == "session"), default=otherwise)

    @cached_property
    def own_rubrics(self) -> dict[str, Rubric]:
        """By the graders that a model can stand for. They name no model yet."""
        has_default = any(fold(metric.grader or "") == DEFAULT_GRADER for metric in self.metrics.values())
        has_default &= fold(self.trusted_grader or "") != DEFAULT_GRADER
        rubrics = [Rubric(DEFAULT_GRADER, DEFAULT_RUBRIC, None)] if has_default else []
        rubrics += [
            Rubric(fold(name), one_line(grader.judge), None, grader.of) for name, grader in self.graders.items()
        ]
        return {rubric.grader: rubric for rubric in rubrics}

    def grades_sessions(self, metric: Metric) -> bool:
        rubric = self.own_rubrics.get(fold(metric.grader or ""))
        return rubric is not None and rubric.of == "session"

    def rubrics(self, settings: Settings) -> list[Rubric]:
        endpoint = self.judge or settings.judge
        return [replace(rubric, model=endpoint.model if endpoint else None) for rubric in self.own_rubrics.values()]

    def corrector_of(self, metric: Metric) -> str | None:
        """The trusted grader, if it corrects this metric."""
        trusted = self.trusted_grader and fold(self.trusted_grader)
        return trusted if metric.grader and fold(metric.grader) != trusted else None

    @cached_property
    def deciding_metrics(self) -> dict[str, Metric]:
        return {name: metric for name, metric in self.metrics.items() if self.role(name) != "secondary"}

    @property
    def needed_logs(self) -> list[str]:
        """The logs that the primary metric or a guardrail reads."""
        return sorted({"exposures"}.union(*(metric.logs for metric in self.deciding_metrics.values())))

    def contracts_of(self, severity: str) -> dict[str, Contract]:
        return {name: contract for name, contract in self.contracts.items() if contract.severity == severity}

    def contract_logs(self, severity: str) -> set[str]:
        return {log for contract in self.contracts_of(severity).values() for log in contract.turn_logs}

    @property
    def deciding_logs(self) -> list[str]:
        """The needed logs, and those of contracts that decide. Transcripts may be a sample, so they have no gaps."""
        soft = self.contract_logs("soft") if self.role(SOFT_VIOLATIONS) != "secondary" else set()
        return sorted({*self.needed_logs, *self.contract_logs("hard"), *soft} - {"transcripts"})

    @property
    def read_logs(self) -> list[str]:
        """The exposures, and the logs that any metric reads."""
        return ["exposures", *sorted({log for metric in self.metrics.values() for log in metric.logs} - {"exposures"})]
