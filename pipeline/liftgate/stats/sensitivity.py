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


def denominator_per_user(arm: Moments) -> Moments:
    """With the denominator's own history as its covariate."""
    picked = np.zeros((4, len(arm.mean)))
    picked[0, 1] = picked[2, 3] = 1
    mean = picked @ arm.mean + np.array([0, 1, 0, 1])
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
