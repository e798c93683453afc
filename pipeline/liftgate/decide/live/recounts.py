"""Counts that only some decisions need. The warehouse makes them when they are asked for."""

from collections.abc import Sequence
from typing import Any, Protocol

Estimates = dict[str, Any]
"""The fields of an `Evidence` that estimates are made from."""


class Recounts(Protocol):
    """Of one live test, or one step of a canary."""

    def newest_days(self, metric: str, cutoff: int, days: int) -> Estimates:
        """Count only the sessions of that many days."""

    def in_other_arms(self, metric: str, days: range, arms: Sequence[tuple[str, str]]) -> Estimates:
        """Count the users of each of these logged experiments and arms as a segment. The first is segment 1."""

    def so_far(self, metrics: Sequence[str], day: int, until_us: int) -> Estimates:
        """Count the sessions through a day, open or not, with their rows until then. The metrics share a window."""
