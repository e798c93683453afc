"""A design's expressions as SQL over the rows of measured_rows.py."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from liftgate.design.expressions import Expression, Kind
from liftgate.design.expressions.terms import Term, Terms
from liftgate.design.fields import fold
from liftgate.design.live_expressions import column
from liftgate.design.plan import attribute_position
from liftgate.design.project import Project
from liftgate.design.row_columns import FACT_COLUMNS, WATCHED_COLUMNS, log_of

# Sums of doubles differ in their last bit from one query to the next, and a quantile must find its ties again.
COST = "round(cost_usd, 12)"
SPELLED_OTHERWISE = {
    "turns": {"latency_ms": "latency_us / 1e3", "unanswered_turns": "(latency_us is null)::int", "cost_usd": COST},
    "sessions": {"cost_usd": COST},
    "model_calls": {f"{kind}_tokens": f"known_{kind}_tokens" for kind in ("input", "cached", "cache_write", "output")},
    "tool_calls": {"tool_errors": "(not is_ok)::int"},
}


@dataclass(frozen=True)
class RowSql:
    project: Project
    source: str

    @property
    def terms(self) -> Terms:
        return Terms(self.project.settings.engine)

    def condition(self, text: str) -> str:
        return self._translated(Expression(text), "boolean")

    def readable_columns(self, text: str) -> str:
        """A bit for each column of a condition, which is set if the row has a value there that it can read."""
        tests = self._readable(Expression(text))[:WATCHED_COLUMNS]
        return " + ".join([*(f"{2**bit} * ({test})::bigint" for bit, test in enumerate(tests)), "0"])

    def has_unreadable(self, text: str) -> str:
        """Return SQL for whether a row has a value that a condition cannot read, such as $20 for a number."""
        expression = Expression(text)
        pairs = zip(expression.columns, self._readable(expression), strict=True)
        tests = (f"(({self.column(name)[0]}) is not null and not ({test}))" for name, test in pairs)
        return " or ".join([*tests, "false"])

    def _readable(self, expression: Expression) -> list[str]:
        return expression.readable_sql(lambda name: self._resolve(name, expression), self.terms.dialect)

    def text(self, name: str) -> str:
        """Return SQL for one column as text, which both engines spell alike."""
        return self.terms.convert(Term(*self.column(name)), "text")

    def number(self, text: str) -> str:
        if FACT_COLUMNS[self.source].get(text) == "number":
            return self._fact(text)
        return self._translated(Expression(text), "number")

    def _translated(self, expression: Expression, wanted: Literal["boolean", "number"]) -> str:
        return expression.sql(lambda name: self._resolve(name, expression), self.terms.dialect, wanted)

    def _resolve(self, name: str, expression: Expression) -> tuple[str, Kind]:
        return self.column(name, expression.literals_of(name))

    def column(self, name: str, literals: Iterable[str] = ()) -> tuple[str, Kind]:
        """Return a column's SQL and kind. `literals` are the texts that it is compared with."""
        found, log = column(name, self.source, self.project.settings), log_of(self.source)
        if found.is_fact:
            sql = self._fact(found.name)
        else:
            sql = self._further(found.name)
            sql = self.terms.lower(sql) if found.kind == "name" else sql
        if found.name == "status" and log in ("model_calls", "tool_calls"):
            # Each of `ok_values` reads as ok, unless the expression asks for one by name.
            named = set(map(fold, literals)) - {"ok"}
            is_by_name = named.intersection(self.project.settings.of_log(log).successes)
            sql = f"coalesce({sql}, 'ok')" if is_by_name else f"case when is_ok then 'ok' else {sql} end"
        return sql, found.kind

    def _further(self, name: str) -> str:
        return self.terms.item_at("attributes", attribute_position(self.project, name, log_of(self.source)))

    def _fact(self, name: str) -> str:
        if name == "ts":
            return f"{self.terms.either('make_timestamp', 'timestamp_micros')}(ts_us)"
        return SPELLED_OTHERWISE.get(self.source, {}).get(name, name)
