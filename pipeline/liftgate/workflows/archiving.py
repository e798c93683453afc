"""Keeping a finished experiment's results for good, so that its logs may expire."""

from datetime import UTC, datetime
from pathlib import Path

from liftgate.decide.live.expiry import GONE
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
        else:
            _require_a_whole_decision(folder, name)
            tables = published_tables(folder, name)
        write_tables(archive_path(folder, name), tables)
        remove_tables(earlier)
        return is_earlier


def _require_a_whole_decision(folder: Folder, name: str) -> None:
    latest = read_latest(folder)
    if any(row.decision == "collecting" for row in decisions_on(latest, name, None)):
        raise LiftgateError(f"{name} is still collecting. Archive it once it has a decision.")
    if any(row.experiment == name and row.detail.startswith(GONE) for row in latest.checks):
        raise LiftgateError(
            f"{name}: some of its logs have gone, and no earlier results of this design are kept. Restore the logs. "
            "To archive what is left, say why under `accept: {log_gaps: REASON}`."
        )


def unarchive(folder: Folder, name: str, progress: Progress) -> Path:
    """The archive may be the only copy, so it is moved and not deleted. Returns where to."""
    with locked_run(folder, datetime.now(UTC).date(), progress):
        if name not in {path.name for path in archive_path(folder, "").glob("[!.]*")}:
            raise LiftgateError(f"{name} is not archived.")
        moved = archive_path(folder, f".{name}-{datetime.now(UTC):%Y%m%dT%H%M%S%f}")
        return archive_path(folder, name).rename(moved)
