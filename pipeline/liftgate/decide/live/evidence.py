"""What the logs say about one experiment, in summary. Days are numbered from 0 at `start`; arm 0 is the control."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liftgate.decide.live.earlier_treatments import HistoryArm, lined_up_test
from liftgate.decide.turn_checks import CheckCount
from liftgate.decide.unowned import Unowned
from liftgate.design.calendar import Calendar
from liftgate.design.metrics import MetricWindow
from liftgate.design.online import OnlineDesign
from liftgate.stats.comparison import Comparison
from liftgate.stats.pooling import Groups
from liftgate.stats.ppi import JudgedArm
from liftgate.stats.quantile import QuantileSummary
from liftgate.stats.ratio import Array, Moments

# Every weekday is seen before a win ships early.
FEWEST_DAYS_TO_SHIP = 7
EVERYONE = 0
OLDEST_AGE = 28
"""Stands for any more days since the first exposure."""

Place = tuple[int, int, int, int]
"""The cutoff, the metric, the arm and the segment. Only the newest cutoff has those of dimensions."""


@dataclass(frozen=True)
class Enrolment:
    day: int
    arm_index: int | None
    defies_salt: bool
    unplanned_arm: str | None
    users: int
    last_unplanned_arm: str | None = None
    returned_users: int = 0
    """Those who had been in an earlier phase of a ramp."""


@dataclass(frozen=True)
class Overlap:
    day: int
    arm_index: int
    other_experiment: str
    other_arm: str
    users: int
    phase: int = 0


@dataclass(frozen=True)
class ModelDay:
    day: int
    arm_index: int
    model_version: str | None
    sessions: int
    calls: int
    missing_price: str | None
    calls_without_input: int
    calls_without_output: int
    calls_without_cost: int
    has_default_price: bool = False
    most_priced_input_tokens: int | None = None


@dataclass(frozen=True)
class Usage:
    """What is unknown about an arm's model calls."""

    calls: int
    unpriced_models: frozenset[str | None]
    calls_without: dict[str, int]
    """By sum, the successful calls that do not log what it needs."""
    default_priced_models: frozenset[str | None]

    @classmethod
    def of(cls, rows: list[ModelDay]) -> "Usage":
        without = {
            "input_tokens": sum(row.calls_without_input for row in rows),
            "output_tokens": sum(row.calls_without_output for row in rows),
            "cost_usd": sum(row.calls_without_cost for row in rows),
        }
        unpriced = frozenset(row.missing_price for row in rows if row.missing_price is not None)
        default_priced = frozenset(row.model_version for row in rows if row.has_default_price)
        return cls(sum(row.calls for row in rows), unpriced, without, default_priced)


@dataclass(frozen=True)
class ModelShare:
    day: int
    arm_index: int
    model_version: str
    users: float
    calls: float
    calls_squared: float
    calls_by_all: float


@dataclass(frozen=True)
class LogDay:
    log: str
    day: int | None
    distinct_rows: int
    delivered_rows: float
    unusable_rows: float


@dataclass(frozen=True)
class AnsweredTurns:
    day: int
    turns: int
    fastest_us: int
    arm_index: int | None = None
    replied_turns: int = 0
    """Those whose latency ends at their `replied_at`."""
    cut_short_turns: int = 0
    """Of the others, those whose last model call failed."""


@dataclass(frozen=True)
class AssignedUsers:
    """By the days of their first turn and their first assignment. None stands for never."""

    turn_day: int | None
    assigned_day: int | None
    users: int
    late_users: int
    """Those who were first assigned after a turn had ended."""


@dataclass(frozen=True)
class SegmentCount:
    segment_id: int
    dimension_index: int
    label: str
    day: int
    arm_index: int
    users: int


@dataclass(frozen=True)
class DayMoments:
    """Of one metric in one arm. A group is the sessions of one day, of the users first exposed `age` days before."""

    days: NDArray[np.int64]
    ages: NDArray[np.int64]
    groups: Groups


@dataclass(frozen=True)
class AppliedCap:
    day: int
    metric_index: int
    numerator_cap: float | None
    denominator_cap: float | None
    capped_users: int


@dataclass(frozen=True)
class FateCount:
    row_day: int
    look_day: int
    """The first cutoff that can count these rows. For those that count, the day of their session."""
    log: str
    arm_index: int | None
    fate: str
    row_count: int
    event: str | None = None
    first_us: int | None = None
    problem: str | None = None
    users: int = 0
    """Of unusable rows."""


