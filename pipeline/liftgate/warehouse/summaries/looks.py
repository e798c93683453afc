"""The stale looks of the analyses that have the same metrics, and each unit's totals at them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.measures import Compiler
from liftgate.warehouse.summaries.days import StaleDays


class Look(NamedTuple):
    """It counts the sessions that started up to its `day`, which is the cutoff."""

    analysis_id: int
    day: int
    scope_id: int
    is_newest: bool


class Tables(NamedTuple):
    """Where the units' sums are. A question has tables of its own in the place of dbt's."""

    measures: str = "fct_measures"
    totals: str = "fct_user_totals"
    values: str = "fct_values"
    members: str = "dim_members"


def inline(name: str, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    """Return a step with these rows of numbers."""
    listed = ", ".join(f"({', '.join(map(_number, row))})" for row in rows)
    return f"{name} as (select * from (values {listed}) as given ({', '.join(columns)}))"


def _number(value: object) -> str:
    # Without an exponent, both engines would read a decimal.
    return "null::double" if value is None else f"{value:.17e}" if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class Looks:
    engine: Engine
    compiler: Compiler
    stale: StaleDays
    looks: Sequence[Look]
    tables: Tables = field(default_factory=Tables)

    def step(self) -> str:
        return inline("looks", Look._fields, self.looks)

    def totals(self, columns: Iterable[str], *, with_past: bool = False) -> str:
        """Return a query for each unit's totals at each look, and their history in past_NAME.

        The newest look's are stored. Only a first run or a late file asks for earlier ones.
        """
        names = list(dict.fromkeys(columns))
        past = [f"past_{name}" for name in names if with_past]
        newest = f"""
            select analysis_id, looks.day, true as is_newest, unit_key, arm_index, {", ".join([*names, *past])}
            from {self.tables.totals} join looks using (analysis_id)
            where looks.is_newest and {self.stale.any_day("analysis_id")}"""
        if not (earlier := [look.day for look in self.looks if not look.is_newest]):
            return newest
        return f"""{newest}
            union all
            select
                running.analysis_id, looks.day, false, running.unit_key, units.arm_index,
                {", ".join([*(f"running.{name}" for name in names), *past])}
            from (
                select
                    analysis_id, unit_key, day as from_day,
                    lead(day) over (partition by analysis_id, unit_key order by day) as next_day,
                    {", ".join(f"sum({name}) over so_far as {name}" for name in names)}
                from fct_measures
                where {self.stale.any_day("analysis_id")} and day between 0 and {max(earlier)}
                window so_far as (partition by analysis_id, unit_key order by day rows unbounded preceding)
            ) as running
            join fct_user_totals as units
                on running.analysis_id = units.analysis_id and running.unit_key = units.unit_key
            join looks on running.analysis_id = looks.analysis_id and not looks.is_newest
                and looks.day >= running.from_day and looks.day < coalesce(running.next_day, 1000000)"""

    def in_segments(self, rows: str, condition: str = "is_newest") -> str:
        """Return a query for these rows as segment 0, and again in each of their unit's segments."""
        if not self.compiler.analysis.dimension_positions:
            return f"select *, 0 as segment_id from ({rows}) as given"
        return f"""
            select given.*, coalesce(segments.segment_id, 0) as segment_id from ({rows}) as given
            left join dim_segments as segments
                on given.analysis_id = segments.analysis_id and given.unit_key = segments.unit_key and {condition}"""

    def by_metric(self, rows: str, keys: Sequence[str], metrics: Mapping[int, Mapping[str, str]]) -> pa.Table:
        """Compute every metric's aggregates in one scan, and return a row for each group and metric.

        `rows` is a query with a step named `units`, less its last `select`.
        """
        columns = [f"{sql} as {name}_{index}" for index, own in metrics.items() for name, sql in own.items()]
        wide = self.engine.table(f"{rows} select {', '.join([*keys, *columns])} from units group by {', '.join(keys)}")
        return pa.concat_tables(
            pa.table(
                {key: wide[key] for key in keys}
                | {"metric_index": pa.repeat(index, len(wide))}
                | {name: wide[f"{name}_{index}"] for name in own}
            )
            for index, own in metrics.items()
        )

    def array(self, items: Iterable[str]) -> str:
        listed = ", ".join(f"({item})::double" for item in items)
        return self.compiler.sql.either(f"[{listed}]", f"array({listed})")

    def moments(self, variables: Sequence[str]) -> dict[str, str]:
        """Return aggregates for the means, and the lower triangle of the summed products of deviations from them."""
        triangle = ((one, other) for row, one in enumerate(variables, 1) for other in variables[:row])
        return {
            "users": f"count({variables[0]})",
            "means": self.array(f"avg({name})" for name in variables),
            "centred_products": self.array(f"count({variables[0]}) * covar_pop({a}, {b})" for a, b in triangle),
        }
