"""What `explain` searches in the rows of one measure: their columns of few values, and some that it works out."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from liftgate.decide.live.drivers import equals
from liftgate.design.measures import Measure
from liftgate.design.row_columns import log_of
from liftgate.sql import literal
from liftgate.tables.drivers import NONE
from liftgate.warehouse.questions.splits import as_label
from liftgate.warehouse.questions.traffic import LoggedRowSql, Traffic

OWN_COLUMNS = {
    "tool_calls": ("tool", "status", "effect"),
    "model_calls": ("model_version", "status", "service_tier"),
    "outcomes": ("event",),
}
TOKENS = {
    "uncached input": ("input_tokens - cached_tokens - cache_write_tokens", "input_micro_usd"),
    "cached input": ("cached_tokens", "cached_micro_usd"),
    "cache writes": ("cache_write_tokens", "cache_write_micro_usd"),
    "output": ("0", "output_micro_usd"),
}
"""Each kind's input tokens, and its cost."""
FEW_USERS = 0.02
CALL_OF_TURN = """
    case row_number() over (partition by invocation_key order by ts_us, input_tokens, output_tokens, cost_usd)
        when 1 then 'first' when 2 then 'second' else 'third or later' end"""


class Searched(NamedTuple):
    """A dimension gives each row one value. Or it has several entries, each with a share of every row."""

    name: str
    label: str
    condition: Callable[[str], str | None]
    share: str | None = None


def _no_condition(_: str) -> None:
    return None


SEVERAL = "(several)"
MODEL_OF_SESSION = Searched(
    "sessions.model_version",
    f"case when first_model != last_model then '{SEVERAL}' else coalesce(first_model, '{NONE}') end",
    lambda value: None if value == SEVERAL else equals("model_calls", "model_version")(value),
)


def of_rows(traffic: Traffic, measure: Measure) -> Iterator[Searched]:
    source = measure.source
    if source in ("sessions", "turn_checks"):
        return
    row, is_of_errors = LoggedRowSql(traffic.project, source, traffic), measure.value == "tool_errors"

    def condition(name: str) -> Callable[[str], str]:
        has = equals(source, name, traffic.further[log_of(source)].labels(name).ranges)
        return lambda value: has(value) + (" and tool_calls.status <> 'ok'" if is_of_errors else "")

    for name in (*_varied(traffic, source), *traffic.further[log_of(source)].with_few_values):
        if name == "status" and (is_of_errors or name in measure.columns):
            yield Searched(name, f"case when is_ok then '{NONE}' else {as_label(row, name)} end", equals(source, name))
        else:
            yield Searched(name, as_label(row, name), condition(name))
    if source == "model_calls":
        yield Searched("call_of_turn", CALL_OF_TURN, _no_condition)
    if source == "model_calls" and measure.adds == "value":
        yield from _token_kinds(measure)


def _varied(traffic: Traffic, source: str) -> list[str]:
    """Return those of Liftgate's own columns that have several values. Most logs leave some empty."""
    if not (names := OWN_COLUMNS.get(source)):
        return []
    stored = ("logged_status" if (source, name) == ("model_calls", "status") else name for name in names)
    tests = (
        f"min({column}) != max({column}) or count({column}) between 1 and count(*) - 1 as {name}"
        for name, column in zip(names, stored, strict=True)
    )
    (row,) = traffic.engine.rows(f"select {', '.join(tests)} from raw.{source} where problem is null")
    return [name for name in names if row[name]]


def _token_kinds(measure: Measure) -> Iterator[Searched]:
    """A logged cost is divided as the prices would divide it."""
    if measure.value == "input_tokens":
        shares = {kind: f"({tokens}) / nullif(input_tokens, 0)" for kind, (tokens, _) in list(TOKENS.items())[:3]}
    elif measure.value == "cost_usd":
        shares = {kind: f"{cost} / 1e6 / nullif(token_cost_usd, 0)" for kind, (_, cost) in TOKENS.items()}
        shares[NONE] = "(coalesce(token_cost_usd, 0) = 0)::int"
    else:
        return
    for kind, share in shares.items():
        yield Searched("token_kind", f"'{kind}'", _no_condition, share)


def of_sessions(traffic: Traffic) -> Iterator[Searched]:
    """Yield the columns of a session's first turn. In a test, those that seldom differ within a user make segments."""
    further = traffic.further["exposures"]
    if not (names := further.with_few_values):
        return
    ranges = (f"min({text}) != max({text}) as varies_{at}" for at, text in enumerate(map(further.text, names)))
    scope = traffic.experiment.analysis.scope
    since_us, until_us = scope.calendar.starts_us(scope.first_day), scope.calendar.ends_us(scope.last_session_day)
    shares = (f"avg(coalesce(varies_{at}, false)::int) as share_{at}" for at, _ in enumerate(names))
    (varies,) = traffic.engine.rows(f"""
        select {", ".join(shares)} from (
            select {", ".join(ranges)} from (
                select distinct user_key, further from raw.exposures
                where problem is null and ts_us >= {since_us} and ts_us < {until_us}
            ) as logged group by user_key
        ) as users""")
    for name, share in zip(names, varies.values(), strict=True):
        if (share or 0) > FEW_USERS or traffic.experiment.analysis.is_daily:
            labels = further.labels(name)
            label, condition = labels.label(str(further.text(name))), equals("sessions", name, labels.ranges)
            yield Searched(f"sessions.{name}", label, condition)


def failed_tool(value: str) -> str | None:
    return None if value == NONE else f"tool_calls.tool = {literal(value)} and tool_calls.status <> 'ok'"


def step_of_wait(value: str) -> str | None:
    kind, _, name = value.partition(" ")
    if kind == "tool":
        return equals("tool_calls", "tool")(name or NONE)
    return equals("model_calls", "model_version")(name or NONE) if kind == "model" else None
