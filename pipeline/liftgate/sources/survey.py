"""What a project's outside sources hold now, and copying what is new in them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.outside_sources import is_in_store
from liftgate.design.project import Project
from liftgate.errors import LiftgateError
from liftgate.logs.copies import keep_copies
from liftgate.logs.files import files_matching
from liftgate.logs.stores import Object
from liftgate.sources.databases import DatabaseLog
from liftgate.sources.objects import copy_objects, matching_objects
from liftgate.sources.traces import TraceFile, copy_traces


@dataclass(frozen=True)
class Survey:
    """Its text changes whenever a copy would."""

    project: Project = field(repr=False)
    objects: dict[str, list[Object]]
    days: dict[str, dict[str, str]]
    """The version of each day of each log that is in a database."""
    traces: list[TraceFile]

    def copy(self) -> list[str]:
        """Hold the run's lock. Returns warnings."""
        project = self.project
        from_traces, warnings = copy_traces(project, self.traces)
        copies = {
            log: copy_objects(project.folder, self.objects[log]) | from_traces.get(log, {}) for log in LOG_COLUMNS
        }
        for database in _databases(project):
            copies[database.log] |= database.copy(self.days[database.log])
        keep_copies(project.folder, copies)
        return warnings


def survey(project: Project) -> Survey:
    """Downloads no rows. Raises if a source is down or refuses."""
    settings = project.settings
    in_store = matching_objects(f"{settings.store}/logs") if settings.store else []
    objects = {
        log: [
            *(found for pattern in settings.copied_paths(log) for found in matching_objects(pattern)),
            *(found for found in in_store if found.url.startswith(f"{settings.store}/logs/{log}/")),
        ]
        for log in LOG_COLUMNS
    }
    days = {database.log: database.versions() for database in _databases(project)}
    return Survey(project, objects, days, _trace_files(project))


def _databases(project: Project) -> Iterator[DatabaseLog]:
    return (DatabaseLog(project, log, given.database) for log, given in project.settings.logs.items() if given.database)


def _trace_files(project: Project) -> list[TraceFile]:
    root, settings = project.folder.root, project.settings.traces
    collected = files_matching(root, project.folder.collected.relative_to(root).as_posix())
    found = [TraceFile(file.label, "otel", file.stamp, file.path, is_collected=True) for file in collected]
    for pattern in settings.path:
        if is_in_store(pattern):
            files = [TraceFile(file.url, settings.format, file) for file in matching_objects(pattern)]
        else:
            local = files_matching(root, pattern)
            files = [TraceFile(file.label, settings.format, file.stamp, file.path) for file in local]
        # Traces feed several logs at once, so no single log's check would notice that these are missing.
        if not files:
            raise LiftgateError(
                f"liftgate.yaml, key traces.path: no file matches {pattern}. "
                "Mount or fix it, or leave it out until the first trace is there."
            )
        found += files
    return list({file.label: file for file in reversed(found)}.values())[::-1]
