"""Where a sample ratio mismatch comes from: a day, a segment, or a changed split."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from liftgate.decide.evidence import Look
from liftgate.stats.counts import homogeneity, sample_ratio

Counts = NDArray[np.int64]

# The mismatch is already established, so a clue needs less proof than it did.
CLUE_ALPHA = 0.05
# A logging fault loses a few users in a hundred. A ramp moves an arm's share by far more.
RAMP_FACTOR = 1.3
LOGGING = "Log exposures before the model is called, check that `arms` has the real split, and test anew."


def diagnosis(look: Look) -> str:
    days: dict[int, Counts] = defaultdict(lambda: np.zeros(len(look.design.arms), np.int64))
    for row in look.enrolments:
        if row.arm_index is not None:
            days[row.day][row.arm_index] += row.users
    segment = _segment(look)
    if not (change := _change(days)):
        when = "No one day stands out, so it has probably been there from the start." if len(days) > 1 else ""
        return " ".join(filter(None, [when, segment, LOGGING]))
    day, before, after = look.design.calendar.date_of(change[0]), change[1], change[2]
    splits = f"new users split {_split(before)} before that day and {_split(after)} from it"
    factors = (after + 1) / (after + 1).sum() / ((before + 1) / (before + 1).sum())
    if after.all() and max(factors.max(), 1 / factors.min()) > RAMP_FACTOR and not segment.startswith("It lies"):
        return (
            f"The split changed on {day}: {splits}. If that was meant, write one design per phase, "
            "each with its own dates and weights and the same `logged_as`."
        )
    event = "ended" if _fits(look, after) and not _fits(look, before) else "began"
    release = f"Look at what was released that day; if the split was changed, write one design per phase. {LOGGING}"
    return " ".join(filter(None, [f"It {event} on {day}: {splits}.", segment, release]))


def _change(days: dict[int, Counts]) -> tuple[int, Counts, Counts] | None:
    """The day from which new users split most differently, with the counts before it and from it."""
    ordered = sorted(days)
    running = np.cumsum([days[day] for day in ordered], axis=0)
    tests = [
        (test, day, before)
        for day, before in zip(ordered[1:], running, strict=False)
        if (test := homogeneity(np.array([before, running[-1] - before])))
    ]
    if not tests:
        return None
    test, day, before = max(tests, key=lambda found: found[0].statistic)
    return (day, before, running[-1] - before) if test.p_value * len(tests) < CLUE_ALPHA else None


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
