"""Whether a daily series has changed for the worse.

Days differ by more than sampling explains. That spread is estimated from the earlier days, as in a random-effects
meta-analysis (DerSimonian and Laird 1986), and by weekday where the weekdays clearly differ.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from liftgate.stats.comparison import Estimate
from liftgate.stats.ratio import Array

EARLIER_DAYS, FEWEST_EARLIER_DAYS = 28, 7
RUNS = (1, 2, 4, 7)
"""The numbers of newest days that are tested."""
LEVEL = 0.001
"""One-sided, for each run on each day."""
WEEKDAY_LEVEL = 0.05
LONGEST_ALERT = 28
"""After so many days, the worse level is the usual one."""
RECOVERED = 1 / 3


class Day(NamedTuple):
    number: int
    value: float
    variance: float
    """Of the value, from sampling its units."""
    units: int


@dataclass(frozen=True)
class Change:
    earlier: Sequence[Day]
    newest: Sequence[Day]
    usual: float
    """What the earlier days lead one to expect of the newest."""
    estimate: Estimate
    """Of the newest days less that."""

    @property
    def since(self) -> int:
        return self.newest[0].number

    @property
    def value(self) -> float:
        return self.usual + self.estimate.value


class _Fit(NamedTuple):
    means: Array
    weights: Array
    """Of each group's mean."""
    spread: float
    """The variance between days that sampling does not explain."""
    misfit: float
    """Cochran's Q."""
    df: int


def _fit(values: Array, variances: Array, groups: NDArray[np.int64]) -> _Fit:
    def means(weights: Array) -> tuple[Array, Array]:
        totals = np.bincount(groups, weights, 7).clip(min=1e-300)
        return np.bincount(groups, weights * values, 7) / totals, totals

    weights, df = 1 / variances, len(values) - len(set(groups.tolist()))
    centres, totals = means(weights)
    misfit = float(weights @ (values - centres[groups]) ** 2)
    scale = float(weights.sum() - (weights**2 / totals[groups]).sum())
    spread = max(misfit - df, 0) / scale if df else 0.0
    return _Fit(*means(1 / (variances + spread)), spread, misfit, df)


def change_in(earlier: Sequence[Day], newest: Sequence[Day]) -> Change:
    numbers, values, variances, units = np.array([*earlier, *newest], float).T
    old, new = slice(len(earlier)), slice(len(earlier), None)
    # A day without events shows no variance of its own, so the earlier days' is pooled.
    pooled = np.average(variances[old] * units[old], weights=units[old]) / units
    sampling = np.maximum(pooled, (1e-9 * (np.abs(values).max() or 1)) ** 2)
    groups, weekdays = np.zeros(len(values), np.int64), numbers.astype(np.int64) % 7
    fit, by_weekday = (_fit(values[old], sampling[old], own[old]) for own in (groups, weekdays))
    if by_weekday.df >= FEWEST_EARLIER_DAYS and (gained := fit.df - by_weekday.df):
        ratio = (fit.misfit - by_weekday.misfit) / gained / max(by_weekday.misfit / by_weekday.df, 1)
        if special.fdtrc(gained, by_weekday.df, ratio) < WEEKDAY_LEVEL and {*weekdays[new]} <= {*weekdays[old]}:
            fit, groups = by_weekday, weekdays
    shares = 1 / (sampling[new] + fit.spread)
    shares /= shares.sum()
    usual = float(shares @ fit.means[groups[new]])
    # Days in a row often stray together, so their spread is not taken to average out.
    variance = shares**2 @ np.maximum(sampling[new], variances[new]) + fit.spread
    variance += (np.bincount(groups[new], shares, 7) ** 2 / fit.weights).sum()
    se = math.sqrt(variance)
    return Change(earlier, newest, usual, Estimate(float(shares @ values[new]) - usual, se, se, fit.df))


def alerts(days: Sequence[Day], worse_sign: int, least: Callable[[float], float]) -> list[Change | None]:
    """Return for each day the alert that was open then. `least` gives the change that matters at a usual level.

    An alert keeps the earlier days that it began with, and its own days never count as usual ones.
    """
    found: list[Change | None] = []
    usual: list[Day] = []
    alert, recovery = None, 0
    for day in days:
        if alert is None:
            usual.append(day)
            if alert := _raised(usual, worse_sign, least):
                usual, recovery = usual[: -len(alert.newest)], max(len(alert.newest), 2)
        elif _is_far_worse(today := change_in(alert.earlier, [day]), alert, worse_sign):
            alert, recovery = today, 2
        else:
            alert = change_in(alert.earlier, [*alert.newest, day])
            recent, before = alert.newest[-recovery:], alert.newest[:-recovery] or alert.newest[:1]
            now, was = (change_in(alert.earlier, own).estimate.value for own in (recent, before))
            if worse_sign * now < RECOVERED * worse_sign * was:
                usual, alert = [*usual, day], None
            elif day.number - alert.since >= LONGEST_ALERT:
                usual, alert = list(alert.newest), None
        found.append(alert)
    return found


def lasting_change(by_day: Sequence[Change | None], days: Sequence[Day], worse_sign: int) -> Change | None:
    """Return the newest alert, if it ended only by lasting too long and the newest week is still about as bad."""
    ended = next(filter(None, reversed(by_day)), None)
    if not ended or ended.newest[-1].number - ended.since < LONGEST_ALERT - 1:
        return None
    now = change_in(ended.earlier, days[-max(RUNS) :]).estimate.value
    return ended if worse_sign * now >= RECOVERED * worse_sign * ended.estimate.value else None


def _is_far_worse(today: Change, alert: Change, worse_sign: int) -> bool:
    """A change that clearly doubles again is news, and has a cause of its own."""
    beyond = worse_sign * (today.estimate.value - 2 * alert.estimate.value)
    return bool(beyond > -special.ndtri(LEVEL) * math.hypot(today.estimate.se_below, 2 * alert.estimate.se_below))


def newest_change(days: Sequence[Day], count: int) -> Change | None:
    """Compare that many of the newest days with those before. Return None if the earlier ones are too few."""
    newest = days[-count:]
    earlier = [day for day in days[:-count] if day.number >= newest[0].number - 2 * EARLIER_DAYS][-EARLIER_DAYS:]
    return change_in(earlier, newest) if len(earlier) >= FEWEST_EARLIER_DAYS else None


def _raised(days: Sequence[Day], worse_sign: int, least: Callable[[float], float]) -> Change | None:
    # A run stands only on days that follow each other, or nearly.
    runs = (count for count in RUNS if count <= len(days) and days[-1].number - days[-count].number < 2 * count)
    changes = [change for count in runs if (change := newest_change(days, count))]
    clear = [
        change
        for change in changes
        if worse_sign * change.estimate.value > least(change.usual) and change.estimate.p_value < 2 * LEVEL
    ]
    if not (best := min(clear, key=lambda change: change.estimate.p_value, default=None)):
        return None
    # The run may begin with days that were still sound.
    for start in range(len(best.newest)):
        first = change_in(best.earlier, best.newest[start : start + 1]).estimate.value
        if worse_sign * first >= worse_sign * best.estimate.value / 2:
            break
    return change_in(best.earlier, best.newest[start:])
