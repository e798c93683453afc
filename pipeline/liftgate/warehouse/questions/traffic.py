"""One window of a built live test, as the relations that questions read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from liftgate.design.expressions import no_such_column
from liftgate.design.expressions.terms import Terms
from liftgate.design.log_columns import FACT_LOGS, LOG_COLUMNS, column_key
from liftgate.design.measures import SESSIONS, Measure
from liftgate.design.plan import Analysis, Experiment, attribute_position
from liftgate.design.row_columns import FACT_COLUMNS, log_of
from liftgate.errors import LiftgateError
from liftgate.warehouse.building import keeps_turn_attributes, part_ids
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.measured_rows import SESSION, MeasuredRows, nested, same
from liftgate.warehouse.measures import Compiler, column_names
from liftgate.warehouse.passes import Range
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.questions.columns import FurtherColumns
from liftgate.warehouse.questions.labels import Labels
from liftgate.warehouse.row_sql import RowSql
from liftgate.warehouse.summaries.days import StaleDays
from liftgate.warehouse.summaries.looks import Look, Looks
from liftgate.warehouse.working import Connection

LOGGED_NAMES = {"sessions": ("session_id",), "turns": ("session_id", "invocation_id"), "outcomes": ("event_id",)}
LOGGED_NAMES |= {"model_calls": ("call_id", "status"), "tool_calls": ("call_id",)}
"""The columns that Liftgate names, and that are neither facts nor in `further`."""


class Traffic:
    def __init__(self, engine: Engine, connection: Connection, plan: Plan, experiment: Experiment) -> None:
        engine.require_views(connection)
        self.engine, self.project, self.experiment = engine, plan.project, experiment
        self.terms = Terms(plan.project.settings.engine)
        ids = part_ids(connection)
        self.analysis_id = ids[plan.analysis_digest(experiment)]
        self.scope_id = ids[plan.digest(experiment.analysis.scope)]
        self.further = {log: FurtherColumns(engine, connection, log) for log in LOG_COLUMNS if log != "trials"}
        self.keeps_turn_attributes = keeps_turn_attributes(plan)
        self.last_day = experiment.last_cutoff
        """The last whose sessions count."""

    def looks(self, compiler: Compiler, cutoff: int) -> Looks:
        """Return one look at the stored sums."""
        look = Look(self.analysis_id, cutoff, self.scope_id, cutoff == self.experiment.last_cutoff)
        return Looks(self.engine, compiler, StaleDays([Range(self.analysis_id, cutoff, None, cutoff)]), [look])

    def days(self, *, with_history: bool = False) -> str:
        """Return the compiler's step `days`, in which all of the test's closed days are day 0."""
        query = f"""
select analysis_id, least(day, 0) as day, scope_id, scope_day from plan.analysis_days
where analysis_id = {self.analysis_id} and day between {-int(with_history)} and {self.last_day}"""
        return f"days as {nested(query)}"

    def is_stored(self, name: str, log: str = "exposures") -> bool:
        """Tell whether a design reads the column, which is then in its rows' `attributes`."""
        return column_key(name) in self.project.attribute_columns(log)

    def has_fact(self, name: str) -> bool:
        return self.is_stored(name) or any(self.further[log].text(name) for log in ("exposures", *FACT_LOGS))

    def fact_labels(self, name: str) -> Labels:
        found = (self.further[log].labels(name) for log in ("exposures", *FACT_LOGS))
        return max(found, key=lambda labels: len(labels.edges))

    def members(self, facts: Sequence[str] = ()) -> str:
        """Return a query for the units in an arm, with these columns of their first exposures or attributes.

        They are named fact_1 and so on.
        """
        enrolled = f"(select * from dim_members where analysis_id = {self.analysis_id} and arm_index is not null)"
        columns, logged, given = [], {}, {}
        for number, name in enumerate(facts, 1):
            alias = f"fact_{number}"
            if self.is_stored(name):
                sql = self.terms.item_at("members.attributes", attribute_position(self.project, name))
                columns.append(f"{sql} as {alias}")
                continue
            if not self.has_fact(name):
                known = [other for log in ("exposures", *FACT_LOGS) for other in self.further[log].names]
                raise LiftgateError(no_such_column(name, "exposures or attributes", known))
            places = []
            if text := self.further["exposures"].text(name):
                logged[alias] = text
                places.append(f"firsts.{alias}")
            if any(self.further[log].text(name) for log in FACT_LOGS):
                given[alias] = name
                places.append(f"facts.{alias}")
            columns.append(f"coalesce({', '.join(places)}) as {alias}")
        lines = [f"select {', '.join(['members.*', *columns])}", f"from {enrolled} as members"]
        if logged:
            firsts = f"""
select unit_key, {", ".join(f"min({sql}) as {alias}" for alias, sql in logged.items())}
from {enrolled} as members join raw.exposures as exposures using (user_key, ts_us)
where problem is null group by unit_key"""
            lines.append(f"left join {nested(firsts)} as firsts on members.unit_key = firsts.unit_key")
        if given:
            lines.append(
                f"left join {nested(self._facts(enrolled, given))} as facts on members.unit_key = facts.unit_key"
            )
        return "\n".join(lines)

    def _facts(self, members: str, names: dict[str, str]) -> str:
        """As in fct_enrolments, each is the newest value from before the first exposure."""
        relations = {
            "attributes": "(select * from raw.attributes where problem is null)",
            "assignments": "(select *, from_us - 1 as ts_us from base_assignments)",
        }

        def of_log(log: str) -> str:
            texts = (f"{self.further[log].text(name) or 'null'} as {alias}" for alias, name in names.items())
            columns = f"user_key, coalesce(ts_us, 0) as given_us, {', '.join(texts)}"
            return f"select {columns} from {relations[log]} as logged"

        given = "\nunion all\n".join(map(of_log, relations))
        newest = (f"substr(max(lpad(given_us::string, 20, '0') || {alias}), 21) as {alias}" for alias in names)
        return f"""
select unit_key, {", ".join(newest)}
from {members} as members join {nested(given)} as given using (user_key)
where given_us < members.ts_us group by unit_key"""

    def rows(self, source: str, *, with_logged: bool = False) -> str:
        """Return a query for the test's rows of one source that count, or will once their window has closed."""
        rows = LoggedRows(self.terms, None, [source] if with_logged else ()).of(source)
        return f"select * from {rows} as facts where scope_id = {self.scope_id} and is_counted"


