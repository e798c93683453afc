"""An experiment's days, in its own time zone. Instants are microseconds since 1970."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cached_property
from typing import ClassVar
from zoneinfo import ZoneInfo

ONE_DAY, QUARTER_HOUR = timedelta(days=1), timedelta(minutes=15)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def day_of(at_us: int, zone: tzinfo = UTC) -> date:
    return datetime.fromtimestamp(at_us // 1_000_000, zone).date()


def midnight_us(day: date, zone: tzinfo = UTC) -> int:
    return int(datetime.combine(day, time(), zone).timestamp()) * 1_000_000


def days_between(first: date, last: date) -> list[date]:
    return [first + timedelta(offset) for offset in range((last - first).days + 1)]


def quarter_floor(instant: datetime) -> datetime:
    return instant - (instant - EPOCH) % QUARTER_HOUR


def quarter_ceiling(instant: datetime) -> datetime:
    return instant + (EPOCH - instant) % QUARTER_HOUR


def instant_us(instant: datetime) -> int:
    return (instant - EPOCH) // timedelta(microseconds=1)


@dataclass(frozen=True)
class Calendar:
    period: ClassVar[timedelta] = ONE_DAY
    """The length of what the warehouse calls a day."""
    start: date
    end: date
    zone: ZoneInfo
    window: timedelta

    @property
    def window_us(self) -> int:
        return self.window // timedelta(microseconds=1)

    @property
    def days(self) -> int:
        return self.index(self.end) + 1

    def starts_us(self, day: date) -> int:
        return midnight_us(day, self.zone)

    def ends_us(self, day: date) -> int:
        return self.starts_us(day + self.period)

    def index(self, day: date) -> int:
        """The number by which the warehouse knows a day: 0 for `start`."""
        return (day - self.start) // self.period

    def date_of(self, index: int) -> date:
        return self.start + index * self.period

    def day_at(self, at_us: int) -> date:
        return day_of(at_us, self.zone)

    def between(self, first: date, last: date) -> list[date]:
        return [self.date_of(index) for index in range(self.index(first), self.index(last) + 1)]

    def cutoff(self, as_of: date) -> date | None:
        """The last day whose sessions have all had their whole window by the end of `as_of`."""
        # The day in which this instant falls has not ended by then; the day before it has.
        day = self.day_at(self.ends_us(as_of) - self.window_us) - self.period
        return min(day, self.end) if day >= self.start else None

    def first_open_day(self, day: date) -> date:
        """The first day whose sessions can still own a row of `day`."""
        return self.day_at(self.starts_us(day) - self.window_us)

    def first_day_counting(self, day: date) -> date:
        """The first as-of day on which the sessions of `day` count."""
        return self.day_at(self.ends_us(day) + self.window_us - 1)

    @cached_property
    def final_day(self) -> date:
        return self.first_day_counting(self.end)

    def yesterday(self, now: datetime) -> date:
        return now.astimezone(self.zone).date() - ONE_DAY


@dataclass(frozen=True)
class QuarterHours(Calendar):
    """A canary's calendar. Each of its days is a quarter of an hour, and is known by its start."""

    period = QUARTER_HOUR

    def starts_us(self, day: date) -> int:
        assert isinstance(day, datetime)
        return instant_us(day)

    def day_at(self, at_us: int) -> date:
        return quarter_floor(EPOCH + timedelta(microseconds=at_us))
