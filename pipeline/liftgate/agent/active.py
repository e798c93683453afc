"""The variant that a service should serve."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from liftgate.agent.places import place_of


def active_variant(project: str | os.PathLike[str] | None = None, *, agent: str = "default") -> dict[str, Any]:
    """Return the configuration that was approved, whatever its file says now. Raises LookupError if there is none.

    `project` is a folder, or the `store` of its settings.
    It reads a few small files, so call it at start-up or on a timer, not on each turn.
    """
    # Imported here, so that a service which only assigns does not load Arrow.
    from liftgate.design.outside_sources import is_in_store
    from liftgate.design.project import Folder
    from liftgate.logs.records import read_records
    from liftgate.logs.stores import download, list_objects
    from liftgate.logs.versions import Registry, VariantEvent

    if is_in_store(place := place_of(project)):
        with TemporaryDirectory() as scratch:
            (history := Path(scratch, "logs", VariantEvent.log)).mkdir(parents=True)
            for found in list_objects(f"{place.rstrip('/')}/logs/{VariantEvent.log}"):
                download(found.url, history / found.url.rpartition("/")[2])
            events = read_records(Folder(Path(scratch)), VariantEvent)
    else:
        events = read_records(folder := Folder.locate(Path(place)), VariantEvent)
        place = str(folder.root)
    if not (version := Registry(events).active(agent)):
        raise LookupError(f"{place} has no active variant of the agent {agent}. `liftgate eval` adopts the first.")
    return version.as_variant().content
