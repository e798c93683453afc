"""Reading a Python value as the same value in a log's file is read. A test holds this to the warehouse's SQL."""

import re
from decimal import Decimal
from enum import Enum

SPACES = " \t\r\n\u00a0"
WHOLE_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)\.0")


def as_id(value: object) -> str | None:
    """42.0 is 42, because data frames turn ids with gaps into floats."""
    value = value.value if isinstance(value, Enum) else value
    if value is None or value != value:
        return None
    if isinstance(value, float | Decimal) and value % 1 == 0:
        return str(int(value))
    text = str(value).strip(SPACES)
    return text[:-2] if WHOLE_FLOAT.fullmatch(text) else text or None
