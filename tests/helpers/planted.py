"""A live test with a planted cause: in the treatment, German users' refunds fail with a currency error."""

import json
import random
from collections import defaultdict

from helpers.scenarios import ARMS, COST, P95, RESOLUTION, ratio

TOOL_ERRORS = ratio("tool_errors", "tool_calls", "lower")
LATENCY = {"mean": {"from": "turns", "value": "latency_ms"}, "better": "lower"}
OTHERS = {"tool_errors": TOOL_ERRORS, "cost": COST, "p95": P95, "latency": LATENCY}
HOSTILE = "<script>document.title = 'run'</script> \x1b[31m 'quoted' {{ x }}"


def plant(s, users=1200, *, seed=1, has_cause=True, **keys):
    """Returns each session as plain data, for a test to count on its own.

    With the cause, the treatment also loses its prompt cache, and its search takes longer.
    """
    draw, sessions = random.Random(seed), []
    s.design(RESOLUTION, others=OTHERS, days=2, **{"guardrails": {"tool_errors": {"absolute": 0.01}}} | keys)
    for number in range(users):
        arm, user = ARMS[number % 2], f"u{number}"
        country, plan = draw.choice(["de", "fr", "us", "us"]), draw.choice(["free", "pro"])
        s.logs["attributes"].append({"user_id": s.id(user), "Plan": plan})
        for at in range(draw.choice([1, 2, 3])):
            session = {"user": s.id(user), "id": f"s{at}", "arm": arm, "country": country, "plan": plan}
            session |= {"intent": draw.choice(["refund", "order", "other"]), "calls": [], "latencies": [], "cost": 0}
            for turn in range(draw.choice([1, 2])):
                hours = 1 + 14 * at + turn / 60 + number / 3600
                _turn(s, draw, user, session, hours, has_cause and arm == "treatment")
            has_failed = any(code for _, code in session["calls"])
            session["is_resolved"] = draw.random() > (0.8 if has_failed else 0.2)
            if not session["is_resolved"]:
                s.outcome(user, "handoff", hours + 0.1, session["id"], queue=draw.choice(["a", "b"]))
            sessions.append(session)
    return sessions


def _turn(s, draw, user, session, hours, is_changed):
    tool = "issue_refund" if session["intent"] == "refund" else draw.choice(["search", "lookup_order"])
    is_broken = is_changed and tool == "issue_refund" and session["country"] == "de" and draw.random() < 0.9
    code = "currency" if is_broken else "timeout" if draw.random() < 0.03 else None
    tool_ms = draw.randint(100, 300) + 900 * (is_changed and tool == "search")
    latency_ms, cached = tool_ms + draw.randint(500, 900), 0 if is_changed else 800
    usage = {"input_tokens": draw.randint(900, 1100), "cached_tokens": cached, "output_tokens": draw.randint(50, 150)}
    columns = {"country": session["country"], "intent": session["intent"], "prompt": f"{session['arm']}-prompt"}
    turn = s.turn(user, session["arm"], hours, session["id"], latency_ms=latency_ms, call=usage, **columns)
    call = {"tool": tool, "status": "error" if code else "ok", "errorCode": code}
    s.tool(turn, hours + tool_ms / 3.6e6, **call, arguments=json.dumps({"orderNo": draw.randint(1, 3)}))
    output = "Sorry, that currency is not supported." if is_broken else "Here you are."
    said = {"input": f"Help with {session['intent']} for {user}. {HOSTILE}", "output": output}
    s.logs["transcripts"].append({"invocation_id": turn, "ts": s.at(hours)} | said)
    session["calls"].append((tool, code))
    session["latencies"].append(latency_ms)
    session["cost"] += ((usage["input_tokens"] - cached) * 0.3 + cached * 0.075 + usage["output_tokens"] * 2.5) / 1e6


def by_arm(sessions, numerator, denominator=lambda session: 1):
    """The ratio in each arm, and the variance of their difference by the delta method over users."""
    values, variance = [], 0
    for arm in ARMS:
        users = defaultdict(lambda: [0, 0])
        for session in (session for session in sessions if session["arm"] == arm):
            users[session["user"]][0] += numerator(session)
            users[session["user"]][1] += denominator(session)
        top, bottom = map(sum, zip(*users.values(), strict=True))
        values.append(top / bottom)
        variance += sum((own - top / bottom * weight) ** 2 for own, weight in users.values()) / bottom**2
    return *values, variance


def errors(session, tool=None):
    return sum(bool(code) for name, code in session["calls"] if tool in (None, name))


def calls(session, tool=None):
    return sum(tool in (None, name) for name, _ in session["calls"])
