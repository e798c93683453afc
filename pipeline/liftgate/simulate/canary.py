"""A canary that passes its first step and is rolled back in its second, when its harm becomes plain.

It is of another agent than the live tests, and runs before their logs begin.
"""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow.parquet as pq

from liftgate.agent.assignment import assign
from liftgate.design.project import Folder
from liftgate.design.variants import Variant, save_variant
from liftgate.logs.canaries import CanaryEvent
from liftgate.logs.records import append_records
from liftgate.logs.writer import to_table

NAME, SALT = "cheaper_model", "cheaper-model-rollout"
START, HOUR = datetime(2026, 1, 12, 9, tzinfo=UTC), timedelta(hours=1)
STEPS = ((0.02, 6), (0.10, 12))
USERS_AN_HOUR, FAILING, FAILING_IF_TREATED = 900, 0.02, 0.06

DESIGN = f"""\
kind: canary
hypothesis: The cheaper model answers billing questions as well as the one it replaces.
variants: {{control: billing_v1, treatment: billing_v2}}
salt: {SALT}
start: {START:%Y-%m-%dT%H:%M:%SZ}
steps: [{", ".join(f"{{share: {share}, hours: {hours}}}" for share, hours in STEPS)}, {{share: 0.5, hours: 48}}]
outcome_window: 15m
guardrails:
  failed_users: {{absolute: 0.01}}
metrics:
  failed_users: {{numerator: {{users_with: handoff}}, denominator: users, better: lower}}
"""


def write_canary(folder: Folder, seed: int) -> None:
    random, shares = np.random.RandomState(seed), [share for share, hours in STEPS for _ in range(hours)]
    logs: dict[str, list[dict[str, object]]] = {"exposures": [], "outcomes": []}
    for number in range(USERS_AN_HOUR * len(shares)):
        share, user = shares[number // USERS_AN_HOUR], f"billing-{number}"
        arm = assign(user, salt=SALT, arms={"control": 1 - share, "treatment": share})
        session = {"user_id": user, "session_id": user, "ts": (ts := START + number * HOUR / USERS_AN_HOUR)}
        logs["exposures"].append(session | {"experiment": NAME, "arm": arm})
        if random.rand() < (FAILING_IF_TREATED if arm == "treatment" else FAILING):
            logs["outcomes"].append(session | {"event": "handoff", "ts": ts + timedelta(minutes=3)})
    for log, rows in logs.items():
        pq.write_table(to_table(log, rows).select(list(rows[0])), folder.logs / log / f"{NAME}.parquet")
    for name, model in (("billing_v1", "pro-001"), ("billing_v2", "flash-001")):
        save_variant(folder, Variant(name, {"agent": "billing", "model": model}))
    (folder.experiments / f"{NAME}.yaml").write_text(DESIGN)
    # As the hourly runs would have recorded them.
    passed = START + STEPS[0][1] * HOUR
    events = [
        ("start", START, 1, STEPS[0][0], "It starts at 2%."),
        ("advance", passed, 2, STEPS[1][0], "Step 1 showed no harm."),
    ]
    append_records(folder, [CanaryEvent(event[1], NAME, *event) for event in events])
