"""One look at one step: each metric's test, at levels that allow for looking at any time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from liftgate.decide.estimates import Test
from liftgate.decide.live.comparisons import compare, noted, without_dominant_units
from liftgate.decide.live.evidence import Evidence, Look
from liftgate.design.canary import CanaryDesign
from liftgate.design.plan import Experiment
from liftgate.logs.canaries import StepRun
from liftgate.stats.anytime import ShareComparison, level_at
from liftgate.stats.comparison import Comparison, Tails

HARM_TUNED_UNITS = 250
TREATMENT = 1


@dataclass(frozen=True)
class GuardrailTest(Test):
    """Harm need not be clearly beyond the limit. It is clearly worse than the control, with an estimate beyond it."""

    @cached_property
    def verdict(self) -> str:
        excess, worsening, tails = (
            self.excess,
            self.comparison.excess(self.worse_sign),
            self.tails.signed(self.worse_sign),
        )
        if not excess or not worsening:
            return "inconclusive"
        if excess.value > 0:
            return "fail" if worsening.bounds(tails)[0] > 0 else "inconclusive"
        return "pass" if excess.bounds(tails)[1] < 0 else "inconclusive"


@dataclass(frozen=True)
class _CountedLook(Look):
    @property
    def may_ship(self) -> bool:
        return True


@dataclass(frozen=True)
class StepLook:
    design: CanaryDesign
    run: StepRun
    at: datetime
    counts: Look
    expected_units: float
    """The treated units that the step should have when its time is up, judged by its first look with any."""

    @property
    def is_of_last_step(self) -> bool:
        return self.run.number >= len(self.design.steps)

    @property
    def units(self) -> tuple[int, int]:
        return self.counts.leading.users(0), self.counts.leading.users(TREATMENT)

    @cached_property
    def guardrails(self) -> list[Test]:
        return [self._test(name) for name in self.design.guardrails]

    @cached_property
    def tests(self) -> list[Test]:
        return [
            *self.guardrails,
            *(self._test(name) for name in self.design.metrics if name not in self.design.guardrails),
        ]

    @property
    def harms(self) -> list[Test]:
        return [test for test in self.guardrails if test.verdict == "fail"]

    def _test(self, name: str) -> Test:
        design, own = self.design, self.counts.of(name)
        metric, limit, units = design.metrics[name], design.guardrails.get(name), own.users(TREATMENT)
        # Any guardrail in any step can roll it back, but all must pass together in the last for it to ship.
        harm = level_at(units, HARM_TUNED_UNITS, design.alpha / 2 / len(design.guardrails) / len(design.steps))
        tails = Tails(harm, level_at(units, self.expected_units, design.alpha / 2)).signed(metric.worse_sign)
        kind, role = GuardrailTest if limit else Test, design.role(name)
        test = kind("treatment", name, role, metric.worse_sign, limit, _compare(own, name), design.alpha, tails)
        if limit and test.verdict != "fail" and (rest := without_dominant_units(own, name, TREATMENT)):
            # One bot in either arm could otherwise hide the harm that all other users meet.
            undominated = replace(test, comparison=noted(rest, "This leaves out the users who dominate an arm."))
            return undominated if undominated.verdict == "fail" else test
        return test


def _compare(look: Look, name: str) -> Comparison:
    comparison, metric = compare(look, name, TREATMENT), look.design.metrics[name]
    arms = [look.moments(list(look.design.metrics).index(name), arm) for arm in (0, TREATMENT)]
    is_share = metric.sums and metric.sums[0].counts_users and metric.sums[1].is_every_user and not metric.cap
    if not is_share or not comparison.se:
        return comparison
    counts = tuple((arm.numerator, arm.denominator) for arm in arms if arm)
    return ShareComparison(**vars(replace(comparison, note=None)), counts=counts)


def step_looks(design: CanaryDesign, run: StepRun, test: Experiment, evidence: Evidence) -> Iterator[StepLook]:
    expected = 0.0
    for at, day in zip(run.looks, test.days, strict=True):
        counts = _CountedLook(test.design, evidence, day)
        if not expected and (units := counts.leading.users(TREATMENT)):
            leading = counts.leading
            whole = leading.calendar.index(run.due - leading.calendar.window)
            expected = max(units * whole / (leading.cutoff + 1), design.min_units)
        yield StepLook(design, run, at, counts, expected or design.min_units)
