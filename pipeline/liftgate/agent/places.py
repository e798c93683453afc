"""Where a service finds its project."""

import os


def place_of(project: str | os.PathLike[str] | None) -> str:
    """Return the folder or the address that was given, or else LIFTGATE_PROJECT, or else the current folder."""
    return os.fspath(project or os.environ.get("LIFTGATE_PROJECT") or ".")
