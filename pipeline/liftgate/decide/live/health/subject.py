"""A live test at one look, with what its checks can ask for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from liftgate.decide.estimates import Test
from liftgate.decide.live.contracts import hard_contracts
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.health.interaction import Neighbours
from liftgate.decide.live.what_if import Candidate
from liftgate.design.online import OnlineDesign
from liftgate.logs.records import Violation
from liftgate.tables.results import Finding, MetricResult


@dataclass(frozen=True)
class LiveSubject:
    name: str
    look: Look
    tests: Sequence[Test]
    candidates: Sequence[Candidate]
    """The treatments that this look could ship."""
    changed: Finding
    past_violations: Sequence[Violation]
    same_salt: Sequence[tuple[str, date]]
    logs_gone: Finding | None
    """What a finished test's logs have lost since it finished."""
    neighbours: Neighbours | None

    def rules(self) -> Iterable[MetricResult]:
        return hard_contracts(self.name, self.look, self.past_violations)

    @property
    def as_of(self) -> date:
        return self.look.as_of

    @property
    def design(self) -> OnlineDesign:
        return self.look.design

    @property
    def expiry(self) -> Finding | None:
        """Lost logs matter only to a `ship` that may rest on the loss."""
        is_at_stake = self.logs_gone and self.look.may_ship and any(arm.would_ship for arm in self.candidates)
        return self.logs_gone if is_at_stake else None
