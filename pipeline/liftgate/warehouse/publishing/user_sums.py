"""The query for `user_sums`, whose columns depend on the designs."""

import re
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

    def query(self, experiment: Experiment, analysis_id: int) -> str:
        """Also adds the experiment's own columns to `types` and `comments`."""
        design, engine = experiment.design, self.engine
        arms = " ".join(f"when {index} then {engine.literal(arm)}" for index, arm in enumerate(design.arms))
        columns = {
            "experiment": engine.literal(experiment.name),
            "user_id": "user_id",
            "arm": f"case arm_index {arms} end",
        }
        measures = experiment.analysis.measures

        def total(measure: Sum, sums: str = "measures") -> str:
            value = engine.item_at(sums, measures.index(measure) + 1)
            if not measure.logs <= self.logs_present:
                return "null"
            if measure.kind == "cost_usd":
                return f"case when {engine.item_at(sums, measures.index(UNPRICED_CALLS) + 1)} = 0 then {value} end"
            return f"least({value}, 1)" if measure.counts_users else value

        for measure in measures:
            if measure.events:
                columns[self._column(measure.name, _type(measure), _describe(measure))] = total(measure)
            elif measure.kind in BUILT_IN_SUMS:
                columns[measure.kind] = total(measure)
        for dimension in design.dimensions:
            name = self._column(dimension, "varchar", f"{dimension} on the user's first exposure, if a dimension.")
            columns[name] = engine.item_at("attributes", attribute_position(engine.project, dimension))
        return f"""
            select {", ".join(f"{sql} as {engine.identifier(name)}" for name, sql in columns.items())}
            from user_totals where analysis_id = {analysis_id}
        """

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
    meanings = {
        "count": "Outcomes with",
        "sum": "The summed value of outcomes with",
        "sessions_with": "Sessions with",
        "sessions_without": "Sessions without",
        "users_with": "1 if the user has",
    }
    return f"{meanings[part.kind]} any event of {list(part.events)}. Null where no metric of the design uses it."
