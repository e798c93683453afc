"""The parts of a page that are about a canary."""

from liftgate.decide.canary.reasons import share
from liftgate.decide.wording import limit
from liftgate.design.calendar import QUARTER_HOUR
from liftgate.logs.canaries import CanaryEvent
from liftgate.report.charts import Chart, Point, chart
from liftgate.report.figures import Rows
from liftgate.report.lines import definitions, limit_line
from liftgate.report.trends import change_axis
from liftgate.tables.canaries import CanaryLook
from liftgate.warehouse.publishing.reader import ExperimentTables

EVENT_HEADER = ("When, in UTC", "Event", "Share", "Why")


def charts(tables: ExperimentTables) -> list[Chart]:
    """The share, and then each guardrail."""
    if not (looks := tables.all(CanaryLook)):
        return []
    shares = {row.looked_at: (*_placed(row), Point(row.share)) for row in looks}
    for event in (event for event in tables.all(CanaryEvent) if event.event in ("rollback", "stop", "suspend")):
        # Just after the look that called for it. A run that came days later must not flatten the rest.
        before = max((at for at in shares if at <= event.took_effect_at), default=looks[0].looked_at)
        shares[before + QUARTER_HOUR] = shares[before][0] + 1, event.event, Point(0)
    caption = "Who gets the treatment at each look. Times are in UTC."
    found = [chart("Share of users", caption, [point for _, point in sorted(shares.items())], share)]
    for name, metric in definitions(tables).items():
        points = [
            (*_placed(row), Point(row.diff, row.ci_low, row.ci_high))
            for row in looks
            if row.metric == name and row.diff is not None
        ]
        if points and metric.limit:
            allowed = limit(metric.display_unit, metric.worse_sign, metric.limit)
            unit, label = change_axis(metric.display_unit)
            caption = f"Treatment minus control{unit}, within each step so far. The red line is the limit of {allowed}."
            control = [row.control_value for row in looks if row.metric == name and row.diff is not None][-1]
            found.append(chart(name, caption, points, label, limit=limit_line(metric, control)))
    return found


def event_rows(tables: ExperimentTables) -> Rows:
    return [(f"{row.took_effect_at:%F %R}", row.event, share(row.share), row.detail) for row in tables.all(CanaryEvent)]


def _placed(row: CanaryLook) -> tuple[int, str]:
    return int(row.looked_at.timestamp() // 900), f"{row.looked_at:%a %R}"
