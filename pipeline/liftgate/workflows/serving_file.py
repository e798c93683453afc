"""Reading and writing serving.json, and its copies in the working folder and the store."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from liftgate.agent.serving import FORMAT, read_periods
from liftgate.design.project import Folder, load_settings
from liftgate.design.variants import Variant
from liftgate.logs.files import replace_durably
from liftgate.logs.locks import waiting_lock
from liftgate.logs.records import record_files
from liftgate.logs.stores import list_objects, write_object
from liftgate.logs.versions import VariantEvent

Document = dict[str, Any]
Period = dict[str, Any]
Agents = dict[str, list[Period]]
"""Each one's periods, as the file has them."""
NO_TEST: Period = {"design": None, "experiment": None, "salt": None, "stale_after_seconds": None, "arms": []}


def entry(variant: Variant) -> dict[str, Any]:
    return {"digest": variant.digest, "config": variant.content}


@contextmanager
def serving_lock(folder: Folder) -> Iterator[None]:
    """Hold it while a canary's event and the file change together. It is not the run's, so that a stop never waits."""
    with ExitStack() as stack:
        # A disk without room for the lock must not keep a canary running.
        with suppress(OSError):
            stack.enter_context(waiting_lock(folder.state / "serving.lock"))
        yield


def as_document(content: bytes) -> Document | None:
    """Return None for what a service could not read."""
    try:
        read_periods(content)
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return dict(json.loads(content))


def last_written(folder: Folder) -> Document | None:
    """Return the newer of the file and its spare copy. A deployment may have put an older file back."""
    documents = []
    for path in (folder.spare_serving, folder.serving):
        with suppress(OSError):
            documents.append(as_document(path.read_bytes()))
    return max(filter(None, documents), key=written_at, default=None)


def last_agents(folder: Folder) -> Agents:
    return dict(document["agents"]) if (document := last_written(folder)) else {}


def written_at(document: Document) -> datetime:
    return datetime.fromisoformat(document["written_at"])


def write_agents(
    folder: Folder, agents: Agents, record: Callable[[], None] = lambda: None, ended: Sequence[str] = ()
) -> None:
    """`record` is called once nothing but a rename is left to fail. `ended` are the marks of canaries' endings."""
    if not agents:
        return record()
    store, now = load_settings(folder).store, datetime.now(UTC).isoformat()
    document = {"format": FORMAT, "written_at": now, "store": store, "ended": ended, "agents": agents}
    save(folder, document, record)
    return share(folder, store, document)


def save(folder: Folder, document: Document, record: Callable[[], None] = lambda: None) -> None:
    (draft := folder.serving.with_name(".serving-draft.json")).write_bytes(_content(document))
    record()
    replace_durably(draft, folder.serving)
    with suppress(OSError):
        folder.spare_serving.write_bytes(_content(document))


def overwrite(folder: Folder, document: Document) -> None:
    """Write over the file itself, which takes no new space. A service that reads half of it keeps its last copy."""
    content = json.dumps(document, separators=(",", ":")).encode()
    with folder.serving.open("r+b") as file:
        file.write(content.ljust(folder.serving.stat().st_size))


def share(folder: Folder, store: str | None, document: Document) -> None:
    """Put what `serve` and `active_variant` read where services with no shared disk can reach it."""
    if not store:
        return
    write_object(f"{store}/{folder.serving.name}", _content(document))
    history = f"{store}/logs/{VariantEvent.log}"
    there = {stored.url for stored in list_objects(history)}
    for path in record_files(folder, VariantEvent):
        if (url := f"{history}/{path.name}") not in there:
            write_object(url, path.read_bytes())


def renew(folder: Folder) -> None:
    """Tell services that someone is still watching. Call it only if a run would write the same again."""
    with serving_lock(folder):
        if document := last_written(folder):
            write_agents(folder, document["agents"], ended=document.get("ended", ()))


def served_now(folder: Folder) -> object:
    """Return what the file and its spare copy tell services, apart from their age."""
    documents = [as_document(path.read_bytes()) for path in (folder.serving, folder.spare_serving) if path.exists()]
    return [document and document | {"written_at": None} for document in documents]


def _content(document: Document) -> bytes:
    return json.dumps(document, indent=1).encode()
