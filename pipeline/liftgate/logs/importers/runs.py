"""What the importers share."""

import json
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any


@dataclass(frozen=True)
class Importing:
    """What the user asked for, and a count of what could not be used."""

    experiment: str | None = None
    arm: str | None = None
    texts: bool = False
    """Whether what was said in a live turn is wanted."""
    passed_over: Counter[str] = field(default_factory=Counter)
    """By a phrase in the plural, such as "cancelled samples"."""


def passed_over_sentences(counts: Counter[str]) -> list[str]:
    return [f"Passed over {what}: {count:,}." for what, count in sorted(counts.items())]


@dataclass
class Invocation:
    """One run of the agent and its rows, by log. Its id is the same whenever it is imported."""

    id: str
    rows: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    def add(self, log: str, /, **columns: Any) -> None:
        own = self.rows.setdefault(log, [])
        numbered = {"call_id": str(len(own))} if log.endswith("_calls") else {}
        own.append({"invocation_id": self.id} | numbered | columns)


def instant(text: str) -> datetime:
    parsed = datetime.fromisoformat(str(text).removesuffix(" UTC"))
    return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def as_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
