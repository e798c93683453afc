"""Reading a Python value as the same value in a log's file is read. A test holds this to the warehouse's SQL."""

import math
import re
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from difflib import get_close_matches
from enum import Enum
from functools import lru_cache
from typing import Any

from liftgate.design.fields import FIRST_YEAR, LAST_YEAR
from liftgate.design.log_columns import LOG_COLUMNS, column_key

SPACES = " \t\r\n\u00a0"
WHOLE_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)\.0")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LAST_SECOND = int(datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC).timestamp())
# What providers and tracing libraries call these columns.
OTHER_NAMES = {
    "input_tokens": ("prompt_tokens", "prompt_token_count", "tokens_in", "total_tokens", "tokens", "usage"),
    "output_tokens": ("completion_tokens", "candidates_token_count", "response_tokens", "tokens_out"),
    "cached_tokens": ("cache_read_input_tokens", "cached_input_tokens", "cached_content_token_count"),
    "cache_write_tokens": ("cache_creation_input_tokens", "cache_creation_tokens", "cache_write_input_tokens"),
    "model_version": ("model", "model_name", "model_id"),
    "cost_usd": ("cost", "total_cost", "usd"),
    "session_id": ("session", "conversation_id", "thread_id"),
    "ts": ("time", "timestamp"),
}


def plain(value: Any) -> Any:
    """An Enum's value, a NumPy scalar's Python value, and None for what data frames use for a gap."""
    if type(value) in (str, int):
        return value
    if isinstance(value, Enum):
        return plain(value.value)
    if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
        value = value.item()
    if isinstance(value, float | Decimal) and math.isnan(value):
        return None
    return None if type(value).__name__ in ("NAType", "NaTType") else value


def as_text(value: object) -> str | None:
    match value := plain(value):
        case None | str():
            return value
        case bool():
            return str(value).lower()
        case float() | Decimal() if math.isfinite(value) and value == int(value):
            return str(int(value))
        case bytes():
            try:
                return value.decode()
            except UnicodeDecodeError:
                return value.hex().upper()
    return str(value)


def encodable(value: object) -> str:
    """JSON, and so a model's reply, can have half of a surrogate pair, which UTF-8 cannot hold."""
    return str(value).encode(errors="replace").decode()


def as_id(value: object) -> str | None:
    """42.0 is 42, because data frames turn ids with gaps into floats."""
    text = (as_text(value) or "").strip(SPACES)
    return text[:-2] if WHOLE_FLOAT.fullmatch(text) else text or None


def as_number(value: object) -> float | None:
    """Raises ValueError for what is no number."""
    if not (text := (as_text(value) or "").strip(SPACES).lower()):
        return None
    number = float({"true": "1", "false": "0"}.get(text, text))
    return None if math.isnan(number) else number


def as_instant(value: object) -> datetime:
    """From a date, ISO text or an epoch number. A time without a zone is in UTC. Raises ValueError for the rest."""
    value = plain(value)
    if not isinstance(value, datetime):
        text = value.isoformat() if isinstance(value, date) else (as_text(value) or "").strip(SPACES)
        if re.fullmatch(r"[0-9]{1,19}(\.[0-9]*)?", text):
            value = _from_epoch(Decimal(text))
        else:
            value = datetime.fromisoformat(re.sub(r"(?i) (UTC|GMT)$|(?<= [-+]\d{4}) [A-Z]{2,5}$", "", text))
    instant: datetime = value if value.tzinfo else value.replace(tzinfo=UTC)
    if not FIRST_YEAR <= instant.year <= LAST_YEAR:
        raise ValueError(f"{instant} is not between {FIRST_YEAR} and {LAST_YEAR}")
    return instant.astimezone(UTC)


def _as_optional_instant(value: object) -> datetime | None:
    return None if plain(value) is None else as_instant(value)


def _from_epoch(number: Decimal) -> datetime:
    """Its size tells whether it is in seconds, milliseconds, microseconds or nanoseconds."""
    per_second = next((unit for unit in (1, 10**3, 10**6) if number < LAST_SECOND * unit), 10**9)
    return EPOCH + timedelta(microseconds=int(number * 10**6 / per_second))


def read_row(log: str, row: Mapping[str, object]) -> dict[str, Any]:
    """Under the log's own names and types. Raises ValueError, naming the column, for a value that cannot be read."""
    read: dict[str, Any] = {}
    for given, value in row.items():
        name, reader = _column(log, given)
        try:
            if read.get(name) is None:
                read[name] = reader(value)
        except Exception:
            raise ValueError(f"the {type(value).__name__} given as {given} in {log} cannot be read") from None
    return read


@lru_cache(1024)
def _column(log: str, given: str) -> tuple[str, Callable[[object], object]]:
    name = next((known for known in LOG_COLUMNS[log] if column_key(known) == column_key(given)), encodable(given))
    if (kind := LOG_COLUMNS[log].get(name)) == "time":
        return name, as_instant if name == "ts" else _as_optional_instant
    if kind in ("number", "count"):
        return name, as_number
    return name, as_id if kind and name.endswith("_id") else as_text


def _meant(log: str, given: str) -> str | None:
    known = {column_key(alias): name for name in LOG_COLUMNS[log] for alias in (name, *OTHER_NAMES.get(name, ()))}
    close = get_close_matches(column_key(given), known, n=1, cutoff=0.85)
    return known[close[0]] if close and given not in LOG_COLUMNS[log] else None


@lru_cache(1024)
def near_misses(log: str, names: frozenset[str]) -> list[tuple[str, str]]:
    """Each further column that looks meant as one of the log's own, with that one. A row that has both is fine."""
    present = {_column(log, name)[0] for name in names}
    return [(name, meant) for name in names if (meant := _meant(log, name)) and meant not in present]
