"""Putting users' text into SQL so that it stays text."""

import re


def literal(text: str | None) -> str:
    return "null::varchar" if text is None else "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]


def model_literal(text: str, dialect: str) -> str:
    """For SQL that passes through dbt, whose Jinja would act on a brace and rewrite a line end."""
    if dialect == "spark":
        return "'" + re.sub(r"[{'\\;\x00-\x1f]", lambda found: f"\\u{ord(found[0]):04x}", text) + "'"
    plain = text.replace("'", "''")
    quoted = re.sub(r"[{\x00-\x1f]", lambda found: f"' || chr({ord(found[0])}) || '", plain)
    return f"'{quoted}'" if quoted == plain else f"('{quoted}')"
