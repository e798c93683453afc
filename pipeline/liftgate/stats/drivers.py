"""Which parts and segments carry a change in a ratio, from sums over each arm's units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from liftgate.stats.comparison import Comparison, Estimate, Tails, gap_between
from liftgate.stats.ratio import Array, Moments, compare_ratios

LEAST_SURPLUS = 0.05
"""Of the change. With enough units, any two shares differ clearly, and by too little to matter."""


@dataclass(frozen=True)
class Sums:
    """Of some units: their numerators, denominators and parts of the numerator, and the products of those three."""

    units: int
    totals: Array
    products: Array

    def __sub__(self, other: "Sums") -> "Sums":
        return Sums(self.units - other.units, self.totals - other.totals, self.products - other.products)

    def moments(self, numerator: float, part: float) -> Moments | None:
        """Return those of the ratio whose numerator has these weights."""
        if not self.units:
            return None
        weights = np.array([[numerator, 0, part], [0, 1, 0]])
        totals = weights @ self.totals
        centred = weights @ self.products @ weights.T - np.outer(totals, totals) / self.units
        # What rounding leaves of a variance that is 0 must not pass for a small one.
        noise = 1e-12 * abs(weights) @ abs(self.products) @ abs(weights.T)
        covariance = np.where(abs(centred) > noise, centred, 0) / max(self.units - 1, 1)
        return Moments(self.units, float(totals[0]), float(totals[1]), totals / self.units, covariance)


class Carried(NamedTuple):
    """What a part or a segment adds to a change."""

    amount: float
    estimate: Estimate | None
    surplus: Estimate | None
    """How much more that is than its share of the rows explains."""

    def times(self, factor: float) -> "Carried":
        return Carried(self.amount * factor, scaled(self.estimate, factor), scaled(self.surplus, factor))

    def is_clear(self, change: float, tails: Tails) -> bool:
        """Tell whether both lie clearly on the side of the change. `tails` must allow for all that was searched."""
        if not (self.estimate and self.surplus and change and self.surplus.value / change >= LEAST_SURPLUS):
            return False
        return all(end / change > 0 for own in (self.estimate, self.surplus) for end in own.bounds(tails))


def compared(arms: Sequence[Sums], numerator: float = 1, part: float = 0, *, counts: bool = False) -> Comparison:
    control, treatment = (arm.moments(numerator, part) for arm in arms)
    return compare_ratios(control, treatment, counts_events=counts)


def of_part(arms: Sequence[Sums], shares: Sequence[float], units_with_rows: int, *, counts: bool) -> Carried:
    """`shares` has for each arm the share of its metric that the part's rows explain."""
    # Events that take away from a rate are as rare as those that add to one, and need the same care.
    sign = -1 if sum(arm.totals[2] for arm in arms) < 0 else 1
    comparison = compared(arms, 0, sign, counts=counts)
    control, treatment = (arm.moments(-share, 1) for arm, share in zip(arms, shares, strict=True))
    surplus = compare_ratios(control, treatment, counts_events=False).difference()
    # The shares are estimated too. At worst, all of a unit's rows are alike.
    variance = (compared(arms).diff or 0) ** 2 * shares[0] * (1 - shares[0]) / max(units_with_rows, 1)
    if surplus:
        below, above = (math.sqrt(se**2 + variance) for se in (surplus.se_below, surplus.se_above))
        surplus = replace(surplus, se_below=below, se_above=above)
    return Carried(sign * (comparison.diff or 0), scaled(comparison.difference(), sign), surplus)


def of_segment(whole: Sequence[Sums], inside: Sequence[Sums], *, counts: bool) -> Carried:
    """A segment is compared with everyone else. Against 0, any segment of a real change would stand out."""
    share = float(sum(arm.totals[1] for arm in inside) / sum(arm.totals[1] for arm in whole))
    comparison = compared(inside, counts=counts)
    rest = compared([every - own for every, own in zip(whole, inside, strict=True)], counts=counts).difference()
    own, surplus = comparison.difference(), None
    if own and rest:
        surplus = scaled(gap_between(own, rest), share * (1 - share))
    return Carried((comparison.diff or 0) * share, scaled(own, share), surplus)


def scaled(estimate: Estimate | None, factor: float) -> Estimate | None:
    if not estimate or not factor:
        return None
    below, above = (estimate.se_below, estimate.se_above) if factor > 0 else (estimate.se_above, estimate.se_below)
    return Estimate(estimate.value * factor, below * abs(factor), above * abs(factor), estimate.df)
