"""Running the job in this process."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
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
        with _keeping_sigterm(), dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance:
            return job.execute_in_process(QUIET, instance, partition_key=day.isoformat())
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except dg.DagsterUserCodeExecutionError as error:
        if isinstance(error.user_exception, LiftgateError | OSError):
            raise error.user_exception from None
        raise


@contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Dagster leaves SIGTERM with the handler of SIGINT, which a background job ignores."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def warnings_of(result: dg.ExecuteInProcessResult) -> list[str]:
    metadata = (
        event.step_materialization_data.materialization.metadata for event in result.get_asset_materialization_events()
    )
    return [str(entries[WARNING].value) for entries in metadata if WARNING in entries]
