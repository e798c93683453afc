"""Which code a trial ran. A version is the files that an arm was seen to read, and it lasts while none changes.

An agent may read a file for the first time on its last case. So a version has a name from the start, and its files
are recorded as they become known, always before the trial that read them.
"""

import json
import os
import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from itertools import count
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from liftgate.design.digests import digest
from liftgate.design.file_digests import file_digests
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.evals.trees import Tree, is_installed
from liftgate.evals.watching import Use
from liftgate.logs.evaluations import CodeFiles
from liftgate.logs.records import append_records, read_records

Files = dict[str, str | None]
UNSEEN = "(unseen)"
"""The label of whatever cannot be watched. Only a commit can vouch for it."""
WRITTEN = "(written)"
"""In place of the digest of what the agent writes itself, such as a cache."""


@dataclass(eq=False)
class CodeVersion:
    tree: Tree
    experiment: str
    owner: str
    name: str
    files: Files

    def add(self, files: Mapping[str, str | None]) -> None:
        new = {label: value for label, value in files.items() if label not in self.files or value == WRITTEN}
        if new := {label: value for label, value in new.items() if self.files.get(label) != WRITTEN}:
            record = CodeFiles(datetime.now(UTC), self.experiment, self.name, self.owner, json.dumps(new))
            append_records(Folder(self.tree.project), [record])
            self.files |= new

    def retire(self) -> None:
        """Its trials count for this run, and the next one runs them again."""
        self.files.pop(UNSEEN, None)
        self.add({UNSEEN: uuid.uuid4().hex})

    @property
    def watched(self) -> Files:
        return {label: value for label, value in self.files.items() if label != UNSEEN and value != WRITTEN}


class CodeVersions:
    """Those on record."""

    def __init__(self, folder: Folder) -> None:
        self.owners: dict[str, str] = {}
        self.seen: dict[str, set[tuple[str, str | None]]] = defaultdict(set)
        for record in read_records(folder, CodeFiles):
            self.owners[record.code_digest] = record.owner
            self.seen[record.code_digest] |= json.loads(record.files).items()

    def files_if_unchanged(self, name: str, tree: Tree, at_start: Files) -> Files | None:
        written = {label for label, value in self.seen[name] if value == WRITTEN}
        files: Files = dict(self.seen[name]) | dict.fromkeys(written, WRITTEN)
        if at_start.keys() - files.keys():
            return None
        for label, value in self.seen[name]:
            if label in written:
                continue
            if value != (tree.commit if label == UNSEEN else file_digests(tree.folder.root, [label])[label]):
                return None
        return files

    def find(
        self, tree: Tree, experiment: str, arm: str, owner: str, at_start: Files, used: Sequence[tuple[str, str | None]]
    ) -> CodeVersion:
        """The version that still holds, or else a new one. `used` has each stored trial's arm and version."""
        owned = [name for name, its_owner in self.owners.items() if its_owner == owner]
        ran = {name: None for its_arm, name in reversed(used) if its_arm == arm and name and name in owned}
        for name in [*ran, *(name for name in reversed(owned) if name not in ran)]:
            if (files := self.files_if_unchanged(name, tree, at_start)) is not None:
                return CodeVersion(tree, experiment, owner, name, files)
        taken = {*self.owners, *(name for _, name in used)}
        name = next(name for number in count() if (name := version_name(owner, arm, at_start, number)) not in taken)
        version = CodeVersion(tree, experiment, owner, name, {})
        version.add(at_start)
        return version


def version_name(owner: str, arm: str, at_start: Files, number: int) -> str:
    return digest(owner, arm, at_start, number)


def files_used(tree: Tree, uses: Iterable[tuple[Use, Path]], *, is_declared: bool) -> Files:
    """Those of the project among them. With `is_declared`, the design lists what other programs read."""
    root, found = tree.folder.root, Files()
    for use, given in uses:
        if use == "start":
            if not is_declared:
                found[UNSEEN] = tree.commit or uuid.uuid4().hex
            continue
        if not is_installed(given):
            found = _probed(tree, filter(os.path.islink, (given, *given.parents))) | found
        if use == "probe":
            found = _probed(tree, [given]) | found
            continue
        path = given if is_installed(given) else given.resolve()
        if tree.commit and use == "read":
            _require_from_commit(tree, path)
        if not _is_of_project(tree, path) or (use == "list" and path in (root, tree.top)):
            continue
        if use == "write":
            file, folder = label_of(root, path), label_of(root, path.parent)
            found |= dict.fromkeys([file, f"{file}?", f"{folder}/", f"{folder}?"], WRITTEN)
        elif (label := label_of(root, path) + ("/" if use == "list" else "")) not in found:
            found |= file_digests(root, [label])
    return found


def _probed(tree: Tree, paths: Iterable[Path]) -> Files:
    """A file that appears, or a link that is pointed elsewhere, changes what an agent reads."""
    places = (path.parent.resolve() / path.name for path in paths if "\0" not in str(path))
    inside = (path for path in places if tree.top in path.parents and _is_of_project(tree, path))
    return file_digests(tree.folder.root, (f"{label_of(tree.folder.root, path)}?" for path in inside))


def label_of(root: Path, path: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()


def declared_labels(root: Path, given: Iterable[str]) -> list[str]:
    labels = [label_of(root, root / name) + ("/**/*" if (root / name).is_dir() else "") for name in given]
    if absent := [label for label, found in file_digests(root, labels).items() if not found]:
        raise LiftgateError(f"`agent_files` has {absent[0]}, which is no file. Give paths from the project's folder.")
    return labels


def _is_of_project(tree: Tree, path: Path) -> bool:
    if is_installed(path):
        return path in _installed_copies(tree.working)
    folder = tree.folder
    outputs = folder.logs, folder.state, folder.reports, folder.published, folder.serving, tree.top / ".git"
    if path.is_relative_to(tree.top):
        return not any(path.is_relative_to(place) for place in outputs)
    return path.suffix == ".py" and not tree.commit


def _require_from_commit(tree: Tree, path: Path) -> None:
    """Otherwise both arms would run the same change, and it would pass for no regression."""
    if package := _installed_copies(tree.working).get(path):
        raise LiftgateError(
            f"The baseline imports {package}, which was installed as a copy of the working tree. "
            "Install it with `pip install -e`, so that each arm can run its own."
        )
    committed = tree.moved(path)
    if committed != path and committed.is_file() and path.is_file() and committed.read_bytes() != path.read_bytes():
        raise LiftgateError(
            f"The baseline read {path}, which differs from its commit's file. "
            "Have the agent find its files from `__file__` or the current folder, and not by a fixed path."
        )


@cache
def _installed_copies(working: Path) -> dict[Path, str]:
    """The files of the packages that were built from this repository, with their package's name."""
    found: dict[Path, str] = {}
    for package in metadata.distributions():
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        place = urlparse(origin.get("url", ""))
        is_own = place.scheme == "file" and Path(url2pathname(place.path)).resolve().is_relative_to(working)
        if is_own and "dir_info" in origin and not origin["dir_info"].get("editable") and package.name != "liftgate":
            found |= {Path(str(package.locate_file(file))): package.name for file in package.files or ()}
    return found
