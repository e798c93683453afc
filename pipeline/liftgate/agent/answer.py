"""What an agent returns to the runner when it has more to tell than its text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Answer:
    """Each call is a mapping of its log's columns, in the order made. Ids and times are filled in.

    >>> Answer("Yes.", model_calls=[{"input_tokens": 12, "output_tokens": 2}], tool_calls=[{"tool": "search"}]).output
    'Yes.'
    """

    output: str
    model_calls: Sequence[Mapping[str, Any]] = ()
    tool_calls: Sequence[Mapping[str, Any]] = ()
    state: Any = None
    """What the agent left behind, as plain data, such as the rows of its database. The grader `state` reads it."""
