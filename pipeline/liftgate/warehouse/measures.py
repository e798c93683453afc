"""The compiler from an analysis's measures to queries with named columns.

A query reads the step `days`, which has the rows of plan.analysis_days that it is to sum.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

from liftgate.design.calendar import instant_us
from liftgate.design.digests import inputs_digest
from liftgate.design.expressions.terms import Terms
from liftgate.design.measures import SESSIONS, UNANSWERED_TURN, Measure
from liftgate.design.plan import Analysis, Scope
from liftgate.design.project import Project
from liftgate.design.row_columns import FACT_COLUMNS, LOG_OF_SUM
from liftgate.warehouse.measured_rows import SESSION, MeasuredRows, nested, same
from liftgate.warehouse.row_sql import RowSql

ONE_US = timedelta(microseconds=1)
NAME_COLUMNS = {"outcomes": "event", "scores": "grader"}
UNIT_DAY = ("analysis_id", "day", "unit_key")
LONGEST_NAME = 60
# Values within about 1% of each other share a bin, by which a quantile is found without sorting them all.
BIN = "(sign(value) * floor(100 * ln(1 + 1e9 * abs(value))))::int"


class Term(NamedTuple):
    """What each row of one source adds to a measure."""

    column: str
    source: str
    value: str
    is_once: bool = False
    """Whether a session with any such row adds 1, in place of its rows' values."""
    sign: str = "+"
    first_only: bool = False

    def total(self, weight: str = "") -> str:
        """Return an aggregate over one session's rows."""
        total = f"coalesce(sum({f'{weight} * ({self.value})' if weight else self.value}), 0)"
        return f"least({total}, 1)" if self.is_once else total


def column_names(analysis: Analysis) -> dict[Measure, str]:
    """Return a name for each measure that needs no quotes, such as sessions_without_handoff."""
    names: dict[Measure, str] = {}
    for measure in analysis.measures:
        wanted = measure.value if measure.value in ("unanswered_turns", "unpriced_calls") else measure.name
        stem = re.sub(r"[^a-z0-9]+", "_", f"{'first ' if measure.first_only else ''}{wanted}".lower())[
            :LONGEST_NAME
        ].strip("_")
        stem = stem if re.match(r"(?!past_)[a-z]", stem) else f"sum_{stem}"
        numbered = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        names[measure] = next(name for name in numbered if name not in names.values())
    return names


