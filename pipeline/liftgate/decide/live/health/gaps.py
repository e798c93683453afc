"""The check that no rows are missing: from a day, from the end of the test, or with a whole folder."""

import statistics
from collections import Counter
from collections.abc import Mapping

from liftgate.decide.checks import check, gravest
from liftgate.decide.live.evidence import Look
from liftgate.decide.wording import listed
from liftgate.design.checks import ONLINE
from liftgate.tables.results import Finding, Status

GAP_SHARE = 0.2
FEWEST_ROWS_DUE = 20
WEEK = 7
# A log usually has daily rows when it had some on this share of at least two earlier days.
DAILY_SHARE = 0.8
SATURDAY = 5
# Exposures for each user, in a log that has only their first. Some are delivered twice.
ONCE = 1.2
DELIVER = (
    "Deliver the missing files, or list those days under `exclude` and say why in `amended`. "
    "If there was truly nothing to log, say so under `accept: {log_gaps: REASON}`."
)

Volumes = Mapping[int, int]
"""Rows by day, for the days that have any."""


@check("log_gaps", ONLINE)
def log_gaps(look: Look, expiry: Finding | None) -> Finding:
    return expiry or gravest(map(_in_one_window, look.in_each_window))


def _in_one_window(look: Look) -> Finding:
    volumes = {log: _volumes(look, log) for log in look.design.deciding_logs}
    return (
        empty_paths(look)
        or _thin_logs(look)
        or _early_end(look, volumes["exposures"])
        or _nothing_after_the_end(look)
        or _silent_day(look, volumes)
        or Finding("pass", 0, "No needed log has a gap.")
    )


def _volumes(look: Look, log: str) -> Volumes:
    return {day: row.distinct_rows for day, row in look.log_days[log].items() if row.distinct_rows}


def thin_days(look: Look, log: str) -> list[int]:
    rows, exposures = _volumes(look, log), _volumes(look, "exposures")
    return [day for day in gap_days(rows, exposures) if not _is_usual_on_its_weekday(day, rows, exposures)]


def _dates(look: Look, days: list[int]) -> str:
    return listed(look.design.calendar.date_of(day) for day in days)


def empty_paths(look: Look) -> Finding | None:
    for log in look.design.deciding_logs:
        if paths := look.evidence.empty_paths.get(log):
            found = f"No file matches {listed(paths)}, so some {log} may be missing."
            return Finding("hold", 0, f"{found} Mount or fix it, or remove it from logs.{log}.path in liftgate.yaml.")
    return None


def _thin_logs(look: Look) -> Finding | None:
    gaps = {log: days for log in look.design.deciding_logs if (days := thin_days(look, log))}
    if not gaps:
        return None
    found = "; ".join(f"{log} on {_dates(look, days)}" for log, days in gaps.items())
    count = len(set().union(*gaps.values()))
    return Finding("hold", count, f"A log has under a fifth of its usual rows per exposure: {found}. {DELIVER}")


def _is_usual_on_its_weekday(day: int, rows: Volumes, exposures: Volumes) -> bool:
    """A desk that is closed on Sundays logs as little on the other Sundays, and as much as ever on the days around."""
    first = min(rows, default=day)
    alike = [other for other in exposures if other != day and other >= first and (day - other) % WEEK == 0]
    usual = sum(rows.values()) / max(sum(exposures.get(logged, 0) for logged in rows), 1)

    def is_thin(days: list[int]) -> bool:
        return sum(rows.get(one, 0) for one in days) < 2 * GAP_SHARE * usual * sum(
            exposures.get(one, 0) for one in days
        )

    # A quiet weekday can have an outage too.
    due = exposures[day] * sum(rows.get(other, 0) for other in alike) / max(sum(exposures[other] for other in alike), 1)
    if due >= FEWEST_ROWS_DUE and rows.get(day, 0) < GAP_SHARE * due:
        return False
    return bool(alike) and is_thin(alike) and not is_thin([other + step for other in alike for step in (-2, 2)])


def _early_end(look: Look, all_exposures: Volumes) -> Finding | None:
    design, calendar = look.design, look.design.calendar
    own: Counter[int] = Counter()
    for row in look.fates:
        if row.log == "exposures" and row.arm_index is not None and row.fate != "unusable":
            own[row.row_day] += row.row_count
    if len(own) < 2 or (usual := statistics.median_high(own.values())) < FEWEST_ROWS_DUE:
        return None
    last = max(day for day, rows in own.items() if rows >= GAP_SHARE * usual)
    days = calendar.index(design.cut_short_at.date()) if design.cut_short_at else calendar.days
    due = [
        day
        for day in range(last + 1, min(look.day + 1, days))
        if calendar.date_of(day) not in design.excluded_days and _is_busy_weekday(look, day, last, all_exposures)
    ]
    # The newest day alone may only be late.
    if not due or (due == [look.day] and not look.is_final) or _has_run_out_of_users(look, own, last, due[-1]):
        return None
    found = f"The test's exposures stop after {calendar.date_of(last)}, but it runs until {design.end}."
    fix = "Deliver the missing files. If the test did end then, change `end`, and say why in `amended`."
    return Finding("hold", len(due), f"{found} {fix}")


