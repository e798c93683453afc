"""What a treatment's deciding metrics say, and what they would say under another account of the logs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from liftgate.decide.estimates import Test
from liftgate.decide.live.evidence import Look
from liftgate.decide.rule import verdict_of
from liftgate.design.metrics import Metric
from liftgate.stats.comparison import Comparison, Tails
from liftgate.stats.ratio import Moments
from liftgate.tables.results import CLEARS, Status


@dataclass(frozen=True)
class Ratio:
    """A deciding ratio metric that has an estimate."""

    look: Look
    """In the metric's own window."""
    index: int
    metric: Metric
    test: Test
    control: Moments
    treatment: Moments

    @property
    def name(self) -> str:
        return self.test.metric

    def moved(self, control: float, treatment: float, variance_factor: float = 1.0) -> Test:
        """With each arm's value changed by this much."""
        was = self.test.comparison
        was = replace(was, spread=was.spread and replace(was.spread, diff=was.spread.diff * variance_factor))
        values = {"control": (was.control or 0) + control, "treatment": (was.treatment or 0) + treatment}
        return self.compared(replace(was, **values))  # type: ignore[arg-type]

    def compared(self, comparison: Comparison) -> Test:
        return replace(self.test, comparison=comparison)


@dataclass(frozen=True)
class Candidate:
    """One treatment arm at one look."""

    look: Look
    arm_index: int
    tests: Sequence[Test]
    """Of the deciding metrics."""

    @property
    def arm(self) -> str:
        return self.look.design.arm_names[self.arm_index]

    @cached_property
    def would_ship(self) -> bool:
        return verdict_of(test.verdict for test in self.tests) == "ship"

    @cached_property
    def ratios(self) -> list[Ratio]:
        names = list(self.look.design.metrics)
        found = []
        for test in self.tests:
            look, index = self.look.of(test.metric), names.index(test.metric)
            control, treatment = look.moments(index, 0), look.moments(index, self.arm_index)
            if control and treatment and test.comparison.diff is not None:
                found.append(Ratio(look, index, look.design.metrics[test.metric], test, control, treatment))
        return found

    def loses_ship(self, changed: Test) -> bool:
        return self.would_ship and changed.verdict not in CLEARS


def candidates(look: Look, tests: Mapping[str, Sequence[Test]]) -> list[Candidate]:
    """`tests` are by arm. Before a test may ship, they are read as on its final day, so that a doubt shows early."""
    found = []
    for index, arm in enumerate(look.design.treatments, 1):
        deciding = [test for test in tests[arm] if test.role != "secondary"]
        if not look.may_ship:
            deciding = [replace(test, tails=Tails.even(test.alpha)) for test in deciding]
        found.append(Candidate(look, index, deciding))
    return found


def hold_or_warn(look: Look) -> Status:
    """For a doubt about a `ship`. Until one is possible there is nothing to hold."""
    return "hold" if look.may_ship else "warn"
