"""Canaries with evenly spread traffic. Each is of an agent of its own, so that they can share a project."""

import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from liftgate import assign

START, HOUR = datetime(2026, 3, 2, 9, tzinfo=UTC), timedelta(hours=1)
FAILED = {"numerator": {"users_with": "handoff"}, "denominator": "users", "better": "lower"}


def as_of(hours):
    return "--as-of", f"{START + hours * HOUR:%Y-%m-%dT%H:%M}"


def shares(project):
    agents = json.loads(project.folder.serving.read_text())["agents"].items()
    return {
        agent: sum(arm["end_bucket"] - arm["first_bucket"] for arm in own[-1]["arms"] if arm["arm"] == "treatment")
        / 10_000
        for agent, own in agents
    }


def write_canary(project, name, steps=((0.2, 2), (0.5, 2)), **keys):
    variants = {arm: f"{name}_{arm}" for arm in ("control", "treatment")}
    for arm, variant in variants.items():
        project.write(f"variants/{variant}.yaml", {"agent": name, "prompt": arm})
    design = {"kind": "canary", "variants": variants, "salt": name, "start": START.isoformat(), "outcome_window": "15m"}
    design |= {"steps": [{"share": share, "hours": hours} for share, hours in steps], "min_units": 50}
    project.write(
        f"experiments/{name}.yaml",
        design | {"guardrails": {"failed": {"absolute": 0.1}}, "metrics": {"failed": FAILED}} | keys,
    )


def traffic(name, share, first, end, *, failing=(20, 20), users=400, turns=1, tool=None):
    """`users` come each hour. In each arm, every `failing`th is handed off."""
    logs, seen = defaultdict(list), defaultdict(int)
    for number in range(round(first * users), round(end * users)):
        user, ts = f"{name}-{number}", START + number * HOUR / users
        arm = assign(user, salt=name, arms={"control": 1 - share, "treatment": share})
        seen[arm] += 1
        session = {"user_id": user, "session_id": user}
        for turn in range(turns):
            call = {"invocation_id": f"{user}-{turn}", "ts": ts + timedelta(milliseconds=turn)}
            logs["exposures"].append(session | call | {"experiment": name, "arm": arm})
            logs["model_calls"].append(
                call | {"ts": ts + timedelta(milliseconds=500 + number % 97 * 10), "input_tokens": 9}
            )
            logs["tool_calls"].append(
                call | {"tool": tool if tool and seen[arm] == 5 and arm == "treatment" else "search"}
            )
        if seen[arm] % failing[arm == "treatment"] == 0:
            logs["outcomes"].append(session | {"event": "handoff", "ts": ts + timedelta(minutes=3)})
    return logs


def write_traffic(project, name, share, first, end, *, without=(), **keys):
    for log, rows in traffic(name, share, first, end, **keys).items():
        if log not in without:
            project.write(f"logs/{log}/{name}-{first}.parquet", rows)
