"""Telling the user what a long step is doing."""

from collections.abc import Callable

Progress = Callable[[str, str], None]
"""Told the stage, and the step within it."""


def silently(stage: str, step: str) -> None:
    """For callers that show nothing."""
