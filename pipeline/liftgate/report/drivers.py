"""Why a metric moved, as lines for the page and the terminal."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from liftgate.decide import wording
from liftgate.report.charts import Point, Scale, bar
from liftgate.report.lines import Line, definitions
from liftgate.tables.drivers import Driver
from liftgate.tables.results import Decision
from liftgate.warehouse.publishing.reader import ExperimentTables

THEMES = "What the conversations show"


def heading(driver: Driver) -> str:
    if driver.kind == "theme":
        return THEMES
    if driver.kind == "segment":
        return f"{driver.metric}, by each user's first {driver.dimension}"
    return f"{driver.metric}, by {driver.dimension}"


def driver_lines(drivers: Iterable[Driver], units: Mapping[str, str]) -> dict[str, list[Line]]:
    """Return them by heading, in their order. `units` has each metric's `display_unit`."""
    groups = defaultdict(list)
    for driver in drivers:
        groups[heading(driver)].append(driver)
    lines = {}
    for title, group in groups.items():
        unit = units[group[0].metric] if group[0].metric else "share"
        scale = Scale.around([0, *(end for driver in group for end in _point(driver).reach)])
        lines[title] = [_line(driver, unit, scale) for driver in group]
    return lines


def page_lines(tables: ExperimentTables, row: Decision) -> tuple[dict[str, list[Line]], dict[str, list[Line]]]:
    """Return the dimensions that have a clear driver, and the others. Those of the metric that decided are first."""
    units = {name: metric.display_unit for name, metric in definitions(tables).items()}
    drivers = (driver for driver in tables.all(Driver) if driver.arm == row.arm)
    lines = driver_lines(sorted(drivers, key=lambda driver: driver.metric != row.deciding_metric), units)
    clear = {title: group for title, group in lines.items() if any(line.verdict for line in group)}
    return clear, {title: group for title, group in lines.items() if title not in clear}


def _point(driver: Driver) -> Point:
    return Point(driver.contribution, driver.ci_low, driver.ci_high)


def _line(driver: Driver, unit: str, scale: Scale) -> Line:
    control = wording.level_or_blank(unit, driver.control_value)
    treatment = wording.level_or_blank(unit, driver.treatment_value)
    low, high = driver.ci_low, driver.ci_high
    interval = "" if low is None or high is None else wording.interval(unit, low, high)
    change, drawn = wording.change(unit, driver.contribution), bar(_point(driver), scale)
    return Line(driver.value, "", control, treatment, change, interval, "clear" if driver.is_clear else "", "", drawn)
