"""The rows of the table `drivers`."""

from dataclasses import dataclass

NONE, OTHER = "(none)", "(other)"
"""The values of the rows that have none, and of those whose values are too rare to show."""


@dataclass(frozen=True)
class Driver:
    """One row per part, segment and theme of a deciding metric that clearly moved in a live test.

    The clear ones of each arm and metric come first, and the main one leads.
    """

    experiment: str
    """The experiment: its design file's name."""
    arm: str
    """The treatment arm that is compared with the control."""
    metric: str | None
    """The metric's name in the design. A theme belongs to no metric."""
    kind: str
    """part (which rows the change is made of), segment (who is affected) or theme (what conversations show)."""
    dimension: str
    """The column that was searched, such as tool or country. For a theme it is `conversation`."""
    value: str
    """The column's value, (none), (other), or the theme."""
    contribution: float
    """What it adds to the unadjusted change, in the metric's unit. For a theme, the change in its share of sessions."""
    ci_low: float | None
    """The lower end of its interval, which allows for the daily looks."""
    ci_high: float | None
    """The upper end of that interval."""
    is_clear: bool
    """Whether it carries more than its share of the change or, as a segment, moves against it. It allows for chance."""
    control_value: float | None = None
    """In the control: the part of the metric, the metric in the segment, or the share of sessions with the theme."""
    treatment_value: float | None = None
    """The same in this arm."""
    condition: str | None = None
    """The `--where` of `liftgate conversations` that finds its sessions."""
