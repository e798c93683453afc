"""How a design relates to others. Those that were deleted, or cannot be read today, are known from history."""

from collections.abc import Sequence
from datetime import date

from liftgate.design.fields import fold
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Project
from liftgate.logs.records import DesignRecord


class Relatives:
    def __init__(self, project: Project, history: Sequence[DesignRecord]) -> None:
        self.known: dict[str, DesignRecord | OnlineDesign] = {
            record.experiment: record for record in history if record.had_estimates
        }
        self.known.update(project.designs)

    def ramp_start(self, design: OnlineDesign) -> date:
        return min(other.start for other in self.known.values() if fold(other.logged_as) == fold(design.logged_as))

    def same_salt(self, design: OnlineDesign) -> list[tuple[str, date]]:
        """The name and start of each test outside the design's ramp that has its salt."""
        return [
            (name, other.start)
            for name, other in self.known.items()
            if design.salt and other.salt == design.salt and fold(other.logged_as) != fold(design.logged_as)
        ]
