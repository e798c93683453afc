"""Why a metric moved: the parts that its change is made of, and the segments that it affects most."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liftgate.decide import wording
from liftgate.decide.estimates import NO_INTERVAL, Test
from liftgate.design.online import OnlineDesign
from liftgate.sql import identifier, literal
from liftgate.stats.comparison import Tails
from liftgate.stats.counts import homogeneity
from liftgate.stats.drivers import Carried, Sums, compared, of_part, of_segment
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
    arms: dict[int, Sums] | None = None
    """The sums that it divides, if they are not those of its `Accounts`."""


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
    difference = test.comparison.difference()
    low, high = difference.bounds(test.tails) if difference else (0, 0)
    return low > 0 or high < 0


def drivers(experiment: str, test: Test, arm_index: int, accounts: Accounts) -> list[Driver]:
    """Return them with the main one first."""
    if (change := test.comparison.raw_diff) is None:
        return []
    searched = []
    for dimension in accounts.dimensions:
        candidates = list(_candidates(dimension, dimension.arms or accounts.arms, test, arm_index))
        if len(candidates) > 1 and any(candidate.is_tested for candidate in candidates):
            searched.append(candidates)
    tries = sum(candidate.is_tested for candidates in searched for candidate in candidates) or 1
    tails = Tails(*(level / tries for level in test.tails))

    def is_clear(one: _Candidate) -> bool:
        if one.dimension.kind == "segment":
            # Users who lose are worth naming all the more when the others' gain hides them.
            return one.is_tested and any(one.carried.is_clear(side, tails) for side in (change, -change))
        # Rows that move between parts and leave the metric as it was drive nothing.
        return one.is_tested and one.carried.is_clear(change, tails) and has_moved(test)

    def row(one: _Candidate) -> Driver:
        dimension, value, carried = one[:3]
        low, high = carried.estimate.bounds(test.tails) if carried.estimate else NO_INTERVAL
        place = experiment, test.arm, test.metric, dimension.kind, dimension.name, value
        condition = None if value == OTHER else dimension.condition(value)
        return Driver(*place, carried.amount, low, high, is_clear(one), *one.levels, condition)

    found = [one for candidates in searched for one in _pooled(candidates, is_clear)]
    clear = sorted(filter(is_clear, found), key=lambda one: -_surprise(one, change))
    # Where the rows themselves tell, what their sessions were about is only the setting.
    if any(one.dimension.kind == "part" and not one.dimension.is_centred for one in clear):
        clear.sort(key=lambda one: one.dimension.is_centred)
    return [row(one) for one in (*clear, *(one for one in found if not is_clear(one)))]


def _candidates(dimension: Dimension, arms: dict[int, Sums], test: Test, arm_index: int) -> Iterator[_Candidate]:
    """A quantile or a corrected judge has no parts. Those of what stands in for it are scaled to its change."""
    whole = [arms.get(arm, NO_UNITS) for arm in (0, arm_index)]
    if (summed := compared(whole).diff) is None or (change := test.comparison.raw_diff) is None:
        return
    found = (_parts if dimension.kind == "part" else _segments)(dimension, whole, arm_index)
    if abs(change - summed) <= 1e-9 * abs(test.comparison.control or 0) + 1e-15:
        yield from found
    elif change * summed > 0:
        yield from (one._replace(carried=one.carried.times(change / summed), levels=(None, None)) for one in found)


def _surprise(candidate: _Candidate, change: float) -> float:
    """Return the share of the change that it carries beyond its usual one. Rounding keeps the order of equals."""
    return round(min(candidate.carried.amount / change, 1) - candidate.usual_share, 9)


def _pooled(candidates: list[_Candidate], is_clear: Callable[[_Candidate], bool]) -> list[_Candidate]:
    """Return the largest first, and the rare and the smallest as one, so that the parts still add up."""
    in_order = sorted(candidates, key=lambda one: (-float(f"{abs(one.carried.amount):.9g}"), one.value))
    tested = (one for one in in_order if one.is_tested)
    kept = [one for place, one in enumerate(tested) if place < MOST_SHOWN or is_clear(one)]
    kept_values = {one.value for one in kept}
    if not (rest := [one.carried.amount for one in in_order if one.value not in kept_values]):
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
        if dimension.name == "model_version" and not share and shares[1] < 1 / 2:
            # A new model that takes over some calls, at the same cost as the rest, explains nothing.
            usual_rows = rows[0] * whole[1].totals[1] / whole[0].totals[1]
            explained = [0, float(np.clip(usual_rows / rows[1] - 1 + shares[1], 0, shares[1]))]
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


def equals(source: str, name: str, ranges: Mapping[str, str] | None = None) -> Callable[[str], str]:
    """Return a function from a column's value, or one of its `ranges`, to the condition for the rows that have it."""
    column = ".".join(part if re.fullmatch(r"[A-Za-z_]\w*", part) else identifier(part) for part in name.split("."))
    tests = {NONE: "{0} is null", **(ranges or {})}
    return lambda value: (
        tests[value].format(f"{source}.{column}") if value in tests else f"{source}.{column} = {literal(value)}"
    )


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
    """Return sentences with the main drivers of one arm's metric, and with the users for whom it went the other way."""
    own = [driver for driver in found if driver.metric == name]
    by_dimension: dict[str, Driver] = {}
    against = []
    for driver in (driver for driver in own if driver.is_clear):
        change = sum(one.contribution for one in own if (one.kind, one.dimension) == (driver.kind, driver.dimension))
        if driver.contribution * change < 0:
            against.append(driver)
        else:
            by_dimension.setdefault(driver.dimension.removeprefix("sessions."), driver)
    parts, segments = ([one for one in by_dimension.values() if one.kind == kind] for kind in ("part", "segment"))
    # A tool's name tells a team where to look, so it goes before a second kind of error.
    parts[1:] = sorted(parts[1:], key=lambda one: one.dimension != "tool")
    main = [driver for driver in by_dimension.values() if driver in (*parts[:2], *segments[:1])]

    def places(drivers: Iterable[Driver], of: str = "") -> str:
        unit = design.metrics[name].display_unit
        return wording.listed([f"{described(one)} ({wording.change(unit, one.contribution)}{of})" for one in drivers])

    sentences = [f"The change in {name} is concentrated {places(main)}."] if main else []
    if against:
        sentences.append(f"{name} clearly moved the other way {places(against[-2:], ' of the total')}.")
    return sentences
