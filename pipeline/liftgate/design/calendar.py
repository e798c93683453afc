"""An experiment's days, in its own time zone. Instants are microseconds since 1970."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cached_property
from zoneinfo import ZoneInfo

ONE_DAY = timedelta(days=1)


def day_of(instant_us: int, zone: tzinfo = UTC) -> date:
    return datetime.fromtimestamp(instant_us // 1_000_000, zone).date()


def midnight_us(day: date, zone: tzinfo = UTC) -> int:
    return int(datetime.combine(day, time(), zone).timestamp()) * 1_000_000


def days_between(first: date, last: date) -> list[date]:
    return [first + timedelta(offset) for offset in range((last - first).days + 1)]


@dataclass(frozen=True)
class Calendar:
    start: date
    end: date
    zone: ZoneInfo
    window: timedelta

    @property
    def window_us(self) -> int:
        return self.window // timedelta(microseconds=1)

    @property
    def days(self) -> int:
        return (self.end - self.start).days + 1

    def starts_us(self, day: date) -> int:
        return midnight_us(day, self.zone)

    def ends_us(self, day: date) -> int:
        return self.starts_us(day + ONE_DAY)

    def index(self, day: date) -> int:
        """The number by which the warehouse knows a day: 0 for `start`."""
        return (day - self.start).days

    def date_of(self, index: int) -> date:
        return self.start + timedelta(index)

    def cutoff(self, as_of: date) -> date | None:
        """The last day whose sessions have all had their whole window by the end of `as_of`."""
        # The day in which this instant falls has not ended by then; the day before it has.
        day = day_of(self.ends_us(as_of) - self.window_us, self.zone) - ONE_DAY
        return min(day, self.end) if day >= self.start else None

    def first_open_day(self, day: date) -> date:
        """The first day whose sessions can still own a row of `day`."""
        return day_of(self.starts_us(day) - self.window_us, self.zone)

    def first_day_counting(self, day: date) -> date:
        """The first as-of day on which the sessions of `day` count."""
        return day_of(self.ends_us(day) + self.window_us - 1, self.zone)

    @cached_property
    def final_day(self) -> date:
        return self.first_day_counting(self.end)

    def yesterday(self, now: datetime) -> date:
        return now.astimezone(self.zone).date() - ONE_DAY
