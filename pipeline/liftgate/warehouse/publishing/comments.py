"""The comment on every published table and column. A table with a row type takes them from its docstrings."""

import ast
import inspect
from dataclasses import fields
from functools import cache
from itertools import pairwise
from pathlib import Path

from liftgate.tables.results import Decision
from liftgate.warehouse.result_tables import TABLES


@cache
def _docstrings(path: str) -> dict[tuple[str, str], str]:
    """By class and field. Python does not keep a field's docstring, so it is read from the source."""
    found = {}
    for kind in ast.parse(Path(path).read_bytes()).body:
        if isinstance(kind, ast.ClassDef):
            found[kind.name, ""] = (ast.get_docstring(kind) or "").partition("\n\n")[0]
            for pair in pairwise(kind.body):
                match pair:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                        found[kind.name, name] = text
    return found


def _description(kind: type, field: str = "") -> str:
    for base in kind.__mro__[:-1]:
        if text := _docstrings(inspect.getfile(base)).get((base.__name__, field)):
            return " ".join(text.split())
    raise LookupError(f"{kind.__name__}.{field} is published, so it needs a docstring.")


def _columns(kind: type) -> dict[str, str]:
    return {field.name: _description(kind, field.name) for field in fields(kind)}


_DECISION = _columns(Decision)

SUM_COMMENTS = {
    "users": "Always 1.",
    "sessions": "Sessions that count.",
    "turns": "Turns in those sessions' windows.",
    "model_calls": "Model calls of those turns. Null without that log.",
    "tool_calls": "Tool calls of those turns. Null without that log.",
    "tool_errors": "Tool calls whose status is not ok. Null without that log.",
    "input_tokens": "Input tokens as logged, cached ones included. Null without that log.",
    "output_tokens": "Output tokens as logged. Null without that log.",
    "cost_usd": "Cost in USD. Null without that log, or when a call of this user has no price.",
}

COMMENTS: dict[str, tuple[str, dict[str, str]]] = {
    **{table: (_description(kind), _columns(kind)) for kind, table in TABLES.items()},
    # These are made in SQL, and have no row type.
    "latest_decisions": ("One row per experiment and treatment arm, for its newest day.", _DECISION),
    "data_quality": (
        "One row per log, file and reason for which rows were left out.",
        {
            "log": "The log.",
            "file": "The file, relative to the project where it lies inside.",
            "reason": "Why the rows are unusable.",
            "row_count": "How many rows.",
            "example": "One of them, cut to 300 characters.",
        },
    ),
    "user_sums": (
        "One row per experiment and user with a session that counts, at the experiment's newest day.",
        {
            "experiment": _DECISION["experiment"],
            "user_id": "The user, or the id of the design's `unit`.",
            "arm": "The user's arm.",
            **SUM_COMMENTS,
        },
    ),
}
