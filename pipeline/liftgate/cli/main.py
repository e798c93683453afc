"""The `liftgate` command."""

import atexit
import gc
import io
import sys
import traceback
from collections.abc import Callable
from typing import Annotated

import typer

from liftgate.cli import (
    aa,
    archive,
    canary,
    cases,
    collect,
    dbt,
    demo,
    eval_,
    forget,
    gate,
    import_,
    init,
    judge,
    probe,
    questions,
    report,
    run,
    schema,
    shadow,
    size,
    sql,
    status,
    ui,
    variants,
)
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
COMMANDS: list[Callable[..., None]] = [demo.demo, init.init, run.run, status.status, gate.gate]
COMMANDS += [report.report, sql.sql, ui.ui]
COMMANDS += [questions.explain, questions.explore, questions.conversations, questions.review]
COMMANDS += [size.size, aa.aa, import_.import_, collect.collect]
COMMANDS += [eval_.eval_, judge.judge, probe.mutate, probe.relations, eval_.improve]
COMMANDS += [cases.cases, variants.variants, variants.approve, variants.decline, variants.rollback]
COMMANDS += [canary.canary, shadow.shadow, archive.archive, forget.forget, forget.expire, schema.schema]
for command in COMMANDS:
    app.command(command.__name__.rstrip("_"))(command)
app.command("dbt", context_settings={"ignore_unknown_options": True})(dbt.dbt)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print(f"liftgate {version('liftgate')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version, and exit.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    # Dagster and dbt make millions of objects that live on, and scanning them again and again costs a second.
    gc.set_threshold(100_000)
    # So does taking them apart one by one on the way out.
    atexit.register(gc.freeze)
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
