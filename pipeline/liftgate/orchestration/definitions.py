"""The definitions that the command line, the web UI, the schedule and the tests all share."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime

import dagster as dg

from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError
from liftgate.orchestration.assets import input_assets, output_assets
from liftgate.orchestration.attempts import project_tag, tagged_run
from liftgate.orchestration.automation import canary_schedule, daily_schedule, evaluation_job, late_files_sensor
from liftgate.orchestration.judging import judge_job, judge_schedule
from liftgate.orchestration.models import model_assets
from liftgate.orchestration.results import result_assets
from liftgate.progress import Progress, silently
from liftgate.warehouse.dbt_runner import DbtProject
from liftgate.workflows.run import Run

JOB = "refresh"


def build_definitions(folder: Folder, progress: Progress = silently, earliest: date = date.max) -> dg.Definitions:
    """Partitions run through today, from the earliest design or from `earliest`."""
    # Single-run backfills are marked as beta, which users can do nothing about.
    warnings.filterwarnings("ignore", category=dg.BetaWarning)
    starts = [earliest, datetime.now(UTC).date()]
    # The graph must load whatever state the project is in. A run reports what is wrong.
    with suppress(LiftgateError):
        starts += [design.start for design in load_project(folder).online.values()]
    partitions = dg.DailyPartitionsDefinition(start_date=min(starts).isoformat(), end_offset=1)

    @dg.resource
    def run(context: dg.InitResourceContext) -> Iterator[Run]:
        tags = context.run.tags if context.run else {}
        last_partition = tags.get("dagster/asset_partition_range_end") or tags.get("dagster/partition")
        day = date.fromisoformat(last_partition) if last_partition else datetime.now(UTC).date()
        with tagged_run(context, folder, day, progress) as current:
            yield current

    models = model_assets(partitions, DbtProject(folder))
    feeding = {parent.asset_key for spec in models.specs for parent in spec.deps}
    marts = [spec.key for spec in models.specs if spec.group_name != "staging" or spec.key not in feeding]
    description = "Brings every experiment up to the partition's day, and publishes."
    job = dg.define_asset_job(JOB, description=description, tags=project_tag(folder))
    return dg.Definitions(
        assets=[*input_assets(partitions), models, result_assets(partitions, marts), *output_assets(partitions)],
        jobs=[job, evaluation_job(folder), judge_job(folder)],
        schedules=[daily_schedule(JOB), canary_schedule(JOB, folder), judge_schedule()],
        sensors=[late_files_sensor(JOB, folder)],
        resources={"run": run},
        # One process, so that one lock and one reading of the designs span the run.
        executor=dg.in_process_executor,
    )
