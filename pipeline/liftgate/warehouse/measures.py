"""Each measure as SQL: what a row of each source adds to it. fct_measures adds them up."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, NamedTuple

from liftgate.design.measures import SESSIONS, UNANSWERED_TURN, Measure
from liftgate.design.plan import Analysis, Scope
from liftgate.design.project import Project
from liftgate.design.row_columns import FACT_COLUMNS, LOG_OF_SUM
from liftgate.warehouse.row_sql import RowSql

ONE_US = timedelta(microseconds=1)
NAME_COLUMNS = {"outcomes": "event", "scores": "grader"}


class Term(NamedTuple):
    source: str
    """One of macros/measured_rows.sql."""
    value: str
    once: int = 0
    """What a session with any such row adds, in place of its rows' values."""


Placed = Iterator[tuple[int, Term]]
"""Each term with the position of its measure or its selection."""


@dataclass(frozen=True)
class AnalysisTerms:
    project: Project
    analysis: Analysis

    def sums(self) -> Placed:
        for position, measure in enumerate(self.analysis.measures):
            # A turn has the sums of its calls ready, which spares a join.
            is_ready = measure.kind in LOG_OF_SUM and not (measure.after or measure.window)
            if is_ready and measure.kind:
                yield position, Term("turns", _only_if(self._selected(measure), measure.kind))
            else:
                yield from ((position, term) for term in self._terms(measure))

    def doubts(self) -> Placed:
        """For doubtful rows, which are in no turn's sums. Of a doubtful turn only its time is known."""
        for position, measure in enumerate(self.analysis.measures):
            is_known = measure.source not in ("sessions", "scores", "turn_checks") and not (
                measure.source == "turns" and measure.columns
            )
            yield from ((position, term) for term in self._terms(measure) if is_known and term.source != "sessions")

    def values(self) -> Placed:
        """Of the quantile metrics."""
        for counted in dict.fromkeys(measure for *_, measure in self.analysis.quantiles):
            yield self.analysis.measures.index(counted), self._terms(replace(counted, adds="value"))[0]

    def selections(self) -> Placed:
        for position, selection in enumerate(self.analysis.selections):
            yield position, self._terms(selection.rows)[0]

    def _terms(self, measure: Measure) -> list[Term]:
        row = RowSql(self.project, measure.source)
        conditions = [*self._rows(measure, row), *self._times(measure), *self._selected(measure)]
        value = row.number(measure.value) if measure.value else "1"
        if measure.adds != "value":
            value = f"({value} is {'not ' * (measure.adds == 'presence')}null)::int"
        source = "session_sums" if measure.source == "sessions" and measure.columns - {"ts"} else measure.source
        term = Term(source, _only_if(conditions, value), once=int(measure.distinct == "sessions"))
        if measure.is_inverted:
            return [*self._terms(replace(SESSIONS, among=measure.among)), term._replace(once=-1)]
        return [term]

    @staticmethod
    def _rows(measure: Measure, row: RowSql) -> Iterator[str]:
        if measure.names:
            yield f"{NAME_COLUMNS[measure.source]} in ({', '.join(row.terms.text(one).sql for one in measure.names)})"
        elif measure.source == "outcomes" and UNANSWERED_TURN not in measure.events:
            yield "is_logged"
        if measure.where:
            yield row.condition(measure.where)

    def _times(self, measure: Measure) -> Iterator[str]:
        is_by_unit = measure.since == "first_exposure"
        start = f"(closes_us - {self.analysis.scope.calendar.window_us})" if is_by_unit else "started_us"
        bounds = [f"ts_us >= {start} + {measure.after // ONE_US}"] if measure.after else []
        bounds += [f"ts_us < {start} + {measure.window // ONE_US}"] if measure.window else []
        # History has no first exposure, so all of it counts.
        yield from (f"(day < 0 or {bound})" if is_by_unit else bound for bound in bounds)

    def _selected(self, measure: Measure) -> list[str]:
        return [f"(selections & {2 ** self.analysis.selections.index(measure.among)}) != 0"] if measure.among else []


def _only_if(conditions: list[str], value: str) -> str:
    return f"case when {' and '.join(conditions)} then {value} end" if conditions else value


def ratio_positions(analyses: Iterable[Analysis]) -> list[int]:
    return sorted({one.measures.index(part) for one in analyses for _, *parts in one.ratios for part in parts})


def measure_variables(project: Project, analyses: Mapping[int, Analysis]) -> dict[str, Any]:
    """dbt's variables for building these analyses, by their ids."""
    if not analyses:
        return {}

    def listed(terms_of: Callable[[AnalysisTerms], Placed]) -> list[dict[str, Any]]:
        having: dict[tuple[int, Term], list[int]] = defaultdict(list)
        for id_, analysis in analyses.items():
            for placed in terms_of(AnalysisTerms(project, analysis)):
                having[placed].append(id_)
        return [
            {"position": position, **term._asdict(), "analyses": ids if ids != [*analyses] else None}
            for (position, term), ids in having.items()
        ]

    deciding = {
        one.measures.index(part)
        for one in analyses.values()
        for index, *parts in one.ratios
        for part in parts
        if index in one.deciding
    }
    judged = {one.measures.index(part) for one in analyses.values() for _, parts in one.judged for part in parts}
    return {
        "terms": listed(AnalysisTerms.sums),
        "doubt_terms": listed(AnalysisTerms.doubts),
        "value_terms": listed(AnalysisTerms.values),
        "selection_terms": listed(AnalysisTerms.selections),
        "ratio_positions": ratio_positions(analyses.values()),
        "deciding_positions": sorted(deciding) or [0],
        "judged_positions": sorted(judged),
    }


def scope_variables(project: Project, scopes: Mapping[int, Scope]) -> dict[str, Any]:
    """Most leave a step out of the SQL when no scope needs it."""
    row = RowSql(project, "exposures")
    return {
        "populations": [[id_, row.condition(one.population)] for id_, one in scopes.items() if one.population],
        "readable_columns": [
            [id_, row.readable_columns(one.population)] for id_, one in scopes.items() if one.population
        ],
        "triggers": [[id_, row.condition(one.trigger)] for id_, one in scopes.items() if one.trigger],
        "has_session_gaps": any(one.session_gap for one in scopes.values()),
        "has_units": any(one.unit for one in scopes.values()),
        "has_scores": any(one.reads_scores for one in scopes.values()),
    }


def turn_columns(analyses: Iterable[Analysis]) -> list[str]:
    """The columns of fct_turns that are filled only when a design reads them, because each slows a first run."""
    wanted = set()
    for analysis in analyses:
        wanted |= {"unit_key"} if analysis.scope.unit else set()
        for measure in (*analysis.measures, *(one.rows for one in analysis.selections)):
            is_of_sessions = measure.source == "sessions" and bool(measure.columns)
            wanted |= {"started_us"} if is_of_sessions or measure.after or measure.window else set()
            if measure.source in ("sessions", "turns") and measure.columns - FACT_COLUMNS[measure.source].keys():
                wanted.add("attributes")
    return sorted(wanted)
