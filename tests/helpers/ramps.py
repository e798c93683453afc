"""A ramp's logs, and its estimates in plain Python, written from the docs."""

import random
from collections import defaultdict

import numpy as np

from helpers.scenarios import COST, P95, RESOLUTION, ratio
from liftgate import assign

SHARES = {0: 0.1, 2: 0.25, 4: 0.5}
DAYS = 7
PER_USER = ratio({"users_with": "handoff"}, "users", "lower")


def split(share):
    return {"control": 1 - share, "treatment": share}


def share_on(day):
    return SHARES[max(first for first in SHARES if first <= day)]


def ramp(s, users=900, gain=0.15, *, seed=1, **keys):
    """Return its sessions. Users come back, and from the last phase all do better, on a dearer and slower model."""
    draw, sessions = random.Random(seed), []
    phases = [{"from": s.day(first), "arms": split(share)} for first, share in SHARES.items() if first]
    design = {"arms": split(SHARES[0]), "phases": phases, "salt": s.name, "dimensions": ["plan"], "cuped": {"days": 2}}
    s.design(RESOLUTION, days=DAYS, others={"cost": COST, "p95": P95, "reached": PER_USER}, **design | keys)
    for user in range(users):
        ease, plan = draw.uniform(0.2, 0.7), draw.choice(["free", "pro"])
        for number in range(draw.randint(1, 7)):
            day = draw.randrange(-2, DAYS)
            arm = assign(s.id(user), salt=s.name, arms=split(share_on(day))) if day >= 0 else None
            hours, is_late = 24 * day + draw.uniform(0, 22), day >= 4
            call = {"cost_usd": draw.uniform(1, 2) * (1 + is_late), "model_version": "new" if is_late else "old"}
            latency = draw.randint(500, 1500) + 400 * is_late
            s.turn(user, arm, hours, f"s{number}", latency_ms=latency, call=call, plan=plan)
            if failed := draw.random() > ease + 0.15 * is_late + gain * (arm == "treatment"):
                s.outcome(user, "handoff", hours + 1, f"s{number}")
            own = {"user": user, "day": day, "arm": arm, "plan": plan, "latency": latency, "cost": call["cost_usd"]}
            sessions.append(own | {"resolved": not failed, "share": share_on(max(day, 0))})
    return sessions


def weight(session):
    """Each arm's sessions weigh as much as the other arm's share."""
    return session["share"] if session["arm"] == "control" else 1 - session["share"]


def terms(sessions, numerator, denominator=lambda session: 1):
    """Return each arm's ratio, and by user what they add to the error of the difference, with each arm's size."""
    values, errors = [], defaultdict(float)
    for arm, sign in (("control", -1), ("treatment", 1)):
        own = [session for session in sessions if session["arm"] == arm]
        size = sum(weight(session) * denominator(session) for session in own)
        values.append(sum(weight(session) * numerator(session) for session in own) / size)
        for session in own:
            errors[session["user"]] += (
                sign * weight(session) * (numerator(session) - values[-1] * denominator(session)) / size
            )
    return values, errors


def estimate(sessions, numerator, denominator=lambda session: 1):
    """Return each arm's value, and the standard error of the difference with the user as the cluster."""
    values, errors = terms(sessions, numerator, denominator)
    return *values, float(np.linalg.norm(list(errors.values())))


def quantile(sessions, arm, share):
    own = sorted((session["latency"], weight(session)) for session in sessions if session["arm"] == arm)
    running = np.cumsum([weight for _, weight in own])
    return own[np.searchsorted(running, share * running[-1] * (1 - 1e-9))][0]
