"""What an exception says about its cause: the agent, or a server that it called."""

import email.utils
import re
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

TRY_LATER = (408, 409, 429)
UNAUTHORISED = (401, 402)
# These arrive as HTTP 400 or 429, and no wait fixes them.
NO_ACCESS = re.compile("insufficient_quota|credit balance|API_KEY_INVALID|API key not valid", re.IGNORECASE)


@dataclass(eq=False)
class Failure(Exception):
    """A failed call, as plain data that can leave the agent's process."""

    text: str
    status: int | None = None
    """The HTTP status, if a server answered."""
    wait_seconds: float | None = None
    is_unreachable: bool = False
    is_timeout: bool = False
    lacks_access: bool = False
    lacks_module: bool = False

    def __str__(self) -> str:
        return self.text

    @property
    def may_pass(self) -> bool:
        return self.is_unreachable or self.status in TRY_LATER or (self.status or 0) >= 500


def describe(error: BaseException) -> str:
    if isinstance(error, Failure):
        return error.text
    return f"{type(error).__name__}: {' '.join(str(error).split())[:500]}".removesuffix(": ")


def failure_of(error: BaseException) -> Failure:
    """Reads the errors of any client library, also when the agent has wrapped them in its own."""
    if isinstance(error, Failure):
        return error
    for cause in _causes(error):
        if status := _status(cause):
            response = getattr(cause, "response", None)
            headers = getattr(response, "headers", None) or getattr(cause, "headers", None) or {}
            body = f"{cause} {getattr(cause, 'body', '')} {getattr(cause, 'details', '')}"
            return server_failure(describe(error), status, headers, body)
        if _is_unreachable(cause):
            return Failure(describe(error), is_unreachable=True)
    lacks_module = isinstance(error, ModuleNotFoundError)
    return Failure(describe(error), is_timeout=isinstance(error, TimeoutError), lacks_module=lacks_module)


def server_failure(text: str, status: int, headers: Mapping[str, str], body: str) -> Failure:
    lacks_access = status in UNAUTHORISED or NO_ACCESS.search(body) is not None
    return Failure(text, status, seconds_asked(headers, body), lacks_access=lacks_access)


def seconds_asked(headers: Mapping[str, str], body: str = "") -> float | None:
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if (asked := str(headers.get(name, ""))).replace(".", "", 1).isdecimal():
            return float(asked) * seconds
    if until := email.utils.parsedate_tz(asked):
        return email.utils.mktime_tz(until) - time.time()
    delay = re.search(r"retry_?Delay\W+(\d+(?:\.\d+)?)s", body, re.IGNORECASE)
    return float(delay[1]) if delay else None


def _causes(error: BaseException) -> Iterator[BaseException]:
    waiting, seen = [error], set()
    while waiting:
        if id(cause := waiting.pop()) not in seen:
            seen.add(id(cause))
            yield cause
            waiting += cause.exceptions if isinstance(cause, BaseExceptionGroup) else ()
            waiting += filter(None, [cause.__cause__ or cause.__context__])


def _status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    found = [getattr(holder, name, None) for holder in (error, response) for name in ("status_code", "status", "code")]
    if isinstance(response, dict):
        found.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    return next((int(code) for code in found if isinstance(code, int) and 400 <= code < 600), None)


def _is_unreachable(error: BaseException) -> bool:
    """A timeout counts only when a client library raises it. Python's own is the trial's time limit."""
    return any(
        "Connect" in kind.__name__
        or ("Timeout" in kind.__name__ and kind.__module__.partition(".")[0] not in sys.stdlib_module_names)
        for kind in type(error).__mro__
    )
