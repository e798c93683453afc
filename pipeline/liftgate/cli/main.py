"""The `liftgate` command."""

import gc
import io
import sys
import traceback

import typer

from liftgate.cli import aa, demo, gate, import_, init, report, run, size, sql, ui
from liftgate.errors import LiftgateError
from liftgate.report.terminal import console, plain

NEEDS_MENDING = 2

app = typer.Typer(
    help="Tells you whether a new version of your LLM agent should ship. Start with `liftgate demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (demo.demo, init.init, run.run, gate.gate, report.report, size.size, aa.aa, sql.sql, ui.ui):
    app.command()(command)
app.command("import")(import_.import_)


def main(arguments: list[str] | None = None) -> None:
    # Dagster and dbt make millions of objects that live on, and scanning them again and again costs a second.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="liftgate")
    except (LiftgateError, OSError) as error:
        fix = "" if isinstance(error, LiftgateError) else ". Check the path, its permissions and the free disk space."
        console(stderr=True).print(plain(f"{error}{fix}", "red"), soft_wrap=True)
        sys.exit(NEEDS_MENDING)
    except Exception:
        # Python would exit 1, which CI reads as `reject`.
        traceback.print_exc()
        sys.exit(NEEDS_MENDING)
