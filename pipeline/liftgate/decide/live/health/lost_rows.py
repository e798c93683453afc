"""The check that no `ship` rests on rows that seem to belong to the test, but are not counted."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

from scipy import special

from liftgate.decide.checks import check, gravest
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.health.unowned import CALLS, unowned_calls, unowned_outcomes
from liftgate.decide.live.health.unusable import unusable_in_one_arm
from liftgate.decide.live.what_if import Candidate, Ratio, hold_or_warn
from liftgate.decide.wording import counted, level, percent
from liftgate.design.calendar import ONE_DAY
from liftgate.design.checks import LIVE
from liftgate.stats.sensitivity import change_by_adding
from liftgate.tables.fates import DOUBTFUL, DOUBTFUL_CALLS, FATES
from liftgate.tables.results import Finding

# One-sided. A loss that favours no arm then costs a tenth of the wins that were close anyway.
# Before the final day it costs them only time.
CHANCE, EARLY_CHANCE = 0.1, 0.25
SHARE_TO_WARN, FEWEST_TO_WARN = 0.05, 20
# Sound logs have these too: some users act after any window, or did so before they came.
USUAL_FATES = ("after_window", "before_exposure")
EARLY_TIMES_TO_WARN = 2


@check("lost_rows", LIVE)
def lost_rows(look: Look, candidates: Sequence[Candidate]) -> Finding:
    return gravest(_in_one_window(window, candidates) for window in look.in_each_window)


def _in_one_window(look: Look, candidates: Sequence[Candidate]) -> Finding:
    for candidate in candidates:
        if candidate.would_ship and (lopsided := unusable_in_one_arm(look, candidate.arm_index)):
            return lopsided
        if unowned := unowned_calls(look, candidate) or unowned_outcomes(look, candidate):
            return unowned
    needed = look.design.needed_logs
    lost: Counter[tuple[str, str, int | None]] = Counter()
    for row in look.fates:
        if row.fate in DOUBTFUL and row.log in needed and row.arm_index is not None and row.look_day <= look.cutoff:
            lost[row.log, row.fate, row.arm_index] += row.row_count
    if not lost:
        unowned_rows = (row for row in look.evidence.unowned if row.log in CALLS and 0 <= row.day <= look.cutoff)
        if calls := round(sum(row.calls for row in unowned_rows)):
            return Finding("pass", 0.0, f"No `ship` rests on the {counted(calls, 'call')} without a turn.")
        return Finding("pass", 0.0, "Every row that seems to belong to the test is counted.")
    by_log, kept = Counter[str](), Counter[str]()
    for (log, *_), count in lost.items():
        by_log[log] += count
    for row in look.counted_rows:
        kept[row.log] += row.row_count
    share = max(count / (count + kept[log]) for log, count in by_log.items())
    for candidate in candidates:
        for ratio, found in _overturned(look, candidate):
            return Finding(hold_or_warn(look), share, f"{found} {_cause(look, lost, ratio, candidate.arm_index)}")
    for log, fate in sorted({key[:2] for key in lost}):
        count = sum(rows for key, rows in lost.items() if key[:2] == (log, fate))
        share_of_log = count / (by_log[log] + kept[log])
        is_early = fate == "before_exposure" and _are_mostly_early(look, count, kept[log])
        if count >= FEWEST_TO_WARN and share_of_log > SHARE_TO_WARN and (is_early or fate not in USUAL_FATES):
            found = f"{percent(share_of_log)} of the test's {log} are not counted, though no `ship` rests on that."
            return Finding("warn", share, f"{found} {_explained(log, fate)}")
    return Finding("pass", share, f"No `ship` rests on the {counted(lost.total(), 'doubtful row')} in row_fates.")


def _are_mostly_early(look: Look, early: int, kept: int) -> bool:
    """Rows that have nothing to do with a session come no faster in the day before it than in its window."""
    return early * min(look.calendar.window / ONE_DAY, 1) > EARLY_TIMES_TO_WARN * kept


def _overturned(look: Look, candidate: Candidate) -> Iterator[tuple[Ratio, str]]:
    readings = filter(None, (look.evidence.doubtful, look.evidence.doubtful_apart))
    ratios = [one for one in candidate.ratios if candidate.would_ship and one.look.window == look.window]
    for doubtful, ratio in product(readings, ratios):
        control, treatment = (
            change_by_adding(arm, doubtful.get(look.place(ratio.index, index)))
            for arm, index in ((ratio.control, 0), (ratio.treatment, candidate.arm_index))
        )
        changed = ratio.moved(control.value, treatment.value)
        worsening = ratio.metric.worse_sign * (treatment.value - control.value)
        chance = EARLY_CHANCE if look.may_ship_early else CHANCE
        by_chance = -special.ndtri(chance) * math.sqrt(control.variance + treatment.variance)
        if worsening > by_chance and candidate.loses_ship(changed):
            was, would_be = (
                " to ".join(level(ratio.metric.display_unit, value or 0) for value in (one.control, one.treatment))
                for one in (ratio.test.comparison, changed.comparison)
            )
            found = f"The result for {candidate.arm} rests on rows that are not counted."
            yield ratio, f"{found} With them, {ratio.name} goes from {would_be}, not from {was}."


def _cause(look: Look, lost: Counter[tuple[str, str, int | None]], ratio: Ratio, arm_index: int) -> str:
    """The fate in which the two arms differ most for their sizes."""

    def gap(key: tuple[str, str]) -> tuple[bool, float]:
        rates = [lost[*key, arm] / max(look.users(arm), 1) for arm in (0, arm_index)]
        return key[0] in ratio.metric.logs - {"exposures"}, abs(rates[1] - rates[0])

    log, fate = max(sorted({key[:2] for key in lost}), key=gap)
    arms = look.design.arm_names
    counts = f"{lost[log, fate, arm_index]:,} {log} of {arms[arm_index]} and {lost[log, fate, 0]:,} of {arms[0]}"
    return f"The likely cause is {counts}. {_explained(log, fate)}"


def _explained(log: str, fate: str) -> str:
    fixes = DOUBTFUL | DOUBTFUL_CALLS if log.endswith("_calls") else DOUBTFUL
    return f"{FATES[fate]} {fixes[fate].format(log=log)}"
