"""Effects in the sessions of one day, and of one number of days since their users' first exposure."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from liftgate.decide.live.evidence import OLDEST_AGE, DayMoments, Look
from liftgate.design.online import OnlineDesign
from liftgate.stats.ratio import Moments

Arms = tuple[Moments | None, Moments | None]


def has_daily_effects(design: OnlineDesign, name: str) -> bool:
    """A day has too few labels to correct a judge."""
    return not design.metrics[name].quantile and not design.corrector_of(design.metrics[name])


def by_day(look: Look, name: str, arm_index: int) -> dict[int, Arms]:
    return _pooled(look, name, arm_index, lambda daily: daily.days)


def latest_days(look: Look, name: str, arm_index: int, count: int) -> Arms:
    first = look.of(name).cutoff - count + 1
    found = _pooled(look, name, arm_index, lambda daily: (daily.days >= first).astype(np.int64), is_weighted=True)
    return found.get(1, (None, None))


def open_days(look: Look, name: str, arm_index: int) -> dict[int, Arms]:
    """Those whose sessions have not had their whole window, as far as the logs have them."""
    return _pooled(look, name, arm_index, lambda daily: daily.days, is_open=True)


def by_age(look: Look, name: str, arm_index: int, *, is_weighted: bool = True) -> dict[int, Arms]:
    ages = _pooled(look, name, arm_index, lambda daily: daily.ages, is_weighted=is_weighted)
    return {age: arms for age, arms in ages.items() if age < OLDEST_AGE}


def _pooled(
    look: Look,
    name: str,
    arm_index: int,
    keys: Callable[[DayMoments], NDArray[np.int64]],
    *,
    is_open: bool = False,
    is_weighted: bool = False,
) -> dict[int, Arms]:
    """Days of several phases of a ramp must be weighted."""
    look, metric_index = look.of(name), look.design.metric_index(name)
    after, last = (look.cutoff, look.day) if is_open else (-1, look.cutoff)

    def of_arm(arm: int) -> dict[int, Moments]:
        if not (daily := look.evidence.day_moments.get((metric_index, arm))):
            return {}
        groups = daily.groups
        if is_weighted and look.design.phases:
            groups = groups.weighted(look.day_weights(arm)[daily.days])
        return groups.pooled(keys(daily), (daily.days > after) & (daily.days <= last))

    control, treatment = of_arm(0), of_arm(arm_index)
    return {at: (control.get(at), treatment.get(at)) for at in sorted(control | treatment)}
