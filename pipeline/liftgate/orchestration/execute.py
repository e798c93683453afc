"""Running the job in this process."""

from datetime import date

import dagster as dg

from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.orchestration.assets import WARNING
from liftgate.orchestration.definitions import JOB, build_definitions
from liftgate.progress import Progress

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def execute(folder: Folder, day: date, progress: Progress) -> dg.ExecuteInProcessResult:
    job = build_definitions(folder, progress, earliest=day).resolve_job_def(JOB)
    try:
        with dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance:
            return job.execute_in_process(QUIET, instance, partition_key=day.isoformat())
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except dg.DagsterUserCodeExecutionError as error:
        if isinstance(error.user_exception, LiftgateError | OSError):
            raise error.user_exception from None
        raise


def warnings_of(result: dg.ExecuteInProcessResult) -> list[str]:
    metadata = (
        event.step_materialization_data.materialization.metadata for event in result.get_asset_materialization_events()
    )
    return [str(entries[WARNING].value) for entries in metadata if WARNING in entries]
