"""How a design relates to others. Those that were deleted, or cannot be read today, are known from history."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from liftgate.design.fields import fold
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Project
from liftgate.logs.records import DesignRecord


class _Test(NamedTuple):
    logged_as: str
    salt: str | None
    start: date


class RelatedDesigns:
    def __init__(self, project: Project, history: Sequence[DesignRecord]) -> None:
        known = [(one.experiment, one) for one in history if one.had_estimates] + [*project.online.items()]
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
