"""The results as assets, and the health checks as asset checks."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date

import dagster as dg

from liftgate.design.checks import CHECKS
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.orchestration.assets import ROW_COUNT, Result, problems_check
from liftgate.orchestration.pages import page_links
from liftgate.orchestration.partitions import Days, daily
from liftgate.report.markdown import checks_table, decisions_table
from liftgate.tables.results import Decision, HealthCheck, MetricResult
from liftgate.warehouse.publishing.reader import ExperimentTables, read_experiments
from liftgate.workflows.run import Run, newest_checks

DECIDED = "experiments_are_decided"
STORED = {"health_checks": HealthCheck, "metric_results": MetricResult, "decisions": Decision}


def result_assets(partitions: dg.DailyPartitionsDefinition, marts: list[dg.AssetKey]) -> dg.AssetsDefinition:
    check_specs = [
        dg.AssetCheckSpec(name, asset="health_checks", description=check.meaning) for name, check in CHECKS.items()
    ]
    check_specs.append(dg.AssetCheckSpec(DECIDED, asset="decisions"))
    upstream = {
        "health_checks": marts,
        "metric_results": [*marts, dg.AssetKey("health_checks")],
        "decisions": [dg.AssetKey("health_checks"), dg.AssetKey("metric_results")],
    }
    specs = [
        dg.AssetSpec(name, deps=upstream[name], description=kind.__doc__, kinds={"duckdb"})
        for name, kind in STORED.items()
    ]

    @dg.multi_asset(specs=specs, check_specs=check_specs, can_subset=True, group_name="results", **daily(partitions))
    def results(
        context: dg.AssetExecutionContext, run: dg.ResourceParam[Run]
    ) -> Iterator[Result | dg.AssetCheckResult]:
        """Decides the experiments whose inputs changed, and stores their rows in the `results` schema."""
        deciding = run.decide()
        problems = run.project.problems | deciding.problems
        with run.results() as stored:
            counts = {name: stored.count(kind) for name, kind in STORED.items()}
            decisions, checks = stored.rows(Decision), newest_checks(stored)
        for tables in _last_published(run.folder, problems):
            decisions += tables.all(Decision)
            checks += tables.newest(HealthCheck)
        days = Days(context, run, with_results=(row.as_of for row in decisions))
        for name, count in counts.items():
            if (key := dg.AssetKey(name)) not in context.selected_asset_keys:
                continue
            links = {}
            if name == "decisions":
                _show_decisions(context, days, decisions, problems)
                links = page_links(run.folder, sorted({row.experiment for row in decisions}))
            else:
                days.catch_up(key)
            again = ", ".join(deciding.decided)
            yield dg.MaterializeResult(asset_key=key, metadata={ROW_COUNT: count, "decided_again": again, **links})
        selected = {key.name for key in context.selected_asset_check_keys}
        found = [*_check_results(checks, problems), problems_check(problems, "decisions", DECIDED)]
        yield from (result for result in found if result.check_name in selected)

    return results


def _last_published(folder: Folder, names: Collection[str]) -> list[ExperimentTables]:
    """Return the rows that these experiments keep in the published file while they cannot be decided."""
    with suppress(LiftgateError):
        return list(read_experiments(folder, names).values()) if names else []
    return []


def _show_decisions(
    context: dg.AssetExecutionContext, days: Days, decisions: Sequence[Decision], problems: Mapping[str, str]
) -> None:
    key = dg.AssetKey("decisions")
    days.show(key, "decisions", lambda day: decisions_table(_standing_on(day, decisions)))
    for partition in days.asked or [None]:
        rows = _standing_on(date.fromisoformat(partition) if partition else date.max, decisions)
        context.add_asset_metadata({"decisions": dg.MetadataValue.md(decisions_table(rows, problems))}, key, partition)


def _standing_on(day: date, decisions: Sequence[Decision]) -> list[Decision]:
    """Return each experiment's last decisions up to that day."""
    last_days: dict[str, date] = {}
    for row in decisions:
        if last_days.get(row.experiment, date.min) < row.as_of <= day:
            last_days[row.experiment] = row.as_of
    standing = (row for row in decisions if row.as_of == last_days.get(row.experiment))
    return sorted(standing, key=lambda row: row.experiment)


def _check_results(checks: Sequence[HealthCheck], problems: Mapping[str, str]) -> Iterator[dg.AssetCheckResult]:
    for name in CHECKS:
        # Dagster shows a check that gives no result as skipped.
        if not (rows := [check for check in checks if check.check_name == name and check.was_checked]):
            continue
        blocks = any(check.is_blocking for check in rows)
        yield dg.AssetCheckResult(
            asset_key="health_checks",
            check_name=name,
            passed=not any(check.needs_attention for check in rows),
            severity=dg.AssetCheckSeverity.ERROR if blocks else dg.AssetCheckSeverity.WARN,
            metadata={"experiments": dg.MetadataValue.md(checks_table(rows, problems))},
        )
