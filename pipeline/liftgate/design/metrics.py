"""Metrics as data: per-user sums, their ratios, quantiles, and guardrail limits."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from liftgate.design.fields import KeyProblem, Number, Prose, Section, as_list, choices, fold

UNANSWERED_TURN = "unanswered_turn"
MAX_EVENTS = 50

Unit = Literal["share", "ms", "number"]
CURRENCY = "USD"

# Each built-in sum, and the log that it reads.
BUILT_IN_SUMS = {
    "users": "exposures",
    "sessions": "exposures",
    "turns": "exposures",
    "model_calls": "model_calls",
    "tool_calls": "tool_calls",
    "tool_errors": "tool_calls",
    "input_tokens": "model_calls",
    "output_tokens": "model_calls",
    "cost_usd": "model_calls",
}
EVENT_SUMS = ("count", "sum", "sessions_with", "sessions_without", "users_with")
AMOUNTS = ("sum", "cost_usd", "input_tokens", "output_tokens")
SHARES = (
    ("sessions_with", "sessions"),
    ("sessions_without", "sessions"),
    ("users_with", "users"),
    ("tool_errors", "tool_calls"),
)


@dataclass(frozen=True, order=True)
class Sum:
    """Something added up per user: a built-in, or one of EVENT_SUMS over some events."""

    kind: str
    events: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.kind}_{'_or_'.join(self.events)}" if self.events else self.kind

    @property
    def is_count(self) -> bool:
        return self.kind not in AMOUNTS

    @property
    def counts_users(self) -> bool:
        """Such a sum is 0 or 1 for a user, however many days they have."""
        return self.kind in ("users", "users_with")

    @property
    def logs(self) -> set[str]:
        if not self.events:
            return {BUILT_IN_SUMS[self.kind]}
        return {"model_calls" if event == UNANSWERED_TURN else "outcomes" for event in self.events}


def _sum(value: Any) -> Sum:
    if isinstance(value, str) and value not in EVENT_SUMS:
        if value not in BUILT_IN_SUMS:
            raise ValueError(f"unknown sum. {choices(value, list(BUILT_IN_SUMS))} For an event write {{count: EVENT}}.")
        return Sum(value)
    if not isinstance(value, dict) or len(value) != 1:
        raise ValueError("write one sum, such as sessions or {sessions_with: handoff}.")
    ((kind, named),) = value.items()
    if kind not in EVENT_SUMS:
        raise KeyProblem((str(kind),), f"unknown sum. {choices(str(kind), list(EVENT_SUMS))}")
    events = as_list(named)
    if not isinstance(events, list) or not events or not all(isinstance(e, str) and e.strip() for e in events):
        raise KeyProblem((kind,), "name an event or a list of them, such as [handoff, ticket_reopened].")
    if len(events) > MAX_EVENTS:
        raise KeyProblem((kind,), f"list at most {MAX_EVENTS} events.")
    return Sum(kind, tuple(sorted({fold(event) for event in events})))


def display_unit(unit: str, symbol: str | None) -> str:
    """What `decide/wording.py` takes as a unit. Shares and times keep their own signs."""
    return symbol if symbol and unit == "number" else unit


def _symbol(symbol: str) -> str:
    if symbol in ("share", "number", "lift") or not symbol.isprintable():
        raise ValueError("write what follows the metric's numbers, such as EUR or tokens.")
    return symbol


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
    """A ratio of two sums, or a quantile of turn latency."""

    numerator: Annotated[Sum | None, PlainValidator(_sum)] = None
    denominator: Annotated[Sum | None, PlainValidator(_sum)] = None
    quantile: Annotated[Number, Field(gt=0, lt=1)] | None = None
    of: Literal["turn_latency_ms"] | None = None
    better: Literal["higher", "lower"]
    cap: Cap | None = None
    description: Prose | None = None
    given_symbol: Annotated[str, Field(min_length=1, max_length=20), AfterValidator(_symbol)] | None = Field(
        None, alias="symbol"
    )

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        ratio, quantile = ("numerator", "denominator"), ("quantile", "of")
        wanted, unwanted = (quantile, (*ratio, "cap")) if self.quantile or self.of else (ratio, quantile)
        fix = "Give a numerator and a denominator, or a quantile and `of: turn_latency_ms`."
        for key in unwanted:
            if getattr(self, key):
                raise KeyProblem((key,), f"does not belong in a quantile metric. {fix}")
        for key in wanted:
            if not getattr(self, key):
                raise KeyProblem((key,), f"is missing. {fix}")
        return self

    @property
    def sums(self) -> tuple[Sum, ...]:
        """The numerator and the denominator; nothing for a quantile."""
        return tuple(part for part in (self.numerator, self.denominator) if part)

    @property
    def events(self) -> set[str]:
        return {event for part in self.sums for event in part.events}

    @property
    def logs(self) -> set[str]:
        return {log for part in self.sums for log in part.logs} if self.sums else {"model_calls"}

    @property
    def unit(self) -> Unit:
        if self.quantile:
            return "ms"
        return "share" if tuple(part.kind for part in self.sums) in SHARES else "number"

    @property
    def reads_cost(self) -> bool:
        return any(part.kind == "cost_usd" for part in self.sums)

    @property
    def symbol(self) -> str | None:
        is_cost = [part.kind == "cost_usd" for part in self.sums] == [True, False]
        return self.given_symbol or (CURRENCY if is_cost else None)

    @property
    def display_unit(self) -> str:
        return display_unit(self.unit, self.symbol)

    @property
    def is_per_user(self) -> bool:
        """Such a metric changes with the length of the test, as its users add up more."""
        return any(part.counts_users for part in self.sums)

    @property
    def definition(self) -> str:
        if self.quantile:
            return f"the {self.quantile:g} quantile of {self.of}"
        ratio = " / ".join(f"{part.kind}({', '.join(part.events)})" if part.events else part.kind for part in self.sums)
        if self.cap:
            ratio += ", capped at " + (f"{self.cap.value:g}" if self.cap.value else f"quantile {self.cap.quantile:g}")
        return ratio

    @property
    def worse_sign(self) -> int:
        """The sign of a change for the worse."""
        return -1 if self.better == "higher" else 1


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
