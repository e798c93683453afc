"""Taking variants away from users without a run. This needs no design, no settings and no log to be readable."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from liftgate.design.project import Folder, load_settings
from liftgate.errors import LiftgateError, NoUsableDesign
from liftgate.logs.canaries import CanaryEvent
from liftgate.logs.canary_endings import DONE, marks_of, readable_events, write_marks
from liftgate.logs.records import read_records
from liftgate.logs.stores import read_object
from liftgate.logs.versions import Registry, VariantEvent
from liftgate.workflows import serving_file
from liftgate.workflows.serving_file import NO_TEST, Agents, Document, Period, entry, serving_lock


class NothingToEdit(LiftgateError):
    """No copy of serving.json can be read, so only a run can write one."""


def withdraw(
    folder: Folder, new_events: Sequence[CanaryEvent] = (), also: Callable[[Period], bool] = lambda _: False
) -> None:
    """Take out of serving.json whatever the records have ended, and the periods that `also` picks. Hold the lock.

    It returns only if services will see that. The file's age stays, because no other test was looked at.
    """
    events = [*readable_events(folder), *new_events]
    write_marks(folder, events)
    document = serving_file.last_written(folder) or _from_store(folder)
    ended = {event.experiment for event in events if event.event in DONE}

    def is_ended(period: Period) -> bool:
        return (period.get("design") or period["experiment"]) in ended or also(period)

    agents = {
        agent: [period | NO_TEST if is_ended(period) else period for period in periods]
        for agent, periods in document["agents"].items()
    }
    document |= {"ended": marks_of(events), "agents": agents | _newly_active(folder, document)}
    try:
        serving_file.save(folder, document)
    except OSError:
        serving_file.overwrite(folder, document)
    serving_file.share(folder, _store(folder, document), document)


@contextmanager
def failing_safe(folder: Folder) -> Iterator[None]:
    """A run that fails still withdraws what has ended, and every test if no design is left to watch it."""
    try:
        yield
    except Exception as error:
        is_unwatched = isinstance(error, NoUsableDesign)
        if folder.serving.exists() or folder.spare_serving.exists():
            with suppress(LiftgateError, OSError), serving_lock(folder):
                withdraw(folder, also=lambda _: is_unwatched)
        raise


def _from_store(folder: Folder) -> Document:
    with suppress(LiftgateError):
        store = load_settings(folder).store
        if store and (document := serving_file.as_document(read_object(f"{store}/{folder.serving.name}"))):
            return document
    raise NothingToEdit(f"{folder.serving.name} is missing or damaged, so a run must write it again.")


def _store(folder: Folder, document: Document) -> str | None:
    try:
        return load_settings(folder).store
    except (LiftgateError, OSError):
        if "store" not in document:
            raise
        return document["store"] and str(document["store"])


def _newly_active(folder: Folder, document: Document) -> Agents:
    """An approval, or taking one back, replaces every test of its agent."""
    try:
        events = read_records(folder, VariantEvent)
    except LiftgateError:
        return {}
    since, registry = serving_file.written_at(document), Registry(events)
    changed = {event.agent for event in events if event.event in ("approve", "rollback") and event.recorded_at > since}
    return {
        version.agent: [{"start": None, "control": entry(version.as_variant()), **NO_TEST}]
        for version in filter(None, map(registry.active, changed))
    }
