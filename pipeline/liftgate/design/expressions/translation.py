"""Writing an expression's tree as an engine's SQL. Only what is named here is ever written."""

import re
from collections.abc import Sequence

from sqlglot import exp

from liftgate.design.expressions import patterns
from liftgate.design.expressions.functions import DATE, FUNCTIONS, POWER, SECONDS, TRUNC, literal_of, unit_of
from liftgate.design.expressions.parsing import CALL, FIELD_FUNCTIONS, parse, refusal
from liftgate.design.expressions.terms import Dialect, Kind, Resolve, Term, Terms, common_kind, finite, is_number

MAX_SQL = 500_000
EQUALITIES: dict[type, str] = {exp.EQ: "=", exp.NEQ: "<>"}
EQUALITIES |= {exp.NullSafeEQ: "is not distinct from", exp.NullSafeNEQ: "is distinct from"}
COMPARISONS = EQUALITIES | {exp.GT: ">", exp.GTE: ">=", exp.LT: "<", exp.LTE: "<="}
Type = exp.DataType.Type


class Translation:
    def __init__(self, text: str, resolve: Resolve, dialect: Dialect) -> None:
        self.resolve, self.terms = resolve, Terms(dialect)
        self.columns: set[str] = set()
        self.compared: list[tuple[str, str]] = []
        """Each column with each text that it is tested for being equal to."""
        try:
            self.root = self._term(parse(text))
        except RecursionError:
            raise ValueError("nests too deeply. Use `in (...)` for many values, or split it with `computed`.") from None

    def result(self, wanted: Kind) -> str:
        sql = self.terms.convert(self.root, wanted)
        is_calculated = self.root.kind == "number" and not self.root.column and not self.root.literal
        return finite(sql) if wanted == "number" and is_calculated else sql

    def _as(self, node: exp.Expr, kind: Kind) -> str:
        return self.terms.convert(self._term(node), kind)

    def _term(self, node: exp.Expr) -> Term:
        if name := _column_name(node):
            self.columns.add(name)
            sql, kind = self.resolve(name)
            return Term(f"cast({sql} as double)" if kind == "number" else f"({sql})", kind, column=name)
        term = self._value(node) or self._test(node) or self._calculation(node)
        if len(term.sql) > MAX_SQL:
            raise RecursionError
        # The engines disagree on what can be done with a null of no type.
        return Term("null", "null") if term.kind == "null" else term

    def _value(self, node: exp.Expr) -> Term | None:
        match node:
            case exp.Paren():
                return self._term(node.this)
            case exp.Null():
                return Term("null", "null")
            case exp.Boolean():
                return Term("true" if node.this else "false", "boolean")
            case exp.Literal() | exp.RawString() if node.is_string or isinstance(node, exp.RawString):
                return self.terms.text(node.this)
            case exp.Literal() if is_number(node.this) and abs(float(node.this)) < 1e50:
                return Term(_as_double(node.this), "number", node.this)
            case exp.Interval():
                unit = unit_of(node.text("unit") or "nothing", list(SECONDS))
                return Term(f"({self._as(node.this, 'number')} * {SECONDS[unit]}e0)", "interval")
            case exp.Cast():
                return self._cast(self._term(node.this), node.to)
            case exp.Case():
                subject = self._term(node.this) if node.this else None
                tests = [self._term(branch.this) for branch in node.args["ifs"]]
                tests = [self._compare("=", subject, test) if subject else test for test in tests]
                values = [branch.args["true"] for branch in node.args["ifs"]] + [node.args.get("default") or exp.Null()]
                return self._case(tests, [self._term(value) for value in values])
            case exp.Extract():
                return self._call("date_part", [self.terms.text(node.name), self._term(node.expression)])
            case exp.Anonymous() if node.name.startswith(CALL):
                return self._call(node.name.removeprefix(CALL), [self._term(part) for part in node.expressions])
        return None

    def _test(self, node: exp.Expr) -> Term | None:
        match node:
            case exp.And() | exp.Or():
                sql = f" {node.key} ".join(self._as(part, "boolean") for part in node.flatten())
            case exp.Not():
                sql = f"not {self._as(node.this, 'boolean')}"
            case exp.Is() if isinstance(node.expression, exp.Null):
                sql = f"{self._term(node.this).sql} is null"
            case exp.Is() if isinstance(node.expression, exp.Boolean):
                sql = f"{self._as(node.this, 'boolean')} is not distinct from {self._term(node.expression).sql}"
            case exp.Between() if not node.args.get("symmetric"):
                value, low, high = (self._term(node.args[part]) for part in ("this", "low", "high"))
                sql = f"{self._compare('>=', value, low).sql} and {self._compare('<=', value, high).sql}"
            case exp.In():
                sql = self._among(node)
            case exp.Like() | exp.ILike() | exp.Escape():
                sql = self._like(node)
            case exp.SimilarTo() | exp.RegexpFullMatch():
                sql = self._call("regexp_full_match", [self._term(node.this), self._term(node.expression)]).sql
            case exp.RegexpLike():
                sql = self._call("regexp_matches", [self._term(node.this), self._term(node.expression)]).sql
            case _ if operator := COMPARISONS.get(type(node)):
                _require_meant(node, operator)
                return self._compare(operator, self._term(node.this), self._term(node.expression))
            case _:
                return None
        return Term(f"(not ({sql}))" if node.args.get("negate") else f"({sql})", "boolean")

    def _calculation(self, node: exp.Expr) -> Term:
        if isinstance(node, exp.Neg):
            return Term(f"(0 - {self._as(node.this, 'number')})", "number")
        if not isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.IntDiv | exp.Mod | exp.Pow | exp.DPipe):
            raise refusal(node)
        both = [self._term(node.this), self._term(node.expression)]
        if isinstance(node, exp.DPipe):
            return Term(f"({' || '.join(self.terms.convert(term, 'text') for term in both)})", "text")
        if isinstance(node, exp.Add | exp.Sub):
            return self._sum("+" if isinstance(node, exp.Add) else "-", both)
        if isinstance(node, exp.Pow):
            return POWER(self.terms, both)
        left, right = (self.terms.convert(term, "number") for term in both)
        if isinstance(node, exp.Mul):
            return Term(f"({left} * {right})", "interval" if common_kind(both) == "interval" else "number")
        quotient = Term(f"({left} {'%' if isinstance(node, exp.Mod) else '/'} nullif({right}, 0))", "number")
        return TRUNC(self.terms, [quotient]) if isinstance(node, exp.IntDiv) else quotient

    def _sum(self, sign: str, both: list[Term]) -> Term:
        if common_kind(both) not in ("timestamp", "interval"):
            return Term(f"({f' {sign} '.join(self.terms.convert(term, 'number') for term in both)})", "number")
        # Beside a time, a plain number is a count of days, as it is beside a date in DuckDB.
        spans = {"interval": "1e6", "number": "864e8"}
        left, right = (
            f"round({term.sql} * {spans[term.kind]})"
            if term.kind in spans
            else self.terms.micros(self.terms.convert(term, "timestamp"))
            for term in both
        )
        if sum(term.kind in spans for term in both) == 1:
            return Term(self.terms.from_micros(f"({left} {sign} {right})"), "timestamp")
        return Term(f"(({left} {sign} {right}) / 1e6)", "interval")

    def _note(self, subject: Term, others: Sequence[Term]) -> None:
        if subject.column:
            self.compared += [(subject.column, term.literal) for term in others if term.kind == "text" and term.literal]

    def _compare(self, operator: str, left: Term, right: Term) -> Term:
        def as_(kind: Kind) -> str:
            return f"({self.terms.convert(left, kind)} {operator} {self.terms.convert(right, kind)})"

        is_equality = operator in EQUALITIES.values()
        if is_equality:
            self._note(left, [right])
            self._note(right, [left])
        kinds = {left.kind, right.kind}
        if kinds == {"untyped"}:
            # As numbers when both are numbers that a double holds exactly, which a long id is not.
            fit = " and ".join(f"abs({self.terms.convert(term, 'number')}) < 1e15" for term in (left, right))
            return Term(f"(case when {fit} then {as_('number')} else {as_('text')} end)", "boolean")
        if kinds == {"untyped", "text"} and not is_equality and is_number(left.literal or right.literal):
            return Term(as_("number"), "boolean")
        return Term(as_(common_kind([left, right])), "boolean")

    def _among(self, node: exp.In) -> str:
        subject, field = self._term(node.this), node.args.get("field")
        if field and _column_name(field):
            return self._call("list_contains", [self._term(field), subject]).sql
        items = field.expressions if isinstance(field, exp.Array) else node.expressions
        if not (listed := [self._term(item) for item in items]):
            raise ValueError("`in` needs a list of values, such as `plan in ('pro', 'team')`.")
        if len({term.kind for term in listed}) > 1 or listed[0].kind == "untyped":
            return " or ".join(self._compare("=", subject, term).sql for term in listed)
        self._note(subject, listed)
        kind = common_kind([subject, *listed])
        first, *others = (self.terms.convert(term, kind) for term in (subject, *listed))
        return f"{first} in ({', '.join(others)})"

    def _like(self, node: exp.Expr) -> str:
        like = node.this if isinstance(node, exp.Escape) else node
        if not isinstance(like, exp.Like | exp.ILike):
            raise refusal(node)
        text, pattern = self._term(like.this), self._term(like.expression)
        ignores_case = isinstance(like, exp.ILike) or text.kind == "name"
        if like is not node:
            regex = patterns.from_like(literal_of(pattern, "a pattern with `escape`"), node.expression.name)
            options = self.terms.text("si" if ignores_case else "s")
            sql = self._call("regexp_full_match", [text, self.terms.text(regex), options]).sql
            return f"not {sql}" if like.args.get("negate") else sql
        left, right = (self.terms.convert(term, "text") for term in (text, pattern))
        if ignores_case:
            left, right = self.terms.lower(left), self.terms.lower(right)
        # Only Spark takes a backslash for an escape.
        return f"{left} like " + self.terms.either(right, f"replace({right}, chr(92), repeat(chr(92), 2))")

    def _case(self, tests: list[Term], values: list[Term]) -> Term:
        """There is one more value than tests, for `else`."""
        kind = common_kind(values)
        *thens, otherwise = (self.terms.convert(value, kind) for value in values)
        whens = (
            f"when {self.terms.convert(test, 'boolean')} then {then}" for test, then in zip(tests, thens, strict=True)
        )
        return Term(f"(case {' '.join(whens)} else {otherwise} end)", kind)

    def _cast(self, term: Term, type_: exp.DataType) -> Term:
        if type_.this in exp.DataType.INTEGER_TYPES:
            number = self.terms.convert(term, "number")
            return Term(self.terms.either(f"try_cast({number} as bigint)::double", f"rint({number})"), "number")
        if type_.this == Type.DATE:
            return DATE(self.terms, [term])
        kinds: dict[Kind, bool] = {
            "number": type_.this in exp.DataType.REAL_TYPES,
            "text": type_.this in exp.DataType.TEXT_TYPES,
            "boolean": type_.this == Type.BOOLEAN,
            "timestamp": type_.this in (Type.TIMESTAMP, Type.TIMESTAMPNTZ, Type.TIMESTAMPTZ, Type.DATETIME),
        }
        if not (kind := next((kind for kind, fits in kinds.items() if fits), None)):
            raise ValueError(
                f"cannot cast to {type_.sql('duckdb')}. Use int, double, text, boolean, date or timestamp."
            )
        return Term(self.terms.convert(term, kind), "name" if (term.kind, kind) == ("name", "text") else kind)

    def _call(self, name: str, given: list[Term]) -> Term:
        if name in FIELD_FUNCTIONS:
            raise ValueError(f"{name} needs a column and a plain path. Write a nested field as `properties.amount`.")
        if (name, len(given)) == ("if", 3):
            return self._case(given[:1], given[1:])
        if (name, len(given)) == ("nullif", 2):
            return self._case([self._compare("=", *given)], [Term("null", "null"), given[0]])
        if not (build := FUNCTIONS.get(name, {}).get(len(given))):
            raise ValueError(f"{name} does not take {len(given)} argument{'s' * (len(given) != 1)}. Check its commas.")
        return build(self.terms, given)


