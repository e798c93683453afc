# world.py
import json
import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import liftgate
import yaml

from agent import reply, status_of

V1, V2 = (yaml.safe_load(Path(f"variants/{name}.yaml").read_text()) for name in ("v1", "v2"))


def visits(first_day, days):
    for day in range(first_day, first_day + days):
        dice = random.Random(day)
        for number in range(150):
            ts = datetime(2026, 3, day, 9, tzinfo=UTC) + timedelta(minutes=number)
            yield ts, f"user-{dice.randrange(3000)}", dice.randrange(10_000), dice.random()


def busy_hour(hour):
    dice = random.Random(hour)
    for number in range(600):
        ts = datetime(2026, 3, 8, hour, tzinfo=UTC) + timedelta(seconds=6 * number)
        yield ts, f"user-{dice.randrange(3000)}", dice.randrange(10_000), dice.random()


def before_any_test(user):
    return None, None, V1


def served(user):
    found = liftgate.serve(user)
    return found.experiment, found.arm, found.config


def assigned(user):
    arm = liftgate.assign(user, salt="lookup", arms={"control": 0.5, "treatment": 0.5})
    return "lookup_live", arm, V1 if arm == "control" else V2


def play(traffic, choose):
    with liftgate.Logger() as logger:
        for ts, user, order, mood in traffic:
            experiment, arm, config = choose(user)
            session = ts.isoformat()
            turn = logger.exposure(user, experiment=experiment, arm=arm, session_id=session, ts=ts)
            answer = reply(config, f"Where is order {order}")
            logger.model_call(turn, **answer.model_calls[0], ts=ts + timedelta(seconds=1))
            if mood < (0.15 if status_of(order) in answer.output else 0.6):
                logger.outcome(user, "handoff", session_id=session, ts=ts + timedelta(minutes=1))


def write_lines(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def cases():
    for order in range(60):
        yield {"id": order, "input_text": f"Where is order {order}", "expected_output": status_of(order)}


def requests():
    for ts, _, order, _ in visits(7, 1):
        answer = reply(V1, text := f"Where is order {order}")
        answered = {"output": answer.output, "model_calls": answer.model_calls}
        yield {"request_id": ts.isoformat(), "ts": ts.isoformat(), "request": {"text": text}, **answered}


match sys.argv[1]:
    case "cases":
        write_lines("golden.jsonl", cases())
    case "requests":
        write_lines("requests.jsonl", requests())
    case "before":
        play(visits(1, 7), before_any_test)
    case "hour":
        play(busy_hour(int(sys.argv[2])), served)
    case "test":
        play(visits(9, 7), assigned)