@dataclass(frozen=True)
class FormCount:
    """The rows with one name, such as an event, in one arm's sessions of one day."""

    day: int
    arm_index: int
    log: str
    name: str
    row_count: int
    units: int
    echoes: int
    """The rows that say again, under another id, what a row has just said."""
    echo_units: int
    beside_deciding: int
    """The units who have it in a session that also has a deciding event."""


@dataclass(frozen=True)
class HourCounts:
    """The units who have a row, by the day of their session, the row's hour since 1970, and their arm."""

    days: NDArray[np.int64]
    hours: NDArray[np.int64]
    arms: NDArray[np.int64]
    units: NDArray[np.int64]

    def on(self, days: range) -> "HourCounts":
        chosen = (self.days >= days.start) & (self.days < days.stop)
        return HourCounts(self.days[chosen], self.hours[chosen], self.arms[chosen], self.units[chosen])


@dataclass(frozen=True)
class DominantUnit:
    unit_id: str
    moments: Moments
    """Of this unit alone."""
    shares: tuple[float | None, float | None]
    """Of its arm's numerator and denominator, where it is dominant."""


@dataclass(frozen=True)
class UnitGroups:
    """Of one arm. A group is the units that share a value of the column."""

    column_name: str
    arm_index: int
    users: int
    groups: int
    group_shares: float
    concentration: float


@dataclass(frozen=True)
class Judged:
    sums: JudgedArm
    agreed: int
    labels: int
    """Also those of turns that the judge has not scored."""
    label_range: float | None


@dataclass(frozen=True)
class Evidence:
    """Of the sessions and the metrics of one window."""

    logs_present: frozenset[str] = frozenset()
    empty_paths: dict[str, list[str]] = field(default_factory=dict)
    """By log, the paths in the settings that match no file."""
    logged_experiments: tuple[str, ...] = ()
    enrolments: list[Enrolment] = field(default_factory=list)
    assigned_users: list[AssignedUsers] = field(default_factory=list)
    crossovers: dict[int, int] = field(default_factory=dict)
    """By day, the users who were first served another arm than their own."""
    overlaps: list[Overlap] = field(default_factory=list)
    history_arms: list[HistoryArm] = field(default_factory=list)
    model_days: list[ModelDay] = field(default_factory=list)
    model_shares: list[ModelShare] = field(default_factory=list)
    log_days: list[LogDay] = field(default_factory=list)
    first_joins_us: dict[str, int] = field(default_factory=dict)
    first_names_us: dict[tuple[str, str], int] = field(default_factory=dict)
    """By log and name, when each event and tool was first logged, in any test or in none."""
    unowned: list[Unowned] = field(default_factory=list)
    form_counts: list[FormCount] = field(default_factory=list)
    hour_counts: dict[tuple[str, str], HourCounts] = field(default_factory=dict)
    """By log and event. A log of turns or calls has the name ''."""
    moments: dict[Place, Moments] = field(default_factory=dict)
    quantiles: dict[Place, QuantileSummary] = field(default_factory=dict)
    segment_counts: list[SegmentCount] = field(default_factory=list)
    day_moments: dict[tuple[int, int], DayMoments] = field(default_factory=dict)
    """By metric and arm."""
    caps: list[AppliedCap] = field(default_factory=list)
    answered_turns: list[AnsweredTurns] = field(default_factory=list)
    fates: list[FateCount] = field(default_factory=list)
    doubtful: dict[Place, Moments] = field(default_factory=dict)
    """What the doubtful rows would add to the sums of the users who have any."""
    doubtful_apart: dict[Place, Moments] | None = None
    """The same if rows that share an id are separate rows. None without conflicting copies."""
    ratio_ranges: dict[Place, tuple[float, float]] = field(default_factory=dict)
    """The lowest and the highest ratio that one user has."""
    dominant_units: dict[Place, list[DominantUnit]] = field(default_factory=dict)
    judged: dict[Place, Judged] = field(default_factory=dict)
    unit_groups: list[UnitGroups] = field(default_factory=list)
    users_without_unit: dict[int, int] = field(default_factory=dict)
    """By day."""
    readable_columns: list[tuple[int, int]] = field(default_factory=list)
    """Days, with a bit for each column of the `population` that some user of that day has a value in."""
    check_counts: dict[tuple[str, str], list[CheckCount]] = field(default_factory=dict)
    """By contract, and the arm that served the turns."""
    by_window: dict[MetricWindow, "Evidence"] = field(default_factory=dict, repr=False, compare=False)
    """That of each of the design's windows, this one included."""

    def in_phase(self, phase: int, days: range) -> "Evidence":
        """Keep the counts of one phase of a ramp. Only there do the arms have the same days."""
        by_day = ("enrolments", "history_arms", "segment_counts", "form_counts", "answered_turns")
        kept: dict[str, Any] = {name: [row for row in getattr(self, name) if row.day in days] for name in by_day}
        return replace(
            self,
            **kept,
            crossovers={day: users for day, users in self.crossovers.items() if day in days},
            overlaps=[row for row in self.overlaps if row.phase == phase],
            hour_counts={key: counts.on(days) for key, counts in self.hour_counts.items()},
        )


