"""The part of `lost_rows` about rows that join no turn. The worst is assumed: that one arm made them all."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import astuple

import numpy as np

from liftgate.decide.live.evidence import FateCount, Look
from liftgate.decide.live.what_if import Candidate, hold_or_warn
from liftgate.decide.unowned import FIX, SHARE_TO_WEIGH, Unowned, calls_in, threatened_contracts
from liftgate.design.measures import Measure
from liftgate.tables.results import Finding

CALLS, OUTCOMES = ("model_calls", "tool_calls"), ("outcomes",)
FEWEST_EARLIER_DAYS, FEWEST_OUTCOMES = 3, 20
REPLIED_SHARE = 0.98
# The places of the calls, the tokens and the cost among a row's sums. Sizes vary more than counts do.
SIZES, SPREADS = [0, 2, 3, 4], np.array([1, 2, 2, 2])
SUM_OF_KIND = {"model_calls": "calls", "tool_calls": "calls", "tool_errors": "errors"}


def unowned_calls(look: Look, candidate: Candidate) -> Finding | None:
    if not look.evidence.unowned or not candidate.would_ship:
        return None
    rows, so_far = (_beyond_the_usual(look, CALLS, day) for day in (look.cutoff, look.day))
    for arm_index in (candidate.arm_index, 0):
        own = Counter[str]()
        for row in look.counted_rows:
            own[row.log] += row.row_count if row.arm_index == arm_index else 0
        threats = threatened_contracts(look.design.contracts, so_far, own) if arm_index else ()
        for log, threat in (*threats, *_threatened_metrics(look, candidate, arm_index, rows, own)):
            everyone = sum(row.calls for row in look.evidence.unowned if row.log == log and 0 <= row.day <= look.day)
            found = f"{everyone:,.0f} {log} of the test's days join no turn. Earlier days had less of that."
            return Finding(hold_or_warn(look), None, f"{found} {threat} {FIX.format(log=log)}")
    return None


def unowned_outcomes(look: Look, candidate: Candidate) -> Finding | None:
    """Most logs have outcomes of people who never used the agent, so only a change from earlier days is a sign."""
    rows = _beyond_the_usual(look, OUTCOMES, look.cutoff) if candidate.would_ship else []
    lost = calls_in(rows, "outcomes")
    if lost < FEWEST_OUTCOMES or not _stand_in_for_others(look, lost):
        return None
    for arm_index in (candidate.arm_index, 0):
        own = [row for row in look.counted_rows if row.log == "outcomes" and row.arm_index == arm_index]

        def growth(measure: Measure, total: float, own: list[FateCount] = own) -> float:
            added = sum(row.calls for row in rows if not measure.events or row.tool in measure.events)
            seen = sum(row.row_count for row in own if not measure.events or row.event in measure.events)
            return total * added / max(seen, 1) if "outcomes" in measure.logs else 0

        for name in candidate.lost_by(arm_index, growth, least=SHARE_TO_WEIGH, window=look.window):
            detail = (
                f"About {lost:,.0f} more outcomes than before the test name a user who has no turn. If they are those "
                f"of {look.design.arm_names[arm_index]}, {candidate.arm} does not pass {name}. Log them with the "
                "user_id of their turns. If they are other people's, say so under `accept: {lost_rows: REASON}`."
            )
            return Finding(hold_or_warn(look), None, detail)
    return None


def _stand_in_for_others(look: Look, lost: float) -> bool:
    """Rows whose ids broke leave the log as large as it was, whereas other people's come on top."""
    outcomes = {day: row.distinct_rows for day, row in look.log_days["outcomes"].items() if day <= look.cutoff}
    earlier_days = _earlier_days(look, OUTCOMES)
    if len(earlier_days) < FEWEST_EARLIER_DAYS:
        return False
    usual = _growth(look, earlier_days, look.cutoff) * sum(outcomes[day] for day in earlier_days)
    return sum(count for day, count in outcomes.items() if day >= 0) < usual + lost / 2


def _earlier_days(look: Look, logs: tuple[str, ...]) -> set[int]:
    days = {day for log in logs for day in look.log_days[log] if day < 0}
    # Before the first turn was logged, no outcome's user was known.
    return days & look.log_days["exposures"].keys() if logs == OUTCOMES else days


def _beyond_the_usual(look: Look, logs: tuple[str, ...], last_day: int) -> list[Unowned]:
    """Return them less what as many earlier days had, so that only what began with the test is left."""
    earlier_days = _earlier_days(look, logs)
    during, before = (defaultdict[tuple[str, str | None], np.ndarray](lambda: np.zeros(6)) for _ in range(2))
    for row in look.evidence.unowned:
        if row.log in logs and (row.day in earlier_days or 0 <= row.day <= last_day) and row.day not in look.excluded:
            (before if row.day < 0 else during)[row.log, row.tool] += astuple(row)[2:8]
    has_history = len(earlier_days) >= FEWEST_EARLIER_DAYS
    scale = _growth(look, earlier_days, last_day) if has_history else 0
    found = []
    for key, sums in during.items():
        usual = scale * before[key]
        # Beyond a quarter more, and beyond chance, because traffic is never quite as it was.
        chance = 3 * math.sqrt((1 + scale) / usual[0]) if usual[0] else 0
        if (sums[SIZES] > usual[SIZES] * (1.25 + chance * SPREADS)).any():
            found.append(Unowned(*key, *(sums - usual).clip(0)))
    return found


def _growth(look: Look, earlier_days: set[int], last_day: int) -> float:
    """Return how much more traffic the test's days had than the earlier ones, by exposures or else by days."""
    exposures = look.log_days["exposures"]
    if earlier_days <= exposures.keys() and (was := sum(exposures[day].distinct_rows for day in earlier_days)):
        return sum(row.distinct_rows for day, row in exposures.items() if 0 <= day <= last_day) / was
    return (last_day + 1) / len(earlier_days)


def _threatened_metrics(
    look: Look, candidate: Candidate, arm_index: int, rows: list[Unowned], own: Counter[str]
) -> Iterator[tuple[str, str]]:
    # A latency that ends at the reply includes every call's time.
    timed = look.answered_turns(arm_index)
    ends_at_calls = sum(row.replied_turns for row in timed) <= REPLIED_SHARE * sum(row.turns for row in timed)
    for log in CALLS:
        if all(row.log != log for row in rows):
            continue
        calls, arm = calls_in(rows, log), look.design.arm_names[arm_index]

        def growth(measure: Measure, total: float, log: str = log, calls: float = calls) -> float:
            """Return what the calls would add to a sum of the arm. Where they do not tell, they are like its own."""
            if log not in measure.logs or measure.columns & {"latency_ms", "unanswered_turns"} or measure.events:
                return 0
            like_own = total * calls / max(own[log], 1)
            if not measure.kind or measure.among:
                return like_own
            added = sum(getattr(row, SUM_OF_KIND.get(measure.kind, measure.kind)) for row in rows if row.log == log)
            unknown = sum(row.calls_without_cost for row in rows if row.log == log) if measure.kind == "cost_usd" else 0
            return float(added + total * unknown / max(own[log], 1))

        for name in candidate.lost_by(arm_index, growth, least=SHARE_TO_WEIGH, window=look.window):
            yield log, f"If they are those of {arm}, {candidate.arm} does not pass {name}."
        for name, metric in look.design.deciding_metrics.items():
            is_a_wait = any("latency_ms" in measure.columns for measure in metric.measures)
            if is_a_wait and arm_index and ends_at_calls and calls > SHARE_TO_WEIGH * own[log]:
                yield log, f"If they are those of {arm}, {name} leaves out the time that they took."
