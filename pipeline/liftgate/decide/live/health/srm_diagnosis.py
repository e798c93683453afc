"""Where a sample ratio mismatch comes from: a day, a segment, or a changed split."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from liftgate.decide.live.evidence import Look
from liftgate.stats.counts import homogeneity, sample_ratio

Counts = NDArray[np.int64]

# The mismatch is already established, so a clue needs less proof than it did.
CLUE_ALPHA = 0.05
CHANGE_ALPHA = 0.005
# A logging fault loses a few users in a hundred. A ramp moves an arm's share by far more.
RAMP_FACTOR = 1.3
LONGEST_OUTAGE = 3
LOGGING = "Log exposures before the model is called, check that `arms` has the real split, and test again."


def diagnosis(look: Look) -> str:
    days: dict[int, Counts] = defaultdict(lambda: np.zeros(len(look.design.arms), np.int64))
    for row in look.enrolments:
        if row.arm_index is not None:
            days[row.day][row.arm_index] += row.users
    segment = _segment(look)
    if not (odd := _odd_days(days)):
        when = "No one day stands out, so it has probably been there from the start." if len(days) > 1 else ""
        return " ".join(filter(None, [when, segment, LOGGING]))
    first, last = (look.design.calendar.date_of(day) for day in (odd[0], odd[-1]))
    inside = np.sum([days[day] for day in odd], axis=0)
    outside = np.sum(list(days.values()), axis=0) - inside
    if odd[-1] < max(days):
        span = f"{first}" if first == last else f"{first} to {last}"
        found = f"It is worst on {span}, when new users split {_split(inside)} against {_split(outside)} on other days."
        outage = "If logging was broken then, list those days under `exclude`." if _fits(look, outside) else LOGGING
        return f"{found} {segment} {outage}"
    splits = f"new users split {_split(outside)} before that day and {_split(inside)} from it"
    factors = (inside + 1) / (inside + 1).sum() / ((outside + 1) / (outside + 1).sum())
    event = "It ended" if _fits(look, inside) and not _fits(look, outside) else "It began"
    if max(factors.max(), 1 / factors.min()) > RAMP_FACTOR:
        return f"The split changed on {first}: {splits}. {_phases_to_write(look, days)} {segment}"
    causes = (
        "If the split was changed on purpose, add that day under `phases`. "
        "If not, an arm is losing users: look at what was released that day."
    )
    return f"{event} on {first}: {splits}. {segment} {causes} {LOGGING}"


def _phases_to_write(look: Look, days: dict[int, Counts]) -> str:
    first, *later = _steady_periods(days, sorted(days))

    def total(period: list[int]) -> Counts:
        return sum((days[day] for day in period[1:]), days[period[0]])

    def arms(period: list[int]) -> str:
        shares = zip(look.design.arms, _round_shares(total(period)), strict=True)
        return "{" + ", ".join(f"{arm}: {share:g}" for arm, share in shares) + "}"

    phases = ", ".join(f"{{from: {look.calendar.date_of(period[0])}, arms: {arms(period)}}}" for period in later)
    keys = f"`phases: [{phases}]`" if _fits(look, total(first)) else f"`arms: {arms(first)}` and `phases: [{phases}]`"
    return (
        f"If that was a ramp, write {keys}, and say why in `amended`. Those shares are estimates, so use your real "
        "ones. If it was no ramp, an arm is losing users: look at what was released that day."
    )


def _steady_periods(days: dict[int, Counts], ordered: list[int]) -> list[list[int]]:
    """Cut the days where the split changes most, for as long as it clearly changes."""
    running = np.cumsum([days[day] for day in ordered], axis=0)
    cuts = [
        (test.statistic, test.p_value, at)
        for at, before in enumerate(running[:-1], 1)
        if (test := homogeneity(np.array([before, running[-1] - before])))
    ]
    _, p, at = max(cuts, default=(0, 1, 0))
    # That the whole has a change is known already.
    if not cuts or (len(ordered) < len(days) and p * len(cuts) >= CHANGE_ALPHA):
        return [ordered]
    return _steady_periods(days, ordered[:at]) + _steady_periods(days, ordered[at:])


def _round_shares(counts: Counts) -> list[float]:
    """Return the roundest shares that these counts could have come from."""
    for step in (0.1, 0.05, 0.01, 0.001):
        treatments = [max(round(count / counts.sum() / step), 1) * step for count in counts[1:]]
        shares = [round(share, 3) for share in (1 - sum(treatments), *treatments)]
        if shares[0] > 0 and (test := sample_ratio(counts.tolist(), shares)) and test.p_value >= CHANGE_ALPHA:
            break
    return shares


def _odd_days(days: dict[int, Counts]) -> list[int]:
    """The days whose new users split most unlike the rest: all from some day on, or a few in a row."""
    ordered = sorted(days)
    count, running = len(ordered), np.cumsum([0 * days[ordered[0]], *(days[day] for day in ordered)], axis=0)
    spans = [(start, count) for start in range(1, count)]
    for start in range(1, count):
        spans += [(start, end) for end in range(start + 1, min(start + LONGEST_OUTAGE + 1, count))]
    tests = []
    for start, end in spans:
        inside = running[end] - running[start]
        if test := homogeneity(np.array([inside, running[-1] - inside])):
            tests.append((test, ordered[start:end]))
    if not tests:
        return []
    test, odd = max(tests, key=lambda found: found[0].statistic)
    return odd if test.p_value * len(tests) < CLUE_ALPHA else []


def _segment(look: Look) -> str:
    design = look.design
    if not design.dimensions:
        return "Add `dimensions`, such as the platform, to see whether it lies in one segment."
    segments: dict[tuple[int, str], Counts] = defaultdict(lambda: np.zeros(len(design.arms), np.int64))
    for row in look.evidence.segment_counts:
        if row.day <= look.day:
            segments[row.dimension_index, row.label][row.arm_index] += row.users
    everyone = np.sum([counts for (dimension, _), counts in segments.items() if dimension == 0], axis=0)
    suspects = [
        (_misfit(look, everyone - counts), key)
        for key, counts in segments.items()
        if (test := homogeneity(np.array([counts, everyone - counts]))) and test.p_value * len(segments) < CLUE_ALPHA
    ]
    if not suspects:
        return "No segment stands out."
    dimension, label = key = min(suspects)[1]
    splits = f"which splits {_split(segments[key])} while the rest split {_split(everyone - segments[key])}"
    extent = "It lies in" if _fits(look, everyone - segments[key]) else "It is worst in"
    return f"{extent} {design.dimensions[dimension]} = {label}, {splits}."


def _misfit(look: Look, counts: Counts) -> float:
    test = sample_ratio(counts.tolist(), list(look.design.arms.values()))
    return test.statistic if test else 0.0


def _fits(look: Look, counts: Counts) -> bool:
    test = sample_ratio(counts.tolist(), list(look.design.arms.values()))
    return test is None or test.p_value >= look.design.srm_alpha


def _split(counts: Counts) -> str:
    return ":".join(f"{100 * count / counts.sum():.1f}" for count in counts)
