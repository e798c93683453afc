"""The files that a service reads and writes."""

import json
import time
from datetime import UTC, datetime, timedelta

from liftgate.design.variants import Variant
from liftgate.logs.writer import read_rows


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def write_serving(project, *, treated):
    """Give everyone the prompt `new`, or roll that back to `old`."""
    old, new = ({"digest": prompt, "config": {"prompt": prompt}} for prompt in ("old", "new"))
    arms = [new | {"arm": "treatment", "first_bucket": 0, "end_bucket": 10_000}] if treated else []
    period = {"start": None, "experiment": "c", "salt": "s", "stale_after_seconds": None, "control": old, "arms": arms}
    document = {"format": 1, "written_at": datetime.now(UTC).isoformat(), "agents": {"default": [period]}}
    project.write("draft.json", json.dumps(document)).replace(project.root / "serving.json")


def declare_shadow(project):
    """Declare the shadow `s`, whose candidate says "Hi."."""
    today, variant = datetime.now(UTC).date(), {"prompt": "x"}
    project.write("candidate.py", "def answer(variant, request, tools):\n    return 'Hi.'\n")
    project.write("variants/v2.yaml", variant)
    design = {"kind": "shadow", "arms": ["production", "v2"], "agent": "candidate:answer", "fields": ["text"]}
    design |= {"start": today - timedelta(1), "end": today + timedelta(1), "max_age_seconds": 600}
    design |= {"guardrails": {"completion_rate": {"absolute": 0.1}}, "candidate_digest": Variant("v2", variant).digest}
    project.write("experiments/s.yaml", design)


def logged(project, log, column):
    return [row[column] for row in read_rows(project.folder.own_rows(log) / "service")]
