"""Keeping users' text as text in a file that a spreadsheet may open."""

import re
from typing import TypeVar

Value = TypeVar("Value")


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run it. A signed number is only a number."""
    return text.startswith(("=", "+", "-", "@", "\t", "\r")) and not re.fullmatch(r"[+-][\d.]+", text)


def as_cell(value: Value) -> Value | str:
    return f"'{value}" if isinstance(value, str) and is_formula(value) else value
