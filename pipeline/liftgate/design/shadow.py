"""The design of a shadow: a candidate gets copies of real requests, and nobody gets its answers."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from liftgate.design.contracts import Pattern
from liftgate.design.digests import digest
from liftgate.design.fields import Day, KeyProblem, Names, Number, Section, Text
from liftgate.design.offline import Function, OfflineDesign, TrialMetric
from liftgate.design.secrets import CREDENTIAL

SHADOW_METRICS = {
    "completion_rate": TrialMetric(
        "the share of requests that were answered in time", "share", -1, ("completed", "trials")
    ),
    "unsupported_call_rate": TrialMetric(
        "the share with a read that production had not recorded", "share", 1, ("unsupported", "trials"), "tool_calls"
    ),
    "attempted_effect_rate": TrialMetric(
        "the share with a call of a tool that writes", "share", 1, ("effects", "trials"), "tool_calls"
    ),
    "policy_violation_rate": TrialMetric(
        "the share with a refused tool or a blocked attempt", "share", 1, ("policy_violations", "trials"), "tool_calls"
    ),
    "escalation_rate": TrialMetric(
        "the share with a call of a tool that escalates", "share", 1, ("escalations", "trials"), "tool_calls"
    ),
}


def _as_tool(value: Any) -> Any:
    return {"effect": value} if isinstance(value, str) else value


HARNESS = "harness:"
"""The start of the `case_digest` of a shadow's trials."""


class Tool(Section):
    effect: Literal["read", "write", "escalate"]
    live: Function | None = None
    free_text: Names = ()

    @model_validator(mode="after")
    def _only_reads_are_live(self) -> Self:
        if self.live and self.effect != "read":
            raise KeyProblem(("live",), "is for reads only. A tool with an effect is recorded, and never run.")
        return self


class ShadowDesign(OfflineDesign):
    kind: Literal["shadow"]  # type: ignore[assignment]
    start: Day
    end: Day
    agent: Function | None = None
    candidate_digest: Text | None = None
    eligible: dict[Text, Names] = Field(default_factory=dict)
    ineligible: dict[Text, Names] = Field(default_factory=dict)
    sample_rate: Annotated[Number, Field(gt=0, le=1)] = 1
    grade_rate: Annotated[Number, Field(gt=0, le=1)] = 1
    fields: Names = ()
    redact: tuple[Pattern, ...] = ()
    tools: dict[Text, Annotated[Tool, BeforeValidator(_as_tool)]] = Field(default_factory=dict)
    allowed_hosts: Names = ()
    env: dict[Text, Text] = Field(default_factory=dict)
    queue_size: Annotated[int, Field(ge=1, le=100_000)] = 100
    max_age_seconds: Annotated[float, Field(gt=0)] = 60
    max_calls: Annotated[int, Field(ge=1)] = 20
    max_request_usd: Annotated[float, Field(gt=0)] | None = None
    stop_error_rate: Annotated[Number, Field(gt=0, le=1)] = 0.5

    @model_validator(mode="after")
    def _shadow_agrees(self) -> Self:
        if self.end < self.start:
            raise KeyProblem(("end",), f"use a day on or after `start` ({self.start}).")
        if self.analysis != "fixed" or self.cases:
            raise KeyProblem(("cases" if self.cases else "analysis",), "does not apply to a shadow. Remove it.")
        if unused := next((key for key in ("python", "setup", "teardown") if getattr(self, key)), None):
            raise KeyProblem((unused,), "does not apply to a shadow. Remove it.")
        for name in self.fields:
            if CREDENTIAL.search(name):
                raise KeyProblem(("fields",), f"{name} looks like a credential, and those are never copied. Remove it.")
        for host in self.allowed_hosts:
            if not re.fullmatch(r"[^\s/]+:\d{1,5}", host):
                raise KeyProblem(("allowed_hosts",), f"write {host} as HOST:PORT, such as api.example.com:443.")
        return self

    @property
    def metrics(self) -> dict[str, TrialMetric]:
        return super().metrics | SHADOW_METRICS

    @property
    def unit_field(self) -> str:
        return self.family or "user_hash"

    @property
    def harness(self) -> str:
        """The candidate, and what it is given. Pairs that were run under another do not count."""
        return HARNESS + digest(
            self.candidate_digest,
            self.agent,
            sorted(self.fields),
            self.model_dump(include={"tools"}, exclude={"tools": {"__all__": {"free_text"}}}),
        )

    @property
    def arrangement(self) -> str:
        """A stop lasts until the harness changes, or the design is amended."""
        return f"{self.harness}/{digest(self.amended)}"

    def is_own(self, arrangement: str) -> bool:
        """Counts add up across amendments, as trials do."""
        return arrangement.partition("/")[0] == self.harness
