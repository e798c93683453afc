"""Intervals and verdicts: a comparison in, a row of `metric_results` out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from liftgate.design.metrics import Limit
from liftgate.stats.comparison import Comparison, Estimate, Tails
from liftgate.stats.discoveries import q_values
from liftgate.tables.results import MetricResult

NO_INTERVAL = (None, None)
NOT_A_DISCOVERY = "Among this many exploratory results, that may be chance."


@dataclass(frozen=True)
class Test:
    """One metric of one treatment arm, and what it is held to."""

    arm: str
    metric: str
    role: str
    worse_sign: int
    limit: Limit | None
    comparison: Comparison
    alpha: float
    tails: Tails

    @property
    def excess(self) -> Estimate | None:
        allowed = {"absolute": self.limit.absolute or 0, "relative": self.limit.relative or 0} if self.limit else {}
        return self.comparison.excess(self.worse_sign, **allowed)

    @property
    def verdict(self) -> str:
        limit = self.limit
        if (excess := self.excess) is not None:
            low, high = excess.bounds(self.tails.signed(self.worse_sign))
            if low > 0:
                return "fail" if limit else "worse"
            if high < 0:
                return "pass" if limit else "better"
        return "inconclusive"

    @property
    def p_value_among_looks(self) -> float | None:
        difference = self.comparison.difference()
        return difference.p_value_among_looks(self.tails, self.alpha) if difference else None


def metric_results(experiment: str, as_of: date, tests: Sequence[Test]) -> list[MetricResult]:
    """The secondary tests are one family, corrected for false discoveries."""
    adjusted = q_values([test.p_value_among_looks if test.role == "secondary" else None for test in tests])
    results = []
    for test, q_value in zip(tests, adjusted, strict=True):
        result = replace(_result(experiment, as_of, test), q_value=q_value)
        if q_value is not None and q_value >= test.alpha and result.verdict != "inconclusive":
            result = replace(result, verdict="inconclusive", note=f"{NOT_A_DISCOVERY} {result.note or ''}".strip())
        results.append(result)
    return results


def _as_tested(test: Test, verdict: str, shown: tuple[float, float], limit: float, scale: float) -> tuple[float, float]:
    """A guardrail is tested at its limit. Where the usual interval would tell another story, that test's is shown."""
    low, high = sorted(test.worse_sign * end for end in shown)
    if verdict == ("fail" if low > limit else "pass" if high < limit else "inconclusive") or not test.excess:
        return shown
    ends = [test.worse_sign * (limit + end / scale) for end in test.excess.bounds(test.tails.signed(test.worse_sign))]
    return min(ends), max(ends)


def _result(experiment: str, as_of: date, test: Test) -> MetricResult:
    comparison = test.comparison
    difference, lift = comparison.difference(), comparison.relative_difference()
    ci_low, ci_high = difference.bounds(test.tails) if difference else NO_INTERVAL
    lift_ci_low, lift_ci_high = lift.bounds(test.tails) if lift else NO_INTERVAL
    verdict, limit = test.verdict, test.limit
    if limit and limit.relative is not None and lift and comparison.control:
        shown = lift_ci_low or 0, lift_ci_high or 0
        lift_ci_low, lift_ci_high = _as_tested(test, verdict, shown, limit.relative, abs(comparison.control))
    elif limit and limit.absolute is not None and ci_low is not None and ci_high is not None:
        ci_low, ci_high = _as_tested(test, verdict, (ci_low, ci_high), limit.absolute, 1)
    return MetricResult(
        experiment=experiment,
        as_of=as_of,
        arm=test.arm,
        metric=test.metric,
        role=test.role,
        control_value=comparison.control,
        treatment_value=comparison.treatment,
        raw_diff=comparison.raw_diff,
        raw_se=comparison.raw_se,
        diff=comparison.diff,
        se=comparison.se,
        ci_low=ci_low,
        ci_high=ci_high,
        p_value=difference.p_value if difference else None,
        lift=comparison.lift,
        lift_ci_low=lift_ci_low,
        lift_ci_high=lift_ci_high,
        verdict=verdict,
        note=comparison.note,
        exploratory=test.role == "secondary",
    )
