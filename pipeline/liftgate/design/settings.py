"""The contents of liftgate.yaml."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from liftgate.design.fields import Section, Text

Rate = Annotated[float, Field(ge=0)]


def _size(size: str) -> str:
    if not re.fullmatch(r"\d+(\.\d+)? ?[MGT]i?B", size, re.IGNORECASE):
        raise ValueError("write a size with its unit, such as 3GB or 800MB.")
    return size


class Price(Section):
    """USD per million tokens."""

    input: Rate
    cached_input: Rate | None = None
    output: Rate


class Settings(Section):
    prices: dict[Text, Price] = Field(default_factory=dict)
    memory_limit: Annotated[str, AfterValidator(_size)] | None = None
    engine: Literal["duckdb"] = "duckdb"
