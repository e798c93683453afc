"""The health checks of live tests and canaries. Importing this package registers them."""

from liftgate.decide import limits
from liftgate.decide.live.health import (
    arms,
    calls,
    denominators,
    dominant_units,
    early_harm,
    effects,
    forms,
    gaps,
    grading,
    interaction,
    logs,
    lost_rows,
    selection,
    units,
)

__all__ = [
    "arms",
    "calls",
    "denominators",
    "dominant_units",
    "early_harm",
    "effects",
    "forms",
    "gaps",
    "grading",
    "interaction",
    "limits",
    "logs",
    "lost_rows",
    "selection",
    "units",
]
