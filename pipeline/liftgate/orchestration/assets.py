"""The assets at both ends of the graph: the logs and the plan, and the published file and the pages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import timedelta

import dagster as dg

from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.orchestration.pages import page_links
from liftgate.orchestration.partitions import Days, daily
from liftgate.warehouse.publishing.reader import read_all
from liftgate.warehouse.result_tables import ExperimentRow
from liftgate.workflows.run import Run

ROW_COUNT = "dagster/row_count"
WARNING = "warning"
# A daily run that is a few hours late warns, and a second missed day fails.
FRESHNESS = dg.FreshnessPolicy.time_window(warn_window=timedelta(hours=30), fail_window=timedelta(hours=50))

Result = dg.MaterializeResult[None]


def input_assets(partitions: dg.DailyPartitionsDefinition) -> list[dg.AssetsDefinition]:
    def raw_asset(log: str) -> dg.AssetsDefinition:
        description = f"The files of the {log} log as typed rows. Only new and changed files are read."

        @dg.asset(key=["raw", log], description=description, group_name="inputs", **daily(partitions))
        def raw(context: dg.AssetExecutionContext, run: dg.ResourceParam[Run]) -> Result:
            counts = asdict(run.ingest(log))
            counts |= _as_metadata(counts.pop("warnings"))
            Days(context, run).catch_up(context.asset_key)
            return dg.MaterializeResult(metadata={ROW_COUNT: counts.pop("rows"), **counts})

        return raw

    valid = dg.AssetCheckSpec("designs_are_valid", asset="plan")

    @dg.asset(group_name="inputs", check_specs=[valid], **daily(partitions))
    def plan(context: dg.AssetExecutionContext, run: dg.ResourceParam[Run]) -> Iterator[Result]:
        """The designs and prices as tables. A design that cannot be read is left out, and fails the check."""
        run.write_plan()
        Days(context, run).catch_up(context.asset_key)
        check = problems_check(run.project.problems, "plan", valid.name)
        yield dg.MaterializeResult(metadata={ROW_COUNT: len(run.project.designs)}, check_results=[check])

    return [*map(raw_asset, LOG_COLUMNS), plan]


def output_assets(partitions: dg.DailyPartitionsDefinition) -> list[dg.AssetsDefinition]:
    @dg.asset(
        deps=["decisions"], freshness_policy=FRESHNESS, kinds={"duckdb"}, group_name="results", **daily(partitions)
    )
    def published(context: dg.AssetExecutionContext, run: dg.ResourceParam[Run]) -> Result:
        """liftgate.duckdb, replaced whole."""
        warning = _as_metadata(run.publish())
        Days(context, run).catch_up(context.asset_key)
        return dg.MaterializeResult(metadata={"path": dg.MetadataValue.path(run.folder.published), **warning})

    @dg.asset(deps=[published], kinds={"html"}, group_name="results", **daily(partitions))
    def reports(context: dg.AssetExecutionContext, run: dg.ResourceParam[Run]) -> Result:
        """A page for each experiment. The webhook, if there is one, is then told of changes."""
        failures = run.report()
        for failure in failures:
            context.log.warning(failure)
        warning = _as_metadata(failures)
        links = page_links(run.folder, [row.experiment for row in read_all(run.folder, ExperimentRow)])
        Days(context, run).catch_up(context.asset_key)
        return dg.MaterializeResult(metadata={"path": dg.MetadataValue.path(run.folder.reports), **links, **warning})

    return [published, reports]


def _as_metadata(warnings: Sequence[str]) -> dict[str, str]:
    return {WARNING: "\n".join(warnings)} if warnings else {}


def problems_check(problems: Mapping[str, str], asset: str, name: str) -> dg.AssetCheckResult:
    description = "\n".join(problems.values()) or None
    return dg.AssetCheckResult(asset_key=asset, check_name=name, passed=not problems, description=description)
