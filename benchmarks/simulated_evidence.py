"""The summaries of a simulated test, made without logs, so that thousands of tests can be decided in minutes."""

from dataclasses import dataclass

import numpy as np

from liftgate.decide.live.evidence import EVERYONE, Enrolment, Evidence
from liftgate.design.check_ratios import first_sessions_index
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.online import OnlineDesign
from liftgate.simulate.support_agent import Numbers
from liftgate.stats.ratio import Array
from liftgate.stats.summaries import moments_of, quantile_of
from simulated_logs import add_extremes, add_models, add_rows, handoff_fates

RESOLUTION_RATE = 0.61
# One user's chance of a resolved session is a beta variable, which gives two of their sessions this correlation.
CORRELATION = 0.2
# A user has one session, and a negative binomial number more.
MORE_SESSIONS, SHAPE = 2.0, 1.0
MEAN_SESSIONS = 1 + MORE_SESSIONS
SESSIONS_CV = (MORE_SESSIONS + MORE_SESSIONS**2 / SHAPE) ** 0.5 / MEAN_SESSIONS


@dataclass(frozen=True)
class Treatment:
    gain: float = 0.0
    cost_factor: float = 1.0
    more_sessions: float = 0.0
    """The share of sessions that take a second one, which has no handoff."""


@dataclass(frozen=True)
class Mess:
    lost: tuple[tuple[str, float, float], ...] = ()
    """Each doubtful fate, with the share of the control's and of the treatment's handoffs that have it."""
    second_model: float = 0.0
    """The share of users, in both arms, who get another model version."""
    is_chat: bool = False
    """Whether users have 6.6 sessions each, and very uneven numbers of them, as those of a public chat did."""


TIDY = Mess()


def simulate(
    design: OnlineDesign, random: np.random.RandomState, users: int, treatment: Treatment | None, mess: Mess = TIDY
) -> Evidence:
    """Without a treatment it is a backtest, with all users in arm 0. A session has one turn.

    Metrics may read `users`, `sessions`, `sessions_without`, `cost_usd`, a `sum` of rare purchases, and latency.
    """
    days, effect = design.calendar.days, treatment or Treatment()
    arms = (random.rand(users) < (1 - design.shares[design.control]) * bool(treatment)).astype(np.int64)
    size = 1 / CORRELATION - 1
    ease = random.beta(size * RESOLUTION_RATE, size * (1 - RESOLUTION_RATE), users)
    shape, more = (0.3, 5.6) if mess.is_chat else (SHAPE, MORE_SESSIONS)
    wordiness, visits = random.lognormal(0, 0.3, users), random.gamma(shape, more / shape, users)

    def sessions(counts: Numbers, treated: Numbers) -> tuple[Numbers, dict[str, Array]]:
        owners = np.repeat(np.arange(users), counts)
        count, chance = len(owners), ease + treated * effect.gain * (1 - ease) / (1 - RESOLUTION_RATE)
        return owners, {
            "sessions": np.ones(count),
            "sessions_without": (random.rand(count) < chance[owners]) * 1.0,
            "cost_usd": (wordiness * effect.cost_factor**treated)[owners] * random.lognormal(-6, 0.5, count),
            "sum": (random.rand(count) < 0.2 * ease[owners]) * random.lognormal(3, 1, count),
            "unanswered": (random.rand(count) < 0.01) * 1.0,
        }

    owners, values = sessions(1 + random.poisson(visits), arms)
    again = np.flatnonzero(random.rand(len(owners)) < effect.more_sessions * arms[owners])
    owners, values = (
        np.append(owners, owners[again]),
        {name: np.append(own, own[again]) for name, own in values.items()},
    )
    values["sessions_without"][len(owners) - len(again) :] = 1
    fates = handoff_fates(random, 1 - values["sessions_without"], arms[owners], mess.lost)
    values["lost"] = sum((own for fate, own in fates.items() if fate != "counted"), 0 * values["sessions"])
    values["sessions_without"] += values["lost"]
    past_owners, past_values = sessions(random.poisson(1 + visits) * bool(design.cuped.days), 0 * arms)
    session_days = random.randint(0, days, len(owners) - len(again))
    session_days = np.append(session_days, session_days[again])
    cells = session_days * users + owners
    # An extra session follows the one that it repeats, so it is never a user's first.
    in_order = np.lexsort((np.arange(len(owners)), session_days, owners))
    is_first = np.zeros(len(owners))
    is_first[in_order[np.diff(owners[in_order], prepend=-1) > 0]] = 1
    values |= {f"first {name}": own * is_first for name, own in values.items()}
    past_values |= {f"first {name}": own for name, own in past_values.items()}
    running = {name: np.bincount(cells, own, days * users).reshape(days, -1).cumsum(0) for name, own in values.items()}
    history = {name: np.bincount(past_owners, own, users) for name, own in past_values.items()}
    for sums in (running, history):
        sums["users"] = np.sign(sums["sessions"])
    latencies = (1500 * wordiness[owners] * random.lognormal(0, 0.4, len(owners))).round()
    by_latency = np.argsort(latencies)

    evidence = Evidence(logs_present=frozenset(LOG_COLUMNS))
    parts = [[part.kind for part in metric.sums] for metric in design.metrics.values()] + [["unanswered", "sessions"]]
    if first_sessions_index(design):
        parts.append([f"first {part.kind}" for part in design.metrics[design.primary].sums])
    for arm in range(2 if treatment else 1):
        turns, before = by_latency[arms[owners[by_latency]] == arm], 0
        for day in range(days):
            members = np.flatnonzero((arms == arm) & (running["users"][day] > 0))
            evidence.enrolments.append(Enrolment(day, arm, False, None, len(members) - before))
            before = len(members)
            for index, kinds in enumerate(parts):
                pairs = np.array([running[k][day][members] for k in kinds] + [history[k][members] for k in kinds])
                if kinds and (moments := moments_of(pairs, pairs[0])):
                    place = day, index, arm, EVERYONE
                    evidence.moments[place] = moments
                    add_extremes(evidence, place, pairs)
                    if kinds[0] == "sessions_without" and (lost := running["lost"][day][members]).any():
                        added = np.array([-lost[lost > 0], 0 * lost[lost > 0]])
                        evidence.doubtful[place] = moments_of(added, added[0])
            so_far = turns[session_days[turns] <= day]
            for index, metric in enumerate(design.metrics.values()):
                if metric.quantile and (summary := quantile_of(latencies[so_far], owners[so_far], metric.quantile)):
                    evidence.quantiles[day, index, arm, EVERYONE] = summary
    add_rows(evidence, days, session_days, arms[owners], fates)
    add_models(evidence, running["sessions"], arms, random.rand(users) < mess.second_model)
    return evidence
