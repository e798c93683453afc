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
    segments: str | None = None
    """Other segments than those of the design's dimensions."""


PLACE = ("analysis_id", "day", "arm_index", "segment_id")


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
    span: int | None = None
    """If it is set, a look counts only this many of its newest days, and has no history."""

    @property
    def is_ramp(self) -> bool:
        return self.compiler.analysis.is_ramp

    def counts(self, day: str) -> str:
        """Return the condition that a look counts the sessions of a day."""
        if self.span == 1:
            return f"{day} = day"
        return f"{day} between day - {self.span - 1} and day" if self.span else f"{day} <= day"

    @property
    def has_segments(self) -> str:
        """The condition for the looks that have them."""
        return "true" if self.tables.segments else "is_newest"

    def step(self) -> str:
        return inline("looks", Look._fields, self.looks)

    def totals(self, columns: Iterable[str], *, with_past: bool = False) -> str:
        """Return a query for each unit's totals at each look, and their history in past_NAME.

        A ramp's have their `phase`, their `cluster_key`, and a `weight` that is 1 on average.
        """
        names = list(dict.fromkeys(columns))
        rows = (self._in_span if self.span else self._so_far)(names, [f"past_{name}" for name in names if with_past])
        if not self.is_ramp:
            return rows
        return f"""
            select
                totals.*, members.phase, members.cluster_key,
                members.weight / avg(members.weight) over (partition by analysis_id, totals.day, totals.arm_index)
                    as weight
            from ({rows}) as totals join {self.tables.members} as members using (analysis_id, unit_key)"""

    def _in_span(self, names: Sequence[str], past: Sequence[str]) -> str:
        sums = [*(f"sum({name}) as {name}" for name in names), *(f"0e0 as {name}" for name in past)]
        return f"""
            select {", ".join(["analysis_id, day, is_newest, unit_key, arm_index", *sums])}
            from (
                select {", ".join(["analysis_id, day as own_day, unit_key, arm_index", *names])} from fct_measures
                where {self.stale.any_day("analysis_id")} and day >= {self.first_day}
            ) as daily
            join looks using (analysis_id) where {self.counts("own_day")}
            group by analysis_id, day, is_newest, unit_key, arm_index"""

    @property
    def first_day(self) -> int:
        """The first that any look counts."""
        return max(min(look.day for look in self.looks) - self.span + 1, 0) if self.span else 0

    def _so_far(self, names: Sequence[str], past: Sequence[str]) -> str:
        """The newest look's are stored. Only a first run or a late file asks for earlier ones."""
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

    def in_segments(self, rows: str, condition: str | None = None) -> str:
        """Return a query for these rows as segment 0, and again in each of their unit's segments.

        The phases of a ramp are the segments -1, -2 and so on.
        """
        query = f"select *, 0 as segment_id from ({rows}) as given"
        if self.tables.segments or self.compiler.analysis.dimension_positions:
            query = f"""
                select given.*, coalesce(segments.segment_id, 0) as segment_id from ({rows}) as given
                left join {self.tables.segments or "dim_segments"} as segments
                    on given.analysis_id = segments.analysis_id and given.unit_key = segments.unit_key
                    and {condition or self.has_segments}"""
        return f"{query} union all select *, -1 - phase from ({rows}) as given" if self.is_ramp else query

    def by_unit(self, rows: str, values: Mapping[str, str], keys: Sequence[str] = PLACE, others: str = "") -> str:
        """Return a query for these values of each unit. `others` is a column that all of a unit's rows share.

        In a ramp they are the weighted sums over the phases in which the user had this arm. A phase alone needs no
        weight.
        """
        if not self.is_ramp:
            columns = [*keys, "unit_key", others, *(f"{sql} as {name}" for name, sql in values.items())]
            return f"select {', '.join(filter(None, columns))} from ({rows}) as given"
        weight = "case when segment_id < 0 then 1 else weight end" if "segment_id" in keys else "weight"
        sums = (f"sum({weight} * ({sql})) as {name}" for name, sql in values.items())
        columns = [*keys, "cluster_key as unit_key", others and f"min({others}) as {others}", *sums]
        return (
            f"select {', '.join(filter(None, columns))} from ({rows}) as given group by {', '.join(keys)}, cluster_key"
        )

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
