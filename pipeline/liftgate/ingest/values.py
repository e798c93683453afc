"""SQL that reads a value of any source type as text, a number or an instant. What cannot be read gives null."""

import re
from datetime import UTC, datetime

from liftgate.design.fields import FIRST_YEAR, LAST_YEAR
from liftgate.design.log_columns import Kind
from liftgate.design.settings import LogSettings
from liftgate.ingest.readers import Column
from liftgate.logs.ids import UUID_PATTERN
from liftgate.sql import literal

FIRST_US, LAST_US = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) * 10**6 for year in (FIRST_YEAR, LAST_YEAR + 1))
SPACES = " \t\r\n\u00a0"
WHOLE_FLOAT = r"-?(0|[1-9][0-9]*)\.0"
# The words of a time that are no abbreviation of a zone.
TIME_WORDS = (
    r"(?i)[a-z]+/[a-z_/-]+|utc|gmt|[ap]m\b"
    r"|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*"
)


def _is_fractional(type_: str) -> bool:
    return type_.startswith(("FLOAT", "DOUBLE", "DECIMAL"))


def _is_number(type_: str) -> bool:
    return _is_fractional(type_) or type_.endswith(("INT", "INTEGER"))


def _is_time(type_: str) -> bool:
    return type_.startswith(("TIMESTAMP", "DATE")) and not type_.endswith("]")


def is_nested(type_: str) -> bool:
    return type_.endswith("]") or type_.startswith(("STRUCT", "MAP", "UNION", "VARIANT"))


def layered(relation: str, *layers: list[str]) -> str:
    """Each step names its value many times, so one nested expression would be slow to plan."""
    for layer in filter(None, layers):
        relation = f"(select *, {', '.join(layer)} from {relation})"
    return relation


def is_native(kind: Kind, type_: str) -> bool:
    """Whether a source type needs no parsing to be read as this kind."""
    return _is_time(type_) if kind == "time" else kind in ("number", "count") and _is_number(type_)


def as_text(value: str, type_: str) -> str:
    """Trimmed. 42.0 is 42, because data frames turn ids with gaps into floats."""
    if _is_fractional(type_):
        whole = f"try_cast({value} as hugeint)"
        return f"case when {value} = {whole} then {whole}::varchar when not isnan({value}) then {value}::varchar end"
    if _is_time(type_):
        return f"try(make_timestamp({_epoch_us(value, type_)})::varchar)"
    if type_ == "BLOB":
        return f"coalesce(try(decode({value})), hex({value}))"
    if type_ != "VARCHAR":
        return f"{value}::varchar"
    # Few values need trimming, and looking costs far less.
    is_bare = f"ascii({value}) between 33 and 127 and ascii(({value})[-1]) between 33 and 127"
    return f"case when {is_bare} then {value} else trim({value}, '{SPACES}') end"


def is_id_like(type_: str) -> bool:
    return not (is_nested(type_) or _is_time(type_) or type_ in ("BOOLEAN", "BLOB"))


def as_whole_text(column: Column) -> str:
    """A list or a struct becomes JSON, as it is in the other formats."""
    return f"to_json({column.sql})::varchar" if is_nested(column.type) else as_text(column.sql, column.type)


def as_further(column: Column, settings: LogSettings) -> str:
    """The text in which a further column is stored. A cast reads a number from it."""
    text = without_nulls(as_whole_text(column), settings)
    return with_decimal_point(text, settings, may_be_number=column.may_be_number)


def as_id(text: str) -> str:
    """Data frames also write such floats into text files."""
    is_float = f"suffix({text}, '.0') and regexp_full_match({text}, '{WHOLE_FLOAT}')"
    return f"case when {is_float} then left({text}, length({text}) - 2) else {text} end"


def usual_spelling(id_: str) -> str:
    """The one spelling by which ids are compared. For a UUID it is lower case with hyphens."""
    # A cast is the quickest test of 32 digits. Other lengths need the pattern, and nearly every id is spared it.
    may_differ = f"strlen({id_}) in (38, 45) or (strlen({id_}) = 36 and {id_} != lower({id_}))"
    is_other_uuid = f"case when {may_differ} then regexp_full_match({id_}, '{UUID_PATTERN}') end"
    uuid = f"try_cast(replace(lower({id_}), 'urn:uuid:', '') as uuid)::varchar"
    digits = f"coalesce(try_cast({id_} as uuid)::varchar, {as_id(id_)})"
    return f"case when strlen({id_}) = 32 then {digits} when {is_other_uuid} then {uuid} else {as_id(id_)} end"


def as_uuid(id_: str) -> str:
    """Return SQL for an id as a UUID, in any of its spellings, or null if it is none."""
    bare = f"case when strlen({id_}) = 45 then replace(lower({id_}), 'urn:uuid:', '') else {id_} end"
    return f"case when strlen({id_}) in (32, 36, 38, 45) then try_cast({bare} as uuid) end"


