"""What a treatment's deciding metrics say, and what they would say under another account of the logs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from liftgate.decide.checks import gravest
from liftgate.decide.estimates import Test
from liftgate.decide.live.evidence import Look
from liftgate.decide.rule import verdict_of
from liftgate.design.canary import StepDesign
from liftgate.design.measures import SESSIONS, Measure
from liftgate.design.metrics import Metric, MetricWindow
from liftgate.stats.comparison import Tails
from liftgate.stats.ratio import Moments
from liftgate.tables.results import CLEARS, Finding, Status

Growth = Callable[[Measure, float], float]
"""Given a measure and an arm's total of it, it returns what that total would gain under another account."""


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
        return _moved(self.test, control, treatment, variance_factor)

    def change_by(self, arm_index: int, growth: Growth, least: float) -> float:
        """Return how an arm's value would change. It stays as it is unless a sum grows by the share `least`."""
        arm, (top, bottom) = self.treatment if arm_index else self.control, self.metric.sums
        if top.is_inverted:
            sessions = arm.denominator if bottom.kind == "sessions" else self.look.sessions(arm_index)
            gained = growth(SESSIONS, sessions) - growth(replace(top, is_inverted=False), sessions - arm.numerator)
        else:
            gained = growth(top, arm.numerator)
        added = growth(bottom, arm.denominator)
        is_small = abs(gained) <= least * abs(arm.numerator) and abs(added) <= least * abs(arm.denominator)
        if is_small or not arm.denominator + added:
            return 0.0
        return (arm.numerator + gained) / (arm.denominator + added) - arm.numerator / arm.denominator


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
        found = []
        for test in self.tests:
            look, index = self.look.of(test.metric), self.look.design.metric_index(test.metric)
            control, treatment = look.moments(index, 0), look.moments(index, self.arm_index)
            if control and treatment and test.comparison.diff is not None:
                found.append(Ratio(look, index, look.design.metrics[test.metric], test, control, treatment))
        return found

    def loses_ship(self, changed: Test) -> bool:
        return self.would_ship and changed.verdict not in CLEARS

    def lost_by(self, arm_index: int, growth: Growth, *, window: MetricWindow, least: float = 0) -> Iterator[str]:
        """Yield the deciding metrics of a window that would no longer pass if one arm's sums grew."""
        design, ratios = self.look.design, {ratio.name: ratio for ratio in self.ratios}
        for test in (test for test in self.tests if design.windows[test.metric] == window):
            change, values = 0.0, design.metrics[test.metric].values
            if test.metric in ratios:
                change = ratios[test.metric].change_by(arm_index, growth, least)
            elif values and values.source in ("sessions", "turns"):
                # A quantile of sessions' or turns' own sums grows as their mean does.
                share = growth(values, 1) - growth(SESSIONS, 1)
                level = test.comparison.treatment if arm_index else test.comparison.control
                change = share * (level or 0) if abs(share) > least else 0
            control, treatment = (0.0, change) if arm_index else (change, 0.0)
            if change and self.loses_ship(_moved(test, control, treatment)):
                yield test.metric


def _moved(test: Test, control: float, treatment: float, variance_factor: float = 1.0) -> Test:
    was = test.comparison
    was = replace(was, spread=was.spread and replace(was.spread, diff=was.spread.diff * variance_factor))
    moved = replace(was, control=(was.control or 0) + control, treatment=(was.treatment or 0) + treatment)
    return replace(test, comparison=moved)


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


def while_curable(look: Look, finding: Finding, limit: float) -> Finding:
    """A share over its limit only holds a test while the days to come could still bring it under."""
    design = look.design
    if finding.status != "fail" or isinstance(design, StepDesign) or look.as_of >= design.end:
        return finding
    at_the_end = (finding.value or 0) * (look.day + 1) / design.calendar.days
    return finding if at_the_end > limit else replace(finding, status="hold")


def in_each_phase(look: Look, check: Callable[[Look], Finding]) -> Finding:
    """Return the gravest finding of a ramp's phases, with the day on which that phase began."""
    if not look.design.phases:
        return check(look)
    findings = []
    for phase, period in zip(look.phases, look.design.periods, strict=False):
        if phase.enrolments or not look.enrolments:
            found, first_day = check(phase), look.calendar.date_of(period.days.start)
            findings.append(replace(found, detail=f"Phase from {first_day}: {found.detail}"))
    return gravest(reversed(findings))