def _has_run_out_of_users(look: Look, exposures: Counter[int], last: int, last_due: int) -> bool:
    """A log of first exposures alone dwindles as the users are used up, while their outcomes go on."""
    if exposures.total() > ONCE * sum(row.users for row in look.enrolments):
        return False
    outcomes: Counter[int] = Counter()
    for row in look.fates:
        outcomes[row.row_day] += row.row_count * (row.log == "outcomes" and row.arm_index is not None)
    go_on = last_due - last > look.calendar.window.days and outcomes[last_due] >= GAP_SHARE * max(outcomes.values()) > 0
    return go_on or exposures[last] > exposures[last + 1] > exposures[last + 2] >= GAP_SHARE**2 * exposures[last]


def _nothing_after_the_end(look: Look) -> Finding | None:
    """A window since the first exposure also needs the sessions after `end`."""
    design, last = look.design, look.design.calendar.days - 1
    needing = [
        name
        for name, metric in design.deciding_metrics.items()
        if design.windows[name] == look.window
        and any(one.since == "first_exposure" and one.source != "outcomes" for one in metric.measures)
    ]
    days = {row.row_day for row in look.fates if row.log == "exposures" and row.arm_index is not None}
    if not needing or look.day < last + 2 or max(days, default=0) != last:
        return None
    found = f"The test's exposures stop on its last day, but {listed(needing)} also needs the sessions after it."
    # Missing sessions hide a difference, which lets a guardrail pass but makes no win.
    status: Status = "hold" if design.guardrails.keys() & needing else "warn"
    return Finding(status, 0, f"{found} Keep logging the experiment until {look.calendar.final_day}.")


def _is_busy_weekday(look: Look, day: int, last: int, exposures: Volumes) -> bool:
    """As the weeks until `last` show. Without one, only weekends may be quiet."""
    so_far = {earlier: rows for earlier, rows in exposures.items() if earlier <= last}
    if not (alike := [one for one in range(min(so_far, default=day), last + 1) if (day - one) % WEEK == 0]):
        return look.design.calendar.date_of(day).weekday() < SATURDAY
    return max(so_far.get(one, 0) for one in alike) >= 2 * GAP_SHARE * statistics.median_high(so_far.values())


def _silent_day(look: Look, volumes: Mapping[str, Volumes]) -> Finding | None:
    # After the end, only outcomes are still due.
    due = (log for log in volumes if look.as_of <= look.design.end or log == "outcomes")
    silent = [log for log in due if look.day not in volumes[log] and _is_daily(look, volumes[log])]
    if not silent or look.as_of in look.design.excluded_days:
        return None
    why = "Check for late files."
    if look.as_of > look.design.end:
        why = "That is after `end`, but outcomes still count until the last window closes."
    return Finding("warn", 0, f"There are no rows of {listed(silent)} on {look.as_of}. {why}")


def gap_days(rows: Volumes, exposures: Volumes) -> list[int]:
    # Only days with rows, so that a long outage does not become the norm.
    rates = {day: (rows[day] / exposures[day], exposures[day]) for day in rows.keys() & exposures.keys()}
    overall = _weighted_median(list(rates.values()))
    # A log that stopped before the exposures began has no rate, but its own earlier days tell what is due.
    earlier_rows = [count for day, count in rows.items() if day < 0]
    due_without_rate = statistics.median(earlier_rows) if not rates and len(earlier_rows) >= 2 else 0
    gaps = []
    for day, exposed in sorted(exposures.items()):
        # The days before, in case a trickle has since taken over the median.
        recent = [rates[earlier] for earlier in range(day - WEEK, day) if earlier in rates]
        usual = max(overall, _weighted_median(recent) if len(recent) >= 2 else 0)
        due = usual * exposed or due_without_rate
        if day >= 0 and due >= FEWEST_ROWS_DUE and rows.get(day, 0) < GAP_SHARE * due:
            gaps.append(day)
    return gaps


def _weighted_median(weighted: list[tuple[float, int]]) -> float:
    remaining = sum(weight for _, weight in weighted) / 2
    for value, weight in sorted(weighted):
        if (remaining := remaining - weight) <= 0:
            return value
    return 0


def _is_daily(look: Look, rows: Volumes) -> bool:
    """Tell whether nearly all earlier days had rows, and the same weekday always had many."""
    earlier = [day for day in range(min(rows, default=look.day), look.day) if day not in look.excluded]
    alike = [day for day in earlier if (look.day - day) % WEEK == 0]
    is_busy = all(rows.get(day, 0) >= FEWEST_ROWS_DUE for day in alike or earlier[-1:])
    return len(rows) >= 2 and len(rows) >= DAILY_SHARE * len(earlier) and is_busy