def without_nulls(text: str, settings: LogSettings) -> str:
    spellings = ", ".join(literal(spelling) for spelling in ("", *settings.null_values))
    return f"case when {text} not in ({spellings}) then {text} end"


def without_null_numbers(number: str, settings: LogSettings) -> str:
    spellings = [spelling for spelling in settings.null_values if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", spelling)]
    return f"case when {number} not in ({', '.join(spellings)}) then {number} end" if spellings else number


def as_number(value: str, type_: str, settings: LogSettings, *, may_be_number: bool) -> str:
    if _is_number(type_):
        return without_null_numbers(f"{value}::double", settings)
    flag = f"case lower({value}) when 'true' then 1 when 'false' then 0 end"
    return f"coalesce(try_cast({with_decimal_point(value, settings, may_be_number=may_be_number)} as double), {flag})"


def with_decimal_point(text: str, settings: LogSettings, *, may_be_number: bool) -> str:
    """Rewrites 1.234,5 or 1,234.5, but only once the settings say which mark is which.

    Text that was a number in its file, as in JSON, has a decimal point whatever they say.
    """
    if (decimal := settings.decimal_separator) is None:
        return text
    marks = {".": ",' \u00a0", ",": ".' \u00a0"}[decimal]
    grouped = literal(rf"[-+]?(\d+|[1-9]\d{{0,2}}([{marks}]\d{{3}})+)(\{decimal}\d+)?([eE][-+]?\d+)?")
    plain = f"translate({text}, {literal(decimal + marks)}, '.')"
    unless_plain = f"and try_cast({text} as double) is null" if may_be_number else ""
    return f"case when regexp_full_match({text}, {grouped}) {unless_plain} then {plain} else {text} end"


def as_instant(value: str, type_: str, settings: LogSettings) -> str:
    """Microseconds since 1970. The caller drops what lies outside FIRST_US and LAST_US."""
    # A cast to timestamptz takes the connection's zone, and is slow.
    zoned = "" if settings.timezone == "UTC" else "::timestamptz"
    if _is_time(type_):
        instant = _epoch_us(value, type_)
        is_bare = zoned and "TIME ZONE" not in type_ and "TZ" not in type_
        return f"try(epoch_us(make_timestamp({instant}){zoned}))" if is_bare else instant
    # DuckDB takes neither 20260301T100000Z nor a space before an offset, after which Go also names the zone.
    extended = rf"regexp_replace({value}, '^(\d{{4}})(\d\d)(\d\d)T(\d\d):?(\d\d):?(\d\d)', '\1-\2-\3T\4:\5:\6')"
    closed_up = rf"regexp_replace({extended}, '(:\d\d(\.\d+)?) ([-+]\d\d:?\d\d)( [A-Z]{{2,5}})?$', '\1\3')"
    iso = f"coalesce({_from_iso(value)}, {_from_iso(closed_up)})"
    readings = [f"case when try_cast({value} as double) is null then {iso} else {_from_epoch(value)} end"]
    if format_ := settings.timestamp_format:
        read = f"epoch_us(try_strptime({value}, {literal(format_)}){zoned})"
        is_clear = f"not {abbreviates_zone(value, settings)}" if "%Z" in format_ else "true"
        readings.insert(0, f"case when {is_clear} then {read} end")
    return f"coalesce({', '.join(readings)})"


def abbreviates_zone(text: str, settings: LogSettings) -> str:
    """An abbreviation is ambiguous: DuckDB takes BST for Bangladesh."""
    if "%Z" in (settings.timestamp_format or ""):
        return f"regexp_matches(regexp_replace({text}, '{TIME_WORDS}', '', 'g'), '[A-Za-z]{{2}}')"
    return _ends_in_abbreviation(text)


def _ends_in_abbreviation(text: str) -> str:
    return f"(regexp_matches({text}, ' [A-Za-z]{{2,5}}$') and upper(right({text}, 4)) not in (' UTC', ' GMT'))"


def _from_iso(text: str) -> str:
    return f"case when not {_ends_in_abbreviation(text)} then epoch_us(try_cast({text} as timestamptz)) end"


def _epoch_us(value: str, type_: str) -> str:
    # Nanoseconds are cut, not rounded, so that no instant moves into the next day.
    return f"epoch_ns({value}) // 1000" if type_.endswith("_NS") else f"epoch_us({value})"


def _from_epoch(text: str) -> str:
    """Between the first and the last year, the size of an epoch number tells its unit."""
    number = f"try_cast({text} as decimal(28, 9))"
    steps = " ".join(
        f"when {number} < {LAST_US // unit_us} then floor({number} * {unit_us})" for unit_us in (10**6, 10**3, 1)
    )
    return f"try_cast(case when {number} < 0 then null {steps} else floor({number})::hugeint // 1000 end as bigint)"
