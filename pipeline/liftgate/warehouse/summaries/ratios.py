"""Ratio metrics: their caps, and the moments that estimates, intervals and CUPED need."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import pyarrow as pa

from liftgate.decide.live.evidence import OLDEST_AGE
from liftgate.design.measures import Measure
from liftgate.design.plan import COMMON_MEASURES
from liftgate.warehouse.summaries.looks import PLACE, Looks, inline

PARTS = ("numerator", "denominator")


def rank_of(share: str, items: str) -> str:
    """Return the rank of the smallest value with this share at or below it. 0.95 * 20 must give 19, not 20."""
    return f"ceil(({share}) * {items} * (1 - 1e-14))::bigint"


@dataclass(frozen=True)
class Ratios:
    looks: Looks

    @cached_property
    def parts(self) -> dict[int, list[Measure]]:
        """The numerator and the denominator of each ratio, by its number."""
        return {index: parts for index, *parts in self.looks.compiler.analysis.ratios}

    def columns(self, *indices: int) -> list[str]:
        names = (self.looks.compiler.columns[part] for index in indices or self.parts for part in self.parts[index])
        return list(dict.fromkeys(names))

    def uncapped(self, index: int, prefix: str = "") -> list[str]:
        """A measure of distinct users is at most 1."""
        names = {part: f"{prefix}{self.looks.compiler.columns[part]}" for part in self.parts[index]}
        return [f"least({names[part]}, 1)" if part.counts_users else names[part] for part in self.parts[index]]

    def capped(self, index: int, prefix: str = "") -> list[str]:
        """A unit beyond either cap has both parts scaled down alike, which keeps its own ratio. It stays one unit."""
        sums = self.uncapped(index, prefix)
        if f"numerator_cap_{index}" not in self.settings:
            return sums
        limits = (f"{part}_cap_{index} / nullif(abs({sql}), 0)" for part, sql in zip(PARTS, sums, strict=True))
        scale = f"least(1, {', '.join(limits)})"
        return [
            sql if part.is_every_user else f"{sql} * {scale}" for part, sql in zip(self.parts[index], sums, strict=True)
        ]

    def variables(self, index: int) -> list[str]:
        """Return the names of a ratio's variables in the step `units`."""
        return [f"variable_{index}_{at}" for at, _ in enumerate(self._variables(index))]

    def sums(self, index: int) -> list[str]:
        """Return the names of its numerator and its denominator there."""
        return [f"capped_{index}", self.variables(index)[1]]

    def _variables(self, index: int) -> list[str]:
        """Return the metric, its history, and each CUPED column with a flag for having it."""
        found = []
        for numerator, denominator in (self.capped(index), self.capped(index, "past_")):
            is_anchored = f"anchor_{index}" in self.settings
            found += [f"{numerator} - anchor_{index} * {denominator}" if is_anchored else numerator, denominator]
        for number, _ in enumerate(self.looks.compiler.analysis.covariate_positions, 1):
            found += [f"coalesce(covariate_{number}, 0)", f"(covariate_{number} is not null)::int"]
        return found

    @cached_property
    def caps(self) -> list[pa.Table]:
        """A quantile is taken among the units of all arms whose sum is not 0, or rare purchases would be erased."""
        tables = []
        for index, cap in self.looks.compiler.analysis.caps if self.looks.looks else ():
            sizes = (f"abs({sql}) as {part}" for part, sql in zip(PARTS, self.uncapped(index), strict=True))
            look, share = "partition by analysis_id, day", f"{cap.quantile:.17e}" if cap.quantile else "null::double"
            ranks = (
                f"row_number() over ({look} order by {part} desc) as {part}_place, "
                f"count_if({part} > 0) over ({look}) as {part}_users"
                for part in PARTS
            )
            quantiles = (
                f"max(case when {part}_place = {part}_users + 1 - {rank_of(share, f'{part}_users')} then {part} end) "
                f"over ({look}) as {part}_quantile"
                for part in PARTS
            )
            value = "null::double" if cap.value is None else f"{cap.value:.17e}"
            totals = self.looks.totals(self.columns(index))
            query = f"""
                with {self.looks.step()},
                sizes as (select analysis_id, day, {", ".join(sizes)} from ({totals}) as totals),
                ranked as (select *, {", ".join(ranks)} from sizes),
                capped as (select *, {", ".join(quantiles)} from ranked)
                select
                    analysis_id, day, {index} as metric_index,
                    coalesce({value}, nullif(numerator_quantile, 0)) as numerator_cap,
                    nullif(denominator_quantile, 0) as denominator_cap,
                    count(case when numerator > coalesce({value}, numerator_quantile)
                        or denominator > denominator_quantile then 1 end) as capped_users
                from capped group by all"""
            tables.append(self.looks.engine.table(query))
        return tables

    def _anchors(self) -> list[dict[str, Any]]:
        """Logged values can dwarf their spread. Taking a typical ratio off first keeps the spread's digits."""
        anchors = [
            "coalesce(sum({}) / nullif(sum({}), 0), 0) as anchor_{}".format(*self.uncapped(index), index)
            for index, (numerator, _) in self.parts.items()
            if not numerator.is_count and numerator not in COMMON_MEASURES
        ]
        if not anchors or not self.looks.looks:
            return []
        daily = ", ".join(f"sum({name}) as {name}" for name in self.columns())
        return self.looks.engine.rows(f"""
            with {self.looks.step()},
            daily as (
                select analysis_id, day as own_day, {daily} from {self.looks.tables.measures}
                where day >= 0 and {self.looks.stale.any_day("analysis_id")} group by all
            )
            select analysis_id, day, {", ".join(anchors)} from looks join daily using (analysis_id)
            where own_day <= day group by all""")

    @cached_property
    def settings(self) -> dict[str, dict[tuple[int, int], float | None]]:
        """Each cap and anchor, by analysis and look."""
        found: dict[str, dict[tuple[int, int], float | None]] = defaultdict(dict)
        for row in (row for table in self.caps for row in table.to_pylist()):
            for part in PARTS:
                found[f"{part}_cap_{row['metric_index']}"][row["analysis_id"], row["day"]] = row[f"{part}_cap"]
        for row in self._anchors():
            look = row.pop("analysis_id"), row.pop("day")
            for name, anchor in row.items():
                found[name][look] = anchor
        return dict(found)

    def with_settings(self, rows: str) -> str:
        """Return a query that gives rows the caps and anchors of their day's look."""
        if not self.settings:
            return rows
        looks = ((*look[:2], *(own.get(look[:2]) for own in self.settings.values())) for look in self.looks.looks)
        return f"""
            with {inline("settings", ["analysis_id", "day", *self.settings], looks)}
            select * from ({rows}) as given left join settings using (analysis_id, day)"""

    def units(self, looks: Looks, *, with_ids: bool = False, name: str = "units") -> str:
        """Return the steps up to `units`, which has a row for each look, unit, arm and segment."""
        rows = self.with_settings(looks.in_segments(looks.totals(self.columns(), with_past=True)))
        known = [f"{sql} as covariate_{n}" for n, sql in enumerate(looks.compiler.covariates("members.attributes"), 1)]
        if known or with_ids:
            rows = f"""
                select given.*, {", ".join(["members.user_id", *known])}
                from ({rows}) as given join {looks.tables.members} as members using (analysis_id, unit_key)"""
        values = {}
        for index in self.parts:
            values[self.sums(index)[0]] = self.capped(index)[0]
            values |= zip(self.variables(index), self._variables(index), strict=True)
        return f"with {looks.step()}, {name} as ({looks.by_unit(rows, values, others='user_id' if with_ids else '')})"

    @cached_property
    def moments(self) -> pa.Table:
        return self.looks.by_metric(
            self.units(self.looks), PLACE, {index: self._moments(index) for index in self.parts}
        )

    def _moments(self, index: int) -> dict[str, str]:
        numerator, denominator = self.sums(index)
        return self.looks.moments(self.variables(index)) | {
            "numerator": f"sum({numerator})",
            "denominator": f"sum({denominator})",
            "lowest_ratio": f"min({numerator} / nullif({denominator}, 0))",
            "highest_ratio": f"max({numerator} / nullif({denominator}, 0))",
            "dominant_numerator": _dominant_size(numerator),
            "dominant_denominator": _dominant_size(denominator),
        }

    def shared_products(self) -> Iterator[pa.Table]:
        """Yield the products of a treatment's variables and the control's, over the users whom a ramp had in both."""
        if not (self.looks.is_ramp and self.parts):
            return
        names = [name for index in self.parts for name in self.variables(index)]
        steps = f"""{self.units(self.looks, name="arms")},
            units as (
                select treated.*, {", ".join(f"control.{name} as control_{name}" for name in names)}
                from arms as treated join arms as control using (analysis_id, day, segment_id, unit_key)
                where treated.arm_index > 0 and control.arm_index = 0
            )"""
        pairs = {index: product(self.variables(index), repeat=2) for index in self.parts}
        metrics = {
            index: {"products": self.looks.array(f"sum({one} * control_{other})" for one, other in own)}
            for index, own in pairs.items()
        }
        yield self.looks.by_metric(steps, PLACE, metrics)

    def dominant_units(self) -> Iterator[pa.Table]:
        """Yield the units that have as much as their arm's dominant size."""
        columns = [*PLACE, *PARTS, *(f"dominant_{part}" for part in PARTS)]
        sizes = defaultdict(list)
        for row in self.moments.select([*columns, "metric_index"]).to_pylist():
            if row["segment_id"] == 0 and (row["dominant_numerator"] or row["dominant_denominator"]):
                sizes[row["metric_index"]].append([row[name] for name in columns])
        if not sizes:
            return
        days = {tuple(row[:2]) for rows in sizes.values() for row in rows}
        looks = replace(self.looks, looks=[look for look in self.looks.looks if look[:2] in days])
        steps, queries = [self.units(looks, with_ids=True)], []
        for index, rows in sizes.items():
            steps.append(inline(f"sizes_{index}", columns, rows))
            sums = dict(zip(PARTS, self.sums(index), strict=True))
            is_dominant = {part: f"abs({sql}) >= sizes.dominant_{part}" for part, sql in sums.items()}
            shares = (
                f"case when {is_dominant[part]} "
                f"then abs({sql}) / (abs({sql}) + abs(sizes.{part} - {sql})) end as {part}_share"
                for part, sql in sums.items()
            )
            queries.append(f"""
                select
                    analysis_id, day, {index} as metric_index, arm_index, user_id, {", ".join(shares)},
                    {sums["numerator"]} as numerator, {looks.array(self.variables(index))} as variables
                from units join sizes_{index} as sizes using ({", ".join(PLACE)})
                where {" or ".join(is_dominant.values())}""")
        yield looks.engine.table(f"{', '.join(steps)} {' union all '.join(queries)}")

    def day_moments(self) -> Iterator[pa.Table]:
        """Yield those of each day's own sessions. Days that are still open are included, for an early sign of harm."""
        # The ratio of unanswered turns comes last, and has the first number after the design's metrics.
        designed = {index: self.capped(index) for index in self.parts if index < list(self.parts)[-1]}
        if not designed or self.looks.compiler.analysis.looks:
            return
        rows = self.with_settings(f"""
            select *, least(days_since_exposure, {OLDEST_AGE}) as age from fct_measures
            where day >= 0 and {self.looks.stale.includes("analysis_id", "day")}""")
        metrics = {
            index: self.looks.moments(sums) | {part: f"sum({sql})" for part, sql in zip(PARTS, sums, strict=True)}
            for index, sums in designed.items()
        }
        table = self.looks.by_metric(f"with units as ({rows})", ("analysis_id", "day", "arm_index", "age"), metrics)
        yield table.drop_columns("means")


