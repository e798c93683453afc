"""Asking for the summaries of the days that were built, and keeping the answers in the `summaries` schema."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from liftgate.design.expressions.terms import Terms
from liftgate.design.plan import Experiment, Scope
from liftgate.tables.fates import DOUBTFUL
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.measures import compilers
from liftgate.warehouse.passes import Range
from liftgate.warehouse.summaries import fates, forms, trials, units
from liftgate.warehouse.summaries.assignments import ASSIGNMENT_COUNTS
from liftgate.warehouse.summaries.days import StaleDays
from liftgate.warehouse.summaries.doubts import doubt_moments
from liftgate.warehouse.summaries.looks import Look, Looks, inline
from liftgate.warehouse.summaries.quantiles import quantile_summaries
from liftgate.warehouse.summaries.ratios import Ratios, judged_moments
from liftgate.warehouse.working import Connection, fetch_dicts, scalar

SLOTS_IN_A_DAY = 96
OF_METRICS = (
    *("metric_caps", "metric_moments", "shared_products", "dominant_units", "doubt_moments"),
    *("judged_moments", "quantile_summaries", "day_moments", "form_counts", "hour_counts"),
)


class Question(NamedTuple):
    name: str
    deleted: str
    """The condition for the stored rows that are stale."""
    query: Callable[[StaleDays], str]
    days: StaleDays


def for_estimates(ratios: Ratios) -> dict[str, list[pa.Table]]:
    """Ask for the summaries that estimates are made from."""
    return {
        "metric_caps": ratios.caps,
        "metric_moments": [ratios.moments] if ratios.parts else [],
        "shared_products": list(ratios.shared_products()),
        "judged_moments": list(judged_moments(ratios.looks)),
        "quantile_summaries": list(quantile_summaries(ratios.looks)),
    }


class Summaries:
    """A summary has no table until it has been asked for."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        tables = connection.execute("select table_name from duckdb_tables() where schema_name = 'summaries'")
        self.names = {name for (name,) in tables.fetchall()}

    def rows(self, name: str, query: str = "from {table} order by all nulls last") -> list[dict[str, Any]]:
        return fetch_dicts(self.connection, query.format(table=f"summaries.{name}")) if name in self.names else []

    def replace(self, name: str, stale: str, answers: Iterable[pa.Table]) -> None:
        """A build that is cut short keeps its days stale, so this needs no transaction."""
        if name in self.names:
            self.connection.execute(f"delete from summaries.{name} where {stale}")
        for answer in answers:
            self.connection.register("answer", answer)
            add = "insert into summaries.{} by name" if name in self.names else "create table summaries.{} as"
            self.connection.execute(f"{add.format(name)} from answer")
            self.names.add(name)


