"""The service's side of the privacy filter.

A regular expression holds the interpreter's lock even on another thread, so redaction has a process of its own.
"""

import io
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

from liftgate.agent.children import python_command, python_variables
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
            elif kind := next((one for one in (list, tuple, int, float) if isinstance(value, one)), None):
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
        self._setup = pickle.dumps(([str(pattern) for pattern in further], list(secrets)))
        self._process: subprocess.Popen[bytes] | None = None
        self._using, self._is_closed = threading.Lock(), False

    def clean(self, value: object, user_id: str | None) -> Any:
        return self.call("clean", snapshot(value), user_id)

    def call(self, method: Literal["clean", "clean_run", "prepare"], data: bytes, user_id: str | None) -> Any:
        """Run that method of the Redactor on a snapshot. A process that was killed from outside is replaced once."""
        seconds = BASE_SECONDS + SECONDS_A_MEGABYTE * len(data) / 1e6
        with self._using:
            for _ in range(2):
                began = time.monotonic()
                try:
                    failure, result = self._exchange(pickle.dumps((method, data, user_id, seconds)))
                except (OSError, EOFError, pickle.UnpicklingError):
                    self._discard()
                    if time.monotonic() - began >= seconds:
                        raise FilterFailure(
                            f"The privacy filter took over {seconds:.0f} seconds on a request. "
                            "Look in `redact` for a pattern with a repeat inside a repeat, such as (a+)+."
                        ) from None
                else:
                    if failure:
                        raise FilterFailure.unreadable(failure)
                    return result
        raise FilterFailure("The privacy filter's process could not start, or was ended.")

    def close(self) -> None:
        self._is_closed = True
        if process := self._process:
            process.kill()
        with self._using:
            self._discard()

    def _exchange(self, message: bytes) -> Any:
        if self._is_closed:
            raise EOFError
        if not self._process:
            pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
            self._process = subprocess.Popen(
                python_command("redaction.redactor", "-P"),
                env=python_variables(),
                stdin=pipe,
                stdout=pipe,
                stderr=nowhere,
            )
            message = self._setup + message
        assert self._process.stdin
        assert self._process.stdout
        self._process.stdin.write(message)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)

    def _discard(self) -> None:
        if process := self._process:
            self._process = None
            # Leaving the block closes its pipes and waits for it.
            with suppress(OSError), process:
                process.kill()
