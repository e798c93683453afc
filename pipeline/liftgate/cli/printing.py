"""A command's result, as words or as JSON."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, is_dataclass
from datetime import date

from liftgate.report.terminal import console, plain


def _in_iso(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)


def print_json(result: object, spell: Callable[[object], str] = _in_iso) -> None:
    """`spell` writes what JSON has no type for."""
    print(json.dumps(_plain(result), indent=2, default=spell))


def _plain(value: object) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        return _plain(asdict(value))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    # JSON has no NaN or infinity, which DuckDB gives for a division by 0.
    return None if isinstance(value, float) and not math.isfinite(value) else value


def say(message: str, as_json: bool, **fields: object) -> None:
    """Print what a command did. As JSON, `fields` give a program what the message says."""
    if as_json:
        print_json({"message": message} | fields)
    else:
        console().print(plain(message), soft_wrap=True)


def note(message: str) -> None:
    """Print on standard error, so that a command's JSON stays valid."""
    console(stderr=True).print(plain(message))
