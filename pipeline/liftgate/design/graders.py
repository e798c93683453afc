"""The graders of a golden set or a shadow."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from liftgate.design.fields import FilledProse, KeyProblem, Section, Text, choices

BUILT_IN = ("exact", "contains", "judge", "tool_calls", "state")
FUNCTION = r"\w+(\.\w+)*:\w+(\.\w+)*"
SCORE_METRICS = ("mean_score", "pass_rate")
OPTIONS = {"match": ("tool_calls", "state"), "in_order": ("tool_calls",), "other_calls": ("tool_calls",)}
"""The keys that only some graders take."""
REVIEW = "review"
"""The grader of people's scores for disagreements, which are no random sample."""


def runnable(name: str) -> str:
    if name not in BUILT_IN and not re.fullmatch(FUNCTION, name):
        raise ValueError(f"is not one that Liftgate can run. {choices(name, [*BUILT_IN, 'module:function'])}")
    return name


class Grading(Section):
    """How one grader scores."""

    use: Annotated[Text, AfterValidator(runnable)] | None = None
    judge: FilledProse | None = None
    pairwise: FilledProse | None = None
    match: Literal["subset", "exact", "names"] | None = None
    in_order: bool | None = None
    other_calls: Literal["unlisted", "none", "any"] | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(map(bool, (self.use, self.judge, self.pairwise))) != 1:
            raise ValueError("give one way to grade, such as contains, {judge: RUBRIC} or {pairwise: QUESTION}.")
        for key, users in OPTIONS.items():
            if getattr(self, key) is not None and self.use not in users:
                raise KeyProblem((key,), f"is only for `use: {users[0]}`. Remove it.")
        if (self.use, self.match) == ("state", "names"):
            raise KeyProblem(("match",), "must be subset or exact for a state.")
        return self

    @property
    def options(self) -> dict[str, Any]:
        """Those that are set."""
        return self.model_dump(include=set(OPTIONS), exclude_none=True)

    @property
    def is_by_model(self) -> bool:
        return self.use in (None, "judge")


def _as_grading(value: Any) -> Any:
    return {"use": value} if isinstance(value, str) else value


Graders = Annotated[dict[Text, Annotated[Grading, BeforeValidator(_as_grading)]], Field(max_length=50)]


def split_metric(name: str) -> tuple[str | None, str]:
    """The grader that a metric names, as in `tone.pass_rate`, and the plain metric."""
    grader, _, plain = name.rpartition(".")
    return (grader, plain) if grader and plain in SCORE_METRICS else (None, name)
