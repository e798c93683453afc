"""Measures, units, populations and triggers in plain Python, from the docs and with none of the product's code.

An expression is a `Rule`: the SQL that a design is given, with the same thing as a function of a row.
"""

import math
from collections import defaultdict
from datetime import UTC, datetime, time, timedelta
from fractions import Fraction

import numpy as np

from helpers.reference import call_cost, once


class Rule(str):
    def __new__(cls, sql, function):
        made = super().__new__(cls, sql)
        made.function = function
        return made


def as_written(value):
    if isinstance(value, dict):
        return {key: as_written(item) for key, item in value.items()}
    return str(value) if isinstance(value, Rule) else value


def _hours(text):
    return timedelta(hours=int(text.removesuffix("h")))


def _midnight(day, later=0):
    return datetime.combine(day + timedelta(later), time(), UTC)


SHORTHANDS = {
    "users": {"from": "sessions", "distinct": "users"},
    "sessions": {"from": "sessions"},
    "turns": {"from": "turns"},
    "cost_usd": {"from": "model_calls", "value": Rule("", call_cost)},
}


class Measured:
    """One design on one day. Every outcome names its session, and the zone is UTC."""

    def __init__(self, name, design, logs, as_of):
        self.design, self.now = design, _midnight(as_of, 1)
        self.default, self.ends = _hours(design["outcome_window"]), _midnight(design["end"], 1)
        self.rows = defaultdict(list)
        for log in ("model_calls", "tool_calls"):
            for row in once(logs[log], "invocation_id", "call_id"):
                self.rows[log, row["invocation_id"]].append(row)
        for row in once(logs["outcomes"], "user_id", "event_id"):
            self.rows["outcomes", row["user_id"], row["session_id"]].append(row)
            self.rows["outcomes of", row["user_id"]].append(row)
        for row in sorted(logs["scores"], key=lambda row: row["ts"]):
            own = self.rows["scores", row["invocation_id"]]
            own[:] = [one for one in own if one["grader"] != row["grader"]] + [row]

        self.sessions, self.arm = defaultdict(dict), {}
        own = (
            row for row in logs["exposures"] if row["experiment"] == name and row["ts"] >= _midnight(design["start"])
        )
        for row in sorted(own, key=lambda row: row["ts"]):
            if (unit := row[design.get("unit", "user_id")]) is None:
                continue
            if unit not in self.sessions and row["ts"] < self.ends and self._is_in_population(row, logs["attributes"]):
                self.arm[unit] = row["arm"]
            turns = self.sessions[unit].setdefault((row["user_id"], row["session_id"]), {})
            turns.setdefault(row["invocation_id"], row)

    def _is_in_population(self, first, attributes):
        known = [
            row
            for row in attributes
            if row["user_id"] == first["user_id"] and (not row["ts"] or row["ts"] < first["ts"])
        ]
        facts = {}
        for row in [*sorted(known, key=lambda row: row["ts"].timestamp() if row["ts"] else 0), first]:
            facts |= {key: value for key, value in row.items() if value is not None}
        return "population" not in self.design or self.design["population"].function(facts)

    def parts(self, metric):
        if "grader" in metric:
            of_grader = Rule("", lambda row, grader=metric["grader"]: row["grader"] == grader)
            metric = {"mean": {"from": "scores", "where": of_grader, "value": Rule("", lambda row: row["score"])}}
        given = (metric[key] for key in ("numerator", "denominator", "mean", "of") if key in metric)
        return [SHORTHANDS[one] if isinstance(one, str) else one for one in given]

    def window(self, metric):
        return max(_hours(part["window"]) if "window" in part else self.default for part in self.parts(metric))

    def cutoff(self, metric):
        start, window = self.design["start"], self.window(metric)
        days = [start + timedelta(n) for n in range((self.design["end"] - start).days + 1)]
        return max((day for day in days if _midnight(day, 1) + window <= self.now), default=None)

    def counted(self, metric, arm, triggered=True):
        """By unit, each session that counts as (key, turns, the start of its window)."""
        window, cutoff = self.window(metric), self.cutoff(metric)
        by_unit = any(part.get("since") == "first_exposure" for part in self.parts(metric))
        trigger = self.design.get("trigger") if triggered else None
        found = {}
        for unit in (unit for unit, own in self.arm.items() if own == arm and cutoff):
            sessions = [(key, [*turns.values()]) for key, turns in self.sessions[unit].items()]
            starts = [
                turns[0]["ts"]
                for _, turns in sessions
                if not trigger or any(trigger.function(row) and row["ts"] < turns[0]["ts"] + window for row in turns)
            ]
            if starts and (first := min(starts)) < _midnight(cutoff, 1):
                until = first + window if by_unit else _midnight(cutoff, 1)
                own = [(key, turns) for key, turns in sessions if first <= turns[0]["ts"] < until]
                found[unit] = [(key, turns, first if by_unit else turns[0]["ts"]) for key, turns in own]
        return found

    def _session_rows(self, source, session, window):
        key, exposures, start = session
        exposures = [row for row in exposures if row["ts"] < start + window]
        if source == "outcomes":
            return [row for row in self.rows["outcomes", *key] if row["ts"] >= exposures[0]["ts"]]
        if source == "scores":
            return [row | {"ts": turn["ts"]} for turn in exposures for row in self.rows[source, turn["invocation_id"]]]
        if source in ("model_calls", "tool_calls"):
            return [row for turn in exposures for row in self.rows[source, turn["invocation_id"]]]
        turns = [self._turn(row, start + window) for row in exposures]
        sums = {name: sum(turn[name] for turn in turns) for name in ("cost_usd", "tool_calls")}
        return turns if source == "turns" else [exposures[0] | sums | {"turns": len(turns)}]

    def _outcomes_in_any_session(self, sessions):
        """A unit that is no session has its users' outcomes, from each one's first session in its window."""
        starts = {}
        for (user, _), turns, _ in sessions:
            starts[user] = min(starts.get(user, turns[0]["ts"]), turns[0]["ts"])
        return [row for user, start in starts.items() for row in self.rows["outcomes of", user] if row["ts"] >= start]

    def _turn(self, exposure, closes):
        calls, tools = (
            [row for row in self.rows[log, exposure["invocation_id"]] if row["ts"] < closes]
            for log in ("model_calls", "tool_calls")
        )
        is_answered = any(row.get("status") in (None, "ok") for row in calls)
        latency = (
            (max(row["ts"] for row in calls) - exposure["ts"]) / timedelta(milliseconds=1) if is_answered else None
        )
        return exposure | {"cost_usd": sum(map(call_cost, calls)), "tool_calls": len(tools), "latency_ms": latency}

    def _rows(self, measure, session, window, given=None):
        start, own_window = session[2], _hours(measure["window"]) if "window" in measure else self.default
        return [
            row
            for row in (self._session_rows(measure["from"], session, window) if given is None else given)
            if start + _hours(measure.get("after", "0h")) <= row["ts"] < start + own_window
            and ("where" not in measure or measure["where"].function(row))
        ]

    def values(self, metric, measure, sessions):
        """What each row of one unit gives."""
        window = self.window(metric)
        if among := metric.get("among"):
            whole = among | {"window": f"{window // timedelta(hours=1)}h"}
            sessions = [session for session in sessions if self._rows(whole, session, window)]
        rows = [self._rows(measure, session, window) for session in sessions]
        if measure.get("since") and measure["from"] == "outcomes" and self.design.get("unit") != "session_id":
            rows = [
                self._rows(measure, first, window, self._outcomes_in_any_session(sessions)) for first in sessions[:1]
            ]
        if distinct := measure.get("distinct"):
            return [1 for own in rows if own][: 1 if distinct == "users" else None]
        given = (measure["value"].function(row) if "value" in measure else 1 for own in rows for row in own)
        return [value for value in given if value is not None]

    def pairs(self, metric, arm, triggered=True):
        parts = self.parts(metric)
        units = [
            [self.values(metric, part, own) for part in parts] for own in self.counted(metric, arm, triggered).values()
        ]
        return np.array([[sum(own[0]), sum(own[1]) if own[1:] else len(own[0])] for own in units], float).reshape(-1, 2)

    def quantile(self, metric, arm):
        ordered = sorted(
            one for own in self.counted(metric, arm).values() for one in self.values(metric, metric["of"], own)
        )
        return ordered[math.ceil(Fraction(str(metric["quantile"])) * len(ordered)) - 1] if ordered else None
