"""How a design relates to others. Those that were deleted, or cannot be read today, are known from history."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import NamedTuple

from liftgate.design.fields import fold
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Project
from liftgate.logs.records import DecisionRecord, DesignRecord


class _Test(NamedTuple):
    logged_as: str
    salt: str | None
    start: date


class RelatedDesigns:
    def __init__(self, project: Project, history: Sequence[DesignRecord]) -> None:
        known = [(one.experiment, one) for one in history if one.had_estimates] + [*project.online.items()]
        self.designs = project.online
        self.known = {name: _Test(one.logged_as, one.salt, one.start) for name, one in known if one.start}

    def ramp_start(self, design: OnlineDesign) -> date:
        return min(other.start for other in self.known.values() if fold(other.logged_as) == fold(design.logged_as))

    def same_salt(self, design: OnlineDesign) -> list[tuple[str, date]]:
        """The name and start of each test outside the design's ramp that has its salt."""
        return [
            (name, other.start)
            for name, other in self.known.items()
            if design.salt and other.salt == design.salt and fold(other.logged_as) != fold(design.logged_as)
        ]

    def overlapping(self, design: OnlineDesign) -> dict[str, OnlineDesign]:
        """Return the other live tests that have some of its days."""
        return {
            name: other
            for name, other in self.designs.items()
            if fold(other.logged_as) != fold(design.logged_as)
            and other.start <= design.last_session_day
            and design.start <= other.last_session_day
        }


def ships_in_order(designs: Mapping[str, OnlineDesign], history: Sequence[DecisionRecord]) -> list[tuple[str, str]]:
    """Return the experiment and the arm of each `ship` that still stands. Of two in one run, see `deciding_order`."""
    first_at: dict[tuple[str, str], datetime] = {}
    newest: dict[tuple[str, str], DecisionRecord] = {}
    for record in (record for record in history if record.experiment in designs):
        key = record.experiment, record.arm
        newest[key] = max(record, newest.get(key, record), key=lambda row: row.as_of)
        if record.decision == "ship":
            first_at.setdefault(key, record.recorded_at)
    standing = (key for key in first_at if newest[key].decision == "ship")
    return sorted(standing, key=lambda key: (first_at[key], deciding_order(key[0], designs[key[0]])))


def deciding_order(name: str, design: OnlineDesign) -> tuple[date, str]:
    """Of two tests that could ship in one run, the one that ends sooner has shipped when the other is decided."""
    return design.last_row(date.max), name
