"""Where a Logger's files go."""

import os
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from liftgate.agent.places import place_of
from liftgate.design.outside_sources import is_in_store, is_remote
from liftgate.design.project import Folder
from liftgate.logs.stores import write_object
from liftgate.logs.writer import as_file, write_rows

SERVICE_FOLDER = "service"


def destination(project: str | os.PathLike[str] | None) -> Callable[[str, pa.Table], None]:
    """What it returns adds one file to a log, or raises OSError."""
    place = place_of(project)
    if not is_remote(place):
        folder = Folder.locate(Path(place))
        return lambda log, table: write_rows(folder.own_rows(log) / SERVICE_FOLDER, table)
    if not is_in_store(place):
        raise ValueError("project must be a folder, or text that starts with s3://, gs:// or az://")
    unconfirmed: dict[tuple[int, str], str] = {}

    def write(log: str, table: pa.Table) -> None:
        name, content = as_file(table)
        # A write that seemed to fail may have arrived. The next has its rows too, so it takes the same name.
        name = unconfirmed.setdefault(key := (os.getpid(), log), name)
        write_object(f"{place.rstrip('/')}/logs/{log}/liftgate/{SERVICE_FOLDER}/{name}", content)
        del unconfirmed[key]

    return write
