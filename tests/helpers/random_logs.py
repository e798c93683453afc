"""Small random logs, dense in ties, repeats and instants on the very edge of a day or a window."""

from collections import Counter
from datetime import timedelta

from helpers.scenarios import ARMS, COST, ratio

METRICS = {
    "cost": COST,
    "tokens": ratio("input_tokens", "model_calls"),
    "output": ratio("output_tokens", "turns"),
    "errors": ratio("tool_errors", "tool_calls"),
    "handoffs": ratio({"count": ["handoff", "unanswered_turn"]}, "turns"),
    "refunds": ratio({"sum": ["refund"]}, {"count": ["refund"]}),
    "reached": ratio({"users_with": ["refund"]}),
    "touched": ratio({"sessions_with": ["handoff", "refund"]}, "sessions"),
    "median": {"quantile": 0.5, "of": "turn_latency_ms", "better": "lower"},
    "p80": {"quantile": 0.8, "of": "turn_latency_ms", "better": "lower"},
}
ZONES = ("UTC", "America/New_York", "Asia/Kathmandu", "Pacific/Kiritimati", "Australia/Lord_Howe")


def fill_at_random(s, random, users=90):
    window = random.choice([6, 24, 30, 72])
    outage = {"exclude": [{"from": s.day(3), "to": s.day(3)}]} if window < 30 and random.random() < 0.5 else {}
    s.design(
        ratio({"sessions_without": ["handoff", "unanswered_turn"]}, "sessions"),
        days=5,
        others=METRICS,
        outcome_window=f"{window}h",
        timezone=random.choice(ZONES),
        cuped={"days": 3, "columns": ["tenure"]},
        srm_alpha=1e-9,
        **outage,
    )
    for user in range(users):
        named = random.random() < 0.85
        arm, tenure = ARMS[user % 2], random.choice([None, 1, 2, 5, 9])
        for _ in range(random.randint(1, 6)):
            session = s.id(random.choice(["a", "b", "c", "d", f"own-{user}", None])) if named else None
            began = random.randrange(-4 * 24, 7 * 24, 6)
            for hours in (began + random.choice([0, 0, 1, window - 1, window]) for _ in range(random.randint(1, 3))):
                # Four users cross over: too few to invalidate the test and hide its estimates.
                served = random.choice(ARMS) if user < 4 else arm
                # Before the start in any zone, arms are unrelated to the test's, so that CUPED keeps the history.
                served = ARMS[user // 2 % 2] if hours < -14 else served
                _turn(s, random, user, served, hours, session, window, tenure if user >= 4 else None)
            for _ in range(random.randint(0, 3)):
                _outcome(s, random, user, began + random.choice([-1, 0, 1, window - 1, window]), session)
    _delegate(s, random)
    for rows in s.logs.values():
        rows += random.sample(rows, len(rows) // 10)
        random.shuffle(rows)


def _turn(s, random, user, arm, hours, session, window, tenure):
    columns = random.choice(
        [{}] * 6 + [{"assigned_arm": arm}, {"invocation_id": None}, {"experiment": None, "arm": None}]
    )
    turn = s.turn(user, arm, hours, session, latency_ms=None, tenure=tenure, **columns)
    for step in range(random.choice([0, 1, 1, 1, 2, 3])):
        ends = hours + random.choice([-0.001, 1, window] + [random.random() / 1000] * 6)
        usage = {
            "call_id": random.choice([None, f"call_{step}"]),
            "input_tokens": random.randint(100, 900),
            "cached_tokens": random.choice([None, 0, 50]),
            "cost_usd": random.choice([None, None, 0.002]),
            "status": random.choice([None, "ok", "ok", "timeout"]),
        }
        s.call(turn, ends, **usage)
        if usage["call_id"] and random.random() < 0.2:
            s.call(turn, ends + 26, **usage | {"input_tokens": 5000})
        if random.random() < 0.6:
            s.tool(turn, ends, status=random.choice(["ok", "error"]), call_id=usage["call_id"], arguments=str(step))


def _delegate(s, random):
    """Sub-agents' calls have an id of their own. They follow turns that no other turn of the user ties with."""
    times = Counter((row["user_id"], row["ts"]) for row in s.logs["exposures"])
    crowded = {user for (user, _), count in times.items() if count > 1}
    for number, row in enumerate(row for row in s.logs["exposures"] if row["user_id"] not in crowded):
        owners = {"user_id": row["user_id"], "session_id": random.choice([None, row["session_id"], row["session_id"]])}
        hours = (row["ts"] - s.at(0)) / timedelta(hours=1) + random.choice([0, 0.5, 0.5, 12.1, 13])
        invocation = random.choice([s.id(f"delegated-{number}"), row["invocation_id"] or s.id(f"lost-{number}")])
        if random.random() < 0.5:
            s.call(invocation, hours, call_id="delegated", **owners)
        s.tool(invocation, hours, call_id="delegated", **owners)


def _outcome(s, random, user, hours, session):
    columns = {
        "event_id": random.choice([None, f"e{random.random()}"]),
        "value": random.choice([None, 2.5, -1.0, 40.0]),
    }
    event, session = random.choice(["handoff", "refund"]), random.choice([session, session, None, s.id("a")])
    if random.random() < 0.15:
        user, session = random.choice([(f"account-{user}", session), (user, "unknown"), ("stranger", None)])
    s.outcome(user, event, hours, session, **columns)
    if columns["event_id"] and random.random() < 0.2:
        s.outcome(user, "handoff", hours + 25, session, **columns)
