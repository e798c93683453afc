"""What Dagster's history says of a project's runs. It is kept in their tags."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from itertools import takewhile

import dagster as dg
from filelock import FileLock, Timeout

from liftgate.design.project import Folder
from liftgate.progress import Progress
from liftgate.workflows.run import Run, locked_run
from liftgate.workflows.stamps import is_published

PROJECT, INPUTS, STATE = "liftgate/project", "liftgate/inputs", "liftgate/state"
LOCKED, PARTIAL, PUBLISHED, UNPUBLISHED = "locked", "partial", "published", "unpublished"
STARTED: Sequence[dg.DagsterRunStatus] = [
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]
FIRST_WAIT = timedelta(hours=1)
# The inputs change with each day, so no wait needs to double more often than this.
RECENT_RUNS = 8


def project_tag(folder: Folder) -> dict[str, str]:
    """Several projects may share one deployment."""
    return {PROJECT: hashlib.sha256(bytes(folder.root)).hexdigest()[:16]}


@contextmanager
def tagged_run(context: dg.InitResourceContext, folder: Folder, day: date, progress: Progress) -> Iterator[Run]:
    def tag(tags: dict[str, str]) -> None:
        if context.instance and context.run:
            context.instance.add_run_tags(context.run.run_id, tags)

    with locked_run(folder, day, progress, on_lock=lambda: tag(project_tag(folder) | {STATE: LOCKED})) as run:
        tag({INPUTS: run.inputs})
        try:
            yield run
        finally:
            if run.is_whole:
                tag({STATE: PUBLISHED if is_published(folder, run.inputs) else UNPUBLISHED})
            else:
                tag({STATE: PARTIAL})


def fail_killed_runs(instance: dg.DagsterInstance, folder: Folder, *, is_starting: bool = False) -> None:
    """A run that died with its server still looks started, and would hold up the queue for ever.

    The system frees a dead process's lock, so a run that claims a free lock is dead. While Dagster `is_starting`,
    so is a run that never took the lock.
    """
    tags = {} if is_starting else project_tag(folder) | {STATE: LOCKED}
    with suppress(Timeout), FileLock(folder.lock, timeout=0):
        for run in instance.get_runs(dg.RunsFilter(statuses=STARTED, tags=tags)):
            instance.report_run_failed(run, "The process of this run was stopped while the run was under way.")


class Attempts:
    """The project's recent runs, as attempts to publish today's inputs."""

    def __init__(self, instance: dg.DagsterInstance, folder: Folder, inputs: str) -> None:
        self._inputs = inputs
        self._recent = instance.get_run_records(dg.RunsFilter(tags=project_tag(folder)), limit=RECENT_RUNS)
        self._newest_first = [record for record in self._recent if _is_attempt(record.dagster_run)]

    @property
    def is_under_way(self) -> bool:
        return any(not record.dagster_run.is_finished for record in self._recent)

    @property
    def is_behind(self) -> bool:
        """Whether Dagster shows nothing, a failure, or the checks of other inputs, whatever has been published."""
        newest = next(iter(self._newest_first), None)
        return newest is None or not (self._read_inputs(newest) and _published(newest))

    @property
    def retry_at(self) -> datetime | None:
        """One failure may be bad luck, and is retried at once. After that the wait doubles each time."""
        failures = list(takewhile(lambda run: self._read_inputs(run) and not _published(run), self._newest_first))
        if len(failures) < 2:
            return None
        ended = datetime.fromtimestamp(failures[0].end_time or failures[0].update_timestamp.timestamp(), UTC)
        doubling: int = 2 ** (len(failures) - 2)
        return ended + FIRST_WAIT * doubling

    def _read_inputs(self, record: dg.RunRecord) -> bool:
        return record.dagster_run.tags.get(INPUTS) == self._inputs


def _is_attempt(run: dg.DagsterRun) -> bool:
    """A run that was cancelled, or that made only the assets it was asked for, neither failed nor published."""
    return run.status == dg.DagsterRunStatus.FAILURE or (run.is_success and run.tags.get(STATE) != PARTIAL)


def _published(record: dg.RunRecord) -> bool:
    """A run that could not write the pages or tell the webhook succeeds, but must be tried again."""
    return record.dagster_run.is_success and record.dagster_run.tags.get(STATE) == PUBLISHED
