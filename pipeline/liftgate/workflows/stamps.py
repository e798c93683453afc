"""Telling, without opening a log, whether a run would change anything."""

from datetime import UTC, date, datetime
from pathlib import Path

from liftgate.design.digests import inputs_digest
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.project import Folder, Project
from liftgate.logs.archives import archive_path
from liftgate.logs.canaries import rollouts
from liftgate.logs.canary_endings import read_events
from liftgate.logs.evaluations import MutantResult, RelationResult, edited_files, read_eval_runs
from liftgate.logs.records import (
    DecisionRecord,
    DesignRecord,
    Forgotten,
    SettingRecord,
    ShadowCount,
    ThemeRecord,
    record_files,
)
from liftgate.logs.versions import ServedVariant, VariantEvent
from liftgate.sources.survey import Survey, survey
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.plan import CLOCK_GRACE
from liftgate.warehouse.publishing.reader import wal_of
from liftgate.warehouse.working import code_digest
from liftgate.workflows.serving_file import served_now


def inputs_stamp(
    project: Project, day: date, now: datetime, moment: datetime | None = None, outside: Survey | None = None
) -> str:
    """Taken before a run reads anything, so that a file which arrives meanwhile shows as new."""
    designs = {
        name: (design, design.last_row(min(day, design.calendar.yesterday(now))))
        for name, design in project.online.items()
    }
    production = min(day, project.production.calendar.yesterday(now))
    folder, last_trial_day = project.folder, day if day < now.date() else None
    golden_sets = [
        (name, design, last_trial_day, _status(folder.root / design.cases) if design.cases else None)
        for name, design in project.offline.items()
    ]
    runs = read_eval_runs(folder)
    kinds = VariantEvent, MutantResult, RelationResult, ShadowCount, Forgotten, ThemeRecord
    paths = [path for kind in kinds for path in record_files(folder, kind)]
    paths += [*sorted(folder.root.glob("variants/*")), *sorted(archive_path(folder, "").glob("[!.]*/*"))]
    evaluations = [_status(path) for path in paths], runs, edited_files(folder, runs)
    canaries = [
        (rollout.design, rollout.events, rollout.has_begun, rollout.newest_look)
        for rollout in rollouts(project, read_events(folder), moment or now)
    ]
    engine = engine_of(project)
    logs = [(file.label, file.stamp) for log in LOG_COLUMNS for file in engine.find_files(log, copies=False)]
    files = logs, outside or survey(project)
    return inputs_digest(
        code_digest(),
        project.settings,
        designs,
        golden_sets,
        evaluations,
        (day, production),
        project.problems,
        files,
        canaries,
    )


def _with_outputs(folder: Folder, inputs: str) -> str:
    """Add what a run writes to the stamp, in case that was since removed or altered."""
    written = [folder.published, wal_of(folder.published), *sorted(folder.reports.glob("*.html"))]
    histories = DesignRecord, SettingRecord, DecisionRecord, ServedVariant
    written += [path for kind in histories for path in record_files(folder, kind)]
    return inputs_digest(inputs, [_status(path) for path in written], served_now(folder))


def _status(path: Path) -> tuple[str, int, int] | None:
    return (path.name, path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None


def is_published(folder: Folder, inputs: str) -> bool:
    stamp, _, future_us = (_path(folder).read_text() if _path(folder).exists() else "").partition(" ")
    due_us = (datetime.now(UTC) + CLOCK_GRACE).timestamp() * 10**6
    return future_us.isdecimal() and due_us < int(future_us) and stamp == _with_outputs(folder, inputs)


def mark_published(folder: Folder, inputs: str, future_us: int) -> None:
    """The mark lasts until `future_us`, when rows that the run left out as dated after now become due."""
    _path(folder).write_text(f"{_with_outputs(folder, inputs)} {future_us}")


def unmark_published(folder: Folder) -> None:
    """The next run then does its work even if nothing is new."""
    _path(folder).unlink(missing_ok=True)


def _path(folder: Folder) -> Path:
    return folder.state / "published.stamp"
