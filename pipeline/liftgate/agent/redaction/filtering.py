"""The service's side of the privacy filter.

A regular expression holds the interpreter's lock even on another thread, so redaction has a process of its own.
"""

import base64
import io
import json
import operator
import pickle
import subprocess
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any, Literal

from liftgate.agent.children import Child, python_command, python_variables
from liftgate.errors import LiftgateError
from liftgate.logs.values import plain

BASE_SECONDS, SECONDS_A_MEGABYTE = 10.0, 20.0


class FilterFailure(LiftgateError):
    is_of_the_data = False
    """Whether the filter itself still works."""

    @classmethod
    def unreadable(cls, cause: str) -> "FilterFailure":
        failure = cls(f"The privacy filter could not read a request ({cause}). Pass plain JSON data only.")
        failure.is_of_the_data = True
        return failure


class _PlainPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Called for all but the built-in types. Any object not named here may hold what the filter cannot see."""
        if value is operator.getitem:
            return NotImplemented
        if (simple := plain(value)) is value:
            if isinstance(value, date | Decimal | uuid.UUID | str):
                simple = str.__str__(str(value))
            elif isinstance(value, Mapping):
                simple = dict(value)
            elif kind := next((base for base in (list, tuple, int, float) if isinstance(value, base)), None):
                simple = kind(value)
            else:
                raise TypeError("not plain data")
        return operator.getitem, ((simple,), 0)


def snapshot(value: object) -> bytes:
    """A copy that the caller's later changes do not reach. Unlike JSON, a pickle copies long text without a scan."""
    copy = io.BytesIO()
    try:
        _PlainPickler(copy).dump(value)
    except Exception as error:
        raise FilterFailure.unreadable(type(error).__name__) from None
    return copy.getvalue()


class PrivacyFilter:
    """Any thread but the service's own may use it. The process starts at the first use."""

    def __init__(self, further: Sequence[str], secrets: Sequence[str]) -> None:
        self._setup = json.dumps([[str(pattern) for pattern in further], list(secrets)])
        self._child: Child | None = None
        self._using, self._is_closed = threading.Lock(), False

    def clean(self, value: object, user_id: str | None) -> Any:
        return self.call("clean", snapshot(value), user_id)

    def call(self, method: Literal["clean", "clean_run", "prepare"], data: bytes, user_id: str | None) -> Any:
        """Run that method of the Redactor on a snapshot. A process that was killed from outside is replaced once."""
        seconds = BASE_SECONDS + SECONDS_A_MEGABYTE * len(data) / 1e6
        request = json.dumps([method, base64.b64encode(data).decode(), user_id, seconds])
        with self._using:
            for _ in range(2):
                began = time.monotonic()
                if reply := self._exchange(request):
                    failure, result = reply
                    if failure:
                        raise FilterFailure.unreadable(failure)
                    return result
                self._discard()
                if time.monotonic() - began >= seconds:
                    raise FilterFailure(
                        f"The privacy filter took over {seconds:.0f} seconds on a request. "
                        "Look in `redact` for a pattern with a repeat inside a repeat, such as (a+)+."
                    )
        raise FilterFailure("The privacy filter's process could not start, or was ended.")

    def close(self) -> None:
        self._is_closed = True
        if child := self._child:
            child.process.kill()
        with self._using:
            self._discard()

    def _exchange(self, request: str) -> Any:
        """Return None if the process gives no reply. It has no listener, as no thread can start while Python exits."""
        if not (self._child or self._is_closed):
            with suppress(OSError):
                command = python_command("redaction.redactor", "-P")
                self._child = Child(command, env=python_variables(), stderr=subprocess.DEVNULL)
                self._child.send(self._setup)
        if not self._child:
            return None
        self._child.send(request)
        return self._child.read()

    def _discard(self) -> None:
        if child := self._child:
            self._child = None
            child.stop(gently=False)