@dataclass(frozen=True)
class Look:
    """An experiment as of one day, in one of its windows. Ask `of` for a metric's own before reading its numbers."""

    design: OnlineDesign
    evidence: Evidence
    as_of: date
    segment_id: int = EVERYONE
    given_window: MetricWindow | None = None

    @property
    def window(self) -> MetricWindow:
        return self.given_window or self.design.main_window

    def within(self, window: MetricWindow) -> "Look":
        if window == self.window:
            return self
        if window not in self._others:
            self._others[window] = replace(self, evidence=self.evidence.by_window[window], given_window=window)
        return self._others[window]

    @cached_property
    def _others(self) -> dict[MetricWindow | int, "Look"]:
        """By window, and by cutoff."""
        return {}

    @cached_property
    def comparisons(self) -> dict[tuple[str, int], Comparison]:
        """Those made so far, by metric and arm."""
        return {}

    def of(self, metric: str) -> "Look":
        window = self.design.windows[metric]
        return self.within(window._replace(is_overall=True) if self.window.is_overall else window)

    @property
    def in_each_window(self) -> list["Look"]:
        """Of the deciding metrics."""
        return [self.within(window) for window in self.design.deciding_windows]

    @property
    def leading(self) -> "Look":
        """That of the deciding metric with the earliest cutoff."""
        return self.within(self.design.leading_window)

    @property
    def overall(self) -> "Look":
        """With the trigger set aside."""
        return self.within(self.window._replace(is_overall=True))

    @cached_property
    def phases(self) -> list["Look"]:
        """Each phase of a ramp that has begun, as a test of its own. Any other test is its own one phase."""
        if not self.design.phases:
            return [self]
        begun = [period for period in self.design.periods if period.days.start <= self.day]
        return [
            replace(
                self,
                design=self.design.with_keys(arms=period.arms, phases=(), srm_alpha=self.design.srm_alpha / len(begun)),
                evidence=self.evidence.in_phase(phase, period.days),
                segment_id=-1 - phase,
            )
            for phase, period in enumerate(begun)
        ]

    @cached_property
    def fullest_phase(self) -> "Look":
        """For a test of counts, which needs each user once, and at one split."""
        return max(self.phases, key=lambda phase: min(phase.enrolled))

    def day_weights(self, arm_index: int) -> Array:
        """Return what an arm's sessions of each day count for. It is 1, except in a ramp."""
        days = range(self.design.calendar.days)
        weights = np.array([self.design.period_on(day).weight(arm_index) for day in days])
        rows = [row for row in self.enrolments if row.arm_index == arm_index and row.day <= self.cutoff]
        usual = np.average(weights[[row.day for row in rows]], weights=[row.users for row in rows]) if rows else 1
        return weights / float(usual)

    @cached_property
    def calendar(self) -> Calendar:
        return self.design.calendar_of(self.window)

    @cached_property
    def day(self) -> int:
        return self.design.calendar.index(self.as_of)

    @cached_property
    def cutoff_date(self) -> date | None:
        return self.calendar.cutoff(self.as_of)

    @cached_property
    def cutoff(self) -> int:
        """-1 before any session counts."""
        return self.design.calendar.index(self.cutoff_date) if self.cutoff_date else -1

    @cached_property
    def is_final(self) -> bool:
        return self.as_of == self.design.calendar.final_day and not self.design.cut_short_at

    @cached_property
    def excluded(self) -> set[int]:
        """The numbers of the days under `exclude`."""
        return set(map(self.calendar.index, self.design.excluded_days))

    @cached_property
    def enrolments(self) -> list[Enrolment]:
        return [row for row in self.evidence.enrolments if row.day <= self.day]

    @cached_property
    def enrolled(self) -> list[int]:
        """By arm."""
        arms = range(len(self.design.arms))
        return [sum(row.users for row in self.enrolments if row.arm_index == arm) for arm in arms]

    @cached_property
    def earlier_treatment(self) -> str | None:
        """The test, if any, that makes the users' history unfit for CUPED."""
        phase = self.fullest_phase
        return lined_up_test((row for row in phase.evidence.history_arms if row.day <= self.day), phase.enrolled)

    def answered_turns(self, arm_index: int) -> list[AnsweredTurns]:
        return [row for row in self.evidence.answered_turns if row.arm_index == arm_index and row.day <= self.cutoff]

    def model_days(self, arm_index: int) -> list[ModelDay]:
        return self._model_days[arm_index]

    @cached_property
    def _model_days(self) -> dict[int, list[ModelDay]]:
        by_arm = defaultdict(list)
        for row in self.evidence.model_days:
            if row.day <= self.cutoff:
                by_arm[row.arm_index].append(row)
        return by_arm

    @cached_property
    def log_days(self) -> dict[str, dict[int, LogDay]]:
        """By log and day, so far. Those before `start` are included, and the excluded ones left out."""
        by_log: dict[str, dict[int, LogDay]] = defaultdict(dict)
        for row in self.evidence.log_days:
            if row.day is not None and row.day <= self.day and row.day not in self.excluded:
                by_log[row.log][row.day] = row
        return by_log

    @cached_property
    def usage(self) -> list[Usage]:
        """By arm."""
        return [Usage.of(self.model_days(arm)) for arm in range(len(self.design.arms))]

    @cached_property
    def fates(self) -> list[FateCount]:
        return [row for row in self.evidence.fates if row.row_day <= self.day]

    @cached_property
    def counted_rows(self) -> list[FateCount]:
        return [row for row in self.fates if row.fate == "counted" and row.look_day <= self.cutoff]

    def logged_names(self, log: str) -> set[str]:
        """Return the events or the tools that a log has had so far."""
        end_us = self.design.calendar.ends_us(self.as_of)
        firsts = self.evidence.first_names_us.items()
        return {name for (its_log, name), first_us in firsts if its_log == log and first_us < end_us}

    def place(self, metric_index: int, arm_index: int) -> Place:
        return self.cutoff, metric_index, arm_index, self.segment_id

    def moments(self, metric_index: int, arm_index: int) -> Moments | None:
        return self.evidence.moments.get(self.place(metric_index, arm_index))

    def quantile(self, metric_index: int, arm_index: int) -> QuantileSummary | None:
        return self.evidence.quantiles.get(self.place(metric_index, arm_index))

    def judged(self, metric: str, arm_index: int) -> Judged | None:
        look = self.of(metric)
        return look.evidence.judged.get(look.place(self.design.metric_index(metric), arm_index))

    def at_cutoff(self, cutoff: int) -> "Look":
        if cutoff not in self._others:
            as_of = self.calendar.first_day_counting(self.calendar.date_of(cutoff))
            self._others[cutoff] = Look(self.design, self.evidence, as_of, given_window=self.given_window)
        return self._others[cutoff]

    @cached_property
    def days_to_early_ship(self) -> int:
        """Only days that added sessions to the control have been observed."""
        places = ((cutoff, len(self.design.metrics), 0, EVERYONE) for cutoff in range(self.cutoff + 1))
        turns_so_far = {moments.denominator for place in places if (moments := self.evidence.moments.get(place))}
        return max(FEWEST_DAYS_TO_SHIP - len(turns_so_far), 0)

    @property
    def may_ship(self) -> bool:
        return self.is_final or (self.design.analysis == "sequential" and not self.leading.days_to_early_ship)

    @property
    def may_ship_early(self) -> bool:
        return self.may_ship and not self.is_final

    def turn_moments(self, arm_index: int) -> Moments | None:
        """Unanswered turns per turn, which every analysis has after its design's metrics."""
        return self.moments(len(self.design.metrics), arm_index)

    def sessions(self, arm_index: int) -> int:
        """Return about how many count. A unit's sessions of one hour are taken for one."""
        if not (counts := self.evidence.hour_counts.get(("exposures", ""))):
            return self.users(arm_index)
        return int(counts.units[(counts.days <= self.cutoff) & (counts.arms == arm_index)].sum())

    def users(self, arm_index: int) -> int:
        """Those with a session that counts."""
        moments = self.turn_moments(arm_index)
        return moments.users if moments else 0
