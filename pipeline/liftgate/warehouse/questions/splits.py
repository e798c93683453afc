"""Any metrics of a live test, for some of its units or sessions, and in the segments of any column."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from liftgate.design.measures import Measure
from liftgate.design.row_columns import log_of
from liftgate.tables.drivers import NONE, OTHER
from liftgate.warehouse.marts import of_estimates
from liftgate.warehouse.measured_rows import nested
from liftgate.warehouse.measures import Term, with_steps
from liftgate.warehouse.passes import Range
from liftgate.warehouse.questions.selection import SOURCES, Selection, place_of
from liftgate.warehouse.questions.traffic import LoggedRowSql, QuestionCompiler, Traffic
from liftgate.warehouse.summaries.days import StaleDays
from liftgate.warehouse.summaries.looks import Look, Looks, Tables
from liftgate.warehouse.summaries.ratios import Ratios
from liftgate.warehouse.summaries.store import for_estimates

MOST_SEGMENTS = 20
# A bare name is a fact about the unit if it can be, as in a design's `dimensions` and `population`.
USERS_FIRST = ("users", *(source for source in SOURCES if source not in ("users", "transcripts")))

Level = Literal["users", "sessions", "rows"]


def as_label(row: LoggedRowSql, name: str) -> str:
    """Return SQL for a column's value or range as text."""
    return row.traffic.further[log_of(row.source)].labels(name).label(row.text(name))


class Split:
    """The segments of one column: its commonest values, and the rest."""

    def __init__(self, traffic: Traffic, name: str) -> None:
        self.traffic = traffic
        self.source, self.name = place_of(traffic, name, USERS_FIRST)
        if self.source == "users":
            self.rows, self.label = traffic.members([self.name]), traffic.fact_labels(self.name).label("fact_1")
        else:
            source = "session_sums" if self.source == "sessions" else self.source
            self.rows = traffic.rows(source, with_logged=True)
            self.label = as_label(LoggedRowSql(traffic.project, self.source, traffic), self.name)

    @cached_property
    def labels(self) -> list[str]:
        """Each segment is known by its place in this list."""
        query = f"select {self.label} as label from {nested(self.rows)} as given group by all order by count(*) desc"
        rows = self.traffic.engine.rows(with_steps([self.traffic.days()], f"{query}, label limit {MOST_SEGMENTS + 1}"))
        return [row["label"] if place < MOST_SEGMENTS else OTHER for place, row in enumerate(rows)] or [NONE]

    @property
    def segment(self) -> str:
        texts = (self.traffic.terms.text(label).sql for label in self.labels[:MOST_SEGMENTS])
        cases = " ".join(f"when {text} then {at}" for at, text in enumerate(texts))
        return f"case {self.label} {cases} else {MOST_SEGMENTS} end"

    def level_of(self, measures: Sequence[Measure]) -> Level:
        """A metric that reads none of these rows is split by the sessions that have them."""
        if self.source == "users":
            return "users"
        is_read = any(measure.source == self.source for measure in measures)
        return "rows" if is_read and self.source != "sessions" else "sessions"


