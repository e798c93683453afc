"""The figures of a decision, as every table shows them."""

from liftgate.decide.results import Decision
from liftgate.decide.wording import number


def users(row: Decision) -> str:
    return f"{row.control_units:,} / {row.treatment_units:,}"


def effect(row: Decision) -> str:
    if row.diff is None:
        return ""
    diff = number(row.diff, signed=True)
    if row.ci_low is None or row.ci_high is None:
        return diff
    return f"{diff} ({number(row.ci_low, signed=True)} to {number(row.ci_high, signed=True)})"
