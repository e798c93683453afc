"""Live traffic with no test in it, whose provider changes the model on one day."""

import random

from helpers.scenarios import COST, P95, ratio

METRICS = {
    "thumbs_down": ratio({"sessions_with": "thumbs_down"}, "sessions", "lower"),
    "cost": COST,
    "p95": P95,
    "quality": {"grader": "judge", "better": "higher"},
}


def traffic(s, days, changed_on, sessions=250, *, first=0):
    """Thumbs-down is 5% on weekdays and 15% at weekends, and 43% on the new model. Returns each day's share."""
    shares = []
    for day in range(first, days):
        draw, is_changed, failures = random.Random(day), day >= changed_on, 0
        for number in range(sessions):
            user, session, hours = draw.randrange(2000), f"s{day}-{number}", 24 * day + draw.uniform(0, 23)
            call = {"model_version": "flash-2" if is_changed else "flash", "cost_usd": draw.uniform(1, 2)}
            latency, plan = draw.randint(500, 1500) + 900 * is_changed, ("free", "pro")[user % 2]
            turn = s.turn(user, None, hours, session, latency_ms=latency, call=call, plan=plan)
            if failed := draw.random() < (0.43 if is_changed else 0.15 if day % 7 >= 5 else 0.05):
                s.outcome(user, "thumbs_down", hours + 0.5, session)
            said = {"input": f"Question {day} {number}", "output": "Bad." if failed else "Good."}
            s.logs["transcripts"].append({"invocation_id": turn, "ts": s.at(hours)} | said)
            failures += failed
        shares.append(failures / sessions)
    return shares
