"""The rows of the table `production_metrics`."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class ProductionMetric:
    """One row per shared metric and day, from that day's sessions in all live traffic, for 8 to 12 weeks."""

    experiment: str
    """Always (production)."""
    metric: str
    """Its name in liftgate.yaml."""
    day: date
    """The day on which the sessions started."""
    value: float
    """The metric on that day."""
    se: float
    """Its standard error, clustered by user."""
    users: int
    """The users behind it."""
    is_worse: bool
    """Whether the day is one of an alert's."""
    display_unit: str
    """share, number, ms or the metric's symbol."""
