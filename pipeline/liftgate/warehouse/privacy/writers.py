"""Finding the programs that would go on writing to a file after it has been replaced."""

import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from liftgate.errors import LiftgateError
from liftgate.logs.files import LogFile

PROCESSES = Path("/proc")


def require_no_writers(files: Iterable[LogFile]) -> None:
    """Linux shows this user's processes, or all of them to root. Other systems show none."""
    labels = {_identity(file.path): file.label for file in files if not file.is_copy}
    refusals = {
        f"{labels[identity]}: is open for writing in {name}, so the rows that it adds later would be lost."
        for name, identity in (_open_for_writing() if labels else ())
        if identity in labels
    }
    if refusals:
        raise LiftgateError("\n".join([*sorted(refusals), "Stop that writer or rotate its log, and run this again."]))


def _identity(path: Path) -> tuple[int, int]:
    """A writer may know the file by another path, as it does in a container."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _open_for_writing() -> Iterator[tuple[str, tuple[int, int]]]:
    # A process may end, or close a file, at any moment.
    for process in PROCESSES.glob("[0-9]*"):
        with suppress(OSError):
            name = f"process {process.name} ({(process / 'comm').read_text(errors='replace').strip()})"
            for descriptor in (process / "fd").iterdir():
                with suppress(OSError):
                    # The link's own permissions are the mode in which the file was opened.
                    if descriptor.lstat().st_mode & stat.S_IWUSR:
                        yield name, _identity(descriptor)
