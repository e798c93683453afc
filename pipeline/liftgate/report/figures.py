"""The figures of a decision, as every table shows them."""

from liftgate.decide.wording import change, counted, interval
from liftgate.tables.results import Decision

Rows = list[tuple[str, ...]]
"""The cells of a table."""


def units(row: Decision) -> str:
    if row.kind in ("online", "canary"):
        return f"{row.control_units:,} users in the control and {row.treatment_units:,} in this arm"
    return counted(row.treatment_units, row.unit or ("case" if row.kind == "offline" else "request"))


def effect(row: Decision) -> str:
    if row.diff is None:
        return ""
    unit = row.display_unit or row.symbol or "number"
    if row.ci_low is None or row.ci_high is None or row.ci_low == row.ci_high:
        return change(unit, row.diff)
    return f"{change(unit, row.diff)} ({interval(unit, row.ci_low, row.ci_high)})"