@dataclass(frozen=True)
class Compiler:
    project: Project
    analysis: Analysis
    ids: Sequence[int]
    """The analyses that have these metrics."""

    @cached_property
    def columns(self) -> dict[Measure, str]:
        return column_names(self.analysis)

    @cached_property
    def sql(self) -> Terms:
        return Terms(self.project.settings.engine)

    @cached_property
    def rows(self) -> MeasuredRows:
        return MeasuredRows(self.sql, self.analysis.trusted_grader)

    def row_sql(self, source: str) -> RowSql:
        return RowSql(self.project, source)

    def sums(self) -> str:
        """Return the query for what each unit added to each measure on each day."""
        terms = [term for measure, column in self.columns.items() for term in self.ready_terms(measure, column)]
        sources = by_source(terms)
        # Each source is added up in its own few columns. One union of them all is far slower.
        # DuckDB would otherwise keep every source's groups in memory at once, which it cannot spill.
        as_ = self.sql.either("as materialized", "as")
        steps = [f"of_{source} {as_} {nested(self._sums_of(source, own))}" for source, own in sources.items()]
        parts = defaultdict(list)
        for term in terms:
            parts[term.column].append(f"{term.sign} coalesce(of_{term.source}.{term.column}, 0)")
        columns = [f"{' '.join(own).removeprefix('+ ')} as {name}" for name, own in parts.items()]
        # Every measured row belongs to a session that counts.
        joins = [f"left join of_{name} on {same(UNIT_DAY, 'of_sessions', f'of_{name}')}" for name in list(sources)[1:]]
        keys = [f"of_sessions.{key}" for key in UNIT_DAY]
        return with_steps(
            [*self.selections(), *steps], "\n".join([_select([*keys, *columns]), "from of_sessions", *joins])
        )

    def values(self) -> Iterator[str]:
        """Yield a query for the values that each quantile ranks."""
        for counted in dict.fromkeys(measure for *_, measure in self.analysis.quantiles):
            term = self.terms(replace(counted, adds="value"), self.columns[counted])[0]
            columns = ["analysis_id", "analysis_day as day", "unit_key", f"'{term.column}' as measure"]
            query = _select([*columns, f"({term.value})::double as value"])
            values = nested(f"{query}\nfrom {nested(self.counted(term.source))} as measured")
            yield with_steps(self.selections(), f"select *, {BIN} as bin\nfrom {values} as given")

    def selections(self) -> list[str]:
        """Return a step for each `among`, which has the sessions that meet it."""
        steps = []
        for number, selection in enumerate(self.analysis.selections, 1):
            term = self.terms(selection.rows, "")[0]
            rows = nested(self.counted(term.source, with_selections=False))
            query = f"select distinct {', '.join(SESSION)}\nfrom {rows} as measured\nwhere {term.value} is not null"
            steps.append(f"among_{number} as {nested(query)}")
        return steps

    def selected(self) -> tuple[list[str], list[str]]:
        """Return the columns and the joins that tell which selections a row of `facts` is in."""
        names = [f"among_{number}" for number, _ in enumerate(self.analysis.selections, 1)]
        columns = [f"{name}.scope_id is not null as is_{name}" for name in names]
        return columns, [f"left join {name} on {same(SESSION, 'facts', name)}" for name in names]

    def counted(self, source: str, *, with_selections: bool = True, with_firsts: bool = False) -> str:
        """Return a query for the rows of a source that count."""
        columns, joins = self.selected() if with_selections else ([], [])
        if with_firsts and source != "sessions":
            columns.append("firsts.scope_id is not null as is_first")
            firsts = f"(select {', '.join(SESSION)} from fct_sessions where is_first)"
            joins.append(f"left join {firsts} as firsts on {same(SESSION, 'facts', 'firsts')}")
        lines = [
            f"select {', '.join(['days.analysis_id', 'days.day as analysis_day', 'facts.*', *columns])}",
            f"from {self.rows.of(source)} as facts",
            "join days on facts.scope_id = days.scope_id and facts.day = days.scope_day",
            *joins,
            f"where facts.is_counted and days.analysis_id in ({', '.join(map(str, self.ids))})",
        ]
        return "\n".join(lines)

    def _sums_of(self, source: str, terms: Sequence[Term]) -> str:
        rows = nested(self.counted(source, with_firsts=any(term.first_only for term in terms)))
        keys = "analysis_id, analysis_day, unit_key"
        values = [term.value for term in terms]
        if any(term.is_once for term in terms):
            totals = _select([keys, *(f"{term.total()} as {term.column}" for term in terms)])
            rows = nested(f"{totals}\nfrom {rows} as measured\ngroup by {keys}, user_key, session_key")
            values = [term.column for term in terms]
        sums = (f"sum(({value})::double) as {term.column}" for term, value in zip(terms, values, strict=True))
        select = _select(["analysis_id, analysis_day as day, unit_key", *sums])
        return f"{select}\nfrom {rows} as measured\ngroup by {keys}"

    def ready_terms(self, measure: Measure, column: str) -> list[Term]:
        """A turn has the sums of its calls ready, which spares a join."""
        if measure.kind and measure.kind in LOG_OF_SUM and not (measure.after or measure.window or measure.not_before):
            value = _only_if(self._among(measure), measure.kind)
            return [Term(column, "turns", value, first_only=measure.first_only)]
        return self.terms(measure, column)

    def terms(self, measure: Measure, column: str) -> list[Term]:
        row = self.row_sql(measure.source)
        conditions = [*self._filters(measure, row), *self._times(measure), *self._among(measure)]
        value = row.number(measure.value) if measure.value else "1"
        if measure.adds != "value":
            value = f"({value} is {'not null' if measure.adds == 'presence' else 'null'})::int"
        source: str = measure.source
        if source == "sessions" and measure.columns - {"ts"}:
            source = "session_sums"
        elif UNANSWERED_TURN in measure.events:
            source = "events"
        term = Term(
            column, source, _only_if(conditions, value), measure.distinct == "sessions", first_only=measure.first_only
        )
        if measure.is_inverted:
            sessions = replace(SESSIONS, among=measure.among, first_only=measure.first_only)
            return [*self.terms(sessions, column), term._replace(sign="-")]
        return [term]

    @staticmethod
    def _filters(measure: Measure, row: RowSql) -> Iterator[str]:
        if measure.names:
            yield f"{NAME_COLUMNS[measure.source]} in ({', '.join(row.terms.text(name).sql for name in measure.names)})"
        if measure.where:
            yield row.condition(measure.where)

    def _times(self, measure: Measure) -> Iterator[str]:
        is_by_unit = measure.since == "first_exposure"
        start = f"(closes_us - {self.analysis.scope.calendar.window_us})" if is_by_unit else "started_us"
        bounds = [f"ts_us >= {start} + {measure.after // ONE_US}"] if measure.after else []
        bounds += [f"ts_us < {start} + {measure.window // ONE_US}"] if measure.window else []
        bounds += [f"ts_us >= {instant_us(measure.not_before)}"] if measure.not_before else []
        # History has no first exposure, so all of it counts.
        yield from (f"(day < 0 or {bound})" if is_by_unit else bound for bound in bounds)

    def _among(self, measure: Measure) -> list[str]:
        among = [f"is_among_{self.analysis.selections.index(measure.among) + 1}"] if measure.among else []
        return [*among, "(day < 0 or is_first)"] if measure.first_only else among

    def covariates(self, attributes: str) -> list[str]:
        """Return each CUPED column as a number: true is 1, false is 0, and other text is null."""
        found = []
        for position in self.analysis.covariate_positions:
            text = self.sql.item_at(attributes, position)
            # Java takes 30d and 0x1p3 for numbers, and 1_000 for none.
            plain = f"case when {text} not rlike '[dDfFxX]' then regexp_replace({text}, '(?<=[0-9])_(?=[0-9])', '') end"
            number = f"try_cast({self.sql.either(text, plain)} as double)"
            flag = f"when lower({text}) = 'true' then 1 when lower({text}) = 'false' then 0"
            found.append(f"case when abs({number}) < 1e50 then {number} {flag} end")
        return found


