"""The counting rules in plain Python, written from the docs and sharing no code with the product."""

import math
from collections import defaultdict
from datetime import UTC, datetime, time, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
from scipy.special import expit, logit

from helpers.scenarios import PRICES


def once(rows, owner, id_column):
    first = {}
    for row in sorted(rows, key=lambda row: row["ts"]):
        given = tuple(sorted((name, value) for name, value in row.items() if value is not None))
        has_failed = row.get("status") not in (None, "ok")
        first.setdefault((row[owner], row.get(id_column) or given, has_failed), row)
    return list(first.values())


def with_later_turns(exposures, name, window, zone):
    """The rows that name the test, and those that follow one of them in its session, within a window."""
    sessions, found = defaultdict(list), []
    for row in exposures:
        if row["experiment"] == name:
            sessions[row["user_id"], row["session_id"]].append(row)

    def turn(row):
        return row["invocation_id"] or row["ts"], row["ts"].astimezone(zone).date()

    for row in exposures:
        named = sessions[row["user_id"], row["session_id"]]
        follows = any(other["ts"] <= row["ts"] < other["ts"] + window for other in named)
        if row["experiment"] == name or (follows and turn(row) not in map(turn, named)):
            found.append(row)
    return found


def left_for_another(exposures, starts, user, ts):
    """Whether the user's latest session at that time began outside `starts`, which has each of the test's by its id."""
    first = {}
    for row in sorted((row for row in exposures if row["user_id"] == user), key=lambda row: row["ts"]):
        first.setdefault(row["session_id"], row["ts"])
    inside = [at for at in starts.values() if at <= ts]
    outside = [at for id_, at in first.items() if at <= ts and at != starts.get(id_)]
    return bool(outside) and (not inside or max(outside) > max(inside))


class Count:
    def __init__(self, name, design, logs, as_of):
        self.design, self.zone = design, ZoneInfo(design.get("timezone", "UTC"))
        self.window = timedelta(hours=int(design["outcome_window"].removesuffix("h")))
        self.outages = [(self.midnight(o["from"]), self.midnight(o["to"], 1)) for o in design.get("exclude", [])]
        start, now = self.midnight(design["start"]), self.midnight(as_of, 1)
        days = [design["start"] + timedelta(n) for n in range((design["end"] - design["start"]).days + 1)]
        self.cutoff = max((day for day in days if self.midnight(day, 1) + self.window <= now), default=None)

        usable = [row for row in logs["exposures"] if not any(a <= row["ts"] < b for a, b in self.outages)]
        self.own = own = with_later_turns(
            [row for row in usable if start <= row["ts"] < now], name, self.window, self.zone
        )
        enrolling = [row for row in own if row["experiment"] == name and row["ts"] < self.midnight(design["end"], 1)]
        self.first = {}
        for row in sorted(enrolling, key=lambda row: (row["ts"], row.get("assigned_arm") or row["arm"])):
            self.first.setdefault(row["user_id"], row)
        self.arm = {user: row.get("assigned_arm") or row["arm"] for user, row in self.first.items()}
        self.crossed = {row["user_id"] for row in enrolling if row["arm"] != self.arm[row["user_id"]]}
        self.sessions = self._sessions(own, logs, now, self.midnight(self.cutoff, 1) if self.cutoff else start)
        earliest = self.midnight(design["start"], -design.get("cuped", {}).get("days", 0))
        self.history = self._sessions([row for row in usable if earliest <= row["ts"] < start], logs, start, start)

    def midnight(self, day, later=0):
        return datetime.combine(day + timedelta(later), time(), self.zone).astimezone(UTC)

    def _sessions(self, exposures, logs, now, started_before):
        by_user = defaultdict(dict)
        for row in sorted(exposures, key=lambda row: row["ts"]):
            blank = {"start": row["ts"], "closes": min(row["ts"] + self.window, now), "turns": {}, "outcomes": []}
            session = by_user[row["user_id"]].setdefault(row["session_id"], blank)
            if row["ts"] < session["closes"]:
                session["turns"].setdefault(row["invocation_id"] or row["ts"], row["ts"])
        for row in once(logs["outcomes"], "user_id", "event_id"):
            started = {id_: s for id_, s in by_user[row["user_id"]].items() if s["start"] <= row["ts"]}
            if row["session_id"] is None or list(started) == [None]:
                owner = started.get(max(started, key=lambda id_: (started[id_]["start"], id_ or ""), default=None))
                starts = {id_: s["start"] for id_, s in started.items()}
                owner = None if left_for_another(logs["exposures"], starts, row["user_id"], row["ts"]) else owner
            else:
                owner = started.get(row["session_id"])
            if owner and row["ts"] < owner["closes"]:
                owner["outcomes"].append(row)
        calls = {log: defaultdict(list) for log in ("model_calls", "tool_calls")}
        for log, by_turn in calls.items():
            for row in once(logs[log], "invocation_id", "call_id"):
                by_turn[turn_of(row, logs["exposures"])].append(row)
        counted = defaultdict(list)
        for user, sessions in by_user.items():
            for s in sessions.values():
                if s["start"] < started_before and not any(s["start"] < b and a < s["closes"] for a, b in self.outages):
                    counted[user].append(_with_calls(s, calls))
        return dict(counted)

    def users(self, arm):
        return [user for user in self.sessions if self.arm[user] == arm]

    def pairs(self, users, metric, sessions):
        parts = metric["numerator"], metric["denominator"]
        return np.array([[total(sessions.get(user, []), part) for part in parts] for user in users], float)

    def latencies(self, arm):
        by_user = [[ms for s in self.sessions[user] for ms in s["latencies"]] for user in self.users(arm)]
        return np.array([ms for own in by_user for ms in own]), np.array([len(own) for own in by_user if own])


