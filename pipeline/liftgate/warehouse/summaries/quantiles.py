"""Exact quantiles, with the ranks that bound them when values are clustered in units."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from liftgate.warehouse.summaries.looks import PLACE, Looks, inline
from liftgate.warehouse.summaries.ratios import rank_of

Z = 1.959964
KEYS = ", ".join(PLACE)
SUMMARY = pa.schema(
    dict.fromkeys(("metric_index", *PLACE, "users"), pa.int64())
    | dict.fromkeys(("evenness", "value", "low", "high", "step"), pa.float64())
)

Row = dict[str, Any]
Place = tuple[int, ...]


def _place(row: Row) -> Place:
    return tuple(row[key] for key in PLACE)


def _rank(share: float, items: float) -> int:
    return math.ceil(share * items * (1 - 1e-14))


@dataclass(frozen=True)
class Quantile:
    looks: Looks
    column: str
    """Of the measure that counts the values."""
    share: float

    def _values(self, condition: str = "true") -> str:
        rows = f"""
            select analysis_id, day as own_day, arm_index, unit_key, value, bin from {self.looks.tables.values}
            where measure = '{self.column}' and {self.looks.stale.any_day("analysis_id")} and {condition}
                and day between {self.looks.first_day} and {max(look.day for look in self.looks.looks)}"""
        return self.looks.in_segments(self._weighted(rows, ["phase"]), "true")

    def _weighted(self, rows: str, others: Sequence[str] = ()) -> str:
        """Give each row the number of `copies` that it counts for, and the `cluster` that it varies with."""
        if not self.looks.is_ramp:
            return f"select *, 1 as copies, unit_key as cluster from ({rows}) as given"
        columns = ["given.*, members.weight as copies, members.cluster_key as cluster", *others]
        return f"""
            select {", ".join(columns)}
            from ({rows}) as given join {self.looks.tables.members} as members using (analysis_id, unit_key)"""

    def _at_ranks(self, wanted: str) -> list[Row]:
        """Return the value of each rank of the step `wanted`, with the ranks that its ties span.

        A histogram says where to look, so only one bin's values are sorted. A rank beyond the data gives no row.
        """
        first_look = 0 if self.looks.span else min(look.day for look in self.looks.looks)
        return self.looks.engine.rows(f"""
            with {self.looks.step()},
            daily as (
                select analysis_id, greatest(own_day, {first_look}) as from_day, arm_index, segment_id, bin,
                    sum(copies)::bigint as items
                from ({self._values()}) as given group by all
            ),
            counted as (
                select {KEYS}, bin, sum(items)::bigint as items from daily join looks using (analysis_id)
                where {self.looks.counts("from_day")} and (segment_id <= 0 or {self.looks.has_segments}) group by all
            ),
            bins as (
                select *, sum(items) over (partition by {KEYS} order by bin)::bigint - items as below from counted
            ),
            {wanted},
            located as (
                select {KEYS}, point, rank, bin, below from wanted join bins using ({KEYS})
                where rank between below + 1 and below + items
            ),
            ties as (
                select {KEYS}, point, rank, below, value, sum(copies)::bigint as tied
                from ({self._values("bin in (select bin from located)")}) as nearby
                join located using (analysis_id, arm_index, segment_id, bin)
                where {self.looks.counts("own_day")} group by all
            ),
            ranked as (
                select *, below + sum(tied) over (partition by {KEYS}, point order by value)::bigint as last_rank
                from ties
            )
            select *, last_rank - tied + 1 as first_rank from ranked
            where rank between last_rank - tied + 1 and last_rank
        """)

    def _clustering(self, quantiles: list[Row]) -> dict[Place, Row]:
        """Return sums over the units, of their values and of those above the quantile, or as high as it."""
        lowest = min(row["value"] for row in quantiles)
        products = (
            f"sum({name}) as {name}, sum({name} * {name}) as {name}_squared, sum({name} * items) as {name}_by_items"
            for name in ("higher", "as_high")
        )
        totals = self.looks.in_segments(self._weighted(self.looks.totals([self.column])))
        items = f"copies * {self.column}"
        rows = self.looks.engine.rows(f"""
            with {self.looks.step()},
            {inline("quantiles", [*PLACE, "quantile"], ((*_place(row), row["value"]) for row in quantiles))},
            high as (
                select
                    {KEYS}, cluster,
                    sum(copies * (value > quantile)::int)::double as higher, sum(copies)::double as as_high
                from ({self._values(f"value >= {lowest:.17e}")}) as given
                join quantiles using (analysis_id, arm_index, segment_id)
                where {self.looks.counts("own_day")} and value >= quantile group by all
            ),
            units as (
                select {KEYS}, cluster, {f"sum({items})" if self.looks.is_ramp else items} as items
                from ({totals}) as totals where {self.column} > 0 {"group by all" if self.looks.is_ramp else ""}
            )
            select {KEYS}, count(*) as users, sum(items) as total, sum(items * items) as squared, {", ".join(products)}
            from units left join high using ({KEYS}, cluster) group by all
        """)
        return {_place(row): row for row in rows}

    def _bounding_ranks(self, sums: Row) -> list[int]:
        """Return the ranks of the interval's ends, or none when the values are too few."""
        items, users, share = sums["total"], sums["users"], self.share
        # Ties at the quantile may belong to a few units, so both sides of them are measured.
        # With no higher value to measure, assume the most that clustering can do.
        effect = max(_design_effect(sums, "higher", sums["squared"] / items), _design_effect(sums, "as_high", 0))
        reach = Z * math.sqrt(effect * share * (1 - share) / items * users / max(users - 1, 1))
        if reach >= min(share, 1 - share):
            return []
        # The bounds lie evenly on the scale of log odds, on which a long tail is nearly straight.
        odds = math.exp(reach / share / (1 - share))
        return [_rank(share / (share + (1 - share) * factor), items) for factor in (odds, 1 / odds)]

    def summaries(self) -> Iterator[Row]:
        rank = rank_of(f"{self.share:.17e}", "sum(items)")
        found = self._at_ranks(f"wanted as (select {KEYS}, 0 as point, {rank} as rank from bins group by all)")
        sums = self._clustering(found) if found else {}
        if not (quantiles := {_place(row): row for row in found if _place(row) in sums}):
            return
        wanted = (
            (*place, *ranked)
            for place, row in quantiles.items()
            for ranked in enumerate([row["first_rank"] - 1, row["last_rank"] + 1, *self._bounding_ranks(sums[place])])
        )
        rows = self._at_ranks(inline("wanted", [*PLACE, "point", "rank"], wanted))
        values = {(_place(row), row["point"]): row["value"] for row in rows}
        for place, row in quantiles.items():
            previous, following, low, high = (values.get((place, point)) for point in range(4))
            gaps = [abs(other - row["value"]) for other in (previous, following, low, high) if other is not None]
            counts = sums[place]
            evenness = counts["total"] ** 2 / counts["squared"] / counts["users"]
            step = min(filter(None, gaps), default=None)
            yield row | {"users": counts["users"], "evenness": evenness, "low": low, "high": high, "step": step}


def _design_effect(sums: Row, name: str, otherwise: float) -> float:
    """Return how much clustering in units multiplies the variance of a share of the values."""
    count = sums[name] or 0
    if not (spread := count * (1 - (rate := count / sums["total"]))):
        return otherwise
    return float(sums[f"{name}_squared"] - 2 * rate * sums[f"{name}_by_items"] + rate * rate * sums["squared"]) / float(
        spread
    )


def quantile_summaries(looks: Looks) -> Iterator[pa.Table]:
    for index, share, counted in looks.compiler.analysis.quantiles:
        rows = Quantile(looks, looks.compiler.columns[counted], share).summaries()
        yield pa.Table.from_pylist([row | {"metric_index": index} for row in rows], SUMMARY)
