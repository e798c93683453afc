"""Metrics as data: ratios, means and quantiles of measures, and guardrail limits."""

from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from liftgate.design.fields import KeyProblem, Number, Prose, Section, Text, fold
from liftgate.design.measures import TURN_LATENCY, USERS, Measure, Selection, Since, Summed, Valued, one_line

Unit = Literal["share", "ms", "number"]
CURRENCY = "USD"
FORMS = {
    "quantile": ("quantile", "of"),
    "mean": ("mean",),
    "grader": ("grader",),
    "ratio": ("numerator", "denominator"),
}
FORMS_FIX = "Give a numerator and a denominator, a `mean`, a `grader`, or a quantile and `of: turn_latency_ms`."


class MetricWindow(NamedTuple):
    """How long a metric watches, and from when. Metrics that agree in it are counted on the same sessions."""

    length: timedelta
    since: Since = "session"
    is_overall: bool = False
    """Whether the design's `trigger` is set aside."""


def display_unit(unit: str, symbol: str | None) -> str:
    """What `decide/wording.py` takes as a unit. Shares and times keep their own signs."""
    return symbol if symbol and unit == "number" else unit


def _symbol(symbol: str) -> str:
    if symbol in ("share", "number", "lift") or not symbol.isprintable():
        raise ValueError("write what follows the metric's numbers, such as EUR or tokens.")
    return symbol


Symbol = Annotated[str, Field(min_length=1, max_length=20), AfterValidator(_symbol)]


