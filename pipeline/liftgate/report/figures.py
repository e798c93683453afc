"""The figures of a decision, as every table shows them."""

from liftgate.decide import wording
from liftgate.decide.wording import counted
from liftgate.tables.results import Decision

Rows = list[tuple[str, ...]]
"""The cells of a table."""


def units(row: Decision) -> str:
    if row.kind in ("online", "canary"):
        return f"{row.control_units:,} users in the control and {row.treatment_units:,} in this arm"
    return counted(row.treatment_units, row.unit or ("case" if row.kind == "offline" else "request"))


def effect(row: Decision) -> str:
    """Of the primary metric."""
    if row.diff is None:
        return ""
    return wording.effect(row.display_unit or row.symbol or "number", row.diff, row.ci_low, row.ci_high)


def what_decided(row: Decision, *, is_held: bool) -> str:
    """Return the deciding metric with its change. A change that a check doubts is not shown."""
    if is_held or row.decision == "invalid":
        return ""
    if row.deciding_metric:
        return f"{row.deciding_metric} {row.deciding_effect or ''}".strip()
    return f"{row.primary_metric} {effect(row)}" if row.diff is not None and row.decision != "reject" else ""