@dataclass(frozen=True)
class LoggedRows(MeasuredRows):
    """Turns and sessions keep no logged column, so these sources get theirs from the exposures."""

    joined: Collection[str]

    def of(self, source: str) -> str:
        rows = super().of(source)
        if source == "turns" and source in self.joined:
            keys: tuple[str, ...] = ("user_key", "turn_key")
            logged = """
select user_key, turn_key, min(further) as further, min(session_id) as session_id, min(invocation_id) as invocation_id
from stg_exposures group by all"""
        elif source in ("sessions", "session_sums") and {"sessions", "session_sums"} & set(self.joined):
            keys = SESSION
            logged = """
select scope_id, sessions.user_key, sessions.session_key, min(further) as further, min(session_id) as session_id
from fct_sessions as sessions join raw.exposures as firsts
    on sessions.user_key = firsts.user_key and logged_key = firsts.session_key and started_us = firsts.ts_us
where problem is null group by all"""
        else:
            return rows
        columns = ", ".join(f"logged.{name}" for name in ("further", *LOGGED_NAMES[source.replace("_sums", "s")]))
        return nested(f"""
select facts.*, {columns} from {rows} as facts
left join {nested(logged)} as logged on {same(keys, "facts", "logged")}""")


@dataclass(frozen=True)
class LoggedRowSql(RowSql):
    """Reads any column of the log, and not only those that a design reads."""

    traffic: Traffic

    def _further(self, name: str) -> str:
        log, traffic = log_of(self.source), self.traffic
        if traffic.is_stored(name, log) and (log != "exposures" or traffic.keeps_turn_attributes):
            return super()._further(name)
        if name in LOGGED_NAMES.get(self.source, ()):
            return "logged_status" if name == "status" else name
        if sql := traffic.further[log].text(name):
            return sql
        raise LiftgateError(no_such_column(name, log, [*FACT_COLUMNS[self.source], *traffic.further[log].names]))


@dataclass(frozen=True)
class QuestionCompiler(Compiler):
    """Compiles only the measures that a question asks about."""

    traffic: Traffic
    joined: Collection[str] = ()
    """The sources whose logged columns are read, besides those that the measures read."""

    @classmethod
    def of(cls, traffic: Traffic, analysis: Analysis) -> Self:
        return cls(traffic.project, analysis, [traffic.analysis_id], traffic)

    @cached_property
    def columns(self) -> dict[Measure, str]:
        names = column_names(self.analysis)
        return {measure: names[measure] for measure in (SESSIONS, *self.analysis.own_measures)}

    @cached_property
    def rows(self) -> MeasuredRows:
        measures = *self.analysis.own_measures, *(selection.rows for selection in self.analysis.selections)
        read = {measure.source for measure in measures if measure.columns - FACT_COLUMNS[measure.source].keys()}
        return LoggedRows(self.sql, self.analysis.trusted_grader, {*read, *self.joined})

    def row_sql(self, source: str) -> RowSql:
        return LoggedRowSql(self.project, source, self.traffic)