def _require_meant(comparison: exp.Expr, operator: str) -> None:
    """These are valid SQL, but select other rows than they seem to."""
    sides = comparison.this, comparison.expression
    if "distinct" not in operator and any(isinstance(side, exp.Null) for side in sides):
        raise ValueError("a comparison with null is never true. Write `is null` or `is not null`.")
    if type(comparison) not in EQUALITIES and any(type(side) in COMPARISONS for side in sides):
        raise ValueError("comparisons cannot be chained. Join them with `and`, as in `1 < value and value < 3`.")


def _as_double(number: str) -> str:
    """With an exponent, both engines read a number as a double."""
    text = repr(float(number)).replace("+", "")
    return text if "e" in text else f"{text}e0"


def _column_name(node: exp.Expr) -> str | None:
    """All the ways of naming a nested field give its dotted name."""
    match node:
        case exp.Column():
            return ".".join(part.name for part in node.parts).lower()
        case exp.Paren():
            return _column_name(node.this)
        case exp.Cast() if node.to.this == Type.JSON:
            return _column_name(node.this)
        case exp.Dot() if isinstance(node.expression, exp.Identifier):
            parent, field = node.this, node.expression.name
        case exp.Bracket() if len(node.expressions) == 1 and node.expressions[0].is_string:
            parent, field = node.this, node.expressions[0].name
        case exp.JSONExtract() | exp.JSONExtractScalar() if isinstance(node.expression, exp.JSONPath):
            if not all(isinstance(step, exp.JSONPathKey) for step in node.expression.expressions[1:]):
                return None
            parent, field = node.this, ".".join(step.name for step in node.expression.expressions[1:])
        case exp.Anonymous() if node.name.removeprefix(CALL) in FIELD_FUNCTIONS and len(node.expressions) == 2:
            parent, path = node.expressions
            field = re.sub(r"^(\$\.|/)", "", path.name).replace("/", ".") if path.is_string else ""
        case _:
            return None
    name = _column_name(parent)
    return f"{name}.{field.lower()}" if name and field and not re.search(r"[\[*$]", field) else None
