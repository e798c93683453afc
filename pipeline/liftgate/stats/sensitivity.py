"""How a ratio would move under another account of its data: with rows added, or with units or extras taken out."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from liftgate.stats.ratio import Moments


class Change(NamedTuple):
    value: float
    variance: float


def change_by_adding(arm: Moments, added: Moments | None) -> Change:
    """`added` is what some of the arm's users would gain. The change is paired, so the users' own noise cancels."""
    if added is None or not arm.denominator or not (denominator := arm.denominator + added.denominator):
        return Change(0.0, 0.0)
    value = (arm.numerator + added.numerator) / denominator
    gradient = np.array([1, -value]) / denominator
    mean = float(gradient @ added.mean)
    among_them = (added.users - 1) * float(gradient @ added.covariance @ gradient)
    variance = among_them + added.users * mean**2 * (1 - added.users / arm.users)
    return Change(value - arm.numerator / arm.denominator, max(variance, 0.0))


def change_without_extras(arm: Moments, extras: float, each: float) -> float:
    """If the denominator had `extras` fewer, which each added `each` to the numerator. Negative extras are missing."""
    if not (left := arm.denominator - extras):
        return math.inf
    return (arm.numerator - extras * each) / left - arm.numerator / arm.denominator


def variance_without_extras(arms: Iterable[Moments], each: float) -> float:
    """The factor on the variance of the difference, since the number of extras is itself an estimate."""

    def variance(arm: Moments, taken_off: float) -> float:
        # The first variable is the numerator less some multiple of the denominator.
        anchor = (arm.numerator / arm.users - arm.mean[0]) / arm.mean[1]
        gradient = np.array([1, anchor - taken_off]) / arm.mean[1]
        return float(gradient @ arm.covariance[:2, :2] @ gradient) / arm.users

    pairs = [(variance(arm, each), variance(arm, arm.numerator / arm.denominator)) for arm in arms]
    without_them, as_logged = map(sum, zip(*pairs, strict=True))
    return max(without_them / as_logged, 1.0) if as_logged > 0 else 1.0


def denominator_per_user(arm: Moments) -> Moments:
    """With the denominator's own history as its covariate, if there is any."""
    has_history = len(arm.mean) > 2
    picked = np.zeros((4 if has_history else 2, len(arm.mean)))
    picked[0, 1] = 1
    if has_history:
        picked[2, 3] = 1
    mean = picked @ arm.mean + np.resize([0, 1], len(picked))
    return Moments(arm.users, arm.denominator, arm.users, mean, picked @ arm.covariance @ picked.T)


def without(arm: Moments, units: Iterable[Moments]) -> Moments:
    """Each of `units` is one of the arm's users."""
    for unit in units:
        users, gap = arm.users - 1, unit.mean - arm.mean
        products = arm.covariance * users - np.outer(gap, gap) * arm.users / users
        np.fill_diagonal(products, products.diagonal().clip(0))
        totals = arm.numerator - unit.numerator, arm.denominator - unit.denominator
        arm = Moments(users, *totals, arm.mean - gap / users, products / max(users - 1, 1))
    return arm
