"""The decision rule."""

from collections.abc import Sequence

from liftgate.decide.results import HealthCheck, MetricResult


def decide(checks: Sequence[HealthCheck], metrics: Sequence[MetricResult], *, may_ship: bool, is_final: bool) -> str:
    """The decision for one treatment arm, from its metrics and its experiment's checks."""
    statuses = {check.status for check in checks}
    verdicts = {metric.verdict for metric in metrics if metric.role != "secondary"}
    if "fail" in statuses:
        return "invalid"
    if verdicts & {"worse", "fail"}:
        return "reject"
    if may_ship and verdicts and verdicts <= {"better", "pass"} and "hold" not in statuses:
        return "ship"
    return "inconclusive" if is_final else "collecting"
