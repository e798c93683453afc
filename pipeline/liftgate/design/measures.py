"""A measure: what is added up for each unit. The named sums, such as `sessions`, are shorthand for measures."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, GetPydanticSchema, model_validator
from pydantic_core import core_schema

from liftgate.design.expressions import Expression
from liftgate.design.fields import Duration, KeyProblem, Section, Window, as_list, choices, duration_text, fold
from liftgate.design.row_columns import COUNTS, LOG_OF_SUM, Source, columns_of

UNANSWERED_TURN = "unanswered_turn"
MAX_EVENTS = 50

Since = Literal["session", "first_exposure"]


class Selection(Section):
    """The sessions that have such a row."""

    source: Source = Field(alias="from")
    where: Expression | None = None

    @property
    def rows(self) -> "Measure":
        return Measure(self.source, where=self.where)


@dataclass(frozen=True)
class Measure:
    source: Source | Literal["turn_checks"]
    """Only the metric of soft contracts reads the last."""
    names: tuple[str, ...] = ()
    """Only the outcomes with one of these events, or the scores of one of these graders."""
    where: str | None = None
    value: str | None = None
    adds: Literal["value", "presence", "absence"] = "value"
    """The last two count the rows that have a value, or that lack one."""
    distinct: Literal["sessions", "users"] | None = None
    is_inverted: bool = False
    """Counts the sessions that have no such row."""
    after: timedelta = timedelta(0)
    window: timedelta | None = None
    since: Since = "session"
    among: Selection | None = None
    first_only: bool = False
    """Reads only each unit's first session in the test. History has no first, so all of it counts."""
    not_before: datetime | None = None
    """Reads only the rows from then on, when a canary's step has warmed up."""

    @cached_property
    def kind(self) -> str | None:
        """The shorthand for it, apart from its times and `among`."""
        bare = Measure(self.source, (), self.where, self.value, self.adds, self.distinct, self.is_inverted)
        shorthands = EVENT_SUMS if self.names else BUILT_IN_SUMS
        return next((kind for kind, measure in shorthands.items() if measure == bare), None)

    @property
    def is_shorthand(self) -> bool:
        return bool(self.kind) and not (self.after or self.window or self.since != "session" or self.among)

    @property
    def expressions(self) -> dict[str, Expression]:
        """Those that the user typed, by their key. A shorthand has none."""
        parts = {"where": self.where, "value": self.value}
        return {key: text for key, text in parts.items() if isinstance(text, Expression)}

    @cached_property
    def columns(self) -> set[str]:
        return {name for text in (self.where, self.value) if text for name in columns_of(text, self.source)}

    @cached_property
    def events(self) -> tuple[str, ...]:
        """Those that it names."""
        if self.source != "outcomes":
            return ()
        compared = Expression(self.where).literals_of("event") if self.where else ()
        return tuple(sorted({*self.names, *map(fold, compared)}))

    @property
    def is_count(self) -> bool:
        return self.value is None or self.adds != "value" or (self.value in COUNTS and self.source != "outcomes")

    @property
    def counts_users(self) -> bool:
        """Such a sum is 0 or 1 for a user, however many days they have."""
        return self.distinct == "users"

    @property
    def is_every_user(self) -> bool:
        return self.kind == "users" and not (self.after or self.among)

    @cached_property
    def logs(self) -> set[str]:
        logs: set[str] = {self.source}
        if self.source in ("sessions", "turns", "turn_checks"):
            logs = {LOG_OF_SUM[name] for name in self.columns if name in LOG_OF_SUM} or {"exposures"}
        elif UNANSWERED_TURN in self.events:
            logs = {"model_calls"} if self.names == (UNANSWERED_TURN,) else {"model_calls", "outcomes"}
        return logs | self.among.rows.logs if self.among else logs

    @property
    def name(self) -> str:
        """What messages call it."""
        if not self.kind:
            return self._long_form()
        return f"{self.kind}_{'_or_'.join(self.names)}" if self.names else self.kind

    @property
    def definition(self) -> str:
        """Without `among`, which belongs to the metric. History stores it, so its wording must not change."""
        text = f"{self.kind}({', '.join(self.names)})" if self.kind and self.names else self.kind or self._long_form()
        times = [f"from {duration_text(self.after)}"] if self.after else []
        times += [f"until {duration_text(self.window)}"] if self.window else []
        if self.since == "first_exposure":
            return " ".join([text, *times, "since the first exposure"])
        return " ".join([text, *times, "into the session"]) if times else text

    def _long_form(self) -> str:
        rows = f"{' or '.join(self.names)} {self.source}".strip()
        if self.where:
            rows += f" where {one_line(self.where)}"
        if self.distinct:
            return f"{self.distinct} with {rows}"
        if not self.value:
            return rows
        verbs = {"value": "{value} of {rows}", "presence": "{rows} with {value}", "absence": "{rows} without {value}"}
        return verbs[self.adds].format(value=one_line(self.value), rows=rows)

    def within(self, scope_window: timedelta, default: timedelta) -> "Measure":
        """As it is counted on sessions with that window. It keeps a window only if its own ends sooner."""
        window = self.window or default
        # A session's own row is at its start, which every window since then includes.
        is_start = self.source == "sessions" and self.since == "session"
        return replace(self, window=None if is_start or window >= scope_window else window)


