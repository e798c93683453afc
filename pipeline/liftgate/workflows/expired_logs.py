"""Noticing that a finished live test has lost logs, and setting aside the results that it had with them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from liftgate.decide.live.analysis import OnlineAnalysis
from liftgate.design.plan import Experiment
from liftgate.design.project import Folder, Project
from liftgate.errors import LiftgateError
from liftgate.logs.archives import read_parquet, remove_tables, write_tables
from liftgate.logs.records import DesignRecord
from liftgate.tables.details import DayEnrolment
from liftgate.tables.results import HealthCheck
from liftgate.warehouse.publishing.archiving import changed_parts, published_tables
from liftgate.warehouse.stored_results import StoredResults
from liftgate.warehouse.working import DatabaseError

MISSING_LOG_CHECKS = ("log_gaps", "join_rate")


def earlier_results(folder: Folder, name: str) -> Path:
    return folder.state / "earlier_results" / name


def expiry_warnings(
    project: Project, tests: Sequence[Experiment], stored: StoredResults, history: Sequence[DesignRecord]
) -> Iterator[str]:
    enrolled = {row.experiment for row in stored.rows(DayEnrolment)}
    emptied = {record.experiment for record in history if record.had_estimates} - enrolled
    for test in tests:
        name, kept = test.name, earlier_results(project.folder, test.name)
        if not test.is_finished:
            continue
        if kept.exists():
            yield (
                f"Some logs of the finished test {name} have gone, and its results now rest on those that are left. "
                f"Run `liftgate archive {name}` to publish its earlier results for good, or restore the logs."
            )
        elif name in emptied:
            yield (
                f"The logs of the finished test {name} have gone, and its results with them. Restore the logs, "
                f"and run `liftgate archive {name}` before they expire again."
            )


def set_aside_if_lost(project: Project, test: OnlineAnalysis, *, has_shrunk: bool) -> None:
    """Call it before a finished test's new results are stored. `has_shrunk` says that a log once had more rows."""
    kept = earlier_results(project.folder, test.name)
    if kept.exists():
        if not (has_shrunk and _has_lost(project, test, {file.stem: read_parquet(file) for file in kept.iterdir()})):
            remove_tables(kept)
    elif has_shrunk:
        # Without a readable published file there are no earlier results.
        with suppress(LiftgateError, DatabaseError):
            if _has_lost(project, test, tables := published_tables(project.folder, test.name)):
                write_tables(kept, tables)


def _has_lost(project: Project, test: OnlineAnalysis, earlier: dict[str, Any]) -> bool:
    """Return whether the same design, through the same day, now lacks a day of exposures or of another log."""
    designs, checks, look = earlier["experiments"].to_pylist(), earlier["health_checks"].to_pylist(), test.looks[-1]
    if not (designs and checks) or checks[-1]["as_of"] != look.as_of or changed_parts(project, test.name, designs[0]):
        return False
    days = {look.calendar.date_of(row.day) for row in look.enrolments}
    blocked = {(row["as_of"], row["check_name"]) for row in checks if HealthCheck(**row).is_blocking}
    return not days.issuperset(earlier["enrolments"]["day"].to_pylist()) or any(
        row.is_blocking and row.check_name in MISSING_LOG_CHECKS and (row.as_of, row.check_name) not in blocked
        for row in test.health_checks
    )
