"""Local copies of logs that lie elsewhere. They are a cache, and the rest of a run reads them as it reads any file."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from liftgate.design.digests import digest
from liftgate.design.project import Folder

INDEX = "index.json"
Copies = dict[str, Path]
"""By the label of what each is a copy of."""


def copy_path(folder: Folder, label: str, version: object, ending: str = ".parquet") -> Path:
    """A copy that exists is up to date, because its name comes from the version."""
    return folder.copies / "files" / f"{digest(label, version)}{ending}"


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """What is written to the draft takes the path's name only when it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    yield (draft := path.with_name(f"_{path.name}"))
    draft.replace(path)


def read_copies(folder: Folder, log: str) -> Copies:
    if not (index := folder.copies / INDEX).exists():
        return {}
    return {label: folder.copies / "files" / name for label, name in json.loads(index.read_bytes())[log].items()}


def keep_copies(folder: Folder, by_log: Mapping[str, Copies]) -> None:
    """Deletes all others."""
    names = {log: {label: path.name for label, path in copies.items()} for log, copies in by_log.items()}
    if not (kept := {name for by_label in names.values() for name in by_label.values()}):
        (folder.copies / INDEX).unlink(missing_ok=True)
        shutil.rmtree(folder.copies / "files", ignore_errors=True)
        return
    with drafting(folder.copies / INDEX) as draft:
        draft.write_text(json.dumps(names))
    for path in (folder.copies / "files").iterdir():
        if path.name not in kept:
            path.unlink()
