"""liftgate demo"""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from liftgate.cli.options import JsonOption
from liftgate.cli.progress import showing_progress
from liftgate.cli.run import run_and_print
from liftgate.design.project import Folder


def demo(
    project: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write it. Default: LIFTGATE_PROJECT, else data/demo."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a simulated project with live tests, a ramp, a golden set, a shadow and a canary, and run it."""
    from liftgate.simulate.demo import write_demo

    place = project or Path(os.environ.get("LIFTGATE_PROJECT") or "data/demo")
    folder = Folder.locate(place)
    with showing_progress() as progress:
        progress("Simulating a support agent", "")
        write_demo(folder)
    run_and_print(folder, as_json=as_json, details=["long_reasoning"], most_detailed=0)
    if as_json:
        return
    print(
        f"The designs, logs and liftgate.duckdb are in {place}. Open {place / 'reports/index.html'}, "
        f"or run: liftgate ui --project {shlex.quote(str(place))}"
    )
