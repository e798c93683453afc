"""A service with only the light install logs to S3, its outcomes are in PostgreSQL, and a run elsewhere decides."""

import json
import os
import subprocess
import venv
from datetime import date
from pathlib import Path

import pytest

from helpers.golden import SCRIPTED, write_golden, write_module
from helpers.scenarios import RESOLUTION
from helpers.servers import BUCKET, execute
from liftgate import assign

pytestmark = pytest.mark.end_to_end
ROOT, STORE, ARMS = Path(__file__).parents[2], f"s3://{BUCKET}/light", {"control": 1, "treatment": 1}
LOGGING = f"""
import liftgate

logger = liftgate.Logger({STORE!r})
for number in range(600):
    user = f"user-{{number}}"
    arm = liftgate.assign(user, salt="s", arms={ARMS})
    turn = logger.exposure(user, experiment="t", arm=arm, session_id=user, ts="2026-03-02T09:00:00Z")
    logger.model_call(turn, model_version="flash", input_tokens=900, output_tokens=80, ts="2026-03-02T09:00:01Z")
    logger.transcript(turn, "Mail a@example.com", "Done.", ts="2026-03-02T09:00:01Z")
logger.close()
assert not logger.dropped
"""
SERVING = f"""
import liftgate

print(liftgate.active_variant({STORE!r})["prompt"], liftgate.serve("user-1", {STORE!r}).config["prompt"])
"""


def test_from_a_light_service_to_a_decision_and_back(project, tmp_path, monkeypatch, s3, database_url):
    venv.create(tmp_path / "service", with_pip=True)

    def service(*arguments):
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [tmp_path / "service/bin/python", *arguments]
        ran = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    service("-m", "pip", "install", "--constraint", ROOT / "requirements.lock", ROOT / "pipeline")
    installed = {one["name"] for one in json.loads(service("-m", "pip", "list", "--format=json"))}
    assert len(installed - {"pip", "setuptools"}) <= 10
    service("-c", LOGGING)

    users = {f"user-{number}": number % 10 for number in range(600)}
    failed = [
        user for user, rank in users.items() if rank < (5 if assign(user, salt="s", arms=ARMS) == "control" else 2)
    ]
    execute(
        database_url,
        "create table tickets (customer text, created timestamptz, kind text)",
        f"insert into tickets select unnest(array{failed}), '2026-03-02 09:10Z', 'handoff'",
    )
    variants = {name: {"prompt": name, "skill": 1} for name in ("old", "new")}
    write_golden(project, 50, variants, agent=f"{write_module(project, SCRIPTED)}:answer")
    monkeypatch.setenv("TICKETS_DB", database_url)
    query = "select customer as user_id, created as ts, kind as event from tickets"
    project.write(
        "liftgate.yaml", {"store": STORE, "logs": {"outcomes": {"database": {"url_env": "TICKETS_DB", "query": query}}}}
    )
    design = {"kind": "online", "arms": ARMS, "salt": "s", "variants": {"control": "old", "treatment": "new"}}
    design |= {"start": date(2026, 3, 2), "end": date(2026, 3, 2), "outcome_window": "1h"}
    project.write("experiments/t.yaml", design | {"primary": "resolved", "metrics": {"resolved": RESOLUTION}})
    assert project.command("eval", "sums").code == 0
    assert project.run().decision("t").decision == "ship"
    approved = project.command("approve", "new", "--by", "tester")
    assert approved.code == 0, approved.err
    assert service("-c", SERVING).split() == ["new", "new"]

    execute(database_url, f"insert into tickets select unnest(array{list(users)}), '2026-03-02 09:20Z', 'handoff'")
    assert project.run().decision("t").decision != "ship"