USERS, SESSIONS, TURNS = Measure("sessions", distinct="users"), Measure("sessions"), Measure("turns")
BUILT_IN_SUMS = {
    "users": USERS,
    "sessions": SESSIONS,
    "turns": TURNS,
    "model_calls": Measure("model_calls"),
    "tool_calls": Measure("tool_calls"),
    "tool_errors": Measure("tool_calls", value="tool_errors"),
    **{name: Measure("model_calls", value=name) for name in ("input_tokens", "output_tokens", "cost_usd")},
}
EVENT_SUMS = {
    "count": Measure("outcomes"),
    "sum": Measure("outcomes", value="value"),
    "sessions_with": Measure("outcomes", distinct="sessions"),
    "sessions_without": Measure("outcomes", distinct="sessions", is_inverted=True),
    "users_with": Measure("outcomes", distinct="users"),
}
TURN_LATENCY = Measure("turns", value="latency_ms")


def one_line(expression: str) -> str:
    return " ".join(expression.split())


class MeasureKeys(Section):
    """A measure as a design writes it in full."""

    source: Source = Field(alias="from")
    where: Expression | None = None
    value: Expression | None = None
    distinct: Literal["sessions", "users"] | None = None
    after: Duration = timedelta(0)
    window: Window | None = None
    since: Since = "session"

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.distinct and self.value:
            raise KeyProblem(("value",), f"is not added up when `distinct` counts {self.distinct}. Remove one of them.")
        if self.after and self.source == "sessions" and self.since == "session":
            raise KeyProblem(("after",), "would leave no session, as each starts at 0. Add `since: first_exposure`.")
        return self

    def measure(self) -> Measure:
        distinct = None if self.distinct == self.source else self.distinct
        times: dict[str, Any] = {"after": self.after, "window": self.window, "since": self.since}
        return Measure(self.source, where=self.where, value=self.value, distinct=distinct, **times)


def _sum(given: Any, in_full: Callable[[Any], MeasureKeys]) -> Measure:
    if isinstance(given, str) and given not in EVENT_SUMS:
        if given not in BUILT_IN_SUMS:
            raise ValueError(f"unknown sum. {choices(given, list(BUILT_IN_SUMS))} For an event write {{count: EVENT}}.")
        return BUILT_IN_SUMS[given]
    if isinstance(given, dict) and given.keys() & {"from", "where"}:
        return in_full(given).measure()
    if not isinstance(given, dict) or len(given) != 1:
        raise ValueError("write one sum, such as sessions or {sessions_with: handoff}, or a measure with `from`.")
    ((kind, named),) = given.items()
    if kind not in EVENT_SUMS:
        raise KeyProblem((str(kind),), f"unknown sum. {choices(str(kind), [*EVENT_SUMS, 'from'])}")
    events = as_list(named)
    if not isinstance(events, list) or not events or not all(isinstance(e, str) and e.strip() for e in events):
        raise KeyProblem((kind,), "name an event or a list of them, such as [handoff, ticket_reopened].")
    if len(events) > MAX_EVENTS:
        raise KeyProblem((kind,), f"list at most {MAX_EVENTS} events.")
    return replace(EVENT_SUMS[kind], names=tuple(sorted({fold(event) for event in events})))


def _values(given: Any, in_full: Callable[[Any], MeasureKeys]) -> Measure:
    if given == "turn_latency_ms":
        return TURN_LATENCY
    if not isinstance(given, dict):
        raise ValueError("write turn_latency_ms, or a measure such as {from: sessions, value: cost_usd}.")
    if (measure := _sum(given, in_full)).value is None:
        raise KeyProblem(("value",), "is missing. Name what each row gives, such as `value: latency_ms`.")
    return measure


def _read_by(function: Callable[[Any, Any], Measure]) -> GetPydanticSchema:
    return GetPydanticSchema(
        lambda _, schema: core_schema.no_info_wrap_validator_function(function, schema(MeasureKeys))
    )


Summed = Annotated[Measure, _read_by(_sum)]
Valued = Annotated[Measure, _read_by(_values)]