def by_source(terms: Iterable[Term]) -> dict[str, list[Term]]:
    sources = defaultdict(list)
    for term in terms:
        sources[term.source].append(term)
    return sources


def _only_if(conditions: list[str], value: str) -> str:
    return f"case when {' and '.join(conditions)} then {value} end" if conditions else value


def _select(columns: Iterable[str]) -> str:
    return "select\n    " + ",\n    ".join(columns)


def with_steps(steps: Sequence[str], query: str) -> str:
    return "with\n" + ",\n".join(steps) + f"\n{query}" if steps else query


def compilers(project: Project, analyses: Mapping[int, Analysis]) -> list[Compiler]:
    """Return one for each set of metrics, because a query costs the same for one small analysis as for many."""
    alike = defaultdict(list)
    for id_, analysis in analyses.items():
        metrics = analysis.ratios, analysis.quantiles, analysis.judged, analysis.trusted_grader, analysis.caps
        uses = analysis.covariate_positions, analysis.deciding, bool(analysis.dimension_positions), bool(analysis.looks)
        is_by_unit = any(measure.since == "first_exposure" for measure in analysis.measures)
        window_us = is_by_unit and analysis.scope.calendar.window_us
        alike[inputs_digest(metrics, uses, window_us, analysis.is_ramp, analysis.is_daily)].append(id_)
    return [Compiler(project, analyses[ids[0]], ids) for ids in alike.values()]


def measure_variables(project: Project, analyses: Mapping[int, Analysis]) -> dict[str, Any]:
    """Return dbt's variables for building these analyses."""
    compiled = compilers(project, analyses)
    ratio_parts = (each.columns[part] for each in compiled for _, *parts in each.analysis.ratios for part in parts)
    return {
        "sum_queries": [{"columns": list(each.columns.values()), "sql": each.sums()} for each in compiled],
        "past_measures": sorted(set(ratio_parts)),
        "value_queries": [query for each in compiled for query in each.values()],
    }


def scope_variables(project: Project, scopes: Mapping[int, Scope]) -> dict[str, Any]:
    """Most leave a step out of the SQL when no scope needs it."""
    row = RowSql(project, "exposures")
    populations = {id_: scope.population for id_, scope in scopes.items() if scope.population}
    return {
        "populations": [[id_, row.condition(text)] for id_, text in populations.items()],
        "readable_columns": [[id_, row.readable_columns(text)] for id_, text in populations.items()],
        "triggers": [[id_, row.condition(scope.trigger)] for id_, scope in scopes.items() if scope.trigger],
        "has_session_gaps": any(scope.session_gap for scope in scopes.values()),
        "has_units": any(scope.unit or scope.phase_days for scope in scopes.values()),
        "has_phases": any(scope.phase_days for scope in scopes.values()),
    }


def reads_turn_attributes(analyses: Iterable[Analysis]) -> bool:
    """Return whether a measure reads a further column of a turn. Keeping those slows a first run."""
    return any(
        measure.source in ("sessions", "turns") and measure.columns - FACT_COLUMNS[measure.source].keys()
        for analysis in analyses
        for measure in (*analysis.measures, *(selection.rows for selection in analysis.selections))
    )
