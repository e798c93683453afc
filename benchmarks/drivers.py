"""How often `explain` names a driver where there is none, and how often a planted cause comes first.

Usage: drivers.py [RUNS]

Simulated tool calls go through the product's statistics, in memory. Users differ in how many calls they make and in
how often those fail. A search has three columns of calls and four of users, with 71 values in all.
"""

import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from liftgate.decide.estimates import Test
from liftgate.decide.live.drivers import Accounts, Cell, Dimension, drivers, has_moved
from liftgate.decide.live.themes import confirmed
from liftgate.stats.comparison import Tails
from liftgate.stats.drivers import Sums, compared
from liftgate.tables.drivers import Driver

ALPHA = 0.05
OF_CALLS = {"tool": 12, "region": 4, "version": 3}
OF_USERS = {"country": 40, "platform": 3, "plan": 2, "language": 7}
THEME_SHARES = (0.03, 0.1, 0.2, 0.3, 0.5, 0.7)
Numbers = NDArray[Any]


class Case(NamedTuple):
    users: int
    treated: float = 0.5
    cause: tuple[str, str] | None = None
    """The dimension and the value whose calls fail more often in the treatment."""
    rise: float = 0
    everywhere: float = 0
    """The rise in all calls."""
    uses_more: bool = False
    """Whether the treatment calls one tool more often, and that is all."""


NO_EFFECT = {
    "No effect, 400 users": Case(400),
    "No effect, 4,000 users": Case(4_000),
    "No effect, 4,000 users at 90:10": Case(4_000, 0.1),
    "No effect, but one tool is used more": Case(4_000, uses_more=True),
    "The same rise in every call": Case(4_000, everywhere=0.03),
}
PLANTED = {
    "One tool, 1,000 users": Case(1_000, cause=("tool", "2"), rise=0.3, everywhere=0.005),
    "One tool, 4,000 users at 90:10": Case(4_000, 0.1, ("tool", "2"), 0.3, 0.005),
    "One country, 4,000 users": Case(4_000, cause=("country", "1"), rise=0.15, everywhere=0.004),
    "One country, 4,000 users at 90:10": Case(4_000, 0.1, ("country", "1"), 0.3, 0.004),
}


def _labels(random: np.random.Generator, values: int, size: int) -> Numbers:
    weights = 1 / np.arange(1, values + 1)
    return random.choice(values, size, p=weights / weights.sum())


def _sums(*variables: Numbers) -> Sums:
    rows = np.array(variables, float)
    return Sums(rows.shape[1], rows.sum(axis=1), rows @ rows.T)


def explained(case: Case, random: np.random.Generator) -> tuple[Test, list[Driver]]:
    arm = (random.random(case.users) < case.treated).astype(int)
    owner = np.repeat(np.arange(case.users), np.ceil(random.lognormal(0.7, 0.9, case.users)).astype(int))
    of_users = {name: _labels(random, values, case.users) for name, values in OF_USERS.items()}
    of_calls = {name: _labels(random, values, len(owner)) for name, values in OF_CALLS.items()}
    of_calls["tool"][case.uses_more * arm[owner] * (random.random(len(owner)) < 0.3) > 0] = 2
    rise = np.full(len(owner), case.everywhere, float)
    if case.cause:
        labels = of_calls | {name: own[owner] for name, own in of_users.items()}
        rise += case.rise * (labels[case.cause[0]] == int(case.cause[1]))
    fails = random.random(len(owner)) < random.beta(1, 19, case.users)[owner] + arm[owner] * rise
    errors, calls = np.bincount(owner, fails), np.bincount(owner)

    def dimensions() -> Iterator[Dimension]:
        for name, labels in (of_calls | of_users).items():
            cells: dict[str, dict[int, Cell]] = {}
            for value, side in ((value, side) for value in np.unique(labels) for side in (0, 1)):
                if name in of_calls:
                    rows, part = (np.bincount(owner, own * (labels == value))[arm == side] for own in (1.0, fails))
                    cell = Cell(
                        _sums(errors[arm == side], calls[arm == side], part), np.count_nonzero(rows), rows.sum()
                    )
                else:
                    own = (arm == side) & (labels == value)
                    cell = Cell(_sums(errors[own], calls[own], 0 * calls[own]), int(own.sum()), 0)
                if cell.units:
                    cells.setdefault(str(value), {})[side] = cell
            yield Dimension("part" if name in of_calls else "segment", name, cells, lambda _: None, counts=True)

    arms = {side: _sums(errors[arm == side], calls[arm == side], 0 * calls[arm == side]) for side in (0, 1)}
    comparison = compared(list(arms.values()), counts=True)
    test = Test("treatment", "errors", "primary", 1, None, comparison, ALPHA, Tails.even(ALPHA))
    return test, drivers("simulated", test, 1, Accounts(arms, list(dimensions())))


def has_false_theme(random: np.random.Generator) -> bool:
    grades = (random.random((2, 100)) < share for share in THEME_SHARES)
    return any(confirmed(datetime.now(UTC), "", "", "", own.tolist(), ALPHA, len(THEME_SHARES)) for own in grades)


def falsely_named(case: Case, runs: int) -> float:
    """Return the share of runs with any clear driver or theme."""
    random = np.random.default_rng(1)
    named = (any(row.is_clear for row in explained(case, random)[1]) | has_false_theme(random) for _ in range(runs))
    return sum(named) / runs


def found_first(case: Case, runs: int) -> float:
    """Return the share of the clear changes in which the cause is the first driver, and clear."""
    random = np.random.default_rng(2)
    firsts = [rows[0] for test, rows in (explained(case, random) for _ in range(runs)) if has_moved(test)]
    return sum(row.is_clear and (row.dimension, row.value) == case.cause for row in firsts) / len(firsts)


def main(runs: int) -> None:
    for title, case in NO_EFFECT.items():
        print(f"{title}: a driver or a theme is named in {falsely_named(case, runs):.1%}", flush=True)
    for title, case in PLANTED.items():
        print(f"{title}: the cause is the first driver in {found_first(case, runs):.1%}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
