"""Running the Dagster job in this process."""

from datetime import UTC, datetime

import dagster as dg

from liftgate.orchestration.definitions import JOB, build_definitions

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def execute(folder, tags=None, **options):
    """Today's partition, unless the tags name a range."""
    job = build_definitions(folder).resolve_job_def(JOB)
    partition = None if tags else str(datetime.now(UTC).date())
    with dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance:
        return job.execute_in_process(QUIET, instance, partition_key=partition, tags=tags, **options)
