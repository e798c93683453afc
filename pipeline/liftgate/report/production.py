"""The index's charts of production's shared metrics."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from liftgate.decide.wording import level, number
from liftgate.logs.canaries import CanaryEvent
from liftgate.logs.versions import VariantEvent
from liftgate.report.charts import Chart, Point, chart
from liftgate.report.trends import dated
from liftgate.stats.comparison import Z_95
from liftgate.tables.production import ProductionMetric

EVENTS = {"approve": "approval", "rollback": "rollback"}


def charts(
    days: Sequence[ProductionMetric], variant_events: Sequence[VariantEvent], canary_events: Sequence[CanaryEvent]
) -> list[Chart]:
    happened = [
        (row.recorded_at, f"{EVENTS[row.event]} of {row.variant}") for row in variant_events if row.event in EVENTS
    ]
    happened += [
        (row.took_effect_at, f"rollback of {row.experiment}") for row in canary_events if row.event == "rollback"
    ]
    events = [(at.toordinal(), f"{dated(at)[1]}: {what}") for at, what in sorted(happened)]
    found = []
    for name, group in groupby(days, lambda row: row.metric):
        rows = list(group)
        unit = rows[0].display_unit
        points = [(*dated(row.day), Point(row.value, *(row.value + z * row.se for z in (-Z_95, Z_95)))) for row in rows]
        worse = {row.day.toordinal() for row in rows if row.is_worse}
        caption = f"Each day's sessions{'' if unit in ('share', 'number') else f', in {unit}'}, with 95% intervals."
        caption += " The red days were clearly worse." if worse else ""
        spell = partial(level, unit) if unit == "share" else number
        found.append(chart(name, caption, points, spell, None, worse=worse, events=events))
    return found
