"""The functions that an expression may call. Any other is refused, so none can read a file, the clock or chance."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from liftgate.design.expressions import patterns
from liftgate.design.expressions.terms import Kind, Term, Terms, common_kind

KINDS: dict[str, Kind] = {"n": "number", "t": "text", "b": "boolean", "d": "timestamp"}
SECONDS = {"millisecond": 0.001, "second": 1, "minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800}
TIME_CODES = {"Y": "yyyy", "y": "yy", "m": "MM", "d": "dd", "H": "HH", "I": "hh", "M": "mm", "S": "ss", "j": "DDD"}
TIME_CODES |= {"a": "EEE", "A": "EEEE", "b": "MMM", "B": "MMMM", "p": "a"}

Build = Callable[[Terms, list[Term]], Term]


@dataclass(frozen=True)
class Plain:
    """A function whose arguments have fixed kinds, each a letter of KINDS. An `i` is a whole number."""

    takes: str
    gives: str
    duckdb: str
    spark: str | None = None

    def __call__(self, terms: Terms, given: list[Term]) -> Term:
        # A search in an event, an arm or a status ignores case, as a comparison does.
        kinds: dict[str, Kind] = KINDS | ({"t": "name"} if given[0].kind == "name" and len(given) > 1 else {})
        arguments = [
            _whole(terms, term) if letter == "i" else terms.convert(term, kinds[letter])
            for letter, term in zip(self.takes, given, strict=True)
        ]
        sql = terms.either(self.duckdb, self.spark or self.duckdb).format(*arguments)
        return Term(f"cast({sql} as double)" if self.gives == "n" else f"({sql})", kinds[self.gives])


def _whole(terms: Terms, term: Term) -> str:
    return f"try_cast(round({terms.convert(term, 'number')}) as int)"


def literal_of(term: Term, what: str) -> str:
    if term.literal is None:
        raise ValueError(f"{what} cannot come from a column. Write it out, in single quotes.")
    return term.literal


def unit_of(text: str, known: list[str]) -> str:
    if (unit := text.lower().removesuffix("s")) not in known:
        raise ValueError(f"{text} is not a unit of time here. Use one of: {', '.join(known)}.")
    return unit


def _choice(name: str) -> Build:
    def build(terms: Terms, given: list[Term]) -> Term:
        kind = common_kind(given)
        if kind == "untyped" and name != "coalesce":
            kind = "number"
        arguments = [terms.convert(term, kind) for term in given]
        return Term(f"{name}({', '.join(arguments)})" if given[1:] else arguments[0], kind)

    return build


def _concat(terms: Terms, given: list[Term]) -> Term:
    """Unlike ||, it passes over a null."""
    return _joined(terms, [terms.text(""), *given])


def _joined(terms: Terms, given: list[Term]) -> Term:
    return Term(f"concat_ws({', '.join(terms.convert(term, 'text') for term in given)})", "text")


def _pattern(terms: Terms, text: Term, pattern: Term, options: list[Term], *, whole: bool = False) -> str:
    letters = set(literal_of(options[0], "a pattern's options") if options else "")
    if letters - set("gics"):
        raise ValueError("a pattern's options can be i, c, s and g. Remove the others.")
    flags = "".join(sorted(letters & set("is") | ({"i"} if text.kind == "name" else set())))
    return patterns.spelled(literal_of(pattern, "a pattern"), terms.dialect, flags=flags, whole=whole)


def _matches(*, whole: bool) -> Build:
    def build(terms: Terms, given: list[Term]) -> Term:
        pattern = _pattern(terms, given[0], given[1], given[2:], whole=whole)
        return Term(terms.matches(terms.convert(given[0], "text"), pattern), "boolean")

    return build


def _require_group(pattern: Term, group: str) -> None:
    if not group.isdecimal() or int(group) > min(9, patterns.group_count(pattern.literal or "")):
        raise ValueError(f"the pattern '{pattern.literal}' has no group {group}. Count its round brackets from 1.")


def _extract(terms: Terms, given: list[Term]) -> Term:
    pattern = terms.text(_pattern(terms, given[0], given[1], given[3:])).sql
    _require_group(given[1], group := literal_of(given[2], "a group's number") if given[2:] else "0")
    return Term(f"regexp_extract({terms.convert(given[0], 'text')}, {pattern}, {int(group)})", "text")


def _replace(terms: Terms, given: list[Term]) -> Term:
    pattern, new = _pattern(terms, given[0], given[1], given[3:]), literal_of(given[2], "a replacement")
    for group in re.findall(r"\\(.?)", new.replace("\\\\", "")):
        _require_group(given[1], group)
    everywhere = len(given) > 3 and "g" in (given[3].literal or "")
    if terms.dialect == "spark":
        # The backslash before a digit keeps Java from reading it as more of a group's number.
        new = re.sub(r"\\(\d)|\\\\|([$\d])", lambda m: f"${m[1]}" if m[1] else "\\" + (m[2] or "\\"), new)
        if not everywhere:
            # Spark replaces every match, so the first takes the rest of the text and puts it back.
            pattern, new = f"{pattern}((?s:.*))", f"{new}${patterns.group_count(given[1].literal or '') + 1}"
    option = terms.either(", 'g'" if everywhere else "", "")
    arguments = f"{terms.convert(given[0], 'text')}, {terms.text(pattern).sql}, {terms.text(new).sql}{option}"
    return Term(f"regexp_replace({arguments})", "text")


def _date_part(terms: Terms, given: list[Term]) -> Term:
    return TIME_PARTS[unit_of(literal_of(given[0], "a part of a time"), list(TIME_PARTS))](terms, given[1:])


def _date_trunc(terms: Terms, given: list[Term]) -> Term:
    unit = unit_of(literal_of(given[0], "a unit of time"), [*SECONDS, "month", "quarter", "year"])
    return Term(f"cast(date_trunc('{unit}', {terms.convert(given[1], 'timestamp')}) as timestamp)", "timestamp")


def _date_diff(terms: Terms, given: list[Term]) -> Term:
    """The boundaries between two times, as DuckDB counts them."""
    unit = unit_of(literal_of(given[0], "a unit of time"), [*SECONDS, "month", "year"])
    times = [terms.convert(term, "timestamp") for term in given[1:]]
    if unit == "week":
        days = _date_diff(terms, [terms.text("day"), *given[1:]])
        return TRUNC(terms, [Term(f"({days.sql} / 7)", "number")])
    start, end = (
        {"year": f"year({time})", "month": f"(12 * year({time}) + month({time}))"}.get(unit)
        or f"floor({terms.micros(time)} / {round(SECONDS[unit] * 1e6)}e0)"
        for time in times
    )
    return Term(f"cast({end} - {start} as double)", "number")


def _strftime(terms: Terms, given: list[Term]) -> Term:
    time, format_ = terms.convert(given[0], "timestamp"), literal_of(given[1], "a time's format")
    parts = []
    for piece in re.findall(r"%.?|[^%]+", format_) or [""]:
        if not piece.startswith("%"):
            parts.append(terms.text(piece).sql)
        elif code := TIME_CODES.get(piece[1:]):
            parts.append(terms.either(f"strftime({time}, '{piece}')", f"date_format({time}, '{code}')"))
        else:
            raise ValueError(f"strftime does not take {piece} here. Use: %{', %'.join(TIME_CODES)}.")
    return Term(f"({' || '.join(parts)})", "text")


TRUNC = Plain("n", "n", "trunc({0})", "{0} - {0} % 1")
DATE = Plain("d", "d", "cast(date_trunc('day', {0}) as timestamp)")
POWER = Plain("nn", "n", "case when abs(pow({0}, {1})) < 1e50 then pow({0}, {1}) end")
SHARED_TIME_PARTS = ("year", "quarter", "month", "day", "hour", "minute", "second", "dayofmonth", "dayofyear")
TIME_PARTS: dict[str, Build] = {
    **{part: Plain("d", "n", part + "({0})") for part in SHARED_TIME_PARTS},
    **dict.fromkeys(("dayofweek", "dow", "weekday"), Plain("d", "n", "dayofweek({0})", "dayofweek({0}) - 1")),
    **dict.fromkeys(("week", "weekofyear"), Plain("d", "n", "weekofyear({0})")),
    "isodow": Plain("d", "n", "isodow({0})", "weekday({0}) + 1"),
    "epoch": lambda terms, given: Term(_seconds(terms, given[0]), "number"),
}


def _seconds(terms: Terms, term: Term) -> str:
    time = term if term.kind == "interval" else Term(terms.convert(term, "timestamp"), "timestamp")
    return terms.convert(time, "number")


def _plain(*forms: Plain) -> dict[int, Build]:
    return {len(form.takes): form for form in forms}


def _any_count(build: Build, least: int = 1) -> dict[int, Build]:
    return dict.fromkeys(range(least, 100), build)


LOG10 = Plain("n", "n", "log10(case when {0} > 0 then {0} end)")
# By name, then by the number of arguments. `if` and `nullif` are written as `case`.
_SPELLINGS: dict[str, dict[int, Build]] = {
    "coalesce ifnull": _any_count(_choice("coalesce")),
    "greatest": _any_count(_choice("greatest")),
    "least": _any_count(_choice("least")),
    "abs": _plain(Plain("n", "n", "abs({0})")),
    "sign": _plain(Plain("n", "n", "sign({0})")),
    "floor": _plain(Plain("n", "n", "floor({0})", "case when abs({0}) < 1e18 then floor({0}) else {0} end")),
    "ceil ceiling": _plain(Plain("n", "n", "ceil({0})", "case when abs({0}) < 1e18 then ceil({0}) else {0} end")),
    "trunc": _plain(TRUNC),
    "round": _plain(Plain("n", "n", "round({0})"), Plain("ni", "n", "round({0} * pow(10, {1})) * 1e0 / pow(10, {1})")),
    "sqrt": _plain(Plain("n", "n", "sqrt(case when {0} >= 0 then {0} end)")),
    "exp": _plain(Plain("n", "n", "exp(case when {0} < 115 then {0} end)")),
    "pow power": _plain(POWER),
    "mod": _plain(Plain("nn", "n", "{0} % nullif({1}, 0)")),
    "ln": _plain(Plain("n", "n", "ln(case when {0} > 0 then {0} end)")),
    "log2": _plain(Plain("n", "n", "log2(case when {0} > 0 then {0} end)")),
    "log10": _plain(LOG10),
    "log": _plain(
        LOG10,
        Plain("nn", "n", "log10(case when {1} > 0 then {1} end) / nullif(log10(case when {0} > 0 then {0} end), 0)"),
    ),
    "lower lcase": {1: lambda terms, given: Term(terms.lower(terms.convert(given[0], "text")), "text")},
    "upper ucase": _plain(Plain("t", "t", "upper({0})", "upper(translate({0}, '\u00df', '\u1e9e'))")),
    "length len char_length": _plain(Plain("t", "n", "length({0})")),
    "trim": _plain(
        Plain("t", "t", "trim({0}, ' ')", "trim({0})"), Plain("tt", "t", "trim({0}, {1})", "btrim({0}, {1})")
    ),
    "ltrim": _plain(
        Plain("t", "t", "ltrim({0}, ' ')", "ltrim({0})"),
        Plain("tt", "t", "ltrim({0}, {1})", "trim(leading {1} from {0})"),
    ),
    "rtrim": _plain(
        Plain("t", "t", "rtrim({0}, ' ')", "rtrim({0})"),
        Plain("tt", "t", "rtrim({0}, {1})", "trim(trailing {1} from {0})"),
    ),
    "concat": _any_count(_concat),
    "concat_ws": _any_count(_joined, least=2),
    "contains": _plain(Plain("tt", "b", "contains({0}, {1})")),
    "starts_with prefix": _plain(Plain("tt", "b", "starts_with({0}, {1})", "startswith({0}, {1})")),
    "ends_with suffix": _plain(Plain("tt", "b", "ends_with({0}, {1})", "endswith({0}, {1})")),
    "strpos instr": _plain(Plain("tt", "n", "instr({0}, {1})")),
    "replace": _plain(Plain("ttt", "t", "replace({0}, {1}, {2})")),
    "left": _plain(Plain("ti", "t", "left({0}, {1})", "left({0}, if({1} < 0, length({0}) + {1}, {1}))")),
    "right": _plain(Plain("ti", "t", "right({0}, {1})", "right({0}, if({1} < 0, length({0}) + {1}, {1}))")),
    "substr substring": _plain(
        Plain("ti", "t", "substr({0}, {1})"),
        Plain(
            "tii", "t", "substr({0}, {1}, {2} * cast({2} > 0 as int))", "substr({0}, {1}, {2} - cast({1} = 0 as int))"
        ),
    ),
    "split_part": _plain(Plain("tti", "t", "split_part({0}, nullif({1}, ''), nullif({2}, 0))")),
    "md5": _plain(Plain("t", "t", "md5({0})")),
    "sha256": _plain(Plain("t", "t", "sha256({0})", "sha2({0}, 256)")),
    "list_contains array_contains list_has": _plain(
        Plain(
            "tt",
            "b",
            """list_contains(try(from_json({0}, '["varchar"]')), {1})""",
            "array_contains(array_compact(from_json({0}, 'array<string>')), {1})",
        )
    ),
    "json_array_length array_length": _plain(
        Plain("t", "n", "case when prefix({0}, '[') then try(json_array_length({0})) end", "json_array_length({0})")
    ),
    "regexp_matches": dict.fromkeys((2, 3), _matches(whole=False)),
    "regexp_full_match": dict.fromkeys((2, 3), _matches(whole=True)),
    "regexp_extract": dict.fromkeys((2, 3, 4), _extract),
    "regexp_replace": dict.fromkeys((3, 4), _replace),
    **{part: {1: build} for part, build in TIME_PARTS.items()},
    "epoch_ms": _plain(Plain("d", "n", "epoch_us({0}) // 1000", "unix_millis({0})")),
    "to_timestamp": {1: lambda terms, given: Term(terms.from_seconds(terms.convert(given[0], "number")), "timestamp")},
    "date": _plain(DATE),
    "dayname": _plain(Plain("d", "t", "dayname({0})", "date_format({0}, 'EEEE')")),
    "date_part datepart": {2: _date_part},
    "date_trunc datetrunc": {2: _date_trunc},
    "date_diff datediff": {3: _date_diff},
    "strftime": {2: _strftime},
}
FUNCTIONS = {name: forms for names, forms in _SPELLINGS.items() for name in names.split()}
