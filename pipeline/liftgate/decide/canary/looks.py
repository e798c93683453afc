"""One look at one step: each metric's test, at levels that allow for looking at any time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from liftgate.decide.estimates import Test
from liftgate.decide.live.comparisons import compare, noted, without_dominant_units
from liftgate.decide.live.evidence import Evidence, Look
from liftgate.decide.live.recounts import Recounts
from liftgate.design.calendar import QUARTER_HOUR, instant_us
from liftgate.design.canary import CanaryDesign
from liftgate.design.metrics import Metric
from liftgate.design.plan import Experiment
from liftgate.logs.canaries import StepRun
from liftgate.stats.anytime import ShareComparison, level_at
from liftgate.stats.comparison import Comparison, Tails

HARM_TUNED_UNITS = 250
TREATMENT = 1
OPEN_SHARE = 0.25
STILL_OPEN = "This counts the sessions that are still open, as far as they have come."


@dataclass(frozen=True)
class GuardrailTest(Test):
    """Harm need not be clearly beyond the limit. It is clearly worse than the control, with an estimate beyond it."""

    @cached_property
    def verdict(self) -> str:
        excess, worsening = self.excess, self.comparison.excess(self.worse_sign)
        tails = self.tails.signed(self.worse_sign)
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
class _OpenLook(_CountedLook):
    @cached_property
    def cutoff(self) -> int:
        return self.day


@dataclass(frozen=True)
class StepLook:
    design: CanaryDesign
    run: StepRun
    at: datetime
    counts: Look
    expected_units: float
    """The treated units that the step should have when its time is up, judged by its first look with any."""
    recounts: Recounts | None = None
    """Only the newest look has them, and reads the sessions that are still open."""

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
        others = [self._test(name) for name in self.design.metrics if name not in self.design.guardrails]
        return self.guardrails + others

    @property
    def harms(self) -> list[Test]:
        return [test for test in self.guardrails if test.verdict == "fail"]

    def _test(self, name: str) -> Test:
        counts = self.counts.of(name)
        test = self._at_level(name, counts, 1)
        if not test.limit or test.verdict == "fail":
            return test
        others = []
        if rest := without_dominant_units(counts, name, TREATMENT):
            # One bot in either arm could otherwise hide the harm that all other users meet.
            others.append(replace(test, comparison=noted(rest, "This leaves out the users who dominate an arm.")))
        if so_far := self._so_far.get(name):
            early = self._at_level(name, so_far, OPEN_SHARE)
            others.append(replace(early, comparison=noted(early.comparison, STILL_OPEN)))
        return next((other for other in others if other.verdict == "fail"), test)

    def _at_level(self, name: str, counts: Look, share: float) -> Test:
        """`share` is that of the usual level at which harm is tested."""
        design, index = self.design, self.design.metric_index(name)
        metric, limit = design.metrics[name], design.guardrails.get(name)
        summary = counts.moments(index, TREATMENT) or counts.quantile(index, TREATMENT)
        units = counts.users(TREATMENT) or (summary.users if summary else 0)
        # Any guardrail in any step can roll it back, but all must pass together in the last for it to ship.
        harm = level_at(units, HARM_TUNED_UNITS, share * design.alpha / 2 / len(design.guardrails) / len(design.steps))
        tails = Tails(harm, level_at(units, self.expected_units, design.alpha / 2)).signed(metric.worse_sign)
        kind, role = GuardrailTest if limit else Test, design.role(name)
        return kind("treatment", name, role, metric.worse_sign, limit, _compare(counts, name), design.alpha, tails)

    @cached_property
    def _so_far(self) -> dict[str, Look]:
        """For each guardrail whose harm no later row can undo, a look at all sessions, open or not."""
        found: dict[str, Look] = {}
        for look in self.counts.in_each_window if self.recounts else ():
            names = [name for name in self.design.guardrails if self.design.windows[name] == look.window]
            names = [name for name in names if _shows_harm_early(self.design.metrics[name])]
            if self.recounts and names and look.window.length > QUARTER_HOUR and look.enrolments:
                fields = self.recounts.so_far(names, look.day, instant_us(self.at))
                open_look = _OpenLook(
                    look.design, replace(look.evidence, **fields), look.as_of, given_window=look.window
                )
                found |= dict.fromkeys(names, open_look)
        return found


def _shows_harm_early(metric: Metric) -> bool:
    """A handoff has happened for good, but a purchase that is missing may yet come."""
    top, *others = metric.measures
    bases = [*others, metric.among.rows] if metric.among else others
    if "scores" in metric.logs or any(measure.source in ("outcomes", "turn_checks") for measure in bases):
        return False
    if top.source == "outcomes":
        return top.is_count and not metric.values and top.is_inverted == (metric.better == "higher")
    # More turns or calls may yet come, too.
    return top.source != "turn_checks" and (
        metric.better == "lower" or bool(metric.values) or top.source == others[0].source != "sessions"
    )


def _compare(look: Look, name: str) -> Comparison:
    comparison, metric = compare(look, name, TREATMENT), look.design.metrics[name]
    arms = [look.moments(look.design.metric_index(name), arm) for arm in (0, TREATMENT)]
    is_share = metric.sums and metric.sums[0].counts_users and metric.sums[1].is_every_user and not metric.cap
    if not is_share or not comparison.se:
        return comparison
    counts = tuple((arm.numerator, arm.denominator) for arm in arms if arm)
    return ShareComparison(**vars(replace(comparison, note=None)), counts=counts)


def step_looks(
    design: CanaryDesign, run: StepRun, test: Experiment, evidence: Evidence, recounts: Recounts | None = None
) -> Iterator[StepLook]:
    expected = 0.0
    for at, day in zip(run.looks, test.days, strict=True):
        counts = _CountedLook(test.design, evidence, day)
        if not expected and (units := counts.leading.users(TREATMENT)):
            leading = counts.leading
            whole = leading.calendar.index(run.due - leading.calendar.window)
            expected = max(units * whole / (leading.cutoff + 1), design.min_units)
        yield StepLook(design, run, at, counts, expected or design.min_units, recounts if at == run.looks[-1] else None)
