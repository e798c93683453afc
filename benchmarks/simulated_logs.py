"""What the health checks read, for a simulated test: its rows' fates, its model versions and its largest users."""

import numpy as np

from liftgate.decide.live.evidence import DominantUnit, Evidence, FateCount, LogDay, ModelDay, ModelShare, Place
from liftgate.simulate.support_agent import Numbers
from liftgate.stats.ratio import Array
from liftgate.stats.summaries import moments_of

# Of the rows that count, as many again as these shares are repeats, and rows of other tests.
HARMLESS = {"repeat": 0.05, "not_in_test": 0.3}


def handoff_fates(
    random: np.random.RandomState, handoffs: Array, arms: Numbers, lost: tuple[tuple[str, float, float], ...]
) -> dict[str, Array]:
    """By fate, whether each session has a handoff with it."""
    draws, fates = random.rand(len(handoffs)), {}
    for fate, *shares in lost:
        share = np.array(shares)[arms]
        fates[fate] = handoffs * ((draws >= 0) & (draws < share))
        draws -= share
    return fates | {"counted": handoffs * (draws >= 0)}


def add_rows(evidence: Evidence, days: int, session_days: Numbers, arms: Numbers, handoffs: dict[str, Array]) -> None:
    logs = {"exposures": {"counted": None}, "model_calls": {"counted": None}, "outcomes": handoffs}
    for log, fates in logs.items():
        evidence.first_joins_us[log] = 0
        event = "handoff" if log == "outcomes" else None
        for fate, weights in fates.items():
            counts = np.bincount(2 * session_days + arms, weights, 2 * days).astype(int).reshape(days, 2)
            for day, by_arm in enumerate(counts.tolist()):
                evidence.fates.extend(
                    FateCount(day, day, log, arm, fate, n, event) for arm, n in enumerate(by_arm) if n
                )
                if fate == "counted":
                    rows = sum(by_arm)
                    evidence.log_days.append(LogDay(log, day, rows, rows, 0))
                    evidence.fates.extend(
                        FateCount(day, day, log, None, one, int(rows * by)) for one, by in HARMLESS.items()
                    )
    evidence.first_names_us.update({("outcomes", "handoff"): 0, ("outcomes", "purchase"): 0})


def add_models(evidence: Evidence, calls: Array, arms: Numbers, has_second: Numbers) -> None:
    """`calls` are each user's so far, by day."""
    for version, has_it in (("first", ~has_second), ("second", has_second)):
        for arm in (0, 1):
            own = calls[:, has_it & (arms == arm)]
            totals, users, squares = own.sum(1), (own > 0).sum(1), (own**2).sum(1)
            for day, new in enumerate(np.diff(totals, prepend=0).astype(int).tolist()):
                if new:
                    evidence.model_days.append(ModelDay(day, arm, version, new, new, None, 0, 0, 0))
                if totals[day] and has_second.any():
                    share = ModelShare(day, arm, version, users[day], totals[day], squares[day], squares[day])
                    evidence.model_shares.append(share)


def add_extremes(evidence: Evidence, place: Place, pairs: Array) -> None:
    """As the summaries metric_moments and dominant_units do, for numerators."""
    ratios, sizes = pairs[0] / pairs[1], pairs[0]
    evidence.ratio_ranges[place] = ratios.min(), ratios.max()
    total, others = sizes.sum(), np.count_nonzero(sizes) - 1
    if others >= 5:
        for user in np.flatnonzero(sizes >= max(total / 20, 20 * (total - sizes.max()) / others)):
            alone = moments_of(pairs[:, [user]], sizes[[user]])
            evidence.dominant_units.setdefault(place, []).append(DominantUnit("", alone, (sizes[user] / total, None)))
