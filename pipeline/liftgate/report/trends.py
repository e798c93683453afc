"""The charts of a page."""

from collections import Counter
from collections.abc import Callable
from datetime import date

from liftgate.decide.wording import scale_of_change
from liftgate.report.charts import Chart, Point, chart
from liftgate.report.lines import leading_metric, limit_line
from liftgate.stats.power import wilson
from liftgate.tables.details import AgeEffect, DayEffect, DayEnrolment, Effect
from liftgate.tables.results import MetricResult
from liftgate.warehouse.publishing.reader import ExperimentTables

FEWEST_UNITS_DRAWN = 10


def effect_charts(tables: ExperimentTables, arm: str) -> list[Chart]:
    """Of the metric that decided."""
    metric = leading_metric(tables, arm)
    unit, label = change_axis(metric.display_unit)
    newest = (row.control_value for row in tables.newest(MetricResult) if (row.arm, row.metric) == (arm, metric.metric))
    limit = limit_line(metric, next(newest, None))
    of_limit = "" if limit is None else " The red line is its limit."

    def point(row: MetricResult | Effect) -> Point | None:
        if (row.arm, row.metric) != (arm, metric.metric) or row.diff is None:
            return None
        if isinstance(row, Effect) and min(row.control_units, row.treatment_units) < FEWEST_UNITS_DRAWN:
            return None
        return Point(row.diff, row.ci_low, row.ci_high)

    so_far = [(*dated(row.as_of), found) for row in tables.all(MetricResult) if (found := point(row))]
    by_day = [(*dated(row.day), found) for row in tables.all(DayEffect) if (found := point(row))]
    ages = [(row.days_since_exposure, found) for row in tables.all(AgeEffect) if (found := point(row))]
    by_age = [(days, str(days), found) for days, found in ages]
    wide = "Early intervals are wide, because they allow for daily looks."
    series = [
        ("As it stood each day", f"All sessions so far. {wide}", so_far),
        ("By day", "The sessions that started on each day.", by_day),
        ("By days since first exposure", "An effect that fades here may be novelty.", by_age),
    ]
    return [
        chart(title, f"Change in {metric.metric}{unit}. {caption}{of_limit}", points, label, limit=limit)
        for title, caption, points in series
        if len(points) > 1
    ]


def split_charts(tables: ExperimentTables) -> list[Chart]:
    """Each treatment's share of the users who were new on each day, or new by it."""
    rows = tables.all(DayEnrolment)
    everyone: Counter[date] = Counter()
    for row in rows:
        everyone[row.day] += row.users
    charts = []
    for arm, planned in {row.arm: row.planned_share for row in rows if row.arm != tables.experiment.control}.items():
        daily = [(row.day, row.users, everyone[row.day]) for row in rows if row.arm == arm and everyone[row.day]]
        plans = {row.planned_share for row in rows if row.arm == arm}
        so_far = [
            (day, sum(one[1] for one in daily[:count]), sum(one[2] for one in daily[:count]))
            for count, (day, *_) in enumerate(daily, 1)
        ]
        for title, counts in ((f"{arm}: share of all users so far", so_far), (f"{arm}: share of new users", daily)):
            if points := [(*dated(day), Point(own / all_, *wilson(own / all_, all_))) for day, own, all_ in counts]:
                plan = planned if len(plans) == 1 else None
                caption = "The bars are 95% intervals." + (" The dashed line is the plan." if plan else "")
                charts.append(chart(title, caption, points, lambda share: f"{share * 100:.4g}%", plan))
    return charts


def dated(day: date) -> tuple[int, str]:
    return day.toordinal(), f"{day.day} {day:%b}"


def change_axis(shown: str) -> tuple[str, Callable[[float], str]]:
    """The unit, for the caption, and what writes a label. The margin has no room for both."""
    factor, name = scale_of_change(shown)
    return f", in {name}" if name else "", lambda value: f"{value * factor:+,.4g}" if value else "0"
