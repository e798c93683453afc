"""Options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

ProjectOption = Annotated[
    Path | None,
    typer.Option(
        "--project", metavar="DIR", help="The project folder. Default: LIFTGATE_PROJECT, else the current folder."
    ),
]
