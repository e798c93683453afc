"""Counts of the live turns that were held to a contract."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass(frozen=True)
class CheckCount:
    """Of one contract, on the turns that one arm served on one day."""

    contract: str
    arm: str
    day: int
    due_day: int
    """The first day whose logs should have all of these turns' rows."""
    turns: int
    turns_with_tools: int
    turns_in_sample: int
    """Those with a transcript, or all if the contract reads none."""
    certain: int
    provisional: int
    """Violations that a late call could undo."""
    without_calls: int
    without_output: int
    first_certain_us: int | None
    first_provisional_us: int | None
    problem: str | None
    """Why the outputs could not be checked."""


@dataclass
class Tally:
    turns: int = 0
    turns_with_tools: int = 0
    turns_in_sample: int = 0
    violations: int = 0
    waiting: int = 0
    """Turns that will be violations unless a call still arrives."""
    without_calls: int = 0
    without_output: int = 0
    not_due: int = 0
    """Turns that lack something which the logs need not have, or not yet."""
    first_us: int | None = None

    @classmethod
    def of(
        cls, rows: Iterable[CheckCount], is_due: Callable[[CheckCount], bool], is_closed: Callable[[CheckCount], bool]
    ) -> "Tally":
        tally, times = cls(), []
        for row in rows:
            tally.turns += row.turns
            tally.turns_with_tools += row.turns_with_tools
            tally.turns_in_sample += row.turns_in_sample
            tally.violations += row.certain
            times.append(row.first_certain_us)
            if not is_due(row):
                tally.not_due += row.provisional + row.without_calls + row.without_output
                continue
            tally.without_calls += row.without_calls
            tally.without_output += row.without_output
            if is_closed(row):
                tally.violations += row.provisional
                times.append(row.first_provisional_us)
            else:
                tally.waiting += row.provisional
        tally.first_us = min((one for one in times if one is not None), default=None)
        return tally

    @property
    def unchecked(self) -> int:
        return self.without_calls + self.without_output + self.waiting + self.not_due

    @property
    def is_blind(self) -> bool:
        """A crashed turn needs no transcript, so it does not show that any output was read."""
        return self.unchecked == self.turns or not self.turns_in_sample

    @property
    def example(self) -> str | None:
        """It has no id, because `forget` reaches neither an archive nor a webhook."""
        if self.first_us is None:
            return None
        return f"the turn at {datetime.fromtimestamp(self.first_us // 10**6, UTC):%Y-%m-%d %H:%M:%S} UTC"
