"""The dbt models as assets, and their tests as asset checks."""

from collections.abc import Iterator
from datetime import date
from graphlib import TopologicalSorter

import dagster as dg
from dagster_dbt import DagsterDbtTranslator, DagsterDbtTranslatorSettings, dbt_assets

from liftgate.orchestration.assets import ROW_COUNT, daily
from liftgate.warehouse.dbt_runner import DbtProject
from liftgate.warehouse.marts import row_counts
from liftgate.workflows.run import Run

DBT_ID = "dagster_dbt/unique_id"
BACKFILL_TAGS = {"dagster/backfill", "dagster/asset_partition_range_start"}
SKIPPED = {"skipped": "It is up to date, or no design needs it."}


def model_assets(partitions: dg.DailyPartitionsDefinition, project: DbtProject) -> dg.AssetsDefinition:
    # Several source tables come from one asset.
    translator = DagsterDbtTranslator(DagsterDbtTranslatorSettings(enable_duplicate_source_asset_keys=True))

    @dbt_assets(manifest=project.manifest(), dagster_dbt_translator=translator, **daily(partitions))
    def dbt_models(
        context: dg.AssetExecutionContext, run: dg.ResourceParam[Run]
    ) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
        if BACKFILL_TAGS & context.run.tags.keys():
            run.reopen(date.fromisoformat(context.partition_key_range.start))
        # dagster-dbt would start dbt as a subprocess, which doubles the time of a small run.
        results = run.build()
        counts = row_counts(run.engine)
        selected = context.assets_def
        ran = {result.unique_id: result for result in results}
        failed = [result.unique_id for result in results if not result.passed]
        # Dagster refuses an asset that is reported before one that it depends on.
        for key in TopologicalSorter(selected.asset_deps).static_order():
            if key not in context.selected_asset_keys:
                continue
            if result := ran.get(selected.get_asset_spec(key).metadata[DBT_ID]):
                rows = {ROW_COUNT: counts[key.path[-1]]} if key.path[-1] in counts else {}
                yield dg.MaterializeResult(asset_key=key, metadata={"seconds": round(result.seconds, 2), **rows})
            elif not failed:
                # Dagster would skip whatever depends on an asset that was not materialized. Its tests stay skipped.
                yield dg.MaterializeResult(asset_key=key, metadata=SKIPPED)
        for check in context.selected_asset_check_keys:
            if result := ran.get(selected.get_spec_for_check_key(check).metadata[DBT_ID]):
                yield dg.AssetCheckResult(
                    asset_key=check.asset_key,
                    check_name=check.name,
                    passed=result.passed,
                    metadata={"failing_rows": result.failing_rows},
                )
        if failed:
            raise dg.Failure(f"dbt tests failed: {', '.join(failed)}")

    return dbt_models
