"""Writes the command reference and the designs' schema: `make docs`."""

import io
from contextlib import redirect_stdout
from pathlib import Path

from liftgate.cli.main import app
from liftgate.design.schema import schema_text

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


def pages() -> dict[str, str]:
    sections = [f"## liftgate {one.name}\n\n{help_of(str(one.name))}" for one in app.registered_commands]
    return {"commands.md": "\n".join([HEAD, help_of(), *sections]), "design.schema.json": schema_text("design")}


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
