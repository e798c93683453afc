"""The figures of a decision, as every table shows them."""

import math

from liftgate.decide.wording import counted, number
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
    symbol = f" {row.symbol}" if row.symbol else ""
    if row.ci_low is None or row.ci_high is None or row.ci_low == row.ci_high:
        return number(row.diff, signed=True) + symbol
    # Digits far below the interval's width tell nothing.
    digits = max(1 - math.floor(math.log10(row.ci_high - row.ci_low)), 0)
    return f"{row.diff:+,.{digits}f}{symbol} ({row.ci_low:+,.{digits}f} to {row.ci_high:+,.{digits}f})"
