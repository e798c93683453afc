"""Error rates of single intervals where they are hardest to keep: intervals.py [TESTS].

Prints a Markdown table. The tests import it, to run a few hundred.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from liftgate.stats.comparison import Comparison
from liftgate.stats.quantile import compare_quantiles
from liftgate.stats.ratio import Array, Moments, compare_ratios
from liftgate.stats.summaries import moments_of, quantile_of

LIMIT = 0.1


def sessions_of_users(random: Generator, users: int) -> Array:
    return random.geometric(1 / 3, users) * 1.0


def sessions_of_accounts(random: Generator, accounts: int) -> Array:
    """Pareto's law, under which a fifth of the accounts have four fifths of the sessions."""
    return np.ceil(20 * (1 + random.pareto(1.16, accounts)))


def moments(*columns: Array) -> Moments | None:
    return moments_of(np.array(columns, float), columns[0])


def cost(random: Generator, units: int, factor: float, sizes=sessions_of_users, spread: float = 1.2) -> Moments | None:
    """Per session. A unit has a lognormal level of its own, with this deviation of its logarithm."""
    sessions = sizes(random, units)
    return moments(factor * random.lognormal(-6, spread, units) * random.gamma(sessions), sessions)


def spend(random: Generator, units: int, factor: float) -> Moments | None:
    """Per user, of whom one in a hundred buys."""
    amounts, buyers = np.zeros(units), random.binomial(units, 0.01 * factor)
    amounts[:buyers] = random.lognormal(4.4, 0.8, buyers)
    return moments(amounts, np.ones(units))


def resolution(random: Generator, units: int, factor: float, sizes=sessions_of_users) -> Moments | None:
    """Per session, with as much history again for CUPED."""
    sessions, ease = sizes(random, units).astype(int), random.beta(6, 4, units)
    now = random.binomial(sessions, (ease * factor).clip(0, 1))
    return moments(now, sessions, random.binomial(sessions, ease), sessions)


def tickets(random: Generator, units: int, factor: float) -> Moments | None:
    """Per account."""
    return moments(random.poisson(0.3 * factor * sessions_of_accounts(random, units)), np.ones(units))


def p95(random: Generator, units: int, factor: float, sizes=sessions_of_users):
    owners = np.repeat(np.arange(units), sizes(random, units).clip(0, 2000).astype(int))
    latencies = (
        1500 * factor * random.lognormal(0, 0.5, units)[owners] * random.lognormal(0, 0.5, len(owners))
    ).round()
    order = np.argsort(latencies)
    return quantile_of(latencies[order], owners[order], 0.95)


def rating(random: Generator, units: int, factor: float) -> Moments | None:
    """A mean from 1 to 5, of the one session in ten that is rated."""
    rated = random.binomial(sessions_of_users(random, units).astype(int), 0.1)
    return moments(rated + random.binomial(4 * rated, (random.beta(4, 1.5, units) * factor).clip(0, 1)), rated)


def tool_errors(random: Generator, units: int, factor: float) -> Moments | None:
    """Of a tool that one session in five calls. Its failures, 3% of its calls, fall on few users."""
    calls = random.binomial(sessions_of_users(random, units).astype(int), 0.2)
    return moments(random.binomial(calls, random.beta(0.09 * factor, 3 - 0.09 * factor, units)), calls)


def retention(random: Generator, units: int, factor: float) -> Moments | None:
    """Whether a user comes back, with whether they had come before for CUPED."""
    habit = random.beta(1, 4, units)
    return moments(random.random(units) < habit * factor, np.ones(units), random.random(units) < habit, np.ones(units))


def among(random: Generator, units: int, factor: float) -> Moments | None:
    """Resolution in the one session in twenty that is selected. The other users stay, with sums of 0."""
    selected = random.binomial(sessions_of_users(random, units).astype(int), 0.05)
    return moments(random.binomial(selected, (random.beta(6, 4, units) * factor).clip(0, 1)), selected)


def triggered(random: Generator, units: int, factor: float) -> Moments | None:
    """Resolution of the one user in twenty who is triggered."""
    return resolution(random, random.binomial(units, 0.05), factor)


