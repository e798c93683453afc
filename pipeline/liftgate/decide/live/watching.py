"""Production's shared metrics, each against its own earlier weeks."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from liftgate.decide import wording
from liftgate.decide.estimates import Test
from liftgate.decide.live.comparisons import compare
from liftgate.decide.live.drivers import FEWEST_UNITS, Accounts, drivers, main_drivers
from liftgate.decide.live.evidence import Evidence, Look
from liftgate.decide.live.health.gaps import thin_days
from liftgate.design.plan import Experiment
from liftgate.design.production import PRODUCTION, TYPED_NAME
from liftgate.stats.changes import FEWEST_EARLIER_DAYS, RUNS, Change, Day, alerts, lasting_change, newest_change
from liftgate.stats.comparison import Comparison, Sides, Spread, Tails
from liftgate.stats.drivers import compared
from liftgate.tables.drivers import NONE, Driver
from liftgate.tables.production import ProductionMetric
from liftgate.tables.results import Finding, ProductionCheck, skipped

LEAST_CHANGE = 0.05
"""Of the usual level, or for a share of its distance from 1 if that is less."""
LEAST_SHIFT = 0.2
"""The share of sessions that a value must have gained, to be named as something else that changed."""


def least_change(usual: float, *, is_share: bool) -> float:
    return LEAST_CHANGE * (min(usual, 1 - usual) if is_share else abs(usual))


class Shift(NamedTuple):
    """A value, such as a model version, that has become far commoner among the sessions."""

    dimension: str
    value: str
    was: float
    now: float


@dataclass(frozen=True)
class Watch:
    """Of one metric."""

    production: Experiment
    evidence: Evidence
    name: str
    accounts: Callable[[str, Change], Accounts]
    """Gives the metric's sums, with the earlier days as arm 0 and the newest as arm 1."""

    @cached_property
    def _look(self) -> Look:
        return Look(self.production.design, self.evidence, self.production.days[-1]).of(self.name)

    @cached_property
    def _by_day(self) -> dict[int, tuple[Comparison, int]]:
        """Each day that has sessions is compared with itself, which gives its value, its error and any fault."""
        look, found, calls = self._look, {}, defaultdict(list)
        index = look.design.metric_index(self.name)
        for row in look.evidence.model_days:
            calls[row.day].append(row)
        for day in range(look.cutoff + 1):
            own = replace(look.at_cutoff(day), evidence=replace(look.evidence, model_days=calls[day]))
            if own.cutoff == day and own.users(0):
                summary = own.moments(index, 0) or own.quantile(index, 0)
                found[day] = compare(own, self.name, 0), summary.users if summary else 0
        return found

    @cached_property
    def _gaps(self) -> dict[int, str]:
        """The days on which a log that the metric reads is missing, with that log. Scores are only a sample."""
        logs = sorted(self.production.design.metrics[self.name].logs - {"scores"})
        return {day: log for log in logs for day in thin_days(self._look, log)}

    @cached_property
    def days(self) -> list[Day]:
        return [
            Day(day, own.control, own.raw_se**2 / 2, units)
            for day, (own, units) in self._by_day.items()
            if own.control is not None and own.raw_se is not None and day not in self._gaps
        ]

    @cached_property
    def _alerts(self) -> list[Change | None]:
        metric = self.production.design.metrics[self.name]
        return alerts(self.days, metric.worse_sign, lambda usual: least_change(usual, is_share=metric.unit == "share"))

    @property
    def alert(self) -> Change | None:
        return self._alerts[-1] if self._alerts else None

    @cached_property
    def change(self) -> Change | None:
        """The open alert's, or else that of the newest week, or as much of it as leaves enough earlier days."""
        changes = (newest_change(self.days, count) for count in reversed(RUNS) if count <= len(self.days))
        return self.alert or next(filter(None, changes), None)

    def rows(self) -> Iterator[object]:
        design, worse = self.production.design, {day.number for own in self._alerts if own for day in own.newest}
        for day in self.days:
            figures = day.value, day.variance**0.5, day.units, day.number in worse
            unit = design.metrics[self.name].display_unit
            yield ProductionMetric(PRODUCTION, self.name, design.calendar.date_of(day.number), *figures, unit)
        since = design.calendar.date_of(self.alert.since) if self.alert else None
        yield ProductionCheck(PRODUCTION, self._look.as_of, self.name, **vars(self.finding), since=since)
        yield from self.drivers if self.alert else ()

    @property
    def finding(self) -> Finding:
        design, stopped = self.production.design, self._stopped()
        if stopped and not self.alert:
            return Finding("warn", None, stopped)
        if not (change := self.change):
            needed = f"it needs {FEWEST_EARLIER_DAYS + 1} days whose sessions have had their window"
            return skipped(f"{needed}, and has {len(self.days)}. {self._newest_fault or ''}".strip())
        was, now = (wording.level(design.metrics[self.name].display_unit, own) for own in (change.usual, change.value))
        since, p = design.calendar.date_of(change.since), change.estimate.p_value
        numbers = f"it is {now}, where the {len(change.earlier)} days before lead one to expect {was}"
        if self.alert:
            found = [f"{self.name} has been clearly worse since {since}: {numbers}.", *self._causes()]
            found += [f"Run `liftgate explain {TYPED_NAME} {self.name}` for more.", stopped or ""]
            return Finding("warn", p, " ".join(found).strip())
        last = design.calendar.date_of(self.days[-1].number)
        found = [f"{self.name} is not clearly worse from {since} to {last}: {numbers}."]
        if lasting := lasting_change(self._alerts, self.days, design.metrics[self.name].worse_sign):
            began = design.calendar.date_of(lasting.since)
            found.insert(0, f"{self.name} has not recovered since {began}, so its worse level is now the usual one.")
        return Finding("pass", p, " ".join(found))

    @property
    def _newest_fault(self) -> str | None:
        newest = max(self._by_day, default=None)
        return self._by_day[newest][0].note if newest is not None and not self._is_known(newest) else None

    def _stopped(self) -> str | None:
        """Say why a metric that had values has none on the newest day."""
        if not self.days:
            return None
        last = self.days[-1].number
        found = f"{self.name} cannot be watched after {self.production.design.calendar.date_of(last)}."
        if log := self._gaps.get(max(self._by_day)):
            why = f"The {log} log has under a fifth of its usual rows per exposure. Check that it is still delivered."
            return f"{found} {why}"
        # A quiet day may have too few values. A steady metric that stops has lost its logs or its prices.
        week = sorted(day for day in self._by_day if day < last)[-7:]
        is_steady = len(week) == 7 and all(map(self._is_known, week))
        return f"{found} {self._newest_fault}" if self._newest_fault and is_steady else None

    def _is_known(self, day: int) -> bool:
        return self._by_day[day][0].raw_se is not None

    def _causes(self) -> list[str]:
        shifts = [
            f"{shift.dimension.removeprefix('sessions.')} {shift.value} went from {wording.percent(shift.was)} "
            f"to {wording.percent(shift.now)} of sessions"
            for shift in self._shifts
        ]
        others = [row for row in self.drivers if not row.is_clear or (row.dimension, row.value) not in self._shifted]
        said = [f"At the same time, {wording.listed(shifts)}."] if shifts else []
        return [*said, *main_drivers(self.production.design, self.name, others)]

    @cached_property
    def _accounts(self) -> Accounts:
        return self.accounts(self.name, self.change) if self.change else Accounts({}, [])

    @cached_property
    def _shifts(self) -> list[Shift]:
        found = []
        for dimension in (own for own in self._accounts.dimensions if own.is_centred):
            totals = [sum(cells[arm].rows for cells in dimension.cells.values() if arm in cells) for arm in (0, 1)]
            for value, cells in dimension.cells.items():
                was, now = (cells[arm].rows / totals[arm] if arm in cells else 0 for arm in (0, 1))
                if now - was >= LEAST_SHIFT and cells[1].units >= FEWEST_UNITS and value != NONE:
                    found.append(Shift(dimension.name, value, was, now))
        return sorted(found, key=lambda shift: (shift.was - shift.now, shift))

    @property
    def _shifted(self) -> list[tuple[str, str]]:
        return [shift[:2] for shift in self._shifts]

    @cached_property
    def drivers(self) -> list[Driver]:
        """What arrived with the change comes first. It has no rest to stand out from once all sessions have it."""
        design, arms = self.production.design, self._accounts.arms
        if not (change := self.change) or arms.keys() != {0, 1}:
            return []
        metric, pooled = design.metrics[self.name], compared([arms[0], arms[1]])
        levels = (change.usual, change.value) if metric.quantile else (pooled.control, pooled.treatment)
        spread = Spread(change.estimate.df, Sides(), Sides(), change.estimate.se_below**2)
        held_to = metric.worse_sign, None, Comparison(*levels, spread=spread), design.alpha, Tails.even(design.alpha)
        found = drivers(PRODUCTION, Test(TYPED_NAME, self.name, "secondary", *held_to), 1, self._accounts)
        arrived = [
            replace(row, is_clear=True)
            for key in (self._shifted if self.alert else ())
            for row in found
            if (row.dimension, row.value) == key and row.contribution / change.estimate.value >= 0.5
        ]
        return [*arrived, *(row for row in found if replace(row, is_clear=True) not in arrived)]
