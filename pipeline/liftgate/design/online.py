"""The design of a live A/B test."""

from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from liftgate.design.calendar import Calendar, days_between
from liftgate.design.criteria import MAX_ARMS
from liftgate.design.fields import (
    Day,
    DayOrTime,
    KeyProblem,
    Names,
    Number,
    Prose,
    Section,
    Text,
    Zone,
    choices,
    in_zone,
)
from liftgate.design.live import LiveDesign
from liftgate.design.metrics import Limit, MetricWindow

MAX_COLUMNS = 10
MAX_DAYS = 366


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


class OnlineDesign(LiveDesign):
    kind: Literal["online"]
    arms: Annotated[dict[Text, Annotated[Number, Field(gt=0, le=1e12)]], Field(min_length=2, max_length=MAX_ARMS)]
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
        for arm in self.variants:
            if arm not in self.arms:
                raise KeyProblem(("variants", arm), f"is not an arm. {choices(arm, list(self.arms))}")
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
    def arm_names(self) -> list[str]:
        return list(self.arms)

    @property
    def shares(self) -> dict[str, float]:
        total = sum(self.arms.values())
        return {arm: weight / total for arm, weight in self.arms.items()}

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
