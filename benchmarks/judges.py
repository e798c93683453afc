"""Error rates and widths of intervals for a judge that trusted labels correct: judges.py [GRADES.csv].

GRADES.csv has the columns `query`, `passage` and `human`, then one for each judge. Grades run from 0 to 3.
Prints Markdown tables. The tests import it, to run a few hundred.
"""

import csv
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from intervals import sessions_of_accounts, sessions_of_users
from liftgate.stats.paired import compare_cases, corrected
from liftgate.stats.ppi import JudgedArm, compare_judged
from liftgate.stats.ratio import Array

TESTS = 2000


class World(NamedTuple):
    good: float
    """The share of turns that people would pass."""
    lenient: tuple[float, float]
    """In each arm, the share of bad turns that the judge passes."""
    strict: float
    """The share of good turns that it fails."""
    units: tuple[int, int] = (600, 600)
    sizes: Callable[[Generator, int], Array] = sessions_of_users


WORLDS = {
    "A fair judge": World(0.7, (0.15, 0.15), 0.1),
    "It favours the treatment": World(0.7, (0.15, 0.5), 0.1),
    "It errs only for the treatment, and seldom": World(0.7, (0, 0.15), 0),
    "It favours the treatment, and 95% of turns are good": World(0.95, (0.1, 0.7), 0.01),
    "It favours the treatment, which has 20% of users": World(0.85, (0.1, 0.5), 0.03, (960, 240)),
    "It favours the treatment, in 40 uneven accounts": World(0.7, (0.15, 0.5), 0.1, (20, 20), sessions_of_accounts),
}
LABELS = (30, 100, 200)


def unit_sums(owners: Array, judged: Array, trusted: Array, is_labelled: Array) -> Array:
    turns = (np.ones(len(owners)), judged, is_labelled, judged * is_labelled, trusted * is_labelled)
    return np.array([np.bincount(owners, values) for values in turns])


def simulate(world: World, random: Generator, labels: int, gain: float = 0.0) -> list[JudgedArm]:
    """Labels fall on turns at random, whatever their arm."""
    owners = [np.repeat(np.arange(n), world.sizes(random, n).clip(0, 2000).astype(int)) for n in world.units]
    total = len(owners[0]) + len(owners[1])
    chosen = np.zeros(total, bool)
    chosen[random.choice(total, labels, replace=False)] = True
    arms = []
    for arm, (own, is_labelled) in enumerate(zip(owners, np.split(chosen, [len(owners[0])]), strict=True)):
        good = world.good + arm * gain
        trusted = random.random(len(own)) < random.beta(6 * good, 6 * (1 - good), world.units[arm])[own]
        judged = random.random(len(own)) < np.where(trusted, 1 - world.strict, world.lenient[arm])
        arms.append(JudgedArm.of(unit_sums(own, judged, trusted, is_labelled)))
    return arms


def ships(name: str, labels: int, tests: int, gain: float = 0.0) -> float:
    random = np.random.default_rng([list(WORLDS).index(name), labels])
    estimates = (compare_judged(*simulate(WORLDS[name], random, labels, gain)).difference() for _ in range(tests))
    return sum(bool(one and one.interval(0.05)[0] > 0) for one in estimates) / tests


def golden_set_ships(name: str, labels: int, tests: int, cases: int = 300) -> float:
    """Both arms run the same cases once. Each has half of the labels, on cases of its own choosing."""
    world, random, shipped = WORLDS[name], np.random.default_rng([list(WORLDS).index(name), labels]), 0
    for _ in range(tests):
        ease, arms = random.beta(6 * world.good, 6 * (1 - world.good), cases), []
        for lenient in world.lenient:
            trusted = random.random(cases) < ease
            judged = 1.0 * (random.random(cases) < np.where(trusted, 1 - world.strict, lenient))
            known = np.where(random.permutation(cases) < labels // 2, trusted, np.nan)
            arms.append(corrected(judged, judged, known, np.ones(cases)))
        estimate = compare_cases(*arms).difference()
        shipped += estimate.value > 0 and estimate.p_value < 0.05
    return shipped / tests


def real_judges(path: Path, labels: int = 200, draws: int = 500) -> Iterator[str]:
    """Each draw splits the rows into two arms. A judge with one constant score leaves the labels alone."""
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    trusted = np.array([float(row["human"]) for row in rows]) / 3
    for judge in list(rows[0])[3:]:
        random, judged = np.random.default_rng(0), np.array([float(row[judge]) for row in rows]) / 3
        ends = []
        for _ in range(draws):
            halves = np.array_split(random.permutation(len(rows)), 2)
            for scores in (judged, 0 * judged):
                places = (np.arange(len(half)) for half in halves)
                sums = (
                    unit_sums(at, scores[half], trusted[half], at < labels // 2)
                    for at, half in zip(places, halves, strict=True)
                )
                ends.append(compare_judged(*map(JudgedArm.of, sums)).difference().interval(0.05))
        narrowed, alone = np.array(ends[::2]), np.array(ends[1::2])
        widths, covered = (np.diff(narrowed).mean(), np.diff(alone).mean()), np.mean(narrowed.prod(axis=1) <= 0)
        saved = (widths[1] / widths[0]) ** 2 - 1
        yield f"| {judge} | {widths[1]:.3f} | {widths[0]:.3f} | {saved:.0%} | {covered:.1%} |"


def main(grades: Path | None) -> None:
    print(f"| The judge | {' | '.join(f'{labels} labels' for labels in LABELS)} |")
    print("|---" * (len(LABELS) + 1) + "|")
    rows = [(name, name, ships) for name in WORLDS]
    rows += [(f"{name} (golden set)", name, golden_set_ships) for name in list(WORLDS)[1:4]]
    for title, name, rate in rows:
        print(f"| {title} | {' | '.join(f'{rate(name, labels, TESTS):.1%}' for labels in LABELS)} |", flush=True)
    if grades:
        print("\n| Judge | Width: labels alone | Corrected | Worth this many more labels | Covers the truth |")
        print("|---" * 5 + "|")
        print("\n".join(real_judges(grades)))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
