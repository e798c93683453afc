"""The kinds of value in an expression, and how each engine turns one into another. What does not fit gives null."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from liftgate.design.fields import fold
from liftgate.sql import model_literal

Dialect = Literal["duckdb", "spark"]
Kind = Literal["text", "name", "untyped", "number", "boolean", "timestamp", "interval", "null"]
"""A name is text in lower case. What is untyped is stored as text, whatever its file had. An interval is in seconds."""
Resolve = Callable[[str], tuple[str, Kind]]

# Where kinds meet, the first of these that is present wins.
PRECEDENCE: tuple[Kind, ...] = ("timestamp", "interval", "number", "boolean", "name", "text", "untyped", "null")
TEXTS = ("text", "name", "untyped")
NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
# 1,012.75 and 1,012,000 have one reading. 1,012 has two, and needs `decimal_separator`.
GROUPED_NUMBER = "^[-+]?[1-9][0-9]{0,2}(,[0-9]{3}[.][0-9]+|(,[0-9]{3}){2,5}([.][0-9]+)?)$"
AMBIGUOUS_NUMBER = "^[-+]?[0-9]+([. ][0-9]{3})*,[0-9]+$"
DAY = "^[0-9]{4}-[0-9]{2}-[0-9]{2}"


@dataclass(frozen=True)
class Term:
    sql: str
    """Safe as the operand of any operator."""
    kind: Kind
    literal: str | None = None
    column: str | None = None


def common_kind(terms: Sequence[Term]) -> Kind:
    return min((term.kind for term in terms), key=PRECEDENCE.index)


def finite(number: str) -> str:
    # Both engines put NaN above every number.
    return f"(case when abs({number}) < 1e50 then {number} end)"


class Terms:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.string = self.either("varchar", "string")
        self.readings: dict[str, list[str]] = defaultdict(list)
        """By column, its SQL as each kind of value that it was wanted as."""
        self.numbers: set[str] = set()
        """The columns of text that were wanted as numbers."""

    def either(self, duckdb: str, spark: str) -> str:
        return spark if self.dialect == "spark" else duckdb

    def text(self, text: str) -> Term:
        return Term(model_literal(text, self.dialect), "text", literal=text)

    def item_at(self, items: str, position: int) -> str:
        """Count from 1. An item past the end is null."""
        return self.either(f"{items}[{position}]", f"try_element_at({items}, {position})")

    def field(self, json: str, key: str) -> str:
        """Return the text of a JSON object's field. What is no object has none."""
        pointer = "/" + key.replace("~", "~0").replace("/", "~1")
        return self.either(
            f"try(json_extract_string({json}, {self.text(pointer).sql}))",
            f"try_element_at(from_json({json}, 'map<string, string>'), {self.text(key).sql})",
        )

    def micros(self, timestamp: str) -> str:
        return f"{self.either('epoch_us', 'unix_micros')}({timestamp})"

    def from_seconds(self, seconds: str) -> str:
        return self.from_micros(f"round({seconds} * 1e6)")

    def from_micros(self, micros: str) -> str:
        whole = f"case when abs({micros}) < 1e17 then try_cast({micros} as bigint) end"
        return f"{self.either('make_timestamp', 'timestamp_micros')}({whole})"

    def lower(self, text: str) -> str:
        # Letter by letter, as names are folded.
        return self.either(f"lower({text})", f"lower(translate({text}, '\u03a3\u0130', '\u03c3i'))")

    def matches(self, text: str, pattern: str) -> str:
        """Whether a part of the text matches a pattern that is in the engine's own syntax."""
        return f"{self.either('regexp_matches', 'regexp_like')}({text}, {self.text(pattern).sql})"

    def convert(self, term: Term, kind: Kind) -> str:
        sql = self._converted(term, kind)
        if term.column:
            self.readings[term.column].append(sql)
            if kind == "number" and term.kind in TEXTS:
                self.numbers.add(term.column)
        return sql

    def _converted(self, term: Term, kind: Kind) -> str:
        if term.kind == kind:
            return term.sql
        if term.kind == "null":
            types = {"number": "double", "interval": "double", "boolean": "boolean", "timestamp": "timestamp"}
            return f"cast(null as {types.get(kind, self.string)})"
        match kind:
            case "number" | "interval":
                return self._number(term)
            case "boolean":
                return self._boolean(term)
            case "timestamp":
                return self._timestamp(term)
            case "name":
                return self.lower(self._text(term)) if term.literal is None else self.text(fold(term.literal)).sql
        return self._text(term)

    def _number(self, term: Term) -> str:
        if term.kind == "timestamp":
            return f"({self.micros(term.sql)} / 1e6)"
        if term.kind == "boolean":
            return f"cast({term.sql} as double)"
        if term.kind not in TEXTS:
            return term.sql
        number = f"try_cast({term.sql} as double)"
        # Java takes 30d and 0x1p3 for numbers, and DuckDB takes 1_000 for one.
        is_plain = self.either(f"not contains({term.sql}, '_')", f"not {self.matches(term.sql, '[dDfFxX]')}")
        is_grouped = f"contains({term.sql}, ',') and {self.matches(term.sql, GROUPED_NUMBER)}"
        return (
            f"(case when abs({number}) < 1e50 and {is_plain} then {number} "
            f"when {is_grouped} then try_cast(replace({term.sql}, ',', '') as double) "
            f"when lower({term.sql}) = 'true' then 1e0 when lower({term.sql}) = 'false' then 0e0 end)"
        )

    def _boolean(self, term: Term) -> str:
        number = f"({self._number(term)} <> 0)"
        if term.kind not in TEXTS:
            return number
        return (
            f"(case when lower({term.sql}) in ('true', 't', 'yes', 'y') then true "
            f"when lower({term.sql}) in ('false', 'f', 'no', 'n') then false else {number} end)"
        )

    def _timestamp(self, term: Term) -> str:
        if term.kind not in TEXTS:
            return self.from_seconds(self._number(term))
        if term.literal is not None:
            return self.from_micros(str(_instant_us(term.literal)))
        # Through timestamptz, because a plain cast drops the offset.
        read = self.either(
            f"make_timestamp(epoch_us(try_cast({term.sql} as timestamptz)))", f"try_cast({term.sql} as timestamp)"
        )
        return f"(case when {self.matches(term.sql, DAY)} then {read} end)"

    def _text(self, term: Term) -> str:
        if term.kind in TEXTS:
            return term.sql
        if term.kind in ("boolean", "timestamp"):
            return f"cast({term.sql} as {self.string})"
        # The engines print a double differently, and a decimal alike.
        digits = f"cast(try_cast({term.sql} as decimal(38, 9)) as {self.string})"
        return (
            f"(case when {term.sql} % 1 = 0 then cast(try_cast({term.sql} as bigint) as {self.string}) "
            f"else regexp_replace({digits}, '[.]?0+$', '') end)"
        )


def is_number(text: str | None) -> bool:
    return text is not None and re.fullmatch(NUMBER, text) is not None


def _instant_us(text: str) -> int:
    try:
        instant = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError(f"'{text}' is not a time. Write one such as '2026-03-02' or '2026-03-02 09:00'.") from None
    return round((instant if instant.tzinfo else instant.replace(tzinfo=UTC)).timestamp() * 1e6)
