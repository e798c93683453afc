"""Writing serving.json, whole or not at all."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from typing import Any

from liftgate.agent.serving import FORMAT
from liftgate.design.project import Folder, load_settings
from liftgate.logs.files import replace_durably
from liftgate.logs.locks import waiting_lock
from liftgate.logs.records import record_files
from liftgate.logs.stores import list_objects, write_object
from liftgate.logs.versions import VariantEvent

Agents = dict[str, list[dict[str, Any]]]
"""Each one's periods, as the file has them."""
NO_TEST: dict[str, Any] = {"experiment": None, "salt": None, "stale_after_seconds": None, "arms": []}


def serving_lock(folder: Folder) -> AbstractContextManager[None]:
    """Held while a canary's event and the file change together. It is not the run's, so that a stop never waits."""
    return waiting_lock(folder.state / "serving.lock")


def read_agents(folder: Folder) -> Agents:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return dict(json.loads(folder.serving.read_bytes())["agents"])
    return {}


def write_agents(
    folder: Folder, agents: Agents, record: Callable[[], None] = lambda: None, at: str | None = None
) -> None:
    """`record` is called once nothing but a rename is left to fail."""
    document = {"format": FORMAT, "written_at": at or datetime.now(UTC).isoformat(), "agents": agents}
    draft = folder.serving.with_name(".serving-draft.json")
    if agents:
        draft.write_text(json.dumps(document, indent=1), encoding="ascii")
    record()
    if agents:
        replace_durably(draft, folder.serving)
        _share(folder)


def _share(folder: Folder) -> None:
    """Puts what `serve` and `active_variant` read where services with no shared disk can reach it."""
    if store := load_settings(folder).store:
        write_object(f"{store}/{folder.serving.name}", folder.serving.read_bytes())
        history = f"{store}/logs/{VariantEvent.log}"
        there = {one.url for one in list_objects(history)}
        for path in record_files(folder, VariantEvent):
            if (url := f"{history}/{path.name}") not in there:
                write_object(url, path.read_bytes())


def renew(folder: Folder) -> None:
    """A run found nothing new, which tells services that someone is still watching."""
    if folder.serving.exists():
        with serving_lock(folder):
            write_agents(folder, read_agents(folder))


def withdraw(folder: Folder, experiment: str, record: Callable[[], None]) -> None:
    """Gives a test's users its control. Hold the lock. The file's age stays, because no other test was looked at."""
    agents = {
        agent: [one | NO_TEST if one["experiment"] == experiment else one for one in periods]
        for agent, periods in read_agents(folder).items()
    }
    write_agents(folder, agents, record, json.loads(folder.serving.read_bytes())["written_at"] if agents else None)
