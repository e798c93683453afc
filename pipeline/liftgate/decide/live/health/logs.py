"""Checks on whether the logs that a decision reads can be read, and join the exposures."""

import math
from collections.abc import Iterator, Mapping

from liftgate.decide.checks import check
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.joins import unjoined
from liftgate.decide.wording import listed, percent
from liftgate.design.checks import LIVE, ONLINE
from liftgate.design.measures import UNANSWERED_TURN
from liftgate.design.metrics import Metric
from liftgate.tables.results import Finding

UNUSABLE_SHARE_TO_FAIL = 0.01


@check("join_rate", ONLINE)
def join_rate(look: Look) -> Finding:
    design = look.design
    # Scores are written later, so a test is not invalid for having none yet.
    if faults := [fault for log in design.needed_logs if log != "scores" and (fault := unjoined(look, log))]:
        return Finding("fail", None, " ".join(faults))
    if unseen := sorted({event for name in design.metrics for event in _unseen_events(look.of(name), name)}):
        seen = sorted(event for event, day in look.evidence.first_event_days.items() if day <= look.cutoff)
        others = f" They have {listed(seen)}." if seen else ""
        return Finding("warn", None, f"No session that counts has {listed(unseen)}.{others} Check the spelling.")
    if valueless := list(_valueless_sums(look)):
        return Finding("warn", None, f"Values add up to 0 for {listed(valueless)}. Check that `value` is logged there.")
    if unmatched := [name for name in design.metrics if _matches_nothing(look.of(name), name)]:
        found = f"No row that counts meets a `where` of {listed(unmatched)}."
        return Finding(
            "warn", None, f"{found} Check its spelling and its capitals, and that numbers are logged plainly."
        )
    if design.trigger and look.leading.overall.users(0) and not any(map(look.leading.users, range(len(design.arms)))):
        return Finding("warn", None, "No exposure meets the `trigger`. Check its spelling and its capitals.")
    if mixed := [name for name, metric in design.metrics.items() if _divides_unrelated_sessions(metric)]:
        found = (
            f"{listed(mixed)} counts sessions in its numerator that need not be in its denominator, so it can exceed 1."
        )
        return Finding("warn", None, f"{found} For a share of some sessions, divide by `sessions` and add `among`.")
    return Finding("pass", None, f"The needed logs ({listed(design.needed_logs)}) are there, and their ids match.")


def _unseen_events(look: Look, name: str) -> list[str]:
    events = look.design.metrics[name].events - {UNANSWERED_TURN} if look.users(0) else ()
    return [event for event in events if look.evidence.first_event_days.get(event, math.inf) > look.cutoff]


def _matches_nothing(look: Look, name: str) -> bool:
    design = look.design
    metric, index = design.metrics[name], list(design.metrics).index(name)
    if not look.users(0) or not any(measure.where for measure in metric.written.values()):
        return False
    arms = range(len(design.arms))
    if metric.quantile:
        return not any(look.quantile(index, arm) for arm in arms)
    return not any((moments := look.moments(index, arm)) and moments.numerator for arm in arms)


def _divides_unrelated_sessions(metric: Metric) -> bool:
    kinds = [part.kind for part in metric.sums]
    if kinds not in (["sessions_with"] * 2, ["sessions_without", "sessions_with"]):
        return False
    return kinds[0] != kinds[1] or not set(metric.sums[0].events) <= set(metric.sums[1].events)


def _valueless_sums(look: Look) -> Iterator[str]:
    for index, (name, metric) in enumerate(look.design.metrics.items()):
        if metric.numerator and metric.numerator.value == "value":
            for arm_index, arm in enumerate(look.design.arms):
                if (moments := look.of(name).moments(index, arm_index)) and not moments.numerator:
                    yield f"{name} in {arm}"


@check("rejected_rows", LIVE)
def rejected_rows(look: Look) -> Finding:
    shares = {}
    for log in look.design.deciding_logs:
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
    detail = (
        f"Rows are unusable: {found}. The table data_quality has the files and the reasons. Fix them and run again."
    )
    return Finding("fail" if worst > UNUSABLE_SHARE_TO_FAIL else "warn", worst, detail)
