"""What every kind of design has: arms to compare, what they are held to, and limits on calls to models."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

from pydantic import Field

from liftgate.design.fields import KeyProblem, Names, Number, Prose, Section, Text, choices, has_repeats
from liftgate.design.metrics import Limit
from liftgate.design.settings import Endpoint

MAX_ARMS = 50

Alpha = Annotated[Number, Field(ge=1e-9, le=0.5)]
Role = Literal["primary", "guardrail", "secondary"]


class Criteria(Section):
    kind: str
    hypothesis: Prose = ""
    owner: Text | None = None
    tags: Annotated[Names, Field(max_length=50)] = ()
    logged_as: Text
    alpha: Alpha = 0.05
    analysis: Literal["fixed", "sequential"] = "fixed"
    amended: Prose = ""
    primary: Text | None = None
    guardrails: dict[Text, Limit] = Field(default_factory=dict)
    judge: Endpoint | None = None
    concurrency: Annotated[int, Field(ge=1, le=512)] = 4
    timeout_seconds: Annotated[float, Field(gt=0, le=86_400)] = 120
    max_cost_usd: Annotated[float, Field(gt=0)] | None = None

    @property
    def arm_names(self) -> list[str]:
        raise NotImplementedError

    @property
    def control(self) -> str:
        return self.arm_names[0]

    @property
    def treatments(self) -> list[str]:
        """An arm that stands alone is judged itself."""
        return self.arm_names[1:] or self.arm_names

    def role(self, metric: str) -> Role:
        if metric == self.primary:
            return "primary"
        return "guardrail" if metric in self.guardrails else "secondary"

    def alpha_of(self, metric: str) -> float:
        return self.alpha / len(self.treatments) if metric == self.primary else self.alpha

    def require_distinct_arms(self) -> None:
        if has_repeats(self.arm_names):
            raise KeyProblem(("arms",), "two names differ only in case, which the logs cannot tell apart. Rename one.")

    def require_arms(self, key: str, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.arm_names:
                raise KeyProblem((key, name), f"is not an arm. {choices(name, self.arm_names)}")

    def require_metrics_among(self, known: Sequence[str], otherwise: str) -> None:
        if self.primary and self.primary not in known:
            raise KeyProblem(("primary",), f"{otherwise}. {choices(self.primary, list(known))}")
        for name in self.guardrails:
            if name not in known:
                raise KeyProblem(("guardrails", name), f"{otherwise}. {choices(name, list(known))}")
            if name == self.primary:
                raise KeyProblem(("guardrails", name), "is the primary metric, which must improve. Remove this limit.")
