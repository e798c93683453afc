"""The expressions of a live design, and the columns of the logs that they need."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from liftgate.design.expressions import Expression, Kind
from liftgate.design.live import LiveDesign
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.row_columns import FACT_COLUMNS, fact_column, log_of
from liftgate.design.settings import Settings


class Written(NamedTuple):
    key: tuple[str, ...]
    source: str
    expression: Expression


class Column(NamedTuple):
    name: str
    """Liftgate's name, if it has one."""
    kind: Kind
    is_fact: bool
    """Otherwise it is kept in the row's `attributes`."""


def written_expressions(design: LiveDesign) -> Iterator[Written]:
    """Those that the user typed. A shorthand has none."""
    for key, rule in (("population", design.population), ("trigger", design.trigger)):
        if rule:
            yield Written((key,), "exposures", rule)
    for name, metric in design.metrics.items():
        for key, measure in metric.written.items():
            for part, expression in measure.expressions.items():
                yield Written(("metrics", name, key, part), measure.source, expression)


def column(name: str, source: str, settings: Settings) -> Column:
    log = log_of(source)
    standard = settings.of_log(log).own_name(log, name)
    if fact := fact_column(standard or name, source):
        return Column(fact, FACT_COLUMNS[source][fact], is_fact=True)
    if standard:
        return Column(standard, "name" if LOG_COLUMNS[log][standard] == "name" else "text", is_fact=False)
    return Column(name, "untyped", is_fact=False)


def further_columns(written: Written, settings: Settings) -> list[str]:
    columns = (column(name, written.source, settings) for name in written.expression.columns)
    return [found.name for found in columns if not found.is_fact]


def kind_problem(written: Written, settings: Settings) -> str | None:
    """What is wrong with an expression, now that the kinds of its columns are known."""
    wanted: Literal["number", "boolean"] = "number" if written.key[-1] == "value" else "boolean"
    try:
        written.expression.sql(lambda name: ("c", column(name, written.source, settings).kind), "duckdb", wanted)
    except ValueError as error:
        return str(error)
    return None
