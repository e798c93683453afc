"""The days that one pass builds, as conditions in SQL."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from liftgate.warehouse.passes import Range


@dataclass(frozen=True)
class StaleDays:
    ranges: Sequence[Range]

    def __bool__(self) -> bool:
        return bool(self.ranges)

    @property
    def ids(self) -> list[int]:
        return [days.id for days in self.ranges]

    def of(self, ids: Collection[int]) -> "StaleDays":
        return StaleDays([days for days in self.ranges if days.id in ids])

    def any_day(self, id_: str) -> str:
        return f"{id_} in ({', '.join(map(str, self.ids))})" if self else "1 = 0"

    def includes(self, id_: str, day: str) -> str:
        return _any_of(id_, day, ((days.id, days.first, days.last) for days in self.ranges))

    def includes_filed(self, id_: str, day: str) -> str:
        """For rows that are filed by their own time."""
        return _any_of(id_, day, ((days.id, days.first_filed, days.last) for days in self.ranges))

    def precedes(self, id_: str, day: str) -> str:
        return _any_of(id_, day, ((days.id, None, days.first - 1) for days in self.ranges if days.first is not None))


def _any_of(id_: str, day: str, ranges: Iterable[tuple[int, int | None, int | None]]) -> str:
    ids: dict[str, list[str]] = {}
    for number, first, last in ranges:
        bounds = (f" and {day} {sign} {bound}" for sign, bound in ((">=", first), ("<=", last)) if bound is not None)
        ids.setdefault("".join(bounds), []).append(str(number))
    # Spark would read `where (false)` after a table as an alias with a column list.
    return f"({' or '.join(f'''{id_} in ({', '.join(own)}){bounds}''' for bounds, own in ids.items()) or '1 = 0'})"
