"""Calling users' functions and models: with a time limit, and with retries when a server is busy."""

import asyncio
import email.utils
import importlib
import inspect
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import openai

from liftgate.design.project import Folder
from liftgate.errors import LiftgateError

ATTEMPTS = 7
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.5, 120
# The official client, whose own retries are off, takes these and server errors for passing.
TRY_LATER, REFUSED = (408, 409, 429), (401, 402, 403, 404)

Result = TypeVar("Result")


class Function:
    """A user's module:function, sync or async."""

    def __init__(self, folder: Folder, name: str) -> None:
        module_name, _, attribute = name.partition(":")
        if str(folder.root) not in sys.path:
            sys.path.insert(0, str(folder.root))
        try:
            importlib.invalidate_caches()
            module = importlib.import_module(module_name)
            self.target: Any = reduce(getattr, attribute.split("."), module)
        except Exception as error:
            raise LiftgateError(f"{name}: cannot be imported from the project's folder ({describe(error)}).") from None
        if not callable(self.target):
            raise LiftgateError(f"{name}: is not a function.")
        self.path = Path(module.__file__) if module.__file__ else None
        self.source = name, self.path and self.path.read_bytes().splitlines()

    def require_arguments(self, *names: str) -> "Function":
        try:
            inspect.signature(self.target).bind(*names)
        except TypeError:
            raise LiftgateError(f"{self.source[0]}: must take the arguments ({', '.join(names)}).") from None
        return self

    async def __call__(self, *arguments: Any) -> Any:
        if inspect.iscoroutinefunction(self.target):
            return await self.target(*arguments)
        outcome: Future[Any] = Future()
        outcome.set_running_or_notify_cancel()

        def work() -> None:
            try:
                outcome.set_result(self.target(*arguments))
            except Exception as error:
                outcome.set_exception(RuntimeError("StopIteration") if isinstance(error, StopIteration) else error)

        # A thread cannot be stopped, so one that hangs is left behind, and must not keep the process alive.
        threading.Thread(target=work, daemon=True).start()
        result = await asyncio.wrap_future(outcome)
        return await result if inspect.isawaitable(result) else result


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:500]}".removesuffix(": ")


def _is_broken(error: Exception) -> bool:
    return isinstance(status := getattr(error, "status_code", None), int) and status >= 500


def _seconds_asked(headers: Mapping[str, str]) -> float | None:
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if (asked := str(headers.get(name, ""))).replace(".", "", 1).isdecimal():
            return float(asked) * seconds
    until = email.utils.parsedate_tz(asked)
    return email.utils.mktime_tz(until) - time.time() if until else None


class Retrier:
    """Shared by all calls of a run, so that one rate limit pauses them all."""

    def __init__(self, timeout_seconds: float) -> None:
        self.timeout_seconds, self.not_before = timeout_seconds, 0.0
        self._answered: dict[str, Callable[[], Awaitable[Any]]] = {}

    async def call(self, attempt: Callable[[], Awaitable[Result]], callee: str = "") -> Result:
        """Raises LiftgateError for what says nothing about the agent, such as an outage: that must not score 0."""
        for number in range(1, ATTEMPTS + 1):
            while (pause := self.not_before - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            try:
                result = await asyncio.wait_for(attempt(), self.timeout_seconds)
            except Exception as error:
                # A server that fails on one input while it answers another has failed that trial.
                if number == ATTEMPTS and _is_broken(error) and await self._still_answers(callee):
                    raise
                self._wait_or_raise(error, number)
            else:
                self._answered[callee] = attempt
                return result
        raise AssertionError("the last attempt returns or raises")

    async def _still_answers(self, callee: str) -> bool:
        try:
            await asyncio.wait_for(self._answered[callee](), self.timeout_seconds)
        except Exception:
            return False
        return True

    def _wait_or_raise(self, error: Exception, number: int) -> None:
        status = getattr(error, "status_code", None)
        is_unreachable = isinstance(error, openai.APIConnectionError) and not isinstance(error, openai.APITimeoutError)
        if isinstance(error, openai.APIStatusError) and status in REFUSED:
            raise LiftgateError(f"The endpoint refused ({describe(error)}). Check the key, the model and base_url.")
        if not (is_unreachable or _is_broken(error) or status in TRY_LATER):
            raise error
        if number == ATTEMPTS:
            raise LiftgateError(f"The endpoint did not answer in {ATTEMPTS} attempts ({describe(error)}).")
        asked = _seconds_asked(getattr(getattr(error, "response", None), "headers", {}))
        wait = FIRST_WAIT_SECONDS * 2 ** (number - 1) if asked is None else asked
        if wait > LONGEST_WAIT_SECONDS:
            raise LiftgateError(f"The endpoint asks to wait {wait:,.0f} seconds ({describe(error)}).")
        self.not_before = max(self.not_before, time.monotonic() + wait)
