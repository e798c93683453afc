"""The design of a live A/B test."""

from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import pairwise
from statistics import fmean
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from liftgate.design.calendar import Calendar, days_between
from liftgate.design.criteria import MAX_ARMS
from liftgate.design.fields import Day, DayOrTime, KeyProblem, Names, Number, Prose, Section, Text, Zone, fold, in_zone
from liftgate.design.live import LiveDesign
from liftgate.design.metrics import Limit, MetricWindow
from liftgate.design.ramps import Period

MAX_COLUMNS = 10
MAX_DAYS = 366
MAX_PHASES = 20
HELD_OUT = ("heldout", "holdout", "heldback", "holdback")
NO_FIRST_EXPOSURE = (
    "follows users from their first exposure, but a ramp moves some to another arm meanwhile. "
    "Measure it per session, or test without `phases`."
)

Arms = Annotated[dict[Text, Annotated[Number, Field(gt=0, le=1e12)]], Field(min_length=2, max_length=MAX_ARMS)]


class Cuped(Section):
    days: Annotated[int, Field(ge=0, le=MAX_DAYS)] = 0
    columns: Annotated[Names, Field(max_length=MAX_COLUMNS)] = ()


class Exclusion(Section):
    first: Day = Field(alias="from")
    last: Day = Field(alias="to")
    reason: Prose = ""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not 0 <= (self.last - self.first).days <= MAX_DAYS:
            raise KeyProblem(("to",), f"use a day on or after `from` ({self.first}), and within a year of it.")
        return self


class Phase(Section):
    first: Day = Field(alias="from")
    arms: Arms

    @model_validator(mode="before")
    @classmethod
    def _keeps_every_arm(cls, given: Any) -> Any:
        arms = given.get("arms") if isinstance(given, dict) else None
        if isinstance(arms, dict) and (len(arms) == 1 or {"0", "0.0", "0%"} & set(map(str, arms.values()))):
            fix = "A phase without a control compares nothing, so end the test on the day before a full rollout."
            raise KeyProblem(("arms",), f"give every arm a weight above 0. {fix}")
        return given


class OnlineDesign(LiveDesign):
    kind: Literal["online"]
    arms: Arms
    phases: Annotated[tuple[Phase, ...], Field(max_length=MAX_PHASES)] = ()
    holdout: bool | None = None
    salt: Text | None = None
    start: Day
    end: Day
    timezone: Zone = "UTC"
    same_model: bool = True
    cuped: Cuped = Cuped()
    dimensions: Annotated[Names, Field(max_length=MAX_COLUMNS)] = ()
    variants: dict[Text, Text] = Field(default_factory=dict)
    exclude: Annotated[tuple[Exclusion, ...], Field(max_length=MAX_DAYS)] = ()
    stopped: DayOrTime | None = None
    min_effect: Limit | None = None

    @model_validator(mode="after")
    def _dates_agree(self) -> Self:
        if not 0 <= (self.end - self.start).days < MAX_DAYS:
            raise KeyProblem(("end",), f"use a day on or after `start` ({self.start}), and within a year of it.")
        if self.stopped_at and self.stopped_at.date() < self.start:
            raise KeyProblem(("stopped",), f"use a day on or after `start` ({self.start}).")
        return self

    @model_validator(mode="after")
    def _arms_agree(self) -> Self:
        self.require_distinct_arms()
        self.require_arms("variants", self.variants)
        return self

    @model_validator(mode="after")
    def _phases_agree(self) -> Self:
        before = self.start
        for at, phase in enumerate(self.phases):
            if not before < phase.first <= self.end:
                fix = f"use a day after {before}, and by `end`. The design's own `arms` are the first phase."
                raise KeyProblem(("phases", at, "from"), fix)
            if phase.arms.keys() != self.arms.keys():
                raise KeyProblem(("phases", at, "arms"), f"name the design's arms: {', '.join(self.arms)}.")
            before = phase.first
        for name, metric in self.metrics.items():
            if self.phases and metric.since == "first_exposure":
                raise KeyProblem(("phases",), f"the metric {name} {NO_FIRST_EXPOSURE}")
        return self

    def require_criteria(self) -> None:
        if not self.primary and not self.guardrails:
            raise KeyProblem(("primary",), "is missing, and so are guardrails. Name the metric that should improve.")
        if self.min_effect and not (self.primary and self.min_effect.amount(1)):
            raise KeyProblem(("min_effect",), "is the least gain in `primary` worth finding. Give both, and above 0.")

    @property
    def stopped_at(self) -> datetime | None:
        return in_zone(self.stopped, ZoneInfo(self.timezone)) if self.stopped else None

    @property
    def cut_short_at(self) -> datetime | None:
        """With a time of day in `stopped`, no later session is in the test."""
        at = self.stopped_at
        return at if at and isinstance(self.stopped, datetime) and at.date() <= self.end else None

    @property
    def last_session_day(self) -> date:
        return min(self.stopped_at.date(), self.end) if self.stopped_at else self.end

    @property
    def arm_names(self) -> list[str]:
        return list(self.arms)

    @property
    def shares(self) -> dict[str, float]:
        """Of the first phase."""
        return dict(zip(self.arms, self.periods[0].shares, strict=True))

    @cached_property
    def periods(self) -> list[Period]:
        firsts = [0, *(self.calendar.index(phase.first) for phase in self.phases)]
        splits = [self.arms, *({arm: phase.arms[arm] for arm in self.arms} for phase in self.phases)]
        days = [range(first, end) for first, end in pairwise([*firsts, self.calendar.days])]
        return list(map(Period, days, splits))

    def period_on(self, day: int) -> Period:
        """The last one goes on after `end`."""
        return next((period for period in self.periods if day < period.days.stop), self.periods[-1])

    def information_in(self, days: int) -> float:
        """Return what a unit tells about the effect, on average over the test's first days."""
        return fmean(self.period_on(day).information for day in range(max(days, 1)))

    @property
    def is_holdout(self) -> bool:
        is_so_named = "".join(filter(str.isalpha, fold(self.control))) in HELD_OUT
        return is_so_named if self.holdout is None else self.holdout

    def with_keys(self, **changes: Any) -> Self:
        """Return a copy with other values, which are not validated."""
        return self.model_construct(**{key: getattr(self, key) for key in type(self).model_fields} | changes)

    @cached_property
    def calendar(self) -> Calendar:
        """With the window of the deciding metric that takes longest."""
        return self.calendar_of(self.leading_window)

    def calendar_of(self, window: MetricWindow) -> Calendar:
        return Calendar(self.start, self.end, ZoneInfo(self.timezone), window.length)

    @cached_property
    def excluded_days(self) -> frozenset[date]:
        return frozenset(day for outage in self.exclude for day in days_between(outage.first, outage.last))

    def last_row(self, through: date) -> date:
        """The newest as-of day that gets a row. It is before `start` when there is none yet."""
        last = self.stopped_at.date() if self.stopped_at else through
        if self.stopped_at and isinstance(self.stopped, datetime):
            # The sessions before the stop still get their windows.
            last = self.calendar.first_day_counting(last)
        return min(through, self.calendar.final_day, last)

    def history_days(self, ramp_start: date) -> list[date]:
        return days_between(ramp_start - timedelta(self.cuped.days), ramp_start - timedelta(1))
