"""Inside an agent's process: importing from the right tree, and telling which files the agent uses."""

import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any, Literal

from liftgate.evals.trees import Tree, is_installed

Use = Literal["read", "list", "write", "start"]
STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork")
# These start programs such as uname, to learn about the machine.
ASKING_THE_MACHINE = ("platform", "uuid", "ctypes.util")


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
        sys.addaudithook(self._audit)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """An editable install points into the working tree, whichever tree is meant."""
        finders = (one for one in sys.meta_path if one is not self and hasattr(one, "find_spec"))
        spec = next(filter(None, (one.find_spec(name, path, target) for one in finders)), None)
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

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._note("write" if arguments[2] & (os.O_WRONLY | os.O_RDWR) else "read", arguments[0])
        elif event == "os.rename":
            self._note("write", arguments[1])
        elif event in ("os.listdir", "os.scandir") and not _is_called_from("importlib"):
            self._note("list", arguments[0] or ".")
        elif event in STARTS and not _is_called_from(*ASKING_THE_MACHINE):
            self._note("start", ".")

    def _note(self, use: Use, given: Any, *, even_if_installed: bool = False) -> None:
        if isinstance(given, int):
            return
        path = Path(os.fsdecode(given)).absolute()
        if path.parent.name == "__pycache__":
            use, path = "read", path.parent.with_name(f"{path.name.partition('.')[0]}.py")
        if (use, str(path)) not in self.told and (even_if_installed or use == "start" or not is_installed(path)):
            self.told.add((use, str(path)))
            self.tell(use, str(path))


def _is_called_from(*modules: str) -> bool:
    """By the nearest code that is not this module's, or a part of how programs start and folders are read."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__") in (__name__, "subprocess", "os"):
        frame = frame.f_back
    return frame is not None and str(frame.f_globals.get("__name__")).removeprefix("_frozen_").startswith(modules)
