"""The canaries of a release's project that do not ship. The tutorial has one that does."""

from datetime import UTC, datetime, timedelta

import liftgate
from releases.public import output_of, write

USERS = 200


def add_rolled_back_canary(project):
    start = datetime(2026, 3, 10, 9, tzinfo=UTC)
    _run_for_an_hour(project, "billing", start, treated_fail_every=1)


def add_stopped_canary(project):
    """A person's command takes no --as-of, so this canary is under way when the release is recorded."""
    start = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=1)
    _run_for_an_hour(project, "search", start, treated_fail_every=10)
    for action in ("pause", "resume", "stop"):
        output_of("canary", action, "search_canary", "--by", "YOUR_NAME", "--note", "A drill.", "--project", project)


def _run_for_an_hour(project, agent, start, treated_fail_every):
    """Each canary has an agent of its own, because only one design can serve an agent at a time."""
    name, variants = f"{agent}_canary", {"control": f"{agent}_v1", "treatment": f"{agent}_v2"}
    for variant in variants.values():
        write(project / f"variants/{variant}.yaml", {"agent": agent, "prompt": f"You are {variant}."})
    design = {"kind": "canary", "variants": variants, "salt": name, "start": start.isoformat()}
    design |= {"steps": [{"share": 0.5, "hours": 24}], "outcome_window": "15m"}
    design["guardrails"] = {"handed_off": {"absolute": 0.05}}
    handed_off = {"numerator": {"users_with": "handoff"}, "denominator": "users", "better": "lower"}
    design["metrics"] = {"handed_off": handed_off}
    write(project / f"experiments/{name}.yaml", design)
    output_of("run", "--as-of", start.isoformat(), "--project", project)
    with liftgate.Logger(project) as logger:
        for number in range(USERS):
            user, ts = f"{agent}-{number:03}", start + number * timedelta(hours=1) / USERS
            arm = liftgate.assign(user, salt=name, arms={"control": 0.5, "treatment": 0.5})
            logger.exposure(user, experiment=name, arm=arm, invocation_id=user, session_id=user, ts=ts)
            logger.model_call(user, model_version="flash-001", input_tokens=900, output_tokens=40, ts=ts)
            if number % (treated_fail_every if arm == "treatment" else 10) == 0:
                logger.outcome(user, "handoff", session_id=user, ts=ts)
    output_of("run", "--as-of", (start + timedelta(hours=1)).isoformat(), "--project", project)
