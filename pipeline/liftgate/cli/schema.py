"""liftgate schema"""

from enum import StrEnum
from typing import Annotated

import typer

from liftgate.design.schema import schema_text


class Subject(StrEnum):
    design = "design"
    settings = "settings"


def schema(subject: Annotated[Subject, typer.Argument(help="settings is liftgate.yaml.")] = Subject.design) -> None:
    """Print the JSON Schema of a design, with which editors complete and check its keys."""
    print(schema_text(subject), end="")
