"""The dbt models as assets, and their tests as asset checks."""

from collections.abc import Iterator
from datetime import date
from graphlib import TopologicalSorter

import dagster as dg
from dagster_dbt import DagsterDbtTranslator, DagsterDbtTranslatorSettings, dbt_assets

from liftgate.orchestration.assets import ROW_COUNT
from liftgate.orchestration.partitions import Days, daily
from liftgate.warehouse.dbt_runner import DbtProject
from liftgate.warehouse.marts import built_models
from liftgate.workflows.run import Run

DBT_ID = "dagster_dbt/unique_id"
BACKFILL_TAGS = {"dagster/backfill", "dagster/asset_partition_range_start"}
SKIPPED = {"skipped": "It was not built again: it is up to date, or no design needs it any more."}
# Dagster skips whatever depends on an output that was not given. It records no materialization for one with this key.
NO_MATERIALIZATION = {"__source_asset_observation__": True}


def model_assets(partitions: dg.DailyPartitionsDefinition, project: DbtProject) -> dg.AssetsDefinition:
    # Several source tables come from one asset.
    translator = DagsterDbtTranslator(DagsterDbtTranslatorSettings(enable_duplicate_source_asset_keys=True))

    @dbt_assets(manifest=project.manifest(), dagster_dbt_translator=translator, **daily(partitions))
    def dbt_models(
        context: dg.AssetExecutionContext, run: dg.ResourceParam[Run]
    ) -> Iterator[dg.MaterializeResult[None] | dg.Output[None] | dg.AssetCheckResult]:
        if BACKFILL_TAGS & context.run.tags.keys():
            run.reopen(date.fromisoformat(context.partition_key_range.start))
        # dagster-dbt would start dbt as a subprocess, which doubles the time of a small run.
        results = run.build()
        built, days = built_models(run.engine), Days(context, run)
        selected = context.assets_def
        ran = {result.unique_id: result for result in results}
        failed = [result.unique_id for result in results if not result.passed]
        # Dagster refuses an asset that is reported before one that it depends on.
        in_order = TopologicalSorter(selected.asset_deps).static_order()
        for key in (key for key in in_order if key in context.selected_asset_keys):
            result = ran.get(selected.get_asset_spec(key).metadata[DBT_ID])
            if not result and key.path[-1] not in built:
                yield dg.Output(None, selected.get_output_name_for_asset_key(key), NO_MATERIALIZATION)
                # Only this takes back what Dagster shows of a table that has gone, or of a failed run's plan.
                context.instance.wipe_assets([key])
            elif result or not failed:
                if not failed:
                    days.catch_up(key)
                rows = {} if (count := built.get(key.path[-1])) is None else {ROW_COUNT: count}
                work = {"seconds": round(result.seconds, 2)} if result else SKIPPED
                yield dg.MaterializeResult(asset_key=key, metadata={**work, **rows})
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
