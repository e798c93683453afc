"""Finding the files of a log, and putting one in place."""

import glob
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from liftgate.design.outside_sources import is_remote
from liftgate.design.project import Project
from liftgate.errors import LiftgateError
from liftgate.logs.copies import read_copies

# Files still being written, and what editors and Windows leave beside data.
SKIPPED_PREFIXES = (".", "_", "~$")
SKIPPED_ENDINGS = (".md", ".tmp", "thumbs.db", "desktop.ini")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
TRACES_LABEL = "the traces of "
OWN_LABEL = rf"(^|/)logs/[a-z_]+/liftgate/|^{TRACES_LABEL}"
"""Matches the label of a file that Liftgate wrote."""


@dataclass(frozen=True)
class LogFile:
    path: Path
    label: str
    """The path as users see it: relative to the project where it lies inside."""
    stamp: str
    """Changes whenever the file may have."""
    is_copy: bool = False
    """Whether it stands for an object in a store, for rows in a database, or for traces."""

    @property
    def is_on_disk(self) -> bool:
        return self.is_copy or not is_remote(self.label)

    @property
    def folder(self) -> str:
        """The label without the file's name."""
        return self.label.rpartition("/")[0]

    @property
    def hive_values(self) -> dict[str, str | None]:
        """The columns that `name=value` folders give."""
        pairs = (part.split("=", 1) for part in self.folder.split("/") if "=" in part)
        return {unquote(name): None if value == HIVE_NULL else unquote(value) for name, value in pairs}


def find_files(project: Project, log: str, *, copies: bool = True) -> list[LogFile]:
    """Those on this machine."""
    root = project.folder.root
    tops = [project.folder.logs / log]
    if patterns := project.settings.of_log(log).path:
        local = (local_path(pattern) for pattern in patterns if not is_remote(pattern))
        tops = [root / match for pattern in local for match in _matches(root, pattern)]
        tops.append(project.folder.own_rows(log))
    copied = read_copies(project.folder, log) if copies else {}
    return [
        *_files_at(root, tops),
        *(LogFile(path, label, _stamp(path.stat()), True) for label, path in copied.items()),
    ]


def files_matching(root: Path, pattern: str) -> list[LogFile]:
    return _files_at(root, (root / match for match in _matches(root, local_path(pattern))))


def _files_at(root: Path, tops: Iterable[Path]) -> list[LogFile]:
    found: dict[str, LogFile] = {}
    try:
        for top in tops:
            # A link to nothing is kept, and reported: its rows are missing.
            if os.path.lexists(top):
                label = (top.relative_to(root) if top.is_relative_to(root) else top).as_posix()
                found |= {file.label: file for file in _files_under(top, label, frozenset())}
    except OSError as error:
        raise LiftgateError(f"{error.filename}: cannot be read ({error.strerror}). Fix or remove it.") from None
    return [found[label] for label in sorted(found)]


def is_own(label: str) -> bool:
    return re.search(OWN_LABEL, label) is not None


def empty_paths(project: Project, log: str) -> list[str]:
    """The log's paths that match no file, apart from those that Spark reads in place."""
    root, copied = project.folder.root, read_copies(project.folder, log)

    def has_files(pattern: str) -> bool:
        if is_remote(pattern):
            return pattern in project.settings.spark_paths(log) or any(map(object_matcher(pattern), copied))
        return any(any(_files_under(root / match, "", frozenset())) for match in _matches(root, local_path(pattern)))

    return [pattern for pattern in project.settings.of_log(log).path if not has_files(pattern)]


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


def fixed_part(pattern: str) -> str:
    """The folders before the first wildcard."""
    return re.sub(r"/[^/]*[*?[].*", "", pattern).rstrip("/")


def object_matcher(pattern: str) -> Callable[[str], bool]:
    """Tells whether a path in a store gives an object, by the rules for paths on this machine."""
    # Imported here, because a service's install does not have it.
    from fsspec.utils import glob_translate

    fixed, spelled = fixed_part(pattern), set(pattern.split("/"))
    wild = pattern.rstrip("/").removeprefix(fixed).lstrip("/")
    rest = re.compile(glob_translate(wild or "*"))

    def matches(url: str) -> bool:
        parts = url.removeprefix(fixed).split("/")[1:]
        if not f"{url}/".startswith(f"{fixed}/") or any(is_skipped(part) for part in parts if part not in spelled):
            return False
        return not wild or any(rest.match("/".join(parts[: end + 1])) for end in range(len(parts)))

    return matches


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _files_under(path: Path, label: str, ancestors: frozenset[Path]) -> Iterator[LogFile]:
    """There may be tens of thousands, so each costs one system call, and its label is joined as text."""
    status = path.stat()
    if not stat.S_ISDIR(status.st_mode):
        if not label.isprintable():
            raise LiftgateError(f"{label!a}: has a name that is not printable text. Rename it.")
        yield LogFile(path, label, _stamp(status))
    elif (real := path.resolve()) not in ancestors:
        prefix, ancestors = "" if label == "." else f"{label}/", ancestors | {real}
        for child in path.iterdir():
            if not is_skipped(name := child.name):
                yield from _files_under(child, prefix + name, ancestors)


def parquet_files(folder: Path) -> list[Path]:
    """Return the Parquet files that Liftgate has finished writing in a folder, by name."""
    return sorted(folder.glob("[!._]*.parquet"))


def replace_durably(draft: Path, target: Path) -> None:
    """Flush before the rename, or a power cut could leave the new name on an empty file."""
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    draft.replace(target)
