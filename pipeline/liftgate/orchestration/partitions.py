"""The daily partitions. A run brings every day up to its last one, but Dagster records only those it asked for."""

from collections.abc import Callable, Iterable
from datetime import date
from typing import TypedDict

import dagster as dg

from liftgate.workflows.run import Run


class Daily(TypedDict):
    partitions_def: dg.DailyPartitionsDefinition
    backfill_policy: dg.BackfillPolicy


def daily(partitions: dg.DailyPartitionsDefinition) -> Daily:
    """A run brings all days up to its last one, so a backfill of any range is one run."""
    return {"partitions_def": partitions, "backfill_policy": dg.BackfillPolicy.single_run()}


class Days:
    """Records the days that a step brought up to date unasked.

    Use it before the step gives its result, because an asset's page shows whatever was recorded last.
    """

    def __init__(self, context: dg.AssetExecutionContext, run: Run, with_results: Iterable[date] = ()) -> None:
        self._context = context
        assert context.assets_def.partitions_def
        self._partitions = context.assets_def.partitions_def
        has_partitions = context.has_partition_key or context.has_partition_key_range
        self.asked = list(context.partition_keys) if has_partitions else []
        reached = (day for day in self._partitions.get_partition_keys() if day <= str(run.through))
        self._unasked = [day for day in reached if day not in self.asked]
        # Each record takes time, so a day on which nothing was tested gets none.
        self._computed = {*map(str, with_results), *(str(day) for test in run.plan.experiments for day in test.days)}

    def catch_up(self, key: dg.AssetKey) -> None:
        """Record the computed days that Dagster shows as missing, and all that it shows as failed."""
        for day in self._behind(key):
            self._context.log_event(dg.AssetMaterialization(key, partition=day))

    def show(self, key: dg.AssetKey, label: str, markdown_of: Callable[[date], str]) -> None:
        """Catch up with each day's own text, and correct the days whose text has changed, as after a late file."""
        behind, recorded = set(self._behind(key)), self._context.instance.get_materialized_partitions(key)
        for day in (day for day in self._unasked if day in behind or day in recorded):
            text = dg.MetadataValue.md(markdown_of(date.fromisoformat(day)))
            if day in behind or self._shown(key, day, label) != text:
                self._context.log_event(dg.AssetMaterialization(key, partition=day, metadata={label: text}))

    def _behind(self, key: dg.AssetKey) -> list[str]:
        statuses = self._context.instance.get_status_by_partition(key, self._unasked, self._partitions) or {}
        return [
            day
            for day in self._unasked
            if (statuses[day].value == "FAILED" if statuses.get(day) else day in self._computed)
        ]

    def _shown(self, key: dg.AssetKey, day: str, label: str) -> object:
        of_day = dg.AssetRecordsFilter(key, asset_partitions=[day])
        (record,) = self._context.instance.fetch_materializations(of_day, limit=1).records
        return record.asset_materialization and record.asset_materialization.metadata.get(label)
