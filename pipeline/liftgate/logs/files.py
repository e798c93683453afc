"""Finding the files of a log, and putting one in place."""

import glob
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from liftgate.design.project import Project
from liftgate.design.settings import is_remote
from liftgate.errors import LiftgateError

# Files still being written, and what editors and Windows leave beside data.
SKIPPED_PREFIXES = (".", "_", "~$")
SKIPPED_ENDINGS = (".md", ".tmp", "thumbs.db", "desktop.ini")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class LogFile:
    path: Path
    label: str
    """The path as users see it: relative to the project where it lies inside."""
    stamp: str
    """Changes whenever the file may have."""

    @property
    def folder(self) -> str:
        """The label without the file's name."""
        return self.label.rpartition("/")[0]

    @property
    def hive_values(self) -> dict[str, str | None]:
        """The columns that `name=value` folders give."""
        pairs = (part.split("=", 1) for part in self.folder.split("/") if "=" in part)
        return {unquote(name): None if value == HIVE_NULL else unquote(value) for name, value in pairs}


def find_files(project: Project, log: str) -> list[LogFile]:
    """Those on this machine."""
    root = project.folder.root
    tops = [project.folder.logs / log]
    if patterns := project.settings.of_log(log).path:
        local = (local_path(pattern) for pattern in patterns if not is_remote(pattern))
        tops = [root / match for pattern in local for match in _matches(root, pattern)]
        tops.append(project.folder.own_rows(log))
    found: dict[str, LogFile] = {}
    try:
        for top in tops:
            # A link to nothing is kept, and reported: its rows are missing.
            if os.path.lexists(top):
                label = (top.relative_to(root) if top.is_relative_to(root) else top).as_posix()
                found |= {file.label: file for file in _files_under(top, label, frozenset())}
    except OSError as error:
        raise LiftgateError(f"{error.filename}: cannot be read ({error.strerror}). Mend or remove it.") from None
    return [found[label] for label in sorted(found)]


def own_prefix(log: str) -> str:
    """How the label of a file that Liftgate wrote starts."""
    return f"logs/{log}/liftgate/"


def empty_paths(project: Project, log: str) -> list[str]:
    """The log's paths on this machine that match no file."""
    root = project.folder.root

    def has_files(pattern: str) -> bool:
        return any(any(_files_under(root / match, "", frozenset())) for match in _matches(root, local_path(pattern)))

    return [one for one in project.settings.of_log(log).path or () if not is_remote(one) and not has_files(one)]


def local_path(given: str) -> str:
    """Takes file: URLs as Hadoop does, with no escapes."""
    return os.path.expanduser(re.sub(r"(?i)^file:(//)?(?=/)", "", given))  # noqa: PTH111 (raises for no unknown user)


def _matches(root: Path, pattern: str) -> Iterator[str]:
    """The paths that a pattern gives, less those in which a wildcard matched a skipped name."""
    spelled = set(Path(pattern).parts)
    for match in glob.glob(pattern, root_dir=root, recursive=True):  # noqa: PTH207 (Path.glob takes no absolute pattern)
        if not any(is_skipped(part) for part in Path(match).parts if part not in spelled):
            yield match


def is_skipped(name: str) -> bool:
    return name.startswith(SKIPPED_PREFIXES) or name.lower().endswith(SKIPPED_ENDINGS)


def _files_under(path: Path, label: str, ancestors: frozenset[Path]) -> Iterator[LogFile]:
    """There may be tens of thousands, so each costs one system call, and its label is joined as text."""
    status = path.stat()
    if not stat.S_ISDIR(status.st_mode):
        if not label.isprintable():
            raise LiftgateError(f"{label!a}: has a name that is not printable text. Rename it.")
        yield LogFile(path, label, f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}")
    elif (real := path.resolve()) not in ancestors:
        prefix, ancestors = "" if label == "." else f"{label}/", ancestors | {real}
        for child in path.iterdir():
            if not is_skipped(name := child.name):
                yield from _files_under(child, prefix + name, ancestors)


def replace_durably(draft: Path, target: Path) -> None:
    """Flush before the rename, or a power cut could leave the new name on an empty file."""
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    draft.replace(target)
