"""Spans by their parents."""

from collections.abc import Iterable, Iterator
from typing import Any

from liftgate.logs.importers.spans import Span


def first_of(spans: Iterable[Span], *keys: str) -> Any:
    return next((found for span in spans if (found := span.get(*keys)) is not None), None)


class Tree:
    def __init__(self, spans: list[Span]) -> None:
        self.spans, self.by_id = spans, {span.id: span for span in spans}

    def above(self, span: Span) -> Iterator[Span]:
        """Nearest first. It ends even if the parents form a circle."""
        for _ in self.spans:
            if not (outer := self.by_id.get(span.parent or "")):
                return
            yield (span := outer)

    def outermost(self, span: Span, *keys: str) -> str | None:
        """An attribute of the span or of those above it. The ids of an agent that a tool runs do not count."""
        for one in [span, *self.above(span)][::-1]:
            if (found := one.get(*keys)) is not None or one.is_tool:
                return None if found is None else str(found)
        return None