@dataclass(frozen=True)
class Summarising:
    """The steps follow dbt's, in this order. Each asks only what some design needs."""

    engine: Engine
    stored: Summaries
    scopes: Mapping[int, Scope]
    analyses: Mapping[int, Experiment]
    scope_ids: Mapping[int, int]
    """By analysis."""

    def _ask(self, questions: Sequence[Question]) -> None:
        def answers(question: Question) -> list[pa.Table]:
            return [self.engine.table(question.query(question.days))] if question.days else []

        for question, found in zip(questions, self.engine.each(answers, questions), strict=True):
            self.stored.replace(question.name, question.deleted, found)

    def logs(self, first_utc_day: int) -> None:
        slot = first_utc_day * SLOTS_IN_A_DAY
        for query in (fates.log_volumes, fates.unowned_counts, fates.logged_names):
            self.stored.replace(query.__name__, f"slot >= {slot}", [self.engine.table(query(slot))])
        is_stale = f"utc_day >= {first_utc_day}"
        logged = self.engine.table(f"select distinct utc_day, experiment from fct_assignments where {is_stale}")
        self.stored.replace("logged_experiments", is_stale, [logged])

    def scope_days(self, stale: StaleDays) -> None:
        tests = stale.of([id_ for id_, scope in self.scopes.items() if scope.role != "history"])
        by_day, by_filed_day = stale.includes("scope_id", "day"), stale.includes_filed("scope_id", "filed_day")
        (slots,) = self.stored.connection.execute(fates.filed_slots(tests)).fetchall()
        questions = [
            Question("fate_counts", by_filed_day, lambda days: fates.fate_counts(days, *slots), tests),
            Question("turn_counts", by_day, fates.turn_counts, tests),
            Question("crossover_counts", by_day, fates.crossover_counts, tests),
        ]
        self._ask(questions)

    def analysis_days(self, stale: StaleDays) -> None:
        def having(is_needed: Callable[[Experiment], object]) -> StaleDays:
            return stale.of([id_ for id_, test in self.analyses.items() if is_needed(test)])

        whole, by_day = stale.any_day("analysis_id"), stale.includes("analysis_id", "day")
        planned, main = stale.of(self.analyses), having(lambda test: test.analysis.is_main)
        logged = {row["experiment"] for row in self.stored.rows("logged_experiments")}
        each_trait = Terms(self.engine.project.settings.engine).either("unnest", "explode") + "(split(traits, ';'))"
        overlapping = main.of(having(lambda test: logged - {test.analysis.scope.logged_as}).ids)
        segmented = having(lambda test: test.analysis.dimension_positions)
        questions = [
            Question("enrolment_counts", by_day, units.enrolment_counts, planned),
            Question("model_days", by_day, units.model_days, planned),
            Question("segment_counts", whole, units.segment_counts, segmented),
            Question("history_arms", whole, units.history_arms, having(lambda test: test.analysis.history)),
            Question("arm_overlaps", whole, units.arm_overlaps, overlapping),
            Question("unit_groups", whole, lambda days: units.unit_groups(days, each_trait), main),
        ]
        self._ask(questions)
        self.stored.replace("model_shares", by_day, self._model_shares(having(lambda test: test.analysis.same_model)))
        self._metrics(planned, by_day)

    def looks(self, stale: StaleDays) -> list[Look]:
        return [
            Look(days.id, day, self.scope_ids[days.id], day == self.analyses[days.id].last_cutoff)
            for days in stale.ranges
            for day in self.analyses[days.id].cutoffs
            if days.first is None or day >= days.first
        ]

    def ratios(self, stale: StaleDays) -> list[Ratios]:
        found = []
        for compiler in compilers(self.engine.project, {id_: self.analyses[id_].analysis for id_ in stale.ids}):
            own, span = stale.of(compiler.ids), 1 if compiler.analysis.is_daily else None
            found.append(Ratios(Looks(self.engine, compiler, own, self.looks(own), span=span)))
        return found

    def newest_ratios(self, id_: int) -> Ratios:
        newest = self.analyses[id_].last_cutoff
        return self.ratios(StaleDays([Range(id_, newest, None, newest)]))[0]

    def _model_shares(self, stale: StaleDays) -> list[pa.Table]:
        """Only a look that has seen several versions has any."""
        firsts = "select analysis_id, model_version, min(day) as day from {table} where model_version is not null"
        seconds = f"select analysis_id, list_sort(list(day))[2] as day from ({firsts} group by all) group by all"
        since = {
            row["analysis_id"]: row["day"] for row in self.stored.rows("model_days", f"{seconds} having count(*) > 1")
        }
        looks = [look for look in self.looks(stale.of(since)) if look.day >= since[look.analysis_id]]
        return [self.engine.table(units.model_shares(stale, inline("looks", Look._fields, looks)))] if looks else []

    def _metrics(self, stale: StaleDays, deleted: str) -> None:
        doubtful = f"where fate in {tuple(DOUBTFUL)}"
        rows = self.stored.rows("fate_counts", f"select distinct scope_id, log, fate from {{table}} {doubtful}")
        rows += self.stored.rows(
            "turn_counts", f"select distinct scope_id, 'exposures' as log, fate from {{table}} {doubtful}"
        )
        doubts = [(row["scope_id"], row["log"], row["fate"]) for row in rows]

        def answers(ratios: Ratios) -> dict[str, list[pa.Table]]:
            if ratios.looks.span:
                return for_estimates(ratios) if ratios.looks.looks else {}
            found = {"day_moments": list(ratios.day_moments())} | forms.counts(ratios.looks)
            if not ratios.looks.looks:
                return found
            found |= for_estimates(ratios)
            return found | {
                "dominant_units": list(ratios.dominant_units()),
                "doubt_moments": list(doubt_moments(ratios, doubts)),
            }

        answered = self.engine.each(answers, self.ratios(stale))
        for name in OF_METRICS:
            self.stored.replace(name, deleted, (table for found in answered for table in found.get(name, ())))

    def golden_sets(self) -> None:
        asked = trials.questions(Terms(self.engine.project.settings.engine))
        for name, answer in zip(asked, self.engine.each(self.engine.table, asked.values()), strict=True):
            self.stored.replace(name, "true", [answer])

    def undated_rows(self) -> None:
        """These have no day by which they go stale, so each build counts them all."""
        tests = [scope for scope in self.scopes.values() if scope.role == "test"]
        has_unread = scalar(self.stored.connection, "select count(problem) from raw.file_slots")
        has_flags = scalar(self.stored.connection, "select count(*) from state.files where log = 'assignments'")
        for name, query, is_needed in [
            ("assignment_counts", ASSIGNMENT_COUNTS, bool(tests and has_flags)),
            ("score_counts", fates.score_counts(), any(scope.reads_scores for scope in tests)),
            ("unread_counts", fates.unread_counts(), bool(tests and has_unread)),
        ]:
            self.stored.replace(name, "true", [self.engine.table(query)] if is_needed else [])
