"""Writes the files that are generated from the code: `make docs`."""

import io
import json
from contextlib import redirect_stdout
from pathlib import Path

from liftgate.cli.main import app
from liftgate.design.schema import schema_text
from liftgate.ingest.raw_tables import OWNERS, kept_columns, value_columns
from liftgate.warehouse.publishing.comments import COMMENTS

HEAD = """\
# Commands

`make docs` writes this page from the commands' own help. [Running](running.md) has the exit codes.
"""


def help_of(*command: str) -> str:
    with redirect_stdout(io.StringIO()) as out:
        app(
            [*command, "--help"], prog_name="liftgate", standalone_mode=False, terminal_width=110, max_content_width=110
        )
    return f"```text\n{out.getvalue().strip()}\n```\n"


def logged_columns_macro() -> str:
    text = "{# `make docs` writes this from ingest/raw_tables.py. #}\n"
    for name, columns in (("compared_columns", value_columns), ("logged_columns", kept_columns)):
        lines = "".join(f'        "{log}": {json.dumps(columns(log))},\n' for log in OWNERS)
        text += f"{{% macro {name}(log) %}}\n    {{{{ return({{\n{lines}    }}[log]) }}}}\n{{% endmacro %}}\n"
    return text


def tables_page() -> str:
    """The text above the reference is written by hand."""
    written = Path(__file__).with_name("tables.md").read_text(encoding="utf-8").partition("## Reference\n")[0]
    parts = [f"{written}## Reference\n\n`make docs` writes this section from the descriptions in the code.\n"]
    for table, (description, columns) in sorted(COMMENTS.items()):
        rows = "".join(f"| `{column}` | {text} |\n" for column, text in columns.items())
        parts.append(f"### The table {table}\n\n{description}\n\n| Column | Meaning |\n|---|---|\n{rows}")
    return "\n".join(parts)


def pages() -> dict[str, str]:
    """By path from this folder."""
    sections = [f"## liftgate {one.name}\n\n{help_of(str(one.name))}" for one in app.registered_commands]
    return {
        "commands.md": "\n".join([HEAD, help_of(), *sections]),
        "design.schema.json": schema_text("design"),
        "tables.md": tables_page(),
        "../dbt_project/macros/logged_columns.sql": logged_columns_macro(),
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(__file__).parent / name).write_text(text, encoding="utf-8")
