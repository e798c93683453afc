"""The phases of a ramp, and how much each weighs in its one estimate."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean


@dataclass(frozen=True)
class Period:
    """Some days of a test, counted from 0 at `start`, with one split. A test without `phases` has one."""

    days: range
    arms: Mapping[str, float]
    """The design's weights, the control first."""

    @cached_property
    def shares(self) -> list[float]:
        total = sum(self.arms.values())
        return [weight / total for weight in self.arms.values()]

    @cached_property
    def information(self) -> float:
        """What a unit tells about the effect. With two arms it is the product of their shares, so most at 50:50."""
        control, *treatments = self.shares
        return 1 / (1 / control + fmean(1 / share for share in treatments))

    def weight(self, arm_index: int) -> float:
        """Return what a unit of this arm counts for. Weighted so, every arm has the same mix of the phases."""
        return self.information / self.shares[arm_index]
