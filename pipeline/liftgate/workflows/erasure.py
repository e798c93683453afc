"""Erasing from the logs, and from everything that was built from them."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.project import Project
from liftgate.errors import LiftgateError
from liftgate.evals.ledger import Ledger
from liftgate.evals.sheets import sheet_edits
from liftgate.logs.evaluations import runner_lock
from liftgate.logs.files import LogFile, find_files
from liftgate.logs.forgotten import ForgottenIds, share_forgotten
from liftgate.logs.hashing import salted_hash
from liftgate.logs.locks import waiting_lock
from liftgate.logs.records import Forgotten, append_records, read_records
from liftgate.logs.stores import StoreError
from liftgate.progress import Progress
from liftgate.report.html import remove_reports
from liftgate.sources.collected import SpanErasure
from liftgate.sources.survey import survey
from liftgate.sources.traces import discard_traces
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.privacy.editing import remove_drafts
from liftgate.warehouse.privacy.edits import Erasure
from liftgate.warehouse.privacy.late_rows import discard_trimmed_copies, keep_out_late_rows
from liftgate.warehouse.privacy.purging import purge
from liftgate.warehouse.privacy.writers import require_no_writers
from liftgate.warehouse.publishing.reader import wal_of
from liftgate.workflows.violations import keeping_violations


def erase(
    project: Project, plan: Callable[[], Erasure], confirm: Callable[[dict[str, int]], None], progress: Progress
) -> tuple[dict[str, int], list[str]]:
    """Returns the rows erased, by file, and warnings. `confirm` is shown the rows first, and raises to stop."""
    folder = project.folder

    def confirm_and_record(found: dict[str, int]) -> None:
        confirm(found)
        record_violations()

    with (
        keeping_violations(project, progress) as (record_violations, unchecked),
        waiting_lock(runner_lock(folder), progress, "evaluation"),
        waiting_lock(folder.lock, progress),
    ):
        # This moves a killed runner's journal into the logs, where the erasure reaches it.
        Ledger(folder)
        outside = survey(project)
        discard_trimmed_copies(folder)
        outside.copy()
        try:
            erased, warnings = _erase(project, plan, confirm_and_record, progress)
            return erased, [*unchecked, *warnings]
        finally:
            # Even after a refusal, no copy keeps the rows of those who are forgotten. The next run reports any fault.
            for log in LOG_COLUMNS:
                with suppress(LiftgateError):
                    keep_out_late_rows(project, log)


def _erase(
    project: Project, plan: Callable[[], Erasure], confirm: Callable[[dict[str, int]], None], progress: Progress
) -> tuple[dict[str, int], list[str]]:
    folder = project.folder
    remove_drafts(file for log in LOG_COLUMNS for file in find_files(project, log))
    progress("Searching the logs", "")
    erasure, found, files = plan(), dict[str, int](), list[LogFile]()
    # Every file is tried first, so that a refusal leaves all as they were.
    for edit in erasure.edits(project):
        edit.file.save(edit.dropped, edit.changed, dry_run=True)
        found[edit.file.file.label] = max(edit.rows, found.get(edit.file.file.label, 0))
        files.append(edit.file.file)
    require_no_writers(files)
    sheets, warnings = sheet_edits(folder, erasure)
    found |= {label: sheet.changed_rows for label, sheet in sheets.items()}
    records = _new_records(project, erasure.to_remember)
    forgotten = ForgottenIds([*read_records(folder, Forgotten), *records])
    spans = SpanErasure(folder, forgotten, erasure.blot, erasure.text_before, project.unit_columns)
    found |= spans.counts()
    warnings = [*erasure.warnings, *warnings, *_out_of_reach(project)]
    if not found and not erasure.to_remember:
        return found, warnings
    confirm(found)
    # A writer may have started while the question was open.
    require_no_writers(files)
    # Before the logs, by which a sheet's rows are found.
    for sheet in sheets.values():
        sheet.save()
    # First, so that a kill cannot leave a copy that no log explains.
    purge(engine_of(project), {*found, *erasure.to_reread}, [(record.salt, record.hash) for record in records])
    for path in (folder.published, wal_of(folder.published)):
        path.unlink(missing_ok=True)
    remove_reports(folder)
    append_records(folder, records)
    progress("Rewriting the logs", "")
    spans.save()
    discard_traces(folder)
    refusals = []
    for edit in erasure.edits(project):
        try:
            edit.file.save(edit.dropped, edit.changed)
        except StoreError as error:
            refusals.append(str(error))
    if project.settings.store:
        try:
            share_forgotten(folder, project.settings.store)
        except StoreError as error:
            refusals.append(str(error))
    if refusals:
        raise LiftgateError("\n".join([*refusals, "Every other file was rewritten. Fix that, and run this again."]))
    return found, warnings


def _out_of_reach(project: Project) -> list[str]:
    settings = project.settings
    copied = [f"the database in {log.database.url_env}" for log in settings.logs.values() if log.database]
    copied += settings.traces.path
    warnings = []
    if paths := [path for log in settings.logs for path in settings.spark_paths(log)]:
        warnings.append(f"Only files on this machine were rewritten. Erase the same from {', '.join(paths)} yourself.")
    if copied:
        warnings.append(f"Liftgate only reads {', '.join(dict.fromkeys(copied))}. Erase the same there yourself.")
    return warnings


def _new_records(project: Project, values: list[str]) -> list[Forgotten]:
    known = read_records(project.folder, Forgotten)
    salt = known[0].salt if known else secrets.token_hex(16)
    new = sorted({salted_hash(salt, value) for value in values} - {record.hash for record in known})
    return [Forgotten(datetime.now(UTC), "", salt, hash_) for hash_ in new]
