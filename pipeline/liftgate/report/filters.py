"""The menus by which a reader narrows a list. templates/filters.js does the hiding."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

Facets = list[tuple[str, str]]
"""What an item can be found by: the name of a menu, and a value in it."""


@dataclass(frozen=True)
class Filter:
    name: str
    options: list[tuple[str, str]]
    """Each one's key, and its label."""


def facet_keys(facets: Facets) -> str:
    return json.dumps([_key(*facet) for facet in facets])


def _key(name: str, value: str) -> str:
    return f"{name}={value.casefold()}"


def filters(items: Sequence[Facets]) -> list[Filter]:
    """A menu that would hide nothing is left out."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    spellings: dict[str, str] = {}
    for facets in items:
        for name, value in facets:
            counts[name][spellings.setdefault(_key(name, value), value)] += 1
    return [
        Filter(name, [(_key(name, value), f"{value} ({count:,})") for value, count in own.items()])
        for name, own in counts.items()
        if min(own.values()) < len(items)
    ]
