"""The Python assets: the logs and the plan before dbt, the results after it."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import timedelta
from typing import TypedDict

import dagster as dg

from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.report.markdown import checks_table, decisions_table
from liftgate.tables.results import HealthCheck, newest
from liftgate.workflows.results import CHECKS
from liftgate.workflows.run import Run

ROW_COUNT = "dagster/row_count"
WARNING = "warning"
# A daily run that is a few hours late warns, and a second missed day fails.
FRESHNESS = dg.FreshnessPolicy.time_window(warn_window=timedelta(hours=30), fail_window=timedelta(hours=50))

Result = dg.MaterializeResult[None]


class Daily(TypedDict):
    partitions_def: dg.DailyPartitionsDefinition
    backfill_policy: dg.BackfillPolicy


def daily(partitions: dg.DailyPartitionsDefinition) -> Daily:
    """A run brings all days up to its last one, so a backfill of any range is one run."""
    return {"partitions_def": partitions, "backfill_policy": dg.BackfillPolicy.single_run()}


def input_assets(partitions: dg.DailyPartitionsDefinition) -> list[dg.AssetsDefinition]:
    def raw_asset(log: str) -> dg.AssetsDefinition:
        description = f"The files of the {log} log as typed rows. Only new and changed files are read."

        @dg.asset(key=["raw", log], description=description, group_name="inputs", **daily(partitions))
        def raw(run: dg.ResourceParam[Run]) -> Result:
            counts = asdict(run.ingest(log))
            if warnings := counts.pop("warnings"):
                counts[WARNING] = "\n".join(warnings)
            return dg.MaterializeResult(metadata={ROW_COUNT: counts.pop("rows"), **counts})

        return raw

    valid = dg.AssetCheckSpec("designs_are_valid", asset="plan")

    @dg.asset(group_name="inputs", check_specs=[valid], **daily(partitions))
    def plan(run: dg.ResourceParam[Run]) -> Iterator[Result]:
        """The designs and prices as tables. A design that cannot be read is left out, and fails the check."""
        run.write_plan()
        problems = list(run.project.problems.values())
        check = dg.AssetCheckResult(passed=not problems, description="\n".join(problems) or None)
        yield dg.MaterializeResult(metadata={ROW_COUNT: len(run.project.designs)}, check_results=[check])

    return [*map(raw_asset, LOG_COLUMNS), plan]


def result_assets(partitions: dg.DailyPartitionsDefinition, marts: list[dg.AssetKey]) -> list[dg.AssetsDefinition]:
    specs = [dg.AssetCheckSpec(name, asset="health_checks", description=text) for name, text in CHECKS.items()]

    @dg.asset(deps=marts, check_specs=specs, group_name="results", **daily(partitions))
    def health_checks(run: dg.ResourceParam[Run]) -> Iterator[Result]:
        """Whether each experiment's numbers can be believed. The asset checks cover each one's newest day."""
        results = list(_check_results(run.results.newest_checks))
        yield dg.MaterializeResult(metadata={ROW_COUNT: len(run.results.health_checks)}, check_results=results)

    @dg.asset(deps=[*marts, health_checks], group_name="results", **daily(partitions))
    def metric_results(run: dg.ResourceParam[Run]) -> Result:
        """Each metric's estimate and verdict, on the days when no health check fails."""
        return dg.MaterializeResult(metadata={ROW_COUNT: len(run.results.metric_results)})

    decided = dg.AssetCheckSpec("experiments_are_decided", asset="decisions")

    @dg.asset(deps=[health_checks, metric_results], check_specs=[decided], group_name="results", **daily(partitions))
    def decisions(run: dg.ResourceParam[Run]) -> Iterator[Result]:
        """Whether to ship each treatment arm, and why. An experiment that meets an error fails the check."""
        table = dg.MetadataValue.md(decisions_table(newest(run.results.decisions)))
        problems = list(run.results.problems.values())
        check = dg.AssetCheckResult(passed=not problems, description="\n".join(problems) or None)
        yield dg.MaterializeResult(
            metadata={ROW_COUNT: len(run.results.decisions), "decisions": table}, check_results=[check]
        )

    @dg.asset(deps=[decisions], freshness_policy=FRESHNESS, kinds={"duckdb"}, group_name="results", **daily(partitions))
    def published(run: dg.ResourceParam[Run]) -> Result:
        """liftgate.duckdb, replaced whole."""
        warning = {WARNING: "\n".join(warnings)} if (warnings := run.publish()) else {}
        return dg.MaterializeResult(metadata={"path": dg.MetadataValue.path(run.folder.published), **warning})

    @dg.asset(deps=[published], kinds={"html"}, group_name="results", **daily(partitions))
    def reports(context: dg.AssetExecutionContext, run: dg.ResourceParam[Run]) -> Result:
        """A page for each experiment. The webhook, if there is one, is then told of changes."""
        failures = run.report()
        for failure in failures:
            context.log.warning(failure)
        warning = {WARNING: "\n".join(failures)} if failures else {}
        return dg.MaterializeResult(metadata={"path": dg.MetadataValue.path(run.folder.reports), **warning})

    return [health_checks, metric_results, decisions, published, reports]


def _check_results(checks: list[HealthCheck]) -> Iterator[dg.AssetCheckResult]:
    for name in CHECKS:
        rows = [check for check in checks if check.check_name == name]
        blocks = any(check.is_blocking for check in rows)
        yield dg.AssetCheckResult(
            check_name=name,
            passed=all(check.status == "pass" for check in rows),
            severity=dg.AssetCheckSeverity.ERROR if blocks else dg.AssetCheckSeverity.WARN,
            metadata={"experiments": dg.MetadataValue.md(checks_table(rows))},
        )
