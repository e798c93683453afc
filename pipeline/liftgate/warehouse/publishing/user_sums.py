"""The query for `user_sums`, whose columns depend on the designs."""

import re
from collections.abc import Iterator, Mapping

from liftgate.design.expressions.terms import Terms
from liftgate.design.measures import BUILT_IN_SUMS, Measure
from liftgate.design.metrics import MetricWindow
from liftgate.design.plan import UNPRICED_CALLS, Experiment, attribute_position
from liftgate.warehouse.building import analysis_ids, part_ids
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.measures import Compiler, column_names
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.publishing.comments import COMMENTS
from liftgate.warehouse.working import Connection

MAIN = "window_0"


class UserSums:
    def __init__(self, engine: Engine, logs_present: frozenset[str]) -> None:
        self.engine, self.logs_present, self.terms = engine, logs_present, Terms(engine.project.settings.engine)
        self.comments = dict(COMMENTS["user_sums"][1])
        self.types = dict.fromkeys(("experiment", "user_id", "arm"), "varchar")
        self.types |= {name: _type(measure) for name, measure in BUILT_IN_SUMS.items()}

    def queries(self, connection: Connection, plan: Plan) -> list[str]:
        """One for each experiment. Also adds their own columns to `types` and `comments`."""
        experiments, ids, scope_ids = plan.experiments, analysis_ids(connection, plan), part_ids(connection)
        # Sums and dimensions choose their names first, so that no other column can take one from them.
        selected = [self._sums_and_dimensions(experiment) for experiment in experiments]
        first_exposure = self._column(
            "first_exposure_at", "timestamp", "The time of the user's first exposure, in UTC."
        )
        exposed_at = self.terms.from_micros("units.ts_us")
        queries = []
        for experiment, sums in zip(experiments, selected, strict=True):
            columns = sums | {first_exposure: exposed_at} | self._cuped_inputs(experiment)
            named = ", ".join(f"{sql} as {self.engine.identifier(name)}" for name, sql in columns.items())
            totals = _totals(experiment, ids[experiment.name], scope_ids[plan.digest(experiment.analysis.scope)])
            queries.append(f"select {named} from {totals}")
        return queries

    def _sums_and_dimensions(self, experiment: Experiment) -> dict[str, str]:
        design, engine = experiment.design, self.engine
        arms = " ".join(f"when {index} then {engine.literal(arm)}" for index, arm in enumerate(design.arms))
        columns = {
            "experiment": engine.literal(experiment.name),
            "user_id": "units.user_id",
            "arm": f"case {MAIN}.arm_index {arms} end",
        }
        columns |= {name: self._total(experiment, measure) for name, measure in BUILT_IN_SUMS.items()}
        for name, meaning, part, measure in _designed(experiment):
            if name not in BUILT_IN_SUMS:
                comment = f"{meaning}. Null where no metric of the design uses it."
                columns[self._column(name, _type(measure), comment)] = self._total(part, measure, experiment)
        if design.phases:
            comment = "Of a ramp, which has a row for each phase that the user was in. The first is 1."
            columns[self._column("phase", "bigint", comment)] = "units.phase + 1"
        for dimension in design.dimensions:
            name = self._column(dimension, "varchar", f"{dimension} on the user's first exposure, if a dimension.")
            columns[name] = self.terms.item_at("units.attributes", attribute_position(engine.project, dimension))
        return columns

    def _cuped_inputs(self, experiment: Experiment) -> dict[str, str]:
        """History is published only for the sums that a metric reads, because each column slows every run."""
        columns = {}
        for name, meaning, part, measure in _designed(experiment) if experiment.analysis.history else ():
            comment = f"{meaning}, in the days that CUPED reads. Null where CUPED does not read it."
            total = self._total(part, measure, experiment, "past_")
            columns[self._column(f"past_{name}", _type(measure), comment)] = total
        numbers = Compiler(self.engine.project, experiment.analysis, ()).covariates("units.attributes")
        for column, number in zip(experiment.design.cuped.columns, numbers, strict=True):
            comment = f"{column} on the user's first exposure as a number, if a CUPED column."
            columns[self._column(f"cuped_{column}", "double", comment)] = number
        return columns

    def _total(self, part: Experiment, measure: Measure, whole: Experiment | None = None, prefix: str = "") -> str:
        """`part` is one window of the `whole` experiment."""
        if not measure.logs <= self.logs_present:
            return "null"
        names, number = column_names(part.analysis), list((whole or part).by_window).index(part.window)
        total = f"window_{number}.{prefix}{names[measure]}"
        if "cost_usd" in measure.columns and not prefix:
            return f"case when window_{number}.{names[UNPRICED_CALLS]} = 0 then {total} end"
        return f"case when {total} > 1 then 1 else {total} end" if measure.counts_users else total

    def _column(self, wanted: str, type_: str, comment: str) -> str:
        """A name that needs no quotes, numbered when another column with another meaning has it."""
        name = stem = re.sub(r"\W+", "_", wanted.lower()).strip("_") or "column"
        number = 1
        while self.comments.setdefault(name, comment) != comment:
            number += 1
            name = f"{stem}_{number}"
        self.types[name] = type_
        return name


def _totals(experiment: Experiment, ids: Mapping[MetricWindow, int], scope_id: int) -> str:
    joins = (
        f"{'left join' if number else 'join'} (select * from fct_user_totals where analysis_id = {ids[window]}) "
        f"as window_{number} on units.unit_key = window_{number}.unit_key"
        for number, window in enumerate(experiment.by_window)
        if not window.is_overall
    )
    return f"(select * from fct_enrolments where scope_id = {scope_id}) as units {' '.join(joins)}"


def _designed(experiment: Experiment) -> Iterator[tuple[str, str, Experiment, Measure]]:
    """The sums of the design's ratios, each with a name, a meaning, and the window that has it."""
    design = experiment.design
    for name, metric in design.metrics.items():
        part = experiment.by_window[design.windows[name]]
        for side, measure in zip(("numerator", "denominator"), metric.sums, strict=False):
            if measure.is_shorthand and part is experiment and part.counted(measure) == measure:
                yield measure.name, _meaning(measure), part, measure
            else:
                yield f"{name}_{side}", f"The {side} of the metric {name}", part, part.counted(measure)


def _type(measure: Measure) -> str:
    return "bigint" if measure.is_count or measure.kind in ("input_tokens", "output_tokens") else "double"


def _meaning(part: Measure) -> str:
    if not part.names:
        return f"The sum {part.kind}"
    meanings = {
        "count": "Outcomes with",
        "sum": "The summed value of outcomes with",
        "sessions_with": "Sessions with",
        "sessions_without": "Sessions without",
        "users_with": "1 if the user has",
    }
    return f"{meanings[str(part.kind)]} any event of {list(part.events)}"
