"""Why a metric moved: the parts that its change is made of, and the segments that it affects most."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liftgate.decide import wording
from liftgate.decide.estimates import NO_INTERVAL, Test
from liftgate.design.online import OnlineDesign
from liftgate.sql import identifier, literal
from liftgate.stats.comparison import Tails
from liftgate.stats.counts import homogeneity
from liftgate.stats.drivers import Carried, Sums, compared, of_part, of_segment, scaled
from liftgate.tables.drivers import NONE, OTHER, Driver

FEWEST_UNITS = 5
"""A value that fewer units have may be one person's own, and is neither tested nor published."""
MOST_SHOWN = 20
SHAPED_BY_THE_ARM = 0.001
"""The p-value below which the arms differ in a column, which is then no fact from before the treatment."""
NO_UNITS = Sums(0, np.zeros(3), np.zeros((3, 3)))


class Cell(NamedTuple):
    """The units of one arm that have one value. For a part, `sums` is over all of the arm's units."""

    sums: Sums
    units: int
    rows: float


@dataclass(frozen=True)
class Dimension:
    kind: str
    name: str
    cells: dict[str, dict[int, Cell]]
    """By value and arm."""
    condition: Callable[[str], str | None]
    counts: bool
    """Whether what is added up is a count."""
    may_be_all_new: bool = False
    """Whether it explains anything when the arms share no value. Another model does, and a version's name does not."""
    is_centred: bool = False
    """Whether a part is what its sessions add beyond the usual rate, and so has no level of its own."""


class Accounts(NamedTuple):
    """A metric's sums in each arm, whole and in each dimension."""

    arms: dict[int, Sums]
    dimensions: list[Dimension]


class _Candidate(NamedTuple):
    dimension: Dimension
    value: str
    carried: Carried
    levels: tuple[float | None, float | None]
    is_tested: bool
    usual_share: float
    """Its share of the control's rows or of the control's metric, whichever is larger."""


def has_moved(test: Test) -> bool:
    low, high = found.bounds(test.tails) if (found := test.comparison.difference()) else (0, 0)
    return low > 0 or high < 0


def drivers(experiment: str, test: Test, arm_index: int, accounts: Accounts) -> list[Driver]:
    """Return them with the main one first."""
    whole = [accounts.arms.get(arm, NO_UNITS) for arm in (0, arm_index)]
    change, shown = compared(whole).diff, test.comparison.raw_diff
    if change is None or shown is None:
        return []
    # A quantile is explained by the mean of its values, and a corrected judge by the judge's own scores.
    is_own = abs(shown - change) <= 1e-9 * abs(test.comparison.control or 0) + 1e-15
    if not is_own and shown * change <= 0:
        return []
    scale = 1 if is_own else shown / change
    searched = [
        candidates
        for dimension in accounts.dimensions
        if len(candidates := list((_parts if dimension.kind == "part" else _segments)(dimension, whole, arm_index))) > 1
        and any(candidate.is_tested for candidate in candidates)
    ]
    tries = sum(candidate.is_tested for candidates in searched for candidate in candidates) or 1
    tails = Tails(*(level / tries for level in test.tails))

    def row(candidate: _Candidate) -> Driver:
        dimension, value, carried = candidate[:3]
        estimate = scaled(carried.estimate, scale)
        low, high = estimate.bounds(test.tails) if estimate else NO_INTERVAL
        place = experiment, test.arm, test.metric, dimension.kind, dimension.name, value
        # Rows that move between parts and leave the metric as it was drive nothing.
        is_clear = (
            candidate.is_tested and carried.is_clear(change, tails) and (dimension.kind != "part" or has_moved(test))
        )
        control, treatment = candidate.levels if is_own else (None, None)
        condition = None if value == OTHER else dimension.condition(value)
        return Driver(*place, carried.amount * scale, low, high, is_clear, control, treatment, condition)

    rows = [(row(one), one) for candidates in searched for one in _pooled(candidates, change, tails)]
    clear = sorted((pair for pair in rows if pair[0].is_clear), key=lambda pair: -_surprise(pair[1], change))
    # Where the rows themselves tell, what their sessions were about is only the setting.
    if any(one.dimension.kind == "part" and not one.dimension.is_centred for _, one in clear):
        clear.sort(key=lambda pair: pair[1].dimension.is_centred)
    return [driver for driver, _ in (*clear, *(pair for pair in rows if not pair[0].is_clear))]


def _surprise(candidate: _Candidate, change: float) -> float:
    """Return the share of the change that it carries beyond its usual one. Rounding keeps the order of equals."""
    return round(min(candidate.carried.amount / change, 1) - candidate.usual_share, 9)


def _pooled(candidates: list[_Candidate], change: float, tails: Tails) -> list[_Candidate]:
    """Return the largest first, and the rare and the smallest as one, so that the parts still add up."""
    in_order = sorted(candidates, key=lambda one: (-float(f"{abs(one.carried.amount):.9g}"), one.value))
    tested = (one for one in in_order if one.is_tested)
    kept = [one for place, one in enumerate(tested) if place < MOST_SHOWN or one.carried.is_clear(change, tails)]
    if not (rest := [one.carried.amount for one in in_order if one.value not in {own.value for own in kept}]):
        return kept
    return [*kept, _Candidate(kept[0].dimension, OTHER, Carried(sum(rest), None, None), (None, None), False, 0)]


