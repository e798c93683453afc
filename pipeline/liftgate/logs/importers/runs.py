"""What the importers share."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Names:
    """What the user asked for in place of the file's own."""

    experiment: str | None = None
    arm: str | None = None


@dataclass
class Invocation:
    """One run of the agent and its rows, by log. Its id is the same whenever it is imported."""

    id: str
    rows: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    def add(self, log: str, **columns: Any) -> None:
        own = self.rows.setdefault(log, [])
        numbered = {"call_id": str(len(own))} if log.endswith("_calls") else {}
        own.append({"invocation_id": self.id} | numbered | columns)


def instant(text: str) -> datetime:
    parsed = datetime.fromisoformat(str(text).removesuffix(" UTC"))
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def json_documents(path: Path) -> Iterator[Any]:
    """One document, one a line, or a list of them."""
    text, decoder, at = path.read_text("utf-8-sig"), json.JSONDecoder(), 0
    while found := re.compile(r"\S").search(text, at):
        document, at = decoder.raw_decode(text, found.start())
        yield from document if isinstance(document, list) else [document]


def as_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
