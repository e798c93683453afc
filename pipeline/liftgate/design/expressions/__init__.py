"""SQL expressions over one row, which users write in DuckDB's dialect and which give one result on both engines."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic_core import CoreSchema, core_schema

from liftgate.design.expressions.terms import Dialect, Kind, Resolve

if TYPE_CHECKING:
    from liftgate.design.expressions.translation import Translation

__all__ = ["Dialect", "Expression", "Kind", "Resolve", "no_such_column"]

MAX_LENGTH = 5_000


class Expression(str):
    """The text of an expression. Making one from text that is not allowed raises a ValueError that says the fix."""

    def __new__(cls, text: str) -> Self:
        _surveyed(str(text))
        return super().__new__(cls, text)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema(max_length=MAX_LENGTH))

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that it reads, sorted and in lower case. A nested field is dotted, as in `properties.amount`."""
        return tuple(sorted(_surveyed(self).columns))

    def literals_of(self, column: str) -> tuple[str, ...]:
        """The texts that the column is tested for being equal or unequal to, as they were typed."""
        return tuple(dict.fromkeys(text for name, text in _surveyed(self).compared if name == column))

    def kind(self, resolve: Resolve) -> Kind:
        """Of the value that it gives, before `sql` turns that into the wanted one."""
        return _translation(self, resolve, "duckdb").root.kind

    def sql(self, resolve: Resolve, dialect: Dialect, wanted: Literal["boolean", "number", "text"]) -> str:
        """`resolve` gives the SQL and the kind of a column. A number is a finite double or null. Jinja leaves it be."""
        return f"({_translation(self, resolve, dialect).result(wanted)})"

    def readable_sql(self, resolve: Resolve, dialect: Dialect) -> list[str]:
        """For each of a condition's `columns`, whether the row has a value there that the condition can read."""
        translation = _translation(self, resolve, dialect)
        translation.result("boolean")
        readings = (dict.fromkeys(translation.terms.readings[name] or resolve(name)[:1]) for name in self.columns)
        return [" or ".join(f"({sql}) is not null" for sql in of_column) for of_column in readings]

    def numbers(self, resolve: Resolve, *, is_number: bool = False) -> list[str]:
        """Return the columns of text that it reads as numbers. `is_number` says that its own value is read as one."""
        translation = _translation(self, resolve, "duckdb")
        if is_number:
            translation.result("number")
        return [name for name in self.columns if name in translation.terms.numbers]


def no_such_column(name: str, log: str, known: Iterable[str]) -> str:
    """What to say after the place, about a column that no file has."""
    names = {column.lower(): column for column in sorted(known)}
    if close := get_close_matches(name.lower(), names, n=1, cutoff=0.5):
        return f"no file of {log} has the column {name}. The nearest name is {names[close[0]]}."
    return f"no file of {log} has the column {name}. The columns are: {', '.join(names.values())[:300]}."


def _translation(text: str, resolve: Resolve, dialect: Dialect) -> "Translation":
    # Imported late, so that a service whose project has no expression does not wait for sqlglot.
    from liftgate.design.expressions.translation import Translation

    return Translation(text, resolve, dialect)


@cache
def _surveyed(text: str) -> "Translation":
    """Translating is the check: what has no translation is refused."""
    return _translation(text, lambda name: ("c", "timestamp" if name == "ts" else "untyped"), "spark")
