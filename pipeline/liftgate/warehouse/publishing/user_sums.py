"""The query for `user_sums`, whose columns depend on the designs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from liftgate.design.metrics import BUILT_IN_SUMS, Sum
from liftgate.design.plan import UNPRICED_CALLS, Experiment, attribute_position
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.publishing.comments import COMMENTS


@dataclass
class UserSums:
    engine: Engine
    logs_present: frozenset[str]
    comments: dict[str, str] = field(default_factory=lambda: dict(COMMENTS["user_sums"][1]))
    types: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.types = dict.fromkeys(("experiment", "user_id", "arm"), "varchar")
        self.types |= {name: _type(Sum(name)) for name in BUILT_IN_SUMS}

    def queries(self, experiments: Sequence[Experiment], analysis_ids: Mapping[str, int]) -> list[str]:
        """One for each experiment. Also adds their own columns to `types` and `comments`."""
        # Sums and dimensions choose their names first, so that no other column can take one from them.
        selected = [self._sums_and_dimensions(experiment) for experiment in experiments]
        first_exposure = self._column(
            "first_exposure_at", "timestamp", "The time of the user's first exposure, in UTC."
        )
        queries = []
        for experiment, own in zip(experiments, selected, strict=True):
            columns = own | {first_exposure: "first_exposure_at"} | self._cuped_inputs(experiment)
            named = ", ".join(f"{sql} as {self.engine.identifier(name)}" for name, sql in columns.items())
            queries.append(f"select {named} from user_totals where analysis_id = {analysis_ids[experiment.name]}")
        return queries

    def _sums_and_dimensions(self, experiment: Experiment) -> dict[str, str]:
        design, engine = experiment.design, self.engine
        arms = " ".join(f"when {index} then {engine.literal(arm)}" for index, arm in enumerate(design.arms))
        columns = {
            "experiment": engine.literal(experiment.name),
            "user_id": "user_id",
            "arm": f"case arm_index {arms} end",
        }
        designed = {part for metric in design.metrics.values() for part in metric.sums}
        for measure in (one for one in experiment.analysis.measures if one in designed or one.kind in BUILT_IN_SUMS):
            total = self._total(experiment, measure, "measures")
            if measure.kind == "cost_usd":
                total = f"case when {self._item(experiment, UNPRICED_CALLS, 'measures')} = 0 then {total} end"
            name = self._column(measure.name, _type(measure), _describe(measure)) if measure.events else measure.kind
            columns[name] = total
        for dimension in design.dimensions:
            name = self._column(dimension, "varchar", f"{dimension} on the user's first exposure, if a dimension.")
            columns[name] = engine.item_at("attributes", attribute_position(engine.project, dimension))
        return columns

    def _cuped_inputs(self, experiment: Experiment) -> dict[str, str]:
        """History is published only for the sums that a metric reads, because each column slows every run."""
        columns = {}
        metrics = experiment.design.metrics.values() if experiment.analysis.history else ()
        for measure in sorted({part for metric in metrics for part in metric.sums or ()}):
            meaning = _meaning(measure) if measure.events else f"The sum {measure.kind}"
            comment = f"{meaning}, in the days that CUPED reads. Null where CUPED does not read it."
            name = self._column(f"past_{measure.name}", _type(measure), comment)
            columns[name] = self._total(experiment, measure, "past_measures")
        for position, column in enumerate(experiment.design.cuped.columns, 1):
            comment = f"{column} on the user's first exposure as a number, if a CUPED column."
            columns[self._column(f"cuped_{column}", "double", comment)] = self.engine.item_at("covariates", position)
        return columns

    def _item(self, experiment: Experiment, measure: Sum, totals: str) -> str:
        return self.engine.item_at(totals, experiment.analysis.measures.index(measure) + 1)

    def _total(self, experiment: Experiment, measure: Sum, totals: str) -> str:
        if not measure.logs <= self.logs_present:
            return "null"
        value = self._item(experiment, measure, totals)
        return f"least({value}, 1)" if measure.counts_users else value

    def _column(self, wanted: str, type_: str, comment: str) -> str:
        """A name that needs no quotes, numbered when another column with another meaning has it."""
        name = stem = re.sub(r"\W+", "_", wanted.lower()).strip("_") or "column"
        number = 1
        while self.comments.setdefault(name, comment) != comment:
            number += 1
            name = f"{stem}_{number}"
        self.types[name] = type_
        return name


def _type(measure: Sum) -> str:
    return "double" if measure.kind in ("sum", "cost_usd") else "bigint"


def _describe(part: Sum) -> str:
    return f"{_meaning(part)}. Null where no metric of the design uses it."


def _meaning(part: Sum) -> str:
    meanings = {
        "count": "Outcomes with",
        "sum": "The summed value of outcomes with",
        "sessions_with": "Sessions with",
        "sessions_without": "Sessions without",
        "users_with": "1 if the user has",
    }
    return f"{meanings[part.kind]} any event of {list(part.events)}"
