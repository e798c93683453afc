"""Effects in the sessions of one day, and of one number of days since their users' first exposure."""

from collections import defaultdict
from collections.abc import Callable

from liftgate.decide.live.evidence import OLDEST_AGE, DayMoments, Look
from liftgate.stats.ratio import Moments, pooled_moments

Arms = tuple[Moments | None, Moments | None]


def by_day(look: Look, name: str, arm_index: int) -> dict[int, Arms]:
    return _pooled(look, name, arm_index, lambda cell: cell.day)


def by_age(look: Look, name: str, arm_index: int) -> dict[int, Arms]:
    ages = _pooled(look, name, arm_index, lambda cell: cell.age)
    return {age: arms for age, arms in ages.items() if age < OLDEST_AGE}


def _pooled(look: Look, name: str, arm_index: int, key: Callable[[DayMoments], int]) -> dict[int, Arms]:
    metric_index = list(look.design.metrics).index(name)
    groups: dict[int, tuple[list[Moments], list[Moments]]] = defaultdict(lambda: ([], []))
    for cell in look.evidence.day_moments:
        if cell.metric_index == metric_index and cell.day <= look.cutoff and cell.arm_index in (0, arm_index):
            groups[key(cell)][bool(cell.arm_index)].append(cell.moments)
    return {at: (pooled_moments(groups[at][0]), pooled_moments(groups[at][1])) for at in sorted(groups)}
