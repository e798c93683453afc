"""What the importers share."""

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from liftgate.errors import LiftgateError
from liftgate.logs.marks import NOT_KEPT

Redact = Callable[[object, object], str]
"""It takes text or JSON data, and the id of its user, and returns the text without what is private."""
NO_TIME = datetime.fromtimestamp(0, UTC)
"""It stands for a time that is missing or cannot be read. A run finds a row with this time unusable."""
UNREADABLE = "records that cannot be read"
ODD_VALUES = (TypeError, AttributeError, ValueError, OverflowError, RecursionError)
"""These are raised by a value of the wrong kind."""
PROVIDERS_FAULT = re.compile(
    r"(api error|error code|status[_ ]?(code)?|http)\W{0,4}(40[1289]|429|5\d\d)\b|rate.?limit|too many requests"
    r"|overloaded|insufficient_quota|APIConnectionError|APITimeoutError|InternalServerError"
    r"|ECONN(REFUSED|RESET)|ETIMEDOUT|fetch failed",
    re.IGNORECASE,
)
UNANSWERED = "runs that their provider refused or did not answer, whose cases must be run again"


@dataclass(frozen=True)
class Importing:
    """What the user asked for, and a count of what could not be used."""

    experiment: str | None = None
    arm: str | None = None
    texts: bool = False
    """Whether what was said in a live turn is wanted."""
    passed_over: Counter[str] = field(default_factory=Counter)
    """By a phrase in the plural, such as "cancelled samples"."""
    attributes: frozenset[str] = frozenset()
    """The keys of the further attributes of spans that the project reads."""


def is_providers_fault(error: str) -> bool:
    """Liftgate's own runner stores no trial for these, because they say nothing about the agent."""
    return PROVIDERS_FAULT.search(error) is not None


def passed_over_sentences(counts: Counter[str]) -> list[str]:
    return [f"Passed over {what}: {count:,}." for what, count in sorted(counts.items())]


@dataclass
class Invocation:
    """One run of the agent and its rows, by log. Its id is the same whenever it is imported."""

    id: str
    rows: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    def add(self, log: str, /, **columns: Any) -> None:
        rows = self.rows.setdefault(log, [])
        numbered = {"call_id": str(len(rows))} if log.endswith("_calls") else {}
        rows.append({"invocation_id": self.id} | numbered | columns)


def instant(text: str) -> datetime:
    parsed = datetime.fromisoformat(str(text).removesuffix(" UTC"))
    return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def instant_or_no_time(text: str) -> datetime:
    with suppress(ValueError, OverflowError):
        return instant(text)
    return NO_TIME


def number_or_given(value: Any) -> object:
    """What is no number stays as it is, and makes its row unusable."""
    with suppress(*ODD_VALUES):
        return float(value)
    return value


def input_with_cache(given: int, cache: int, output: int, reasoning: int, total: int | None) -> int:
    """Anthropic and Bedrock count the cache apart from the input. The total shows that, or a part above its whole."""
    is_apart = cache > given or total in (given + cache + output, given + cache + output + reasoning)
    return given + cache if is_apart else given


def redacted_arguments(arguments: object, user: object, redact: Redact) -> str:
    """JSON stays JSON, so that a design can still read its fields. It keeps its layout where it can."""
    if arguments == NOT_KEPT:
        return NOT_KEPT
    redacted = redact(text := as_text(arguments) or "", user)
    try:
        json.loads(redacted)
    except (ValueError, RecursionError):
        with suppress(ValueError, RecursionError, LiftgateError):
            return redact(json.loads(text), user)
    return redacted


def as_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
