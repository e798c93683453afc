"""Where marks go. Positions are percentages, so that a chart fits any width without shrinking its text."""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

MOST_X_LABELS = 5


class Point(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None

    @property
    def reach(self) -> list[float]:
        return [end for end in self if end is not None]


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float]) -> "Scale":
        ordered = sorted(values)
        margin = (ordered[-1] - ordered[0]) * 0.08 or abs(ordered[0]) * 0.1 or 1
        return cls(ordered[0] - margin, ordered[-1] + margin)

    def at(self, value: float) -> float:
        return round(min(max((value - self.low) / (self.high - self.low), 0), 1) * 100, 2)

    def place(self, point: Point) -> Point:
        return Point(self.at(point.value), *(None if end is None else self.at(end) for end in point[1:]))

    def ticks(self) -> list[float]:
        rough = (self.high - self.low) / 5
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        return [step * count for count in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


@dataclass(frozen=True)
class Bar:
    """An interval beside 0, and beside the limit beyond which the shaded side begins."""

    point: Point
    zero: float
    limit: float | None = None
    is_worse_rightward: bool = True


def bar(point: Point, scale: Scale | None = None, limit: float | None = None, worse_sign: int = 1) -> Bar:
    scale = scale or Scale.around([0, *point.reach, limit or 0])
    return Bar(scale.place(point), scale.at(0), None if limit is None else scale.at(limit), worse_sign > 0)


@dataclass(frozen=True)
class Mark:
    x: float
    point: Point
    label: str
    tip: str
    is_worse: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    marks: list[Mark]
    ticks: list[tuple[float, str]]
    reference: float | None
    limit: float | None = None
    events: Sequence[tuple[float, str]] = ()
    """What happened, and where along the axis."""


def chart(
    title: str,
    caption: str,
    points: Sequence[tuple[int, str, Point]],
    spell: Callable[[float], str],
    reference: float | None = 0.0,
    *,
    limit: float | None = None,
    worse: Container[int] = (),
    events: Sequence[tuple[int, str]] = (),
) -> Chart:
    """`points` have a position, in rising order, and a label."""
    # The first looks have very wide intervals, which may run off the chart rather than flatten the rest.
    narrowest = sorted((point for *_, point in points), key=lambda point: max(point.reach) - min(point.reach))
    shown = [end for point in narrowest[: math.ceil(0.7 * len(points))] for end in point.reach]
    lines = [line for line in (reference, limit) if line is not None]
    scale = Scale.around([*lines, *shown, *(point.value for point in narrowest)])
    across = Scale(points[0][0] - 0.7, points[-1][0] + 0.7)
    marks, labelled_at = [], -math.inf
    for x, label, point in points:
        is_labelled = across.at(x) - labelled_at >= max(100 / MOST_X_LABELS, 3 * len(label))
        labelled_at = across.at(x) if is_labelled else labelled_at
        tip = f"{label}: {spell(point.value)}"
        marks.append(Mark(across.at(x), scale.place(point), label if is_labelled else "", tip, x in worse))
    return Chart(
        title,
        caption,
        marks,
        ticks=[(scale.at(tick), spell(tick)) for tick in scale.ticks()],
        reference=None if reference is None else scale.at(reference),
        limit=None if limit is None else scale.at(limit),
        events=[(across.at(x), what) for x, what in events if across.low <= x <= across.high],
    )
