"""Options that commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Allowed(StrEnum):
    inconclusive = "inconclusive"


AllowOption = Annotated[
    Allowed | None,
    typer.Option(
        help="Exit 0 for this decision too, if it only lacks evidence. A hold, a stopped canary, a reproducible "
        "regression, and an unchecked hard contract or must-pass case still exit 3."
    ),
]
ProjectOption = Annotated[
    Path | None,
    typer.Option(
        "--project", metavar="DIR", help="The project folder. Default: LIFTGATE_PROJECT, else the current folder."
    ),
]
NameArgument = Annotated[str, typer.Argument(help="The experiment: its design file's name, without .yaml.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
UsersFromOption = Annotated[
    str | None,
    typer.Option(
        "--from",
        metavar="SOURCE",
        help="Whose users to take: an experiment's name, such as an A/A test's, or `history` for the newest logs. "
        "Default: the experiment's own, unless history has more days.",
    ),
]
MaxCostOption = Annotated[
    float | None,
    typer.Option(min=1e-9, metavar="USD", help="Stop once this is spent. Default: the design's max_cost_usd."),
]
BaselineOption = Annotated[
    str | None, typer.Option("--arm", help="The variant to put to the test. Default: the baseline.")
]
PortOption = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on. 0 takes any free one.")]
PersonOption = Annotated[str, typer.Option("--by", metavar="PERSON", help="Who decides. It goes on record.")]
NoteOption = Annotated[str | None, typer.Option(help="Why.")]
