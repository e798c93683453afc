"""What the checks of a live test or a canary can ask for."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from liftgate.decide.estimates import Test
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.what_if import Candidate
from liftgate.design.online import OnlineDesign
from liftgate.tables.results import Finding


@dataclass(frozen=True)
class Subject:
    look: Look
    criteria: Sequence[Test]
    """At least the tests that decide."""
    candidates: Sequence[Candidate]
    """The treatments that this look could ship."""
    changed: Finding
    same_salt: Sequence[tuple[str, date]] = ()
    logs_gone: Finding | None = None
    """What a finished test's logs have lost since it finished."""

    @property
    def design(self) -> OnlineDesign:
        return self.look.design

    @property
    def expiry(self) -> Finding | None:
        """Lost logs matter only to a `ship` that may rest on the loss."""
        is_at_stake = self.logs_gone and self.look.may_ship and any(arm.would_ship for arm in self.candidates)
        return self.logs_gone if is_at_stake else None
