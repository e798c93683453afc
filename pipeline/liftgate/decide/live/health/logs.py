"""Checks on whether the logs that a decision reads are whole."""

import math
import statistics
from collections.abc import Iterator, Mapping

from liftgate.decide.live.evidence import Look
from liftgate.decide.live.joins import unjoined
from liftgate.decide.wording import listed, percent
from liftgate.design.metrics import UNANSWERED_TURN
from liftgate.tables.results import Finding

UNUSABLE_SHARE_TO_FAIL = 0.01
GAP_SHARE = 0.2
FEWEST_ROWS_DUE = 20
RECENT_DAYS = 7
# A log usually has daily rows when it had some on this share of at least two earlier days.
DAILY_SHARE = 0.8


def join_rate(look: Look) -> Finding:
    design = look.design
    if faults := [fault for log in design.needed_logs if (fault := unjoined(look, log))]:
        return Finding("fail", None, " ".join(faults))
    events = {event for metric in design.metrics.values() for event in metric.events} - {UNANSWERED_TURN}
    unseen = sorted(event for event in events if look.evidence.first_event_days.get(event, math.inf) > look.cutoff)
    if unseen and look.users(0):
        seen = sorted(event for event, day in look.evidence.first_event_days.items() if day <= look.cutoff)
        others = f" They have {listed(seen)}." if seen else ""
        return Finding("warn", None, f"No session that counts has {listed(unseen)}.{others} Check the spelling.")
    if valueless := list(_valueless_sums(look)):
        return Finding("warn", None, f"Values add up to 0 for {listed(valueless)}. Check that `value` is logged there.")
    return Finding("pass", None, f"The needed logs ({listed(design.needed_logs)}) are there, and none fails to join.")


def _valueless_sums(look: Look) -> Iterator[str]:
    for index, (name, metric) in enumerate(look.design.metrics.items()):
        if metric.numerator and metric.numerator.kind == "sum":
            for arm_index, arm in enumerate(look.design.arms):
                if (moments := look.moments(index, arm_index)) and not moments.numerator:
                    yield f"{name} in {arm}"


def rejected_rows(look: Look) -> Finding:
    shares = {}
    for log in look.design.needed_logs:
        rows = [row for day, row in look.log_days[log].items() if day >= 0]
        rows += [row for row in look.evidence.log_days if row.log == log and row.day is None]
        if unusable := sum(row.unusable_rows for row in rows):
            shares[log] = unusable / sum(row.delivered_rows for row in rows)
    return unusable_rows(shares)


def unusable_rows(shares: Mapping[str, float]) -> Finding:
    """From each needed log's share of them, where it has any."""
    if not shares:
        return Finding("pass", 0.0, "Every row of the needed logs in the period is usable.")
    # Rounded, so that exactly 1% does not tip over by the last bit.
    worst = round(max(shares.values()), 12)
    found = listed(f"{percent(share)} of {log}" for log, share in shares.items())
    detail = f"Rows are unusable: {found}. The table data_quality has the files and the reasons; mend them and rerun."
    return Finding("fail" if worst > UNUSABLE_SHARE_TO_FAIL else "warn", worst, detail)


def log_gaps(look: Look) -> Finding:
    volumes = {
        log: {day: row.distinct_rows for day, row in look.log_days[log].items() if row.distinct_rows}
        for log in look.design.needed_logs
    }
    gaps = {log: days for log, rows in volumes.items() if (days := _gap_days(rows, volumes["exposures"]))}
    if gaps:
        found = "; ".join(
            f"{log} on {listed(look.design.calendar.date_of(day) for day in days)}" for log, days in gaps.items()
        )
        fix = "Deliver the missing files, or list those days under `exclude`."
        gap_days = len(set().union(*gaps.values()))
        return Finding("hold", gap_days, f"A log has under a fifth of its usual rows per exposure: {found}. {fix}")
    if look.as_of not in look.design.excluded_days and (
        silent := [log for log, rows in volumes.items() if look.day not in rows and _is_daily(look, rows)]
    ):
        why = (
            "Check for late files."
            if look.as_of <= look.design.end
            else "That is after `end`, but outcomes still count until the last window closes."
        )
        return Finding("warn", 0, f"There are no rows of {listed(silent)} on {look.as_of}. {why}")
    return Finding("pass", 0, "No needed log has a gap.")


def _gap_days(rows: dict[int, int], exposures: dict[int, int]) -> list[int]:
    # Only days with rows, so that a long outage does not become the norm.
    rates = {day: (rows[day] / exposures[day], exposures[day]) for day in rows.keys() & exposures.keys()}
    overall = _weighted_median(list(rates.values()))
    # A log that stopped before the exposures began has no rate, but its own earlier days tell what is due.
    earlier_rows = [count for day, count in rows.items() if day < 0]
    due_without_rate = statistics.median(earlier_rows) if not rates and len(earlier_rows) >= 2 else 0
    gaps = []
    for day, exposed in sorted(exposures.items()):
        # The days before, in case a trickle has since taken over the median.
        recent = [rates[earlier] for earlier in range(day - RECENT_DAYS, day) if earlier in rates]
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


def _is_daily(look: Look, rows: dict[int, int]) -> bool:
    earlier = range(min(rows, default=look.day), look.day)
    days = sum(look.design.calendar.date_of(day) not in look.design.excluded_days for day in earlier)
    return len(rows) >= 2 and len(rows) >= DAILY_SHARE * days
