"""The figures of a decision, as every table shows them."""

from collections.abc import Sequence

from liftgate.decide import wording
from liftgate.decide.wording import counted
from liftgate.design.checks import title_of
from liftgate.report.findings import is_held
from liftgate.tables.results import Decision, HealthCheck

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


def what_decided(row: Decision, checks: Sequence[HealthCheck]) -> str:
    """Return the deciding metric with its change, or the checks that doubt it."""
    if row.decision == "invalid" or is_held(row, checks):
        status = "fail" if row.decision == "invalid" else "hold"
        doubts = (check for check in checks if (check.experiment, check.status) == (row.experiment, status))
        return ", ".join(title_of(check.check_name) for check in doubts)
    if row.deciding_metric:
        return f"{row.deciding_metric} {row.deciding_effect or ''}".strip()
    return f"{row.primary_metric} {effect(row)}" if row.diff is not None and row.decision != "reject" else ""