@dataclass(frozen=True)
class SplitCompiler(QuestionCompiler):
    """Each segment takes the place of an analysis, so that all that follows is as for a design's metrics."""

    selection: Selection | None = None
    split: Split | None = None
    level: Level = "users"

    @property
    def labels(self) -> Sequence[str | None]:
        return [*self.split.labels] if self.split else [None]

    def ready_terms(self, measure: Measure, column: str) -> list[Term]:
        return (self.terms if self.level == "rows" else super().ready_terms)(measure, column)

    def counted(self, source: str, *, with_selections: bool = True, with_firsts: bool = False) -> str:
        rows = super().counted(source, with_selections=with_selections, with_firsts=with_firsts)
        if not with_selections:
            return rows
        segment, joins = "0", []
        if self.selection:
            joins.append(f"semi join chosen using ({_keys('users' if self.selection.is_of_users else 'sessions')})")
        if self.split and self.level != "rows":
            segment = "segment"
            joins.append(f"join segments using ({_keys(self.level)})")
        elif self.split and source.replace("events", "outcomes") == self.split.source:
            segment = self.split.segment
        elif self.split:
            segment = "segment"
            joins.append("cross join segments")
        others = f"counted.* {self.sql.either('exclude', 'except')} (analysis_id)"
        return "\n".join([f"select {segment} as analysis_id, {others}", f"from {nested(rows)} as counted", *joins])

    def steps(self, *, with_history: bool) -> list[str]:
        """Return those that the compiled queries read."""
        steps = [self.traffic.days(with_history=with_history), f"members as {nested(self.traffic.members())}"]
        if self.selection:
            chosen = self.selection.units() if self.selection.is_of_users else self.selection.sessions()
            steps.append(f"chosen as {nested(chosen)}")
        if self.split and self.level == "rows":
            numbers = ", ".join(f"({at})" for at, _ in enumerate(self.labels))
            steps.append(f"segments as (select * from (values {numbers}) as given (segment))")
        elif self.split:
            query = f"select distinct {_keys(self.level)}, {self.split.segment} as segment"
            steps.append(f"segments as {nested(f'{query} from {nested(self.split.rows)} as given')}")
        return steps

    def totals(self) -> str:
        """Return a query for each unit's sums in each segment, and their history. Only whole units have a history."""
        is_by_unit = self.level == "users" and (not self.selection or self.selection.is_of_users)
        sums = (
            f"coalesce(sum(case when sums.day {test} then {name} end), 0) as {prefix}{name}"
            for name in self.columns.values()
            for prefix, test in (("", "= 0"), ("past_", "< 0"))
        )
        known = "user_id, attributes" if self.analysis.covariate_positions else "'' as user_id"
        members = "members using (unit_key)"
        if self.analysis.is_ramp:
            known += ", phase, cluster_key, weight"
            members = """(
    select *, unit_key as summed_key, 0 as summed_day from members union all select *, cluster_key, -1 from members
) as members on sums.unit_key = summed_key and sums.day = summed_day"""
        query = f"""
select sums.analysis_id, 0 as day, members.unit_key, arm_index, {known}, {", ".join(sums)}
from {nested(self.sums())} as sums join {members}
group by all having max(sums.day) = 0"""
        return with_steps(self.steps(with_history=is_by_unit and bool(self.analysis.ratios)), query)

    def ranked(self) -> str:
        """Return a query for the values of all quantile metrics."""
        values = "\nunion all\n".join(f"select * from {nested(query)} as compiled" for query in self.values())
        query = f"select given.*, arm_index from {nested(values)} as given join members using (unit_key)"
        return with_steps(self.steps(with_history=False), f"{query} where value is not null")

    def evidence(self) -> list[dict[str, Any]]:
        """Return for each segment the fields of an `Evidence` that estimates are made from."""
        traffic, ids = self.traffic, range(len(self.labels))
        looks = [Look(id_, traffic.last_day, traffic.scope_id, True) for id_ in ids]
        with ExitStack() as stack:
            totals = stack.enter_context(traffic.engine.scratch("totals", self.totals()))
            has_values = self.analysis.quantiles
            values = stack.enter_context(traffic.engine.scratch("ranked", self.ranked())) if has_values else ""
            stale = StaleDays([Range(id_, None, None, None) for id_ in ids])
            tables = Tables(totals, totals, values, totals)
            found = for_estimates(Ratios(Looks(traffic.engine, self, stale, looks, tables)))
        rows: dict[int, dict[str, list[dict[str, Any]]]] = {id_: defaultdict(list) for id_ in ids}
        for name, parts in found.items():
            for row in (row for table in parts for row in table.to_pylist()):
                rows[row["analysis_id"]][name].append(row)
        return [of_estimates(by_name.__getitem__) for by_name in rows.values()]

    def readable(self, metrics: Sequence[str]) -> str:
        """Return a query for each metric's value in each arm and segment. `metrics` has the names by their index."""
        text = self.sql.text

        def named(column: str, names: Sequence[str | None]) -> str:
            cases = " ".join(f"when {at} then {text(name).sql}" for at, name in enumerate(names) if name is not None)
            return f"case {column} {cases} end" if cases else "null::string"

        def query(index: int, value: str, rows: str) -> str:
            arms = named("arm_index", self.traffic.experiment.design.arm_names)
            columns = f"{named('analysis_id', self.labels)} as segment, {arms} as arm"
            return f"select {text(metrics[index]).sql} as metric, {columns}, {value} as value\nfrom {rows} group by all"

        steps, queries = [], []
        if self.analysis.ratios:
            steps.append(f"totals as {nested(self.totals())}")
        for index, *parts in self.analysis.ratios:
            sums = (f"least({self.columns[part]}, 1)" if part.counts_users else self.columns[part] for part in parts)
            weighted = (f"weight * {name}" if self.analysis.is_ramp else name for name in sums)
            queries.append(query(index, "sum({}) / nullif(sum({}), 0)".format(*weighted), "totals"))
        if self.analysis.quantiles:
            steps.append(f"ranked as {nested(self.ranked())}")
        for index, share, counted in self.analysis.quantiles:
            value = f"percentile_disc({share}) within group (order by value)"
            rows = f"ranked where measure = '{self.columns[counted]}'"
            if self.analysis.is_ramp:
                place = "partition by ranked.analysis_id, ranked.arm_index"
                upper = f"""
select ranked.* from ranked join ({self.traffic.members()}) as members using (unit_key)
where measure = '{self.columns[counted]}'
qualify sum(weight) over ({place} order by value) >= {share} * sum(weight) over ({place})"""
                value, rows = "min(value)", f"{nested(upper)} as upper"
            queries.append(query(index, value, rows))
        return with_steps(steps, "\nunion all\n".join(queries))


def _keys(level: str) -> str:
    return "unit_key" if level == "users" else "user_key, session_key"
