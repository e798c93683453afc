"""Whether a request may be copied. When in doubt, it may not."""

import re
import unicodedata
import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

from liftgate.design.shadow import ShadowDesign
from liftgate.logs.values import as_id, plain

FLAGS = {"true": True, "1": True, "false": False, "0": False}
FLAG_WORDS = FLAGS | dict.fromkeys(("yes", "y", "t", "on"), True) | dict.fromkeys(("no", "n", "f", "off"), False)
LONGEST_LIST_AS_TEXT = 1000
LISTS = (list, tuple, set, frozenset)


class Incomparable(Exception):
    """Its argument is the design's name for the field."""


def is_eligible(design: ShadowDesign, request: Mapping[str, Any]) -> bool:
    """`eligible` is read narrowly and `ineligible` widely, so that either mistake leaves a request out."""
    for name, listed in design.eligible.items():
        values = _scalars(name, list(_at(request, name)) or [None])
        if not any(_equals(value, wanted, FLAGS) for value in values for wanted in listed):
            return False
    return not any(_excludes(request, name, listed) for name, listed in design.ineligible.items())


def _excludes(request: Mapping[str, Any], name: str, listed: Sequence[str]) -> bool:
    values = _scalars(name, [*_at(request, name), *_anywhere(request, _letters(name))] or [None])
    parts = [part for value in values for part in _parts(value)]
    barred = [str(_visible(word)) for word in listed]
    if any(_equals(_visible(value), word, FLAG_WORDS) for value in (*values, *parts) for word in barred):
        return True
    # Nothing says whether `opted_out: 2`, or a date, is true.
    is_flag = all(_folded(word) in ("true", "false") for word in listed)
    if is_flag and any(_folded(_visible(value)) not in (*FLAG_WORDS, "", "none", "null") for value in values):
        raise Incomparable(name)
    return False


def _at(value: object, path: str) -> Iterator[object]:
    """The values of a field, in which `user.tags` names one inside another."""
    if isinstance(value, Mapping):
        outer, _, inner = path.partition(".")
        if path in value:
            yield value[path]
        elif inner and outer in value:
            yield from _at(value[outer], inner)
    elif isinstance(value, LISTS):
        for item in value:
            yield from _at(item, path)
    elif value is not None:
        # Something that cannot be looked into stands where the field should be.
        yield object()


def _anywhere(value: object, key: str, paths: Sequence[str] = ()) -> Iterator[object]:
    """The field at any depth and in any spelling: `user.opted_out` is also `userOptedOut`.

    `paths` lead here from each outer level.
    """
    if isinstance(value, Mapping):
        for name, item in value.items():
            longer = paths
            for part in str(name).split("."):
                longer = [path + _letters(part) for path in (*longer, "")]
            if key in longer:
                yield item
            else:
                yield from _anywhere(item, key, [path for path in longer if key.startswith(path)])
    elif isinstance(value, LISTS):
        for item in value:
            if isinstance(item, (Mapping, *LISTS)):
                yield from _anywhere(item, key, paths)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _visible(value: object) -> object:
    """Text as it looks: without zero-width and other format characters, and with wide letters as plain ones."""
    if not isinstance(value, str) or value.isascii():
        return value
    return "".join(char for char in unicodedata.normalize("NFKC", value) if unicodedata.category(char) != "Cf")


def _scalars(name: str, value: object) -> list[object]:
    if isinstance(value := plain(value), LISTS):
        return [scalar for item in value for scalar in _scalars(name, item)]
    if value is None or isinstance(value, str | int | float | Decimal | date | uuid.UUID):
        return [value]
    raise Incomparable(name)


def _parts(value: object) -> list[str]:
    """Of a list that was written as text, such as `minor,vip` or `["minor"]`."""
    return re.split(r"""[,;|\[\]{}"']""", value) if isinstance(value, str) and len(value) < LONGEST_LIST_AS_TEXT else []


def _folded(value: object) -> str:
    return "none" if value is None else (as_id(value) or "").casefold()


def _equals(value: object, listed: str, flags: Mapping[str, bool]) -> bool:
    ours, theirs = _folded(value), _folded(listed)
    return flags.get(ours, ours) == flags.get(theirs, theirs)
