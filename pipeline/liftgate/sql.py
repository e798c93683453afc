"""Putting users' text into SQL so that it stays text."""


def literal(text: str | None) -> str:
    return "null::varchar" if text is None else "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]