def turn_of(call, exposures):
    """A call whose id is no turn's goes to the latest turn of the user and the session that it names."""
    owners = {key: call[key] for key in ("user_id", "session_id") if call.get(key)}
    if not owners or any(row["invocation_id"] == call["invocation_id"] for row in exposures):
        return call["invocation_id"]
    earliest = call["ts"].replace(minute=call["ts"].minute // 15 * 15, second=0, microsecond=0) - timedelta(hours=12)
    turns = [row for row in exposures if row["invocation_id"] and owners.items() <= row.items()]
    turns = [row for row in turns if earliest <= row["ts"] <= call["ts"]]
    return max(turns, key=lambda row: row["ts"])["invocation_id"] if turns else call["invocation_id"]


def _with_calls(session, calls):
    session |= {"model_calls": [], "tool_calls": [], "latencies": []}
    for turn, ts in session["turns"].items():
        own = {log: [row for row in calls[log][turn] if row["ts"] < session["closes"]] for log in calls}
        for log, rows in own.items():
            session[log] += rows
        answering = [row for row in own["model_calls"] if row["invocation_id"] == turn] or own["model_calls"]
        if any(row.get("status") in (None, "ok") for row in answering):
            last = max(row["ts"] for row in own["model_calls"])
            session["latencies"].append(max((last - ts) / timedelta(milliseconds=1), 0))
        else:
            session["outcomes"].append({"event": "unanswered_turn"})
    return session


def call_cost(call):
    if call.get("cost_usd") is not None:
        return call["cost_usd"]
    price, cached = PRICES["flash"], call.get("cached_tokens") or 0
    fresh = call["input_tokens"] - cached
    return (fresh * price["input"] + cached * price["cached_input"] + call["output_tokens"] * price["output"]) / 1e6


def total(sessions, part):
    if isinstance(part, dict):
        ((kind, events),) = part.items()
        hits = [[row for row in s["outcomes"] if row["event"] in events] for s in sessions]
        return {
            "count": sum(map(len, hits)),
            "sum": sum(row.get("value") or 0 for rows in hits for row in rows),
            "sessions_with": sum(map(bool, hits)),
            "sessions_without": hits.count([]),
            "users_with": int(any(hits)),
        }[kind]
    models, tools = ([row for s in sessions for row in s[log]] for log in ("model_calls", "tool_calls"))
    return {
        "users": int(bool(sessions)),
        "sessions": len(sessions),
        "turns": sum(len(s["turns"]) for s in sessions),
        "model_calls": len(models),
        "tool_calls": len(tools),
        "tool_errors": sum(row["status"] != "ok" for row in tools),
        "input_tokens": sum(row["input_tokens"] for row in models),
        "output_tokens": sum(row["output_tokens"] for row in models),
        "cost_usd": sum(map(call_cost, models)),
    }[part]


def residuals(pairs):
    """Each user's term in the first-order expansion of the ratio of sums."""
    top, bottom = pairs.T
    return (top - top.sum() / bottom.sum() * bottom) / bottom.mean()


def quantile_summary(latencies, turns, share):
    """(users, value, low, high, step) from the latencies in order of user, and each user's number of them."""
    ordered = np.sort(latencies)
    size, users = len(ordered), len(turns)

    def at(rank):
        return float(ordered[rank - 1]) if 1 <= rank <= size else None

    value = at(math.ceil(Fraction(str(share)) * size))

    def clustered(is_slow, otherwise):
        slow, rate = np.add.reduceat(is_slow.astype(int), np.cumsum(turns) - turns), is_slow.mean()
        return ((slow - rate * turns) ** 2).sum() / (rate * (1 - rate)) if 0 < rate < 1 else otherwise

    spread = max(clustered(latencies > value, (turns**2).sum()), clustered(latencies >= value, 0))
    reach = 1.959964 * math.sqrt(spread * share * (1 - share) * users / max(users - 1, 1)) / size
    gaps = np.abs(ordered[ordered != value] - value)
    step = float(gaps.min()) if len(gaps) else None
    if reach >= min(share, 1 - share):
        return users, value, None, None, step
    bounds = expit(logit(share) + np.array([-reach, reach]) / (share * (1 - share)))
    return users, value, *(at(math.ceil(bound * size)) for bound in bounds), step
