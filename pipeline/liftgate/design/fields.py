"""Value types that designs and settings share. YAML scalars reach them as text."""

import json
import re
from collections.abc import Collection
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    model_validator,
)

FIRST_YEAR, LAST_YEAR = 1980, 2199
MAX_WINDOW = timedelta(days=366)
UNITS = {"s": timedelta(seconds=1), "m": timedelta(minutes=1), "h": timedelta(hours=1), "d": timedelta(days=1)}


class KeyProblem(ValueError):
    """A validation error about a key below the model that found it."""

    def __init__(self, key: tuple[str | int, ...], message: str) -> None:
        super().__init__(message)
        self.key = key


class Unquoted(str):
    """A YAML scalar that had no quotes, and so may have been meant as a number."""


def choices(typed: str, known: list[str]) -> str:
    """The fix for a name that is not among the known ones."""
    if not known:
        return "There is none to choose from."
    close = get_close_matches(typed.lower(), known, n=1)
    return f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(known)}."


def fold(name: str) -> str:
    """The form in which arms, events and experiments are compared."""
    # Letter by letter, as SQL's lower() does: Python's own rules for final sigma and dotted I differ.
    return "".join(letter.lower()[0] for letter in name.strip())


def has_repeats(names: Collection[str]) -> bool:
    """Return whether two of the names are the same once they are folded."""
    return len(set(map(fold, names))) < len(names)


class Section(BaseModel):
    """A YAML mapping in which an empty value means the default, and an unknown key is a mistake."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known:
                raise KeyProblem((str(key),), f"unknown key. {choices(str(key), known)}")
        return {key: value for key, value in given.items() if value is not None}


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def parse_day(value: Any) -> date:
    try:
        day = date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("write a day as year-month-day, such as 2026-03-02.") from None
    if not FIRST_YEAR <= day.year <= LAST_YEAR:
        raise ValueError(f"use a day in the years {FIRST_YEAR} to {LAST_YEAR}.")
    return day


def parse_day_or_time(value: Any) -> date:
    """A datetime if it has a time of day."""
    if re.fullmatch(r"[\d-]*", str(value)):
        return parse_day(value)
    try:
        instant = datetime.fromisoformat(re.sub(" ?UTC$", "Z", str(value)))
    except ValueError:
        raise ValueError(
            "write a day as year-month-day, such as 2026-03-02, or a time such as 2026-03-02T18:00."
        ) from None
    parse_day(instant.date())
    return instant


def in_zone(given: date, zone: tzinfo = UTC) -> datetime:
    """A day stands for its start, and a time without an offset is in that zone."""
    instant = given if isinstance(given, datetime) else datetime.combine(given, time())
    return instant.astimezone(zone) if instant.tzinfo else instant.replace(tzinfo=zone)


def _instant(value: Any) -> datetime:
    return in_zone(parse_day_or_time(value))


def _number(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)? ?%", value):
        return float(value[:-1]) / 100
    return value


def _duration(value: Any) -> timedelta:
    if str(value).strip() == "0":
        return timedelta(0)
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhd])", str(value).strip().lower())
    if not match:
        raise ValueError("write seconds, minutes, hours or days, such as 30s, 15m, 72h or 3d.")
    if (duration := float(match[1]) * UNITS[match[2]]) > MAX_WINDOW:
        raise ValueError(f"use at most {MAX_WINDOW.days}d.")
    return duration


def _above_zero(window: timedelta) -> timedelta:
    if not window:
        raise ValueError(f"use a window above 0 and of at most {MAX_WINDOW.days}d.")
    return window


def duration_text(duration: timedelta) -> str:
    """As a design would write it."""
    letter = next((letter for letter, unit in reversed(UNITS.items()) if not duration % unit), "s")
    return f"{duration / UNITS[letter]:g}{letter}"


@cache
def _zones() -> dict[str, str]:
    # "localtime" is the machine's zone, on which no result may depend.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _zone(name: str) -> str:
    if name.lower() not in _zones():
        raise ValueError("use a name from the tz database, such as UTC or America/New_York.")
    return _zones()[name.lower()]


Text = Annotated[str, Field(min_length=1, max_length=200)]
Prose = Annotated[str, Field(max_length=5_000)]
FilledProse = Annotated[Prose, Field(min_length=1)]
ProseList = Annotated[tuple[Prose, ...], BeforeValidator(as_list)]
Names = Annotated[tuple[Text, ...], BeforeValidator(as_list)]
Day = Annotated[date, BeforeValidator(parse_day)]
DayOrTime = Annotated[date, PlainValidator(parse_day_or_time), PlainSerializer(str)]
Instant = Annotated[datetime, PlainValidator(_instant), PlainSerializer(str)]
Number = Annotated[float, BeforeValidator(_number)]
Duration = Annotated[timedelta, BeforeValidator(_duration)]
Window = Annotated[Duration, AfterValidator(_above_zero)]
Zone = Annotated[Text, AfterValidator(_zone)]


def with_json_types(value: Any) -> Any:
    """Return a value from YAML with the numbers and booleans that JSON would see in what was not quoted."""
    if isinstance(value, dict):
        return {str(key): with_json_types(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(with_json_types, value))
    if isinstance(value, Unquoted) and re.fullmatch(r"true|false|-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?", value):
        return json.loads(value)
    return value
