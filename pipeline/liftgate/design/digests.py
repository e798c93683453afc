"""Short names for content."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass

from pydantic import BaseModel


def digest(*parts: object) -> str:
    """Name JSON values, whatever the order of their keys. Users have stored these names, so they must never change."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def inputs_digest(*parts: object) -> str:
    """Name the inputs of a step, to tell whether it is stale. The name is the same in every process.

    The order of a mapping counts, because a design's arms, metrics and contracts are known by their positions.
    """
    return digest(_canonical(parts))


def _canonical(value: object) -> object:
    """Return the value as JSON lists and scalars."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(_canonical, value), key=json.dumps)
    if isinstance(value, Mapping):
        return [_canonical(pair) for pair in value.items()]
    if isinstance(value, BaseModel):
        names = list(type(value).model_fields)
    elif is_dataclass(value):
        names = [field.name for field in fields(value) if field.repr]
    else:
        return repr(value)
    return [type(value).__name__, *(_canonical(getattr(value, name)) for name in names)]
