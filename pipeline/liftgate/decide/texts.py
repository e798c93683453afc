"""When two inputs or answers count as the same, for golden sets' relations and for recorded traffic's."""

import re


def words(text: str) -> str:
    """Without case, spacing and punctuation, but with each number whole."""
    found = re.findall(r"-?\d+(?:[.,]\d+)*|[^\W\d]+", text.casefold())
    return f" {' '.join(found)} "


def sentences(text: str) -> list[str]:
    return [part for part in re.split(r"(?<=[.!?])\s+|\n+", text.strip()) if part.strip()]


def in_any_order(text: str) -> str:
    """The same for texts that have the same sentences."""
    return "\n".join(sorted(own for own in map(words, sentences(text)) if own.strip()))


def despite_typos(text: str) -> str:
    """The same for texts whose words differ only in the order of the inner letters of long ones."""
    return re.sub(r"[^\W\d_]{5,}", lambda word: _inner_sorted(word[0]), words(text))


def _inner_sorted(word: str) -> str:
    return word[0] + "".join(sorted(word[1:-1])) + word[-1]
