"""How many users and days a test needs."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from liftgate.decide.live.comparisons import compare, compare_moments
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.outlook import inflation, level_after, variance_after
from liftgate.design.check_ratios import first_sessions_index
from liftgate.design.metrics import Limit
from liftgate.design.online import MAX_DAYS, OnlineDesign
from liftgate.errors import LiftgateError
from liftgate.stats.comparison import Comparison
from liftgate.stats.power import chance_of_both, chance_to_clear, design_effect, z_sum
from liftgate.stats.quantile import compare_quantiles

MOST_USERS = 10**11


@dataclass(frozen=True)
class RateSize:
    independent_units_per_arm: int
    design_effect: float
    users_per_arm: int
    days: int | None


@dataclass(frozen=True)
class MetricSize:
    metric: str
    baseline: float
    change: float
    """The gain to find, or the limit to stay within."""
    variance_removed_by_cuped: float
    users: int | None
    """In all arms, for this metric alone."""


@dataclass(frozen=True)
class TestSize:
    metrics: list[MetricSize]
    users: int | None
    users_per_arm: dict[str, int]
    days: int | None
    days_measured: int
    users_as_designed: int
    power_as_designed: float


def size_from_rate(
    baseline: float,
    effect: float,
    *,
    alpha: float,
    power: float,
    arms: int = 2,
    per_user: float = 1,
    correlation: float = 0,
    variation: float = 0,
    users_per_day: float | None = None,
) -> RateSize:
    # A rate varies more toward one half. Counting on less variance than today's would be rash.
    variances = [rate * (1 - rate) for rate in (baseline, baseline + effect)]
    both_arms = variances[0] + max(variances)
    units = both_arms * (z_sum(alpha / (arms - 1), power) / effect) ** 2
    factor = design_effect(per_user, correlation, variation)
    users = math.ceil(units * factor / per_user)
    if per_user > 1:
        # The gain must also show in users' first sessions, which may tell less than all of them do.
        def has_power(count: int) -> bool:
            first = both_arms / count
            whole, shared = first * factor / per_user, first * design_effect(per_user, correlation) / per_user
            return chance_of_both(abs(effect), math.sqrt(whole), alpha / (arms - 1), math.sqrt(first), shared) >= power

        users = max(users, _fewest(has_power, MOST_USERS) or 0)
    return RateSize(math.ceil(units), factor, users, math.ceil(users * arms / users_per_day) if users_per_day else None)


class Sizer:
    """Sizes a design from a backtest, for a treatment that brings `gain` and leaves the guardrails alone."""

    def __init__(self, design: OnlineDesign, backtest: Look, gain: Limit | None) -> None:
        self.design, self.backtest = design, backtest
        wanted = ({design.primary: gain} if design.primary and gain else {}) | design.guardrails
        self.levels = {name: level_after(backtest, name, design.calendar.days) for name in wanted}
        # On the backtest's scale, which is smaller where it is shorter and a metric adds up over the days.
        self.changes = {
            name: Limit(absolute=change.absolute / self.levels[name]) if change.absolute else change
            for name, change in wanted.items()
        }
        control, *treatments = (_effective_share(design, index) for index, _ in enumerate(design.arms))
        self.shares = control, min(treatments)

    def size(self, power: float, traffic: float = 1.0) -> TestSize:
        """`traffic` is the test's share of the backtest's users."""
        metrics = [self._metric_size(name, power) for name in self.changes]
        users = _fewest(lambda count: math.prod(self._power(name, count) for name in self.changes) >= power, MOST_USERS)
        shares = np.mean([self.design.period_on(day).shares for day in range(self.design.calendar.days)], axis=0)
        counts = (math.ceil(round(users * share, 6)) for share in shares) if users else ()
        per_arm = dict(zip(self.design.arms, counts, strict=False))
        days = _fewest(lambda count: self._power_after(count, traffic) >= power, MAX_DAYS)
        planned = self.design.calendar.days
        expected = round(self.backtest.users(0) * traffic * self._user_growth(planned))
        return TestSize(
            metrics, users, per_arm, days, self.backtest.cutoff + 1, expected, self._power_after(planned, traffic)
        )

    def _metric_size(self, name: str, power: float) -> MetricSize:
        if (whole := compare(self.backtest, name, 0)).diff is None:
            raise LiftgateError(f"{name} cannot be sized. {whole.note}")
        metric = self.design.metrics[name]
        comparison = self._split(name, 2 * self.backtest.users(0) / min(self.shares))
        if name == self.design.primary and metric.unit == "share" and not 0 <= self._treated(name) <= 1:
            raise LiftgateError(
                f"That gain takes {name} from {comparison.control:.1%} to beyond 0 to 1. Give a smaller one."
            )
        if not comparison.se or not comparison.raw_se or comparison.control is None:
            raise LiftgateError(f"{name} cannot be sized. {comparison.note}")
        return MetricSize(
            name,
            comparison.control * self.levels[name],
            self.changes[name].amount(comparison.control) * self.levels[name],
            max(1 - (comparison.se / comparison.raw_se) ** 2, 0.0),
            _fewest(lambda count: self._power(name, count) >= power, MOST_USERS),
        )

    def _split(self, name: str, users: float, index: int | None = None) -> Comparison:
        """The control and the smallest treatment, in a test of this many users who are like the backtest's.

        `index` is that of another ratio, which stands for the metric.
        """
        metric, index = self.design.metrics[name], index or self.design.metric_index(name)
        sizes = [users * share for share in self.shares]
        look = self.backtest.of(name)
        if summary := look.quantile(index, 0):
            answered = summary.users / look.users(0)
            arms = (summary.resized(max(round(size * answered), 1)) for size in sizes)
            return compare_quantiles(*arms, is_rounded=metric.is_rounded)
        if not (moments := look.moments(index, 0)):
            return Comparison()
        control, treatment = (moments.resized(max(round(size), 1)) for size in sizes)
        if name == self.design.primary and metric.sums[0].is_count and (was := moments.value):
            # More events vary more, up to a share of one half.
            now, is_share = self._treated(name), metric.unit == "share" and was < 1
            growth = max(now / was * ((1 - now) / (1 - was) if is_share else 1), 1)
            treatment = replace(treatment, covariance=treatment.covariance * growth)
        return compare_moments(metric, control, treatment)

    def _treated(self, name: str) -> float:
        moments = self.backtest.of(name).moments(self.design.metric_index(name), 0)
        was = (moments.value if moments else 0) or 0
        return was - self.design.metrics[name].worse_sign * self.changes[name].amount(was)

    def _power(self, name: str, users: float) -> float:
        comparison, change = self._split(name, users / inflation(self.design)), self.changes[name]
        relative = 0 if name == self.design.primary else change.relative or 0
        if not (excess := comparison.excess(self.design.metrics[name].worse_sign, relative=relative)):
            return 0.0
        test = change.amount(comparison.control or 0), excess.se_above, self.design.alpha_of(name)
        index = first_sessions_index(self.design) if name == self.design.primary else None
        if index is None or not (first_se := self._split(name, users / inflation(self.design), index).se):
            return chance_to_clear(*test)
        return chance_of_both(*test, first_se)

    def _power_after(self, days: int, traffic: float) -> float:
        users, design = self.backtest.users(0) * traffic, self.design
        users *= design.information_in(days) / design.information_in(design.calendar.days) if design.phases else 1
        left = {name: variance_after(self.backtest, name, 0, days) for name in self.changes}
        return math.prod(self._power(name, users / share) for name, share in left.items())

    def _user_growth(self, days: int) -> float:
        """Distinct users grow as a power of the days."""
        whole, half = self.backtest, self.backtest.at_cutoff(self.backtest.cutoff // 2)
        exponent = 1.0
        if whole.cutoff > half.cutoff and half.users(0):
            exponent = math.log(whole.users(0) / half.users(0), (whole.cutoff + 1) / (half.cutoff + 1))
        return float((days / (whole.cutoff + 1)) ** min(exponent, 1))


def _effective_share(design: OnlineDesign, arm_index: int) -> float:
    """Return the one share that would know an arm as well as the phases of a ramp do."""
    days = [design.period_on(day) for day in range(design.calendar.days)]
    spread = fmean(period.information * period.weight(arm_index) for period in days)
    return round(design.information_in(len(days)) ** 2 / spread, 12)


def _fewest(is_enough: Callable[[int], bool], most: int) -> int | None:
    return bisect_left(range(1, most + 1), True, key=is_enough) + 1 if is_enough(most) else None
