"""The variant that a service should serve."""

import os
from pathlib import Path
from typing import Any


def active_variant(project: str | os.PathLike[str] | None = None, *, agent: str = "default") -> dict[str, Any]:
    """Return the configuration that was approved, whatever its file says now. Raises LookupError if there is none.

    It reads a few small files, so call it at start-up or on a timer, not on each turn.
    """
    # Imported here, so that a service which only assigns does not load Arrow.
    from liftgate.design.project import Folder
    from liftgate.logs.records import read_records
    from liftgate.logs.versions import Registry, VariantEvent

    folder = Folder.locate(Path(project) if project else None)
    if not (version := Registry(read_records(folder, VariantEvent)).active(agent)):
        raise LookupError(
            f"{folder.root} has no active variant of the agent {agent}. `liftgate eval` adopts the first."
        )
    return version.as_variant().content
