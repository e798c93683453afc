"""Results as the lines of a table, for the page and for Markdown."""

from collections import defaultdict
from dataclasses import dataclass, replace

from liftgate.decide import wording
from liftgate.design.offline import MIN_PASS_RATE
from liftgate.report.charts import Bar, Point, Scale, bar
from liftgate.tables.details import MetricDefinition, SegmentResult
from liftgate.tables.results import CLEARS, Decision, HealthCheck, MetricResult
from liftgate.warehouse.publishing.reader import ExperimentTables

ROLES = ("primary", "guardrail", "secondary")
DIFFERING_Q = 0.05


@dataclass(frozen=True)
class Line:
    name: str
    aside: str
    control: str
    treatment: str
    change: str
    interval: str
    verdict: str
    note: str
    bar: Bar | None


def definitions(tables: ExperimentTables) -> dict[str, MetricDefinition]:
    """The primary metric first, then the guardrails."""
    return {row.metric: row for row in sorted(tables.all(MetricDefinition), key=lambda row: ROLES.index(row.role))}


def leading_metric(tables: ExperimentTables, arm: str) -> MetricDefinition:
    """Return the one that decided, if it has an estimate to draw, and else the first."""
    metrics = definitions(tables)
    deciding = next((row for row in tables.newest(Decision) if row.arm == arm and row.deciding_effect), None)
    return metrics.get((deciding and deciding.deciding_metric) or "") or next(iter(metrics.values()))


def is_adjusted(tables: ExperimentTables) -> bool:
    """Tell whether CUPED changed any estimate."""
    is_live = tables.experiment.kind == "online"
    return is_live and any(row.diff != row.raw_diff for row in tables.newest(MetricResult))


def definition_rows(tables: ExperimentTables) -> list[tuple[str, str, str]]:
    return [(f"{name} ({_role(row)})", _meaning(row), row.better) for name, row in definitions(tables).items()]


def _meaning(metric: MetricDefinition) -> str:
    return f"{metric.description} ({metric.definition})" if metric.description else metric.definition


def _role(metric: MetricDefinition) -> str:
    if metric.limit and metric.metric != MIN_PASS_RATE:
        return f"{metric.role}, limit {wording.limit(metric.display_unit, metric.worse_sign, metric.limit)}"
    return metric.role


def metric_lines(tables: ExperimentTables, arm: str) -> list[Line]:
    results = {row.metric: row for row in tables.newest(MetricResult) if row.arm == arm}
    lines = [_metric_line(metric, results[name]) for name, metric in definitions(tables).items() if name in results]
    return _doubted(tables, lines)


def _doubted(tables: ExperimentTables, lines: list[Line]) -> list[Line]:
    is_held = any(check.status == "hold" for check in tables.newest(HealthCheck))
    return [replace(line, verdict="doubtful") if is_held and line.verdict in CLEARS else line for line in lines]


def _metric_line(metric: MetricDefinition, row: MetricResult) -> Line:
    aside = _role(metric)
    if metric.relative_limit is not None and row.lift is not None:
        point = Point(row.lift, row.lift_ci_low, row.lift_ci_high)
        drawn = bar(point, None, metric.worse_sign * metric.relative_limit, metric.worse_sign)
        return _line(row.metric, aside, metric, row, "lift", drawn, point)
    if row.diff is None:
        return _line(row.metric, aside, metric, row, metric.display_unit, None, None)
    point = Point(row.diff, row.ci_low, row.ci_high)
    drawn = bar(point, None, limit_line(metric, row.control_value), metric.worse_sign)
    return _line(row.metric, aside, metric, row, metric.display_unit, drawn, point)


def limit_line(metric: MetricDefinition, control: float | None) -> float | None:
    return metric.worse_sign * metric.limit.amount(control or 0) if metric.limit else None


def segment_lines(tables: ExperimentTables, arm: str) -> dict[str, list[Line]]:
    """By heading: the leading metric in each dimension, and any other metric whose segments differ."""
    metrics = definitions(tables)
    groups: dict[tuple[str, str], list[SegmentResult]] = defaultdict(list)
    rows = [row for row in tables.all(SegmentResult) if row.arm == arm]
    first = leading_metric(tables, arm).metric
    leading = min((row.metric for row in rows), key=[first, *metrics].index, default=None)
    for row in rows:
        if row.metric == leading or _differs(row):
            groups[row.metric, row.dimension].append(row)
    lines = {}
    for (name, dimension), rows in groups.items():
        points = [None if row.diff is None else Point(row.diff, row.ci_low, row.ci_high) for row in rows]
        scale = Scale.around([0, *(end for point in points if point for end in point.reach)])
        finding = "the effect differs between segments" if _differs(rows[0]) else "no clear difference between segments"
        by = f"each user's first {dimension}" if tables.experiment.kind == "online" else dimension
        metric, group = metrics[name], []
        for row, point in zip(rows, points, strict=True):
            drawn = bar(point, scale) if point else None
            group.append(_line(row.segment, _counted(tables, row), metric, row, metric.display_unit, drawn, point))
        lines[f"{name} by {by}: {finding}"] = _doubted(tables, group)
    return lines


def _counted(tables: ExperimentTables, row: SegmentResult) -> str:
    if tables.experiment.kind == "online":
        return wording.counted(row.control_units + row.treatment_units, "user")
    return wording.counted(row.treatment_units, tables.newest(Decision)[0].unit or "case")


def _differs(row: SegmentResult) -> bool:
    return row.heterogeneity_q is not None and row.heterogeneity_q < DIFFERING_Q


def _line(
    name: str,
    aside: str,
    metric: MetricDefinition,
    row: MetricResult | SegmentResult,
    unit: str,
    drawn: Bar | None,
    point: Point | None,
) -> Line:
    values = (row.control_value, row.treatment_value)
    control, treatment = (wording.level_or_blank(metric.display_unit, value) for value in values)
    change = wording.change(unit, point.value) if point else ""
    interval = " to ".join(wording.change(unit, end, suffix=False) for end in point.reach[1:]) if point else ""
    verdict = "not measured" if point is None and row.verdict == "inconclusive" else row.verdict
    return Line(name, aside, control, treatment, change, interval, verdict, row.note or "", drawn)
