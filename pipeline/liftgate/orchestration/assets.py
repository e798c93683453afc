"""The Python assets: the logs and the plan before dbt, the results after it."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import timedelta
from typing import TypedDict

import dagster as dg

from liftgate.design.checks import CHECKS
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.report.markdown import checks_table, decisions_table
from liftgate.tables.results import Decision, HealthCheck, MetricResult
from liftgate.workflows.run import Run, newest_checks

ROW_COUNT = "dagster/row_count"
WARNING = "warning"
DECIDED = "experiments_are_decided"
STORED = {"health_checks": HealthCheck, "metric_results": MetricResult, "decisions": Decision}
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
        check = _problems_check(run.project.problems, "plan", valid.name)
        yield dg.MaterializeResult(metadata={ROW_COUNT: len(run.project.designs)}, check_results=[check])

    return [*map(raw_asset, LOG_COLUMNS), plan]


def result_assets(partitions: dg.DailyPartitionsDefinition, marts: list[dg.AssetKey]) -> list[dg.AssetsDefinition]:
    checks = [dg.AssetCheckSpec(name, asset="health_checks", description=one.meaning) for name, one in CHECKS.items()]
    checks.append(dg.AssetCheckSpec(DECIDED, asset="decisions"))
    upstream = {
        "health_checks": marts,
        "metric_results": [*marts, dg.AssetKey("health_checks")],
        "decisions": [dg.AssetKey("health_checks"), dg.AssetKey("metric_results")],
    }
    specs = [
        dg.AssetSpec(name, deps=upstream[name], description=kind.__doc__, kinds={"duckdb"})
        for name, kind in STORED.items()
    ]

    @dg.multi_asset(specs=specs, check_specs=checks, can_subset=True, group_name="results", **daily(partitions))
    def results(
        context: dg.AssetExecutionContext, run: dg.ResourceParam[Run]
    ) -> Iterator[Result | dg.AssetCheckResult]:
        """Decides the experiments whose inputs changed, and stores their rows in the `results` schema."""
        deciding = run.decide()
        with run.results() as stored:
            counts = {name: stored.count(kind) for name, kind in STORED.items()}
            table = dg.MetadataValue.md(decisions_table(stored.newest(Decision)))
            found = [*_check_results(newest_checks(stored)), _problems_check(deciding.problems, "decisions", DECIDED)]
        for name, count in counts.items():
            if dg.AssetKey(name) in context.selected_asset_keys:
                shown = {"decisions": table} if name == "decisions" else {}
                again = ", ".join(deciding.decided)
                yield dg.MaterializeResult(asset_key=name, metadata={ROW_COUNT: count, "decided_again": again, **shown})
        selected = {key.name for key in context.selected_asset_check_keys}
        yield from (one for one in found if one.check_name in selected)

    @dg.asset(
        deps=["decisions"], freshness_policy=FRESHNESS, kinds={"duckdb"}, group_name="results", **daily(partitions)
    )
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

    return [results, published, reports]


def _problems_check(problems: dict[str, str], asset: str, name: str) -> dg.AssetCheckResult:
    description = "\n".join(problems.values()) or None
    return dg.AssetCheckResult(asset_key=asset, check_name=name, passed=not problems, description=description)


def _check_results(checks: list[HealthCheck]) -> Iterator[dg.AssetCheckResult]:
    for name in CHECKS:
        # Dagster shows a check that gives no result as skipped.
        if not (rows := [check for check in checks if check.check_name == name and check.was_checked]):
            continue
        blocks = any(check.is_blocking for check in rows)
        yield dg.AssetCheckResult(
            asset_key="health_checks",
            check_name=name,
            passed=all(check.status == "pass" for check in rows),
            severity=dg.AssetCheckSeverity.ERROR if blocks else dg.AssetCheckSeverity.WARN,
            metadata={"experiments": dg.MetadataValue.md(checks_table(rows))},
        )
