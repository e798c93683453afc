"""An expression's text as a tree, and the reasons for which a part of one is refused."""

import logging
import re
from difflib import get_close_matches
from itertools import pairwise

from sqlglot import Dialect, TokenType, exp
from sqlglot.errors import ParseError, SqlglotError

from liftgate.design.expressions.functions import FUNCTIONS

FIELD_FUNCTIONS = ("json_extract", "json_extract_string", "json_extract_path_text", "json_value", "struct_extract")
CALLS = (*FUNCTIONS, *FIELD_FUNCTIONS, "if", "nullif")
CALL = "liftgate_"
CLOCK = ("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp", "now", "today")
OUTSIDE = re.compile(r"read_|glob$|getenv|getvariable|current_|get_current|rand|setseed|uuid|gen_random|age$")
EXAMPLE = "Write one SQL expression, such as `plan = 'pro' and amount > 10`."
ONE_ROW = "An expression sees one row at a time."

# It would log what it cannot parse, which is reported as an error instead.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


def parse(text: str) -> exp.Expr:
    duckdb = Dialect.get_or_raise("duckdb")
    try:
        tokens = duckdb.tokenize(text)
        for token, following in pairwise(tokens):
            if following.token_type == TokenType.L_PAREN and token.token_type != TokenType.STRING:
                name = token.text.lower()
                if name in CLOCK or OUTSIDE.match(name):
                    raise ValueError(_reads_outside(name))
                if name in CALLS:
                    # sqlglot would rename a function that it knows, and reorder its arguments.
                    token.token_type, token.text = TokenType.VAR, CALL + name
        trees = [tree for tree in duckdb.parser().parse(tokens, text) if tree]
    except ParseError as error:
        near = f" near `{error.errors[0]['highlight']}`" if error.errors and error.errors[0].get("highlight") else ""
        raise ValueError(f"is not valid SQL{near}. {EXAMPLE}") from None
    except SqlglotError:
        raise ValueError("is not valid SQL. Close every quote and comment.") from None
    if len(trees) != 1:
        raise ValueError(f"{'has several statements' if trees else 'is empty'}. {EXAMPLE}")
    for kind, reason in (
        (exp.Query, f"has a subquery. {ONE_ROW} Use only that row's columns."),
        (exp.Window, f"has a window function. {ONE_ROW} Remove `over`."),
        (exp.AggFunc, f"has an aggregate. {ONE_ROW} Give the row's own value, and Liftgate adds the rows up."),
        (exp.Star, "has a * in place of a column. Name the column."),
    ):
        if trees[0].find(kind):
            raise ValueError(reason)
    return trees[0]


def refusal(node: exp.Expr) -> ValueError:
    written = node.sql("duckdb").replace(CALL.upper(), "").replace(CALL, "")
    name = written.partition("(")[0].lower()
    if name in CLOCK:
        return ValueError(_reads_outside(name))
    if isinstance(node, exp.ArrayOverlaps):
        return ValueError("write `and` in place of `&&`.")
    if isinstance(node, exp.Func) and name.isidentifier():
        close = get_close_matches(name, CALLS, n=1, cutoff=0.7)
        fix = f"Did you mean {close[0]}?" if close else "docs/designs.md lists those that it can."
        return ValueError(f"an expression cannot call {name}. {fix}")
    return ValueError(f"`{written[:60]}` is not supported in an expression. {EXAMPLE}")


def _reads_outside(name: str) -> str:
    return (
        f"{name} reads files, the environment, the clock or a random number, so the same logs could give another "
        "result. Use a column of the row, or a fixed value."
    )
