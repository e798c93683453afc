"""Taking turns at a project."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from liftgate.progress import Progress


@contextmanager
def waiting_lock(path: Path, progress: Progress | None = None, holder: str = "run") -> Iterator[None]:
    """The system frees the lock of a process that is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if progress:
            progress(f"Waiting for another {holder} to finish", "")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
