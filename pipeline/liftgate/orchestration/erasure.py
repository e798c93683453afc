"""Erasing from the logs, and then from everything that was built from them."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime

from liftgate.design.project import Project
from liftgate.evals.ledger import Ledger
from liftgate.logs.evaluations import runner_lock
from liftgate.logs.locks import waiting_lock
from liftgate.logs.records import Forgotten, append_records, read_records
from liftgate.progress import Progress
from liftgate.report.html import remove_reports
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.privacy.erasing import Erasure, hashed
from liftgate.warehouse.publishing.reader import wal_of


def erase(
    project: Project,
    plan: Callable[[], Erasure],
    confirm: Callable[[dict[str, int]], None],
    progress: Progress,
) -> dict[str, int]:
    """Returns the rows erased, by file. `confirm` is shown them first, and raises to leave everything as it is."""
    folder = project.folder

    def on_wait() -> None:
        progress("Waiting for another run to finish", "")

    with waiting_lock(runner_lock(folder), on_wait), waiting_lock(folder.lock, on_wait):
        Ledger(folder)
        progress("Searching the logs", "")
        erasure = plan()
        found = {edit.file.file.label: edit.rows for edit in erasure.edits(project)}
        if not found and not erasure.to_remember:
            return found
        confirm(found)
        _remember(project, erasure.to_remember)
        # First, so that a kill cannot leave a copy that no log explains. A database keeps what is deleted from it.
        engine_of(project).discard()
        for path in (folder.published, wal_of(folder.published)):
            path.unlink(missing_ok=True)
        remove_reports(folder)
        progress("Rewriting the logs", "")
        for edit in erasure.edits(project):
            edit.file.save(edit.dropped, edit.changed)
    return found


def _remember(project: Project, values: list[str]) -> None:
    known = read_records(project.folder, Forgotten)
    salt = known[0].salt if known else secrets.token_hex(16)
    new = sorted({hashed(salt, value) for value in values} - {one.hash for one in known})
    append_records(project.folder, [Forgotten(datetime.now(UTC), "", salt, hash_) for hash_ in new])