def session_quantile(random: Generator, units: int, factor: float, *, is_whole: bool):
    """The p95 of a session's cost, or of its number of turns. That is 10, and only just 11 at the limit."""
    owners = np.repeat(np.arange(units), sessions_of_users(random, units).astype(int))
    values = factor * random.lognormal(0, 0.7, units)[owners] * random.lognormal(0, 0.7, len(owners))
    values = np.ceil(1.8 * values) if is_whole else values / 1000
    order = np.argsort(values)
    return quantile_of(values[order], owners[order], 0.95)


class World(NamedTuple):
    arm: Callable
    compare: Callable[..., Comparison]
    units: int
    is_guardrail: bool
    """A guardrail is better when lower, and is tested at its limit. Any other metric is better when higher."""
    gain: float
    """The factor on the treatment's value at which power is measured."""


amounts, counts = partial(compare_ratios, counts_events=False), partial(compare_ratios, counts_events=True)
exact_quantiles = partial(compare_quantiles, is_rounded=False)
account_cost = partial(cost, sizes=sessions_of_accounts, spread=0.5)
account_resolution = partial(resolution, sizes=sessions_of_accounts)
USERS = {
    "Skewed cost at its limit, 2,000 users": World(cost, amounts, 2000, True, 0.8),
    "Skewed cost at its limit, 20,000 users": World(cost, amounts, 20_000, True, 1),
    "Rare spend, 10,000 users": World(spend, amounts, 10_000, False, 2),
    "Rare spend, 60,000 users": World(spend, amounts, 60_000, False, 1.35),
    "p95 at its limit, 3,000 users": World(p95, compare_quantiles, 3000, True, 0.95),
    "Resolution with CUPED, 3,000 users": World(resolution, counts, 3000, False, 1.05),
    "Mean rating, 3,000 users": World(rating, amounts, 3000, False, 1.08),
    "One tool's errors at their limit, 10,000 users": World(tool_errors, counts, 10_000, True, 0.6),
    "Retention with CUPED, 3,000 users": World(retention, counts, 3000, False, 1.2),
    "Resolution among 5% of sessions, 10,000 users": World(among, counts, 10_000, False, 1.12),
    "Resolution under a trigger, 20,000 users": World(triggered, counts, 20_000, False, 1.1),
    "p95 session cost at its limit, 3,000 users": World(
        partial(session_quantile, is_whole=False), exact_quantiles, 3000, True, 0.9
    ),
    "p95 turns at their limit, 3,000 users": World(
        partial(session_quantile, is_whole=True), exact_quantiles, 3000, True, 0.85
    ),
}
ACCOUNTS = {
    f"{name}, {units} accounts": World(arm, compare, units, is_guardrail, gain)
    for name, arm, compare, is_guardrail, gain in [
        ("Resolution with CUPED", account_resolution, counts, False, 1.15),
        ("Cost at its limit", account_cost, amounts, True, 0.5),
        ("Tickets per account", tickets, counts, False, 4),
        ("p95 at its limit", partial(p95, sizes=sessions_of_accounts), compare_quantiles, True, 0.4),
    ]
    for units in (20, 60)
}
WORLDS = USERS | ACCOUNTS


def wins(name: str, treated_share: float, tests: int, *, with_gain: bool = False) -> float:
    """How often the whole 95% interval shows a gain, or a guardrail within its limit."""
    world, random, won = WORLDS[name], np.random.default_rng([list(WORLDS).index(name), with_gain]), 0
    factor = world.gain if with_gain else 1 + LIMIT * world.is_guardrail
    for treated in random.binomial(world.units, treated_share, tests).tolist():
        if 0 < treated < world.units:
            comparison = world.compare(world.arm(random, world.units - treated, 1), world.arm(random, treated, factor))
            harm = comparison.excess(1, relative=LIMIT) if world.is_guardrail else comparison.excess(-1)
            won += bool(harm and harm.interval(0.05)[1] < 0)
    return won / tests


def main(tests: int) -> None:
    for worlds, small in ((USERS, 5), (ACCOUNTS, 25)):
        print(f"\n| World | {100 - small}:{small} | 50:50 | {small}:{100 - small} | Power at 50:50 |")
        print("|---" * 5 + "|")
        for name in worlds:
            rates = [wins(name, share / 100, tests) for share in (small, 50, 100 - small)]
            rates.append(wins(name, 0.5, tests // 2, with_gain=True))
            print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4000)
