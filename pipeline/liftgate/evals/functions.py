"""A user's module:function."""

import asyncio
import importlib
import inspect
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from functools import reduce
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

from liftgate.errors import LiftgateError
from liftgate.evals.failures import describe

_imported_here: set[str] = set()


class Function:
    """Sync or async. `root` is the project's folder."""

    def __init__(self, root: Path, name: str) -> None:
        module_name, _, attribute = name.partition(":")
        if str(root) not in sys.path:
            sys.path.insert(0, str(root))
        _imported_here.update({module_name} - sys.modules.keys())
        try:
            importlib.invalidate_caches()
            module = importlib.import_module(module_name)
            self.target: Any = reduce(getattr, attribute.split("."), module)
        except (Exception, SystemExit) as error:
            raise LiftgateError(f"{name}: cannot be imported from the project's folder ({describe(error)}).") from None
        if not callable(self.target):
            raise LiftgateError(f"{name}: is not a function.")
        self.name, self.path = name, Path(module.__file__) if module.__file__ else None

    def takes(self, *names: str) -> bool:
        try:
            inspect.signature(self.target).bind(*names)
        except TypeError:
            return False
        return True

    def require_arguments(self, *names: str) -> "Function":
        if not self.takes(*names):
            raise LiftgateError(f"{self.name}: must take the arguments ({', '.join(names)}).")
        return self

    async def __call__(self, *arguments: Any, **named: Any) -> Any:
        if inspect.iscoroutinefunction(self.target):
            try:
                return await self.target(*arguments, **named)
            except SystemExit as error:
                raise RuntimeError(describe(error)) from None
        outcome: Future[Any] = Future()
        outcome.set_running_or_notify_cancel()

        def work() -> None:
            try:
                outcome.set_result(self.target(*arguments, **named))
            except (StopIteration, SystemExit) as error:
                outcome.set_exception(RuntimeError(describe(error)))
            except Exception as error:
                outcome.set_exception(error)

        # A thread cannot be stopped, so one that hangs is left behind, and must not keep the process alive.
        threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
        result = await asyncio.wrap_future(outcome)
        return await result if inspect.isawaitable(result) else result


def agent_functions(root: Path, names: dict[str, str]) -> dict[str, Function]:
    """Import what a design has under `agent`, `setup` and `teardown`."""
    return {
        key: Function(root, name).require_arguments(*(("variant", "case") if key == "agent" else ("case",)))
        for key, name in names.items()
    }


def was_imported_by_caller(name: str) -> bool:
    """Then the caller, such as a test, may have patched it."""
    return name.partition(":")[0] in sys.modules.keys() - _imported_here


def source_of(name: str, path: Path | None) -> tuple[str, list[bytes] | None]:
    """The form in which a function's own module enters a digest."""
    return name, path.read_bytes().splitlines() if path else None


def imported_files(path: Path, folders: list[Path]) -> list[Path]:
    """The other modules in these folders that a module's import statements reach."""
    finder = ModuleFinder(list(map(str, folders)))
    inside = next((path.relative_to(folder) for folder in folders if path.is_relative_to(folder)), None)
    # By its name, so that relative imports resolve.
    if inside and path.suffix == ".py":
        with suppress(ImportError, SyntaxError, AttributeError):
            finder.import_hook(".".join(inside.with_suffix("").parts).removesuffix(".__init__"))
    files = (getattr(module, "__file__", None) for module in finder.modules.values())
    return sorted({Path(file) for file in files if file} - {path})
