"""Spans by their parents."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from liftgate.design.log_columns import column_key
from liftgate.logs.importers.spans import OWN, Span, is_column


def first_of(spans: Iterable[Span], *keys: str) -> Any:
    return next((found for span in spans if (found := span.get(*keys)) is not None), None)


class Tree:
    def __init__(self, spans: list[Span]) -> None:
        self.spans, self.by_id = spans, {span.id: span for span in spans}

    @property
    def roots(self) -> list[Span]:
        return [span for span in self.spans if span.parent not in self.by_id]

    def above(self, span: Span) -> Iterator[Span]:
        """Nearest first. It ends even if the parents form a circle."""
        for _ in self.spans:
            if not (outer := self.by_id.get(span.parent or "")):
                return
            yield (span := outer)

    def outermost(self, span: Span, *keys: str) -> str | None:
        """An attribute of the span or of those above it. The ids of an agent that a tool runs do not count."""
        for outer in [span, *self.above(span)][::-1]:
            if (found := outer.get(*keys)) is not None or outer.is_tool:
                return None if found is None else str(found)
        return None

    def asked_for(self, call: list[Span], keys: Collection[str]) -> dict[str, Any]:
        """Return the attributes with these keys as columns, from a call's spans or else from the nearest above."""
        nearest_last = [*call, *self.above(call[0])][::-1] if keys else []
        return {
            name: value
            for span in nearest_last
            for key, value in span.attributes.items()
            if is_column(key) and column_key(name := key.removeprefix(OWN)) in keys
        }
