"""Comparing the arms in the ratios that are counted for a health check."""

from collections.abc import Iterator
from typing import NamedTuple

from liftgate.decide.live.evidence import Look
from liftgate.design.check_ratios import CheckRatio, check_ratios
from liftgate.stats.ratio import compare_ratios


class Gap(NamedTuple):
    arm: str
    control: float
    treatment: float
    p_value: float


def share_gaps(look: Look, check: str) -> Iterator[tuple[CheckRatio, Gap]]:
    """For each of the check's ratios and each treatment, once both arms have enough to compare."""
    for index, ratio in check_ratios(look.design).items():
        if ratio.check != check:
            continue
        window = look.of(ratio.metric)
        for arm_index, arm in enumerate(look.design.treatments, 1):
            shares = compare_ratios(window.moments(index, 0), window.moments(index, arm_index), counts_events=True)
            if (gap := shares.difference()) is not None:
                yield ratio, Gap(arm, shares.control or 0, shares.treatment or 0, gap.p_value)
