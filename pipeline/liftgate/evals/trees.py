"""Where an arm's code and files come from: the working tree, or a commit."""

import os
import site
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from liftgate.errors import LiftgateError

if TYPE_CHECKING:
    from liftgate.design.project import Folder

_of_other_pythons: set[str] = set()


@dataclass(frozen=True)
class Tree:
    project: Path
    """The project's folder in the working tree."""
    working: Path
    """The working tree's top. Outside a repository, it is the project's folder."""
    top: Path
    """This tree's top."""
    commit: str | None = None

    @property
    def folder(self) -> "Folder":
        # Imported late, because an agent's own Python reads this module, and may lack pydantic.
        from liftgate.design.project import Folder

        return Folder(self.moved(self.project))

    def moved(self, path: Path) -> Path:
        """The place in this tree of a path in the working tree. Installed packages stay where they are."""
        if not path.is_relative_to(self.working) or path.is_relative_to(self.top) or is_installed(path):
            return path
        return self.top / path.relative_to(self.working)


def is_installed(path: Path) -> bool:
    """Whether it belongs to Python, to an installed package or to Liftgate."""
    return f"{path}{os.sep}".startswith((*installed_places(), *_of_other_pythons))


def add_installed_places(places: list[str]) -> None:
    """Take note of those of the Python that runs an agent."""
    _of_other_pythons.update(places)


@cache
def installed_places() -> tuple[str, ...]:
    places = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    places += [str(Path(__file__).parents[1]), *([sys.prefix] if sys.prefix != sys.base_prefix else [])]
    return tuple(f"{form}{os.sep}" for place in places for form in (place, os.path.realpath(place)))


def working_tree(folder: "Folder") -> Tree:
    top = next((place for place in (folder.root, *folder.root.parents) if (place / ".git").exists()), folder.root)
    return Tree(folder.root, top, top)


@contextmanager
def checked_out(folder: "Folder", reference: str) -> Iterator[Tree]:
    """The commit's files in a temporary folder. The repository and its index are not touched."""
    working = working_tree(folder).working

    def git(*words: str, **variables: str) -> str:
        done = subprocess.run(
            ["git", *words], cwd=working, env=os.environ | variables, capture_output=True, check=False
        )
        if done.returncode:
            raise LiftgateError(
                f"--baseline {reference}: git cannot read it ({done.stderr.decode(errors='replace').strip()}). "
                "Name a commit, a branch or a tag of this repository. In CI, fetch it first, as `fetch-depth: 0` does."
            )
        return done.stdout.decode().strip()

    commit = git("rev-parse", "--verify", "--end-of-options", f"{reference}^{{commit}}")
    with TemporaryDirectory(prefix="liftgate-baseline-") as scratch:
        top, index = Path(scratch).resolve() / working.name, str(Path(scratch, ".index"))
        git("read-tree", commit, GIT_INDEX_FILE=index)
        git("checkout-index", "--all", "--ignore-skip-worktree-bits", f"--prefix={top}/", GIT_INDEX_FILE=index)
        tree = Tree(folder.root, working, top, commit)
        tree.folder.root.mkdir(parents=True, exist_ok=True)
        yield tree