def _dominant_size(part: str) -> str:
    """A twentieth of the total, or twenty times the usual size if that is more. Null if no unit has that much."""
    total, largest, others = f"sum(abs({part}))", f"max(abs({part}))", f"count(nullif({part}, 0)) - 1"
    size = f"greatest({total} / 20, 20 * ({total} - {largest}) / greatest({others}, 1))"
    return f"case when {others} >= 5 and {largest} >= {size} then {size} end"


def judged_moments(looks: Looks) -> Iterator[pa.Table]:
    """Yield the moments of the five sums of stats/ppi.py, for each metric whose judge is corrected."""
    metrics, columns = {}, []
    for index, measures in looks.compiler.analysis.judged:
        *sums, agreed, labels = names = [looks.compiler.columns[measure] for measure in measures]
        columns += names
        mean_label = f"{sums[4]} / nullif({sums[2]}, 0)"
        metrics[index] = looks.moments(sums) | {
            "agreed": f"sum({agreed})::bigint",
            "labels": f"sum({labels})::bigint",
            "label_range": f"max({mean_label}) - min({mean_label})",
        }
    if metrics:
        units = looks.by_unit(looks.in_segments(looks.totals(columns)), {name: name for name in columns})
        yield looks.by_metric(f"with {looks.step()}, units as ({units})", PLACE, metrics)
