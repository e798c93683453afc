"""Marking what differs between two answers."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

WORDS, SENTENCES = r"\w+\s*|\W\s*", r"[^.!?\n]+[.!?\s]*|[.!?\s]+"
# Comparing takes the product of the two lengths.
MOST_STEPS = 250_000
LEAST_ALIKE = 0.3
Pieces = list[tuple[str, bool]]
"""A text in parts, and whether the other text lacks each."""
Pairs = Iterator[tuple[str, str]]
"""The parts of two texts, side by side."""


def marked(one: str, other: str) -> list[Pieces]:
    """Texts that have little in common get no marks, which would only cover them."""
    # Sentences first, so that only those that differ are compared word by word.
    pairs = [pair for sentences in _aligned(one, other, SENTENCES) for pair in _aligned(*sentences, WORDS)]
    alike = sum(len(ours) for ours, theirs in pairs if ours == theirs)
    if not alike or alike < LEAST_ALIKE * min(len(one), len(other)):
        return [[(one, False)], [(other, False)]]
    return [[(pair[side], pair[0] != pair[1]) for pair in pairs] for side in (0, 1)]


def marked_calls(one: list[str], other: list[str]) -> Pieces:
    """Mark the calls that the other trial lacks, makes less often, or makes in another order."""
    blocks = SequenceMatcher(None, one, other, autojunk=False).get_matching_blocks()
    shared = {at for block in blocks for at in range(block.a, block.a + block.size)}
    return [(call, at not in shared) for at, call in enumerate(one)]


def _aligned(one: str, other: str, pattern: str) -> Pairs:
    if one == other:
        yield one, other
        return
    ours, theirs = (re.findall(pattern, text) for text in (one, other))
    start = _shared(ours, theirs)
    end = _shared(ours[start:][::-1], theirs[start:][::-1])
    opening, ending = "".join(ours[:start]), "".join(ours[len(ours) - end :])
    ours, theirs = (own[start : len(own) - end] for own in (ours, theirs))
    yield opening, opening
    if len(ours) * len(theirs) > MOST_STEPS:
        yield "".join(ours), "".join(theirs)
    else:
        for _, first, last, their_first, their_last in SequenceMatcher(None, ours, theirs).get_opcodes():
            left, right = ours[first:last], theirs[their_first:their_last]
            is_one_for_one = pattern == SENTENCES and len(left) == len(right)
            yield from zip(left, right, strict=True) if is_one_for_one else [("".join(left), "".join(right))]
    yield ending, ending


def _shared(one: list[str], other: list[str]) -> int:
    """How many parts the two start with alike."""
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
