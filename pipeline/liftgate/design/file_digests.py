"""Digests by which a change to a project's files is noticed."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from liftgate.design.digests import digest

LARGEST_TEXT = 20 * 2**20


def file_digests(root: Path, labels: Iterable[str]) -> dict[str, str | None]:
    """A label is a path from `root`. With a * it is a pattern.

    With a closing / it is the names in a folder. With a closing ? it is whether the path exists, and where it links to.
    """
    return {label: _of_label(root, label) for label in labels}


def _of_label(root: Path, label: str) -> str | None:
    if label.endswith("?"):
        path = root / label[:-1]
        # Unlike Path's methods, these take any text.
        if os.path.islink(path):  # noqa: PTH114
            return digest(str(path.readlink()))
        return "exists" if os.path.exists(path) else None  # noqa: PTH110
    if "*" in label:
        found = sorted(path for path in root.glob(label) if path.is_file() and "__pycache__" not in path.parts)
        return digest([(path.relative_to(root).as_posix(), _of_file(path)) for path in found]) if found else None
    if label.endswith("/"):
        return digest(sorted({path.name for path in (root / label).glob("[!.]*")} - {"__pycache__"}))
    return _of_file(root / label) if (root / label).is_file() else None


def _of_file(path: Path) -> str:
    if path.stat().st_size <= LARGEST_TEXT:
        # By line, so that a checkout with other line ends is no change.
        return digest(path.read_bytes().splitlines())
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
