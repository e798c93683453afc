"""Importing an agent from the right tree, and telling which files an agent or a grader uses."""

import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any, Literal

from liftgate.evals.trees import Tree, is_installed

Use = Literal["read", "update", "probe", "list", "write", "start"]
"""An update opens a file to read it, and may write it. A probe asks whether a path exists, or where a link leads."""
STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork")
# These start programs such as uname, to learn about the machine.
ASKING_THE_MACHINE = ("platform", "uuid", "ctypes.util")
_noting = threading.local()
_watcher: "ContextVar[Watcher | None]" = ContextVar("watcher", default=None)


class _FromSource(SourceFileLoader):
    """Cached bytecode is trusted by its file's size and second, which an edit can leave as they were."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class Watcher:
    """`tell` gets each use once. It is called from any thread."""

    def __init__(self, tree: Tree, tell: Callable[[Use, str], None]) -> None:
        self.tree, self.tell, self.told = tree, tell, set[tuple[Use, str]]()

    def start(self) -> None:
        sys.meta_path.insert(0, self)
        sys.addaudithook(self.audit)
        # Python reports no event for these.
        for name in ("stat", "lstat", "access"):
            setattr(os, name, self._probing(getattr(os, name)))

    def _probing(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def probe(path: Any, *arguments: Any, **named: Any) -> Any:
            if isinstance(path, str | bytes | os.PathLike) and named.get("dir_fd") is None:
                self._note("probe", path)
            return function(path, *arguments, **named)

        for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            if function in able:
                able.add(probe)
        return probe

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """An editable install points into the working tree, whichever tree is meant."""
        finders = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if not spec or not spec.has_location or not spec.origin:
            return spec
        origin = Path(spec.origin)
        if is_installed(origin):
            self._note("read", origin, even_if_installed=True)
            return spec
        origin = self.tree.moved(origin.resolve()) if self.tree.commit and origin.suffix == ".py" else origin
        self._note("read", origin)
        if type(spec.loader) is not SourceFileLoader:
            return spec
        if not origin.exists():
            raise ModuleNotFoundError(f"No module named {name!r} in the baseline's commit", name=name)
        return importlib.util.spec_from_file_location(name, origin, loader=_FromSource(name, str(origin)))

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            is_write = arguments[2] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND)
            self._note("write" if is_write else "update" if arguments[2] & os.O_RDWR else "read", arguments[0])
        elif event == "os.rename":
            self._note("write", arguments[1])
        elif event in ("os.listdir", "os.scandir") and not _is_called_from("importlib"):
            self._note("list", arguments[0] or ".")
        elif event in STARTS and not _is_called_from(*ASKING_THE_MACHINE):
            self._note("start", ".")

    def _note(self, use: Use, given: Any, *, even_if_installed: bool = False) -> None:
        # Noting a use may itself look at files.
        if isinstance(given, int) or getattr(_noting, "is_on", False):
            return
        _noting.is_on = True
        try:
            self._tell_once(use, Path(os.fsdecode(given)).absolute(), even_if_installed)
        finally:
            _noting.is_on = False

    def _tell_once(self, use: Use, path: Path, even_if_installed: bool) -> None:
        if path.parent.name == "__pycache__":
            use, path = "read", path.parent.with_name(f"{path.name.partition('.')[0]}.py")
        if (use, str(path)) not in self.told and (even_if_installed or use == "start" or not is_installed(path)):
            self.told.add((use, str(path)))
            self.tell(use, str(path))


@cache
def _audit_this_process() -> None:
    sys.addaudithook(lambda event, arguments: watcher.audit(event, arguments) if (watcher := _watcher.get()) else None)


@contextmanager
def watched_here(tree: Tree) -> Iterator[list[tuple[Use, Path]]]:
    """Collects the uses of code that runs in Liftgate's own process, as a grader does."""
    _audit_this_process()
    uses: list[tuple[Use, Path]] = []
    token = _watcher.set(Watcher(tree, lambda use, path: uses.append((use, Path(path)))))
    try:
        yield uses
    finally:
        _watcher.reset(token)


def _is_called_from(*modules: str) -> bool:
    """By the nearest code that is not this module's, or a part of how programs start and folders are read."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__") in (__name__, "subprocess", "os"):
        frame = frame.f_back
    return frame is not None and str(frame.f_globals.get("__name__")).removeprefix("_frozen_").startswith(modules)