class Cap(Section):
    """The most that one user may weigh: a quantile of the users' sums, or a fixed numerator."""

    quantile: Annotated[Number, Field(ge=0.5, lt=1)] | None = None
    value: Annotated[Number, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if (self.quantile is None) == (self.value is None):
            raise ValueError("give one cap, such as {quantile: 0.999} or {value: 500}.")
        return self


class Metric(Section):
    """A ratio of two measures, a mean, a quantile, or a grader's mean score."""

    numerator: Summed | None = None
    denominator: Summed | None = None
    mean: Valued | None = None
    quantile: Annotated[Number, Field(gt=0, lt=1)] | None = None
    of: Valued | None = None
    grader: Text | None = None
    among: Selection | None = None
    better: Literal["higher", "lower"]
    cap: Cap | None = None
    description: Prose | None = None
    given_symbol: Symbol | None = Field(None, alias="symbol")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        form = next((form for form, keys in FORMS.items() if any(getattr(self, key) for key in keys)), "ratio")
        others = [key for keys in FORMS.values() for key in keys if key not in FORMS[form]]
        if form in ("quantile", "grader"):
            others.append("cap")
        for key in others:
            if getattr(self, key):
                raise KeyProblem((key,), f"does not belong in a {form} metric. {FORMS_FIX}")
        for key in FORMS[form]:
            if not getattr(self, key):
                raise KeyProblem((key,), f"is missing. {FORMS_FIX}")
        return self

    @model_validator(mode="after")
    def _one_start(self) -> Self:
        if self.since != "first_exposure":
            return self
        for key, measure in self.written.items():
            if key == "among":
                raise KeyProblem((key,), "selects sessions, but this metric follows whole units. Use a `trigger`.")
            if measure.since == "session" and measure != USERS:
                fix = "Write it with `from`, and give it `since: first_exposure` too. `users` needs neither."
                raise KeyProblem((key,), f"starts with each session, and the rest of the metric does not. {fix}")
        return self

    @cached_property
    def written(self) -> dict[str, Measure]:
        """The measures that the design gives, by their key."""
        keys = {key: getattr(self, key) for key in ("numerator", "denominator", "mean", "of")}
        keys["among"] = self.among and self.among.rows
        return {key: measure for key, measure in keys.items() if measure}

    @cached_property
    def values(self) -> Measure | None:
        """What a mean or a quantile is taken of."""
        scores = Measure("scores", (fold(self.grader),), value="score") if self.grader else None
        measure = self.mean or self.of or scores
        return measure and replace(measure, among=self.among)

    @cached_property
    def sums(self) -> tuple[Measure, ...]:
        """The numerator and the denominator; nothing for a quantile."""
        if self.values:
            return () if self.quantile else (self.values, replace(self.values, adds="presence"))
        return tuple(replace(part, among=self.among) for part in (self.numerator, self.denominator) if part)

    @property
    def measures(self) -> tuple[Measure, ...]:
        return (self.values,) if self.values else self.sums

    @cached_property
    def since(self) -> Since:
        return "first_exposure" if any(part.since == "first_exposure" for part in self.measures) else "session"

    def window(self, outcome_window: timedelta) -> MetricWindow:
        return MetricWindow(max(part.window or outcome_window for part in self.measures), self.since)

    @cached_property
    def events(self) -> set[str]:
        return {event for part in self.measures for event in part.events}

    @cached_property
    def logs(self) -> set[str]:
        return {log for part in self.measures for log in part.logs}

    @cached_property
    def call_columns(self) -> set[str]:
        """Those that it reads of model calls, or of their sums."""
        measures = [part for part in self.written.values() if part.source in ("sessions", "turns", "model_calls")]
        return {name for part in measures for name in part.columns}

    @cached_property
    def unit(self) -> Unit:
        if self.values:
            return "ms" if (self.values.value or "").endswith("_ms") else "number"
        return "share" if _is_part_of(*self.sums) else "number"

    @property
    def is_rounded(self) -> bool:
        return self.unit == "ms"

    @property
    def reads_cost(self) -> bool:
        return "cost_usd" in self.call_columns

    @property
    def symbol(self) -> str | None:
        is_cost = [part.value == "cost_usd" for part in self.measures] in ([True], [True, False])
        return self.given_symbol or (CURRENCY if is_cost else None)

    @property
    def display_unit(self) -> str:
        return display_unit(self.unit, self.symbol)

    @property
    def is_per_user(self) -> bool:
        """Such a metric changes with the length of the test, as its users add up more."""
        return self.since == "session" and any(part.counts_users for part in self.sums)

    @property
    def definition(self) -> str:
        if self.grader:
            text = f"the mean score of {self.grader}"
        elif self.mean:
            text = f"the mean {self.mean.definition}"
        elif self.of:
            values = "turn_latency_ms" if self.of == TURN_LATENCY else self.of.definition
            text = f"the {self.quantile:g} quantile of {values}"
        else:
            text = " / ".join(part.definition for part in self.sums)
        if self.among:
            text += f", among sessions with {self.among.rows.definition}"
        if self.cap:
            text += ", capped at " + (f"{self.cap.value:g}" if self.cap.value else f"quantile {self.cap.quantile:g}")
        return text

    @property
    def worse_sign(self) -> int:
        """The sign of a change for the worse."""
        return -1 if self.better == "higher" else 1


def _is_part_of(part: Measure, whole: Measure) -> bool:
    """Whether every row that the first counts is one that the second counts."""
    if part.kind == whole.kind and part.kind in ("count", "sessions_with", "users_with"):
        return set(part.names) < set(whole.names)
    if part.distinct:
        return whole.kind == part.distinct
    if part.kind == "tool_errors":
        return whole.kind == "tool_calls"
    if part.source != whole.source or part.value or whole.value or whole.distinct or whole.names or not part.where:
        return False
    return not whole.where or f" and {one_line(whole.where)} and " in f" and {one_line(part.where)} and "


class Limit(Section):
    """A change in a metric: the most that a guardrail may worsen, or the least gain worth finding."""

    relative: Annotated[Number, Field(ge=0)] | None = None
    absolute: Annotated[Number, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if (self.relative is None) == (self.absolute is None):
            raise ValueError("give one limit, such as {relative: 0.10} or {absolute: 0.005}.")
        return self

    def amount(self, control: float) -> float:
        return (self.absolute or 0) + (self.relative or 0) * abs(control)
