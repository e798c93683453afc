"""Whether a theme that a model proposed on some users' conversations shows on the other users' too."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from liftgate.logs.records import ThemeRecord
from liftgate.stats.comparison import Tails
from liftgate.stats.ratio import compare_ratios
from liftgate.stats.summaries import moments_of
from liftgate.tables.drivers import Driver


def confirmed(
    at: datetime, experiment: str, arm: str, theme: str, shown: Sequence[Sequence[bool]], alpha: float, tries: int
) -> ThemeRecord | None:
    """`shown` has for the control and the arm whether each conversation shows it. Each is of another unit."""
    pairs = [np.array([own, np.ones(len(own))], float) for own in shown]
    control, treatment = (moments_of(own, own[0]) for own in pairs)
    comparison = compare_ratios(control, treatment, counts_events=True)
    # The other half of alpha is left for the parts and segments.
    if not (difference := comparison.difference()) or difference.p_value >= alpha / 2 / tries:
        return None
    shares = comparison.control or 0, comparison.treatment or 0
    return ThemeRecord(at, experiment, arm, theme, *shares, *difference.bounds(Tails.even(alpha)))


def as_driver(record: ThemeRecord) -> Driver:
    shares = record.control_share, record.treatment_share
    place = record.experiment, record.arm, None, "theme", "conversation", record.theme or ""
    return Driver(*place, shares[1] - shares[0], record.ci_low, record.ci_high, True, *shares)


def newest_themes(experiment: str, history: Sequence[ThemeRecord]) -> list[Driver]:
    own = [record for record in history if record.experiment == experiment]
    return [as_driver(record) for record in own if record.theme and record.recorded_at == own[-1].recorded_at]
