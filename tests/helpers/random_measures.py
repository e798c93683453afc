"""Small random logs with further columns, and a design with every kind of measure."""

from helpers.reference_measures import Rule, as_written
from helpers.scenarios import ARMS, ratio


def column(name):
    return Rule(name, lambda row: row.get(name))


def mean(source, value, **keys):
    return {"mean": {"from": source, "value": value, **keys}, "better": "higher"}


def quantile(share, source, value, **keys):
    return {"quantile": share, "of": {"from": source, "value": value, **keys}, "better": "lower"}


REFUND = Rule("tool = 'refund'", lambda row: row["tool"] == "refund")
FAILED_REFUND = Rule(
    "tool = 'refund' and status <> 'OK'", lambda row: REFUND.function(row) and row["status"] == "error"
)
CSAT, HANDOFF = (
    Rule(f"event = '{name.upper()}'", lambda row, name=name: row["event"] == name) for name in ("csat", "handoff")
)
BILLING = Rule("intent = 'billing'", lambda row: row["intent"] == "billing")
IN_USD = Rule(
    "value * case currency when 'eur' then 2 else 1 end",
    lambda row: row["value"] and row["value"] * (1 + (row["currency"] == "eur")),
)
SINCE_FIRST = {"since": "first_exposure", "window": "60h"}
HANDOFFS = {"from": "outcomes", "where": HANDOFF, "distinct": "sessions"}

METRICS = {
    "m": ratio(HANDOFFS, "sessions"),
    "refund_errors": ratio({"from": "tool_calls", "where": FAILED_REFUND}, {"from": "tool_calls", "where": REFUND}),
    "csat": mean("outcomes", column("value"), where=CSAT),
    "first_token": mean("model_calls", column("ttft_ms")),
    "session_turns": mean("sessions", column("turns"), where=BILLING),
    "revenue": ratio({"from": "outcomes", "value": IN_USD}),
    "quick_handoffs": ratio(HANDOFFS | {"window": "2h"}, "sessions"),
    "late_handoffs": ratio(HANDOFFS | {"after": "2h", "window": "40h"}, "turns"),
    "cost_by_late_outcome": ratio("cost_usd", {"from": "outcomes", "window": "40h"}),
    "slow_sessions": ratio(
        {
            "from": "turns",
            "distinct": "sessions",
            "where": Rule("latency_ms > 2000", lambda row: (row["latency_ms"] or 0) > 2000),
        },
        "sessions",
    ),
    "refund_handoffs": ratio(HANDOFFS, "sessions") | {"among": {"from": "tool_calls", "where": REFUND}},
    "billing_cost": ratio("cost_usd", "users") | {"among": {"from": "turns", "where": BILLING}},
    "came_back": ratio({"from": "sessions", "distinct": "users", "after": "24h"} | SINCE_FIRST),
    "early_revenue": ratio({"from": "outcomes", "value": column("value")} | SINCE_FIRST),
    "quality": {"grader": "judge", "better": "higher"},
    "p80_session_cost": quantile(0.8, "sessions", column("cost_usd")),
    "median_first_token": quantile(0.5, "model_calls", column("ttft_ms")),
    "low_value": quantile(
        0.3, "outcomes", Rule("value - 3.5", lambda row: row["value"] and row["value"] - 3.5), window="40h"
    ),
    "billing_latency": quantile(0.5, "turns", column("latency_ms")) | {"among": {"from": "turns", "where": BILLING}},
}
NOT_A_BOT = Rule("is_bot is not true", lambda row: not row.get("is_bot"))
SETUPS = {
    "users": {},
    "accounts": {"unit": "account_id", "population": NOT_A_BOT, "guardrails": {"came_back": {"absolute": 0.1}}},
    "triggered": {"trigger": BILLING, "population": NOT_A_BOT},
    "sessions": {"unit": "session_id", "trigger": BILLING, "guardrails": {"late_handoffs": {"absolute": 0.1}}},
}


def fill_with_measures(s, random, setup, users=80):
    """Returns the design, with its rules."""
    s.design(
        METRICS["m"], days=4, others=METRICS, srm_alpha=1e-9, cuped={"days": 2}, dimensions=["tier"], **SETUPS[setup]
    )
    design = s.designs[s.name]
    s.designs[s.name] = as_written(design)
    for user in range(users):
        for hours in random.sample([None, -100, 30, 200], 2):
            facts = {"is_bot": random.choice([None, False, False, True]), "tier": random.choice(["free", "paid"])}
            s.logs["attributes"].append({"user_id": s.id(user), "ts": hours and s.at(hours)} | facts)
        account = None if user < 2 else s.id(f"account-{user // 2}")
        for number in range(random.randint(1, 5)):
            arm = ARMS[{"accounts": user // 2, "sessions": user + number}.get(setup, user) % 2]
            _session(s, random, user, arm, s.id(f"{user}-{number}"), account)
    for log in ("exposures", "model_calls", "tool_calls", "outcomes", "scores"):
        s.logs[log] += random.sample(s.logs[log], len(s.logs[log]) // 10)
    return design


def _session(s, random, user, arm, session, account):
    began = (
        random.uniform(-40, 7 * 24) if random.random() < 0.8 else 24 * random.randint(0, 5) + user / 1e3 * bool(user)
    )
    began += random.random() / 1e4
    for hours in [began, *random.sample([began + 1, began + 23, began + 30], random.randint(0, 2))]:
        columns = {"intent": random.choice(["billing", "other", None]), "account_id": account}
        turn = s.turn(user, arm if hours >= 0 else None, hours, session, latency_ms=None, **columns)
        for step in range(random.choice([0, 1, 1, 2])):
            usage = {"input_tokens": random.randint(100, 900), "ttft_ms": random.choice([None, 120, 250, 400, 900])}
            ends = hours + random.choice([1.5] + [random.random() / 1000] * 5)
            s.call(turn, ends, call_id=f"c{step}", status=random.choice(["ok", "ok", None, "timeout"]), **usage)
            if random.random() < 0.6:
                tool = {"tool": random.choice(["refund", "search"]), "status": random.choice(["ok", "error", None])}
                s.tool(turn, ends, call_id=f"c{step}", **tool)
        for later in random.sample([1, 5, 900], random.choice([0, 1, 2])):
            score = {"grader": random.choice(["judge", "judge", "other"]), "score": random.choice([0.0, 0.5, 1.0])}
            s.logs["scores"].append({"invocation_id": turn, "ts": s.at(hours + later)} | score)
    for later in random.sample([0, 1, 2, 20, 30, 50], random.randint(0, 3)):
        columns = {"value": random.choice([None, 1.0, 3.0, 5.0]), "currency": random.choice(["usd", "eur"])}
        s.outcome(user, random.choice(["csat", "handoff"]), began + later, session, **columns)
