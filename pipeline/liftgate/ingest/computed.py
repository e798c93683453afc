"""A log's `computed` columns and its `where`, as further columns of a batch."""

from dataclasses import replace

from liftgate.design.expressions import Expression, Kind
from liftgate.design.expressions.terms import AMBIGUOUS_NUMBER
from liftgate.design.log_columns import LOG_COLUMNS, USER_LOGS, column_key
from liftgate.design.settings import LogSettings
from liftgate.errors import LiftgateError
from liftgate.ingest import values
from liftgate.ingest.readers import Batch, Column
from liftgate.ingest.sources import Sources
from liftgate.logs.files import is_own
from liftgate.sql import literal


def with_computed(batch: Batch, log: str, settings: LogSettings) -> Batch:
    """Each computed column can read those before it, and `where` reads them all."""
    for number, (name, expression) in enumerate(settings.computed.items()):
        alias = f"computed_{number}"
        row = _Row(batch, log, settings, alias, reads_ts=column_key(name) != "ts")
        sql, type_ = row.value(expression, f"computed.{name}")
        # As with a mapping, a file that has the column, and nothing to compute it from, keeps its own.
        own = row.sources.find(name)
        inputs = {file_id for column in expression.columns for file_id in row.sources.files_giving(column)}
        if expression.columns and (whole := sorted(set(row.sources.files_holding(name)) - inputs)):
            given = values.as_further(own, settings)
            sql, type_ = f"case when file_id in {whole} then {given} else {values.as_text(sql, type_)} end", "VARCHAR"
        computed = batch.computed | {column_key(name): Column(name, alias, type_, is_json=True)}
        batch = replace(batch, relation=row.relation(f"{sql} as {alias}"), computed=computed)
    if settings.where:
        row = _Row(batch, log, settings, "where", reads_ts=True)
        sql = row.condition(settings.where)
        if exempt := _runs_without(settings.where, row):
            sql = f"(file_id in {exempt} or {sql})"
        batch = replace(batch, relation=row.relation(f"{sql} as is_wanted"))
    return batch


def _runs_without(where: Expression, row: "_Row") -> list[int]:
    """Liftgate's own files of calls, trials and scores that lack a column which `where` reads.

    A filter that is meant for a production log must not hide an evaluation's calls from its contracts.
    """
    if row.log in USER_LOGS:
        return []
    own = {file_id for file_id, file in row.batch.files.items() if is_own(file.label)}
    return sorted(own - own.intersection(*(row.sources.files_giving(column) for column in where.columns)))


class _Row:
    """The columns that one expression reads. Each is prepared in a layer of its own, which keeps the SQL short."""

    def __init__(self, batch: Batch, log: str, settings: LogSettings, prefix: str, *, reads_ts: bool) -> None:
        """Without `reads_ts`, a time in text stays text, so that an expression can fix it."""
        self.reads_ts = reads_ts
        self.batch, self.log, self.settings, self.prefix = batch, log, settings, prefix
        self.sources = Sources(batch, settings)
        self._resolved: dict[str, tuple[str, Kind]] = {}
        self._problems: list[str] = []
        self._layers: tuple[list[str], ...] = ([], [], [])

    def relation(self, last: str) -> str:
        relation = values.layered(self.batch.relation, *self._layers, [last])
        if not self._problems:
            return relation
        return f"(select * replace (coalesce(malformed, {', '.join(self._problems)}) as malformed) from {relation})"

    def condition(self, expression: Expression) -> str:
        self._kind(expression, "where")
        return expression.sql(self._resolve, "duckdb", "boolean")

    def value(self, expression: Expression, key: str) -> tuple[str, str]:
        """The SQL and its type."""
        kind = self._kind(expression, key)
        if kind in ("number", "interval"):
            return expression.sql(self._resolve, "duckdb", "number"), "DOUBLE"
        text = expression.sql(self._resolve, "duckdb", "text")
        return f"({text} || '+00:00')" if kind == "timestamp" else text, "VARCHAR"

    def _kind(self, expression: Expression, key: str) -> Kind:
        try:
            for name in expression.numbers(self._resolve):
                problem = f"{name} has separators: set logs.{self.log}.decimal_separator in liftgate.yaml"
                is_ambiguous = f"regexp_matches({self._resolve(name)[0]}, '{AMBIGUOUS_NUMBER}')"
                self._problems.append(f"case when {is_ambiguous} then {literal(problem)} end")
            return expression.kind(self._resolve)
        except ValueError as error:
            raise LiftgateError(f"liftgate.yaml, key logs.{self.log}.{key}: {error}") from None

    def _resolve(self, name: str) -> tuple[str, Kind]:
        if name not in self._resolved:
            self._resolved[name] = self._prepare(name, f"{self.prefix}_{len(self._resolved)}")
        return self._resolved[name]

    def _prepare(self, name: str, alias: str) -> tuple[str, Kind]:
        column, own = self.sources.find(name), self.settings.own_name(self.log, name)
        kind = LOG_COLUMNS[self.log].get(own or "")
        given, present, read = self._layers
        is_native_time = values.is_native("time", column.type)
        given.append(f"{column.sql if is_native_time else values.as_whole_text(column)} as {alias}_given")
        text = f"{alias}_given" if is_native_time else f"{alias}_present"
        if not is_native_time:
            present.append(f"{values.without_nulls(f'{alias}_given', self.settings)} as {text}")
        if (kind == "time" and self.reads_ts) or is_native_time:
            instant = values.as_instant(text, column.type if is_native_time else "VARCHAR", self.settings)
            read.append(f"try(make_timestamp({instant})) as {alias}")
            return alias, "timestamp"
        if kind == "name":
            lowered = f"coalesce(lower({text}), 'ok')" if own == "status" else f"lower({text})"
            read.append(f"{lowered} as {alias}")
            return alias, "name"
        if kind == "text":
            read.append(f"{values.as_id(text) if own and own.endswith('_id') else text} as {alias}")
            return alias, "text"
        read.append(f"{values.with_decimal_point(text, self.settings, may_be_number=column.may_be_number)} as {alias}")
        return alias, "untyped"
