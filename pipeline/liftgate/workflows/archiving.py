"""Keeping a finished experiment's results for good, so that its logs may expire."""

from datetime import UTC, datetime

from liftgate.design.criteria import Criteria
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.logs.archives import archive_path, is_archived, read_parquet, remove_tables, write_tables
from liftgate.progress import Progress
from liftgate.warehouse.publishing.archiving import published_tables
from liftgate.warehouse.publishing.reader import decisions_on, newest_day, read_latest
from liftgate.workflows.expired_logs import earlier_results
from liftgate.workflows.run import locked_run


def archive(folder: Folder, name: str, progress: Progress) -> bool:
    """Returns whether the results are those from before some of its logs went."""
    with locked_run(folder, newest_day(folder) or datetime.now(UTC).date(), progress) as run:
        run.project.design(name, Criteria)
        if is_archived(folder, name):
            raise LiftgateError(f"{name} is archived already. `liftgate archive {name} --undo` takes that back.")
        run.complete()
        if is_earlier := (earlier := earlier_results(folder, name)).exists():
            tables = {file.stem: read_parquet(file) for file in earlier.iterdir()}
        elif any(row.decision == "collecting" for row in decisions_on(read_latest(folder), name, None)):
            raise LiftgateError(f"{name} is still collecting. Archive it once it has a decision.")
        else:
            tables = published_tables(folder, name)
        write_tables(archive_path(folder, name), tables)
        remove_tables(earlier)
        return is_earlier


def unarchive(folder: Folder, name: str, progress: Progress) -> None:
    with locked_run(folder, datetime.now(UTC).date(), progress):
        if name not in {path.name for path in archive_path(folder, "").glob("[!.]*")}:
            raise LiftgateError(f"{name} is not archived.")
        remove_tables(archive_path(folder, name))
