"""Regular expressions, which DuckDB gives to RE2 and Spark to Java. Only what both read alike is allowed."""

import re

from liftgate.design.expressions.terms import Dialect

PIECES = re.compile(
    r"\\[pP]\{\w+\}|\\.|\[\^?\]?(?:\\.|[^]\\])*\]|\(\?(?:[ims]+[:)]|:|.)|[*+?}]\+|\{[\d,]+|.", re.DOTALL
)
ESCAPES = re.compile(r"\\[pP]\{\w+\}|\\.", re.DOTALL)
SHARED_ESCAPE = re.compile(r"\\([dDwWsSbBAznrtfx]|[pP]\{[LMNPSZ][a-z]?\}|[ -/:-@[-`{-~])")
UNSHARED = re.compile(r"\(\?[^:]|[*+?}]\+|\[.*((?<!\\)\[|&&).*|\{(,.*|.*\d{4}.*)", re.DOTALL)


def group_count(pattern: str) -> int:
    """Also checks the pattern."""
    unshared = [piece for piece in ESCAPES.findall(pattern) if not SHARED_ESCAPE.fullmatch(piece)]
    unshared += [piece for piece in PIECES.findall(pattern) if UNSHARED.fullmatch(piece)]
    if unshared:
        raise ValueError(
            f"the pattern '{pattern}' has {unshared[0]}, which is not supported. "
            "Use plain classes such as [a-z], and no look-around, back-reference or named group."
        )
    try:
        return re.compile(ESCAPES.sub(lambda found: "a" if found[0][1] in "pPz" else found[0], pattern)).groups
    except re.error as error:
        raise ValueError(f"the pattern '{pattern}' is not a regular expression ({error.msg}). Fix it.") from None


def spelled(pattern: str, dialect: Dialect, *, flags: str = "", whole: bool = False) -> str:
    group_count(pattern)
    if dialect == "spark" and not re.search(r"\(\?[is]*m", pattern):
        # Java's $ also matches before a last line end.
        pattern = "".join(r"\z" if piece == "$" else piece for piece in PIECES.findall(pattern))
    # For Java: only \n ends a line, and case is ignored beyond ASCII too.
    flags += "du" if dialect == "spark" else ""
    return (f"(?{flags})" if flags else "") + (rf"\A(?:{pattern})\z" if whole else f"(?:{pattern})")


def from_like(pattern: str, escape: str) -> str:
    pieces = re.findall(f"{re.escape(escape)}.|.", pattern, re.DOTALL)
    plain = (re.sub(r"[!-/:-@[-^`{-~]", r"\\\g<0>", piece[-1]) for piece in pieces)
    return "".join({"%": ".*", "_": "."}.get(piece, escaped) for piece, escaped in zip(pieces, plain, strict=True))