def _parts(dimension: Dimension, whole: Sequence[Sums], arm_index: int) -> Iterator[_Candidate]:
    absent = [Cell(_without_part(sums), 0, 0) for sums in whole]
    cells = {
        value: (by_arm.get(0, absent[0]), by_arm.get(arm_index, absent[1]))
        for value, by_arm in dimension.cells.items()
        if by_arm.keys() & {0, arm_index}
    }
    if not dimension.may_be_all_new and not any(all(cell.units for cell in pair) for pair in cells.values()):
        return
    # A column such as an error's code has no value in the rows that add nothing, which says nothing new.
    if NONE in cells and not any(cell.sums.products[2, 2] for cell in cells[NONE]):
        del cells[NONE]
    # What sessions add beyond the control's rate, the treatment's sessions add. So more of them is no surplus.
    side = int(dimension.is_centred)
    rows = [sum(pair[arm].rows for pair in cells.values()) for arm in (0, 1)]
    units = max((pair[side].units for pair in cells.values()), default=0)
    size = sum(abs(control.sums.totals[2]) for control, _ in cells.values())
    # In a rate per row, a tool that is merely called more takes a larger part, and changes nothing.
    is_per_row = not dimension.is_centred and np.allclose(rows, [sums.totals[1] for sums in whole])
    for value, pair in cells.items():
        shares = [cell.rows / total if total else 0 for cell, total in zip(pair, rows, strict=True)]
        arms, share = [cell.sums for cell in pair], shares[side]
        explained = shares if is_per_row and share else [share, share]
        carried, levels = of_part(arms, explained, units, counts=dimension.counts), compared(arms, 0, 1)
        usual = max(share, abs(arms[0].totals[2]) / size if size and not dimension.is_centred else 0)
        is_tested = sum(cell.units for cell in pair) >= FEWEST_UNITS
        shown = (None, None) if dimension.is_centred else (levels.control, levels.treatment)
        yield _Candidate(dimension, value, carried, shown, is_tested, usual)


def _without_part(sums: Sums) -> Sums:
    kept = np.array([1, 1, 0])
    return Sums(sums.units, sums.totals * kept, sums.products * np.outer(kept, kept))


def _segments(dimension: Dimension, whole: Sequence[Sums], arm_index: int) -> Iterator[_Candidate]:
    cells = {
        value: [by_arm[arm].sums if arm in by_arm else NO_UNITS for arm in (0, arm_index)]
        for value, by_arm in dimension.cells.items()
        if by_arm.keys() & {0, arm_index}
    }
    split = homogeneity(np.array([[sums.units for sums in pair] for pair in cells.values()], ndmin=2))
    if split and split.p_value < SHAPED_BY_THE_ARM:
        return
    for value, inside in cells.items():
        levels, share = compared(inside), sum(arm.totals[1] for arm in inside) / sum(arm.totals[1] for arm in whole)
        carried = of_segment(whole, inside, counts=dimension.counts)
        is_tested = min(arm.units for arm in inside) >= FEWEST_UNITS
        yield _Candidate(dimension, value, carried, (levels.control, levels.treatment), is_tested, float(share))


def equals(source: str, name: str) -> Callable[[str], str]:
    """Return a function from a column's value to the condition for the rows that have it."""
    column = ".".join(part if re.fullmatch(r"[A-Za-z_]\w*", part) else identifier(part) for part in name.split("."))
    return lambda value: f"{source}.{column} {'is null' if value == NONE else f'= {literal(value)}'}"


def described(driver: Driver) -> str:
    if driver.kind == "theme":
        return f'"{driver.value}"'
    value = "empty" if driver.value == NONE else driver.value
    if driver.kind == "segment":
        return f"among users whose {driver.dimension} is {value}"
    if driver.dimension.startswith("sessions."):
        return f"in sessions whose {driver.dimension.removeprefix('sessions.')} is {value}"
    return f"where {driver.dimension} is {value}"


def main_drivers(design: OnlineDesign, name: str, found: Iterable[Driver]) -> list[str]:
    """Return a sentence with the main drivers of one arm's metric, if it has any that are clear."""
    by_dimension: dict[str, Driver] = {}
    for driver in found:
        if driver.metric == name and driver.is_clear:
            by_dimension.setdefault(driver.dimension.removeprefix("sessions."), driver)
    parts, segments = ([one for one in by_dimension.values() if one.kind == kind] for kind in ("part", "segment"))
    places = [
        f"{described(driver)} ({wording.change(design.metrics[name].display_unit, driver.contribution)})"
        for driver in by_dimension.values()
        if driver in (*parts[:2], *segments[:1])
    ]
    return [f"The change in {name} is concentrated {wording.listed(places)}."] if places else []
