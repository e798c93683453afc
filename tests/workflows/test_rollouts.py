"""A service, driven through `serve` and the Logger under a test's clock, with no person involved."""

import json
import random
import signal
import subprocess
import sys
from collections import Counter
from datetime import datetime, timedelta
from itertools import pairwise
from types import SimpleNamespace

import pytest

import liftgate
from helpers.canaries import HOUR, START, as_of, write_canary
from helpers.model_server import Raw, model_server
from helpers.ramps import split
from helpers.scenarios import ARMS, Scenario
from liftgate.agent import serving
from liftgate.logs.canaries import CanaryEvent
from liftgate.logs.records import read_records
from liftgate.workflows import serving_file

pytestmark = pytest.mark.end_to_end

USERS = 500
# The run dies when it has decided, and is about to act.
DYING = """
import os, signal, sys
from liftgate.cli.main import main
from liftgate.workflows import serving

serving.write_agents = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
main(sys.argv[1:])
"""


def test_a_healthy_rollout_and_a_harmful_one(project, monkeypatch):
    clock = SimpleNamespace(now=START - HOUR)
    monkeypatch.setattr(serving, "time", SimpleNamespace(time=lambda: clock.now.timestamp()))
    stopped = SimpleNamespace(now=lambda _: clock.now, fromisoformat=datetime.fromisoformat)
    monkeypatch.setattr(serving_file, "datetime", stopped)

    def look(hours):
        clock.now = START + hours * HOUR
        project.run(*as_of(hours))
        for source in serving._sources.values():
            if source.place == str(project.folder.serving):
                source.refresh()

    def killed_look(hours):
        command = [sys.executable, "-c", DYING, "run", "--project", project.root, *as_of(hours)]
        before = project.folder.serving.read_bytes(), read_records(project.folder, CanaryEvent)
        assert subprocess.run(command).returncode == -signal.SIGKILL
        assert (project.folder.serving.read_bytes(), read_records(project.folder, CanaryEvent)) == before

    def service(hour):
        """Returns each agent's share of treated users. The harmful variant fails only under load."""
        treated = Counter()
        with liftgate.Logger(project.root) as logger:
            for number in range(USERS):
                clock.now, user = START + (hour + number / USERS) * HOUR, f"u{(hour * 300 + number) % 1500}"
                for agent in ("healthy", "harmful"):
                    served, place = liftgate.serve(user, project.root, agent), {"session_id": f"{agent}{hour}{user}"}
                    logger.exposure(user, experiment=served.experiment, arm=served.arm, ts=clock.now, **place)
                    treated[agent] += (is_treated := served.config["prompt"] == "treatment")
                    if number % (2 if is_treated and agent == "harmful" and hour >= 1 else 25) == 0:
                        logger.outcome(user, "handoff", ts=clock.now + timedelta(minutes=2), **place)
        return [round(treated[agent] / USERS, 1) for agent in ("healthy", "harmful")]

    with model_server(lambda _: Raw(200)) as webhook:
        project.write("liftgate.yaml", {"webhook": webhook.url})
        for name in ("healthy", "harmful"):
            write_canary(project, name, steps=((0.2, 1), (0.5, 1)))
        look(-1)
        assert liftgate.serve("u1", project.root, "healthy").arm is None
        assert service(0) == [0.2, 0.2]
        killed_look(1)
        look(1)
        assert service(1) == [0.5, 0.5]
        killed_look(2)
        look(2)
        assert service(2) == [0.5, 0]
    assert {row.experiment: row.decision for row in project.rows("latest_decisions")} == {
        "healthy": "ship",
        "harmful": "reject",
    }
    told = json.dumps(webhook.requests)
    assert [told.count(text) > 0 for text in ("healthy: advance", "harmful, arm treatment: reject")] == [True, True]
    assert {f"{row.looked_at:%d %H:%M}" for row in project.rows("canary_looks")} == {"02 10:00", "02 11:00"}


def test_a_whole_ramp(project, monkeypatch):
    s, shares = Scenario("ramp"), {0: 0.05, 2: 0.2, 4: 0.5}
    clock = SimpleNamespace(now=s.at(-1))
    monkeypatch.setattr(serving, "time", SimpleNamespace(time=lambda: clock.now.timestamp()))
    stopped = SimpleNamespace(now=lambda _: clock.now, fromisoformat=datetime.fromisoformat)
    monkeypatch.setattr(serving_file, "datetime", stopped)
    for arm in ARMS:
        project.write(f"variants/{arm}.yaml", {"prompt": arm})

    def run(day):
        """Each phase is written on the evening before it begins."""
        phases = [
            {"from": s.day(first), "arms": split(share)} for first, share in shares.items() if 0 < first <= day + 1
        ]
        s.design(days=7, arms=split(0.05), phases=phases, salt="ramp", variants=dict(zip(ARMS, ARMS, strict=True)))
        s.write(project).run("--as-of", s.day(day))

    draw, treated = random.Random(1), []
    run(-1)
    for day in range(8):
        served = set()
        with liftgate.Logger(project.root) as logger:
            for number in range(1000):
                clock.now, user, place = s.at(24 * day + number / 50), f"u{number}", {"session_id": f"s{day}"}
                if not number:
                    serving._sources.pop(project.root, None)
                own = liftgate.serve(user, project.root)
                logger.exposure(user, experiment=own.experiment, arm=own.arm, ts=clock.now, **place)
                served |= {user} if own.config["prompt"] == "treatment" else set()
                if draw.random() < (0.3 if user in served else 0.4):
                    logger.outcome(user, "handoff", ts=clock.now + timedelta(minutes=2), **place)
        treated.append(served)
        run(day)
    assert [len(users) / 1000 for users in treated[:7]] == pytest.approx([0.05] * 2 + [0.2] * 2 + [0.5] * 3, abs=0.035)
    assert all(before <= after for before, after in pairwise(treated))
    assert project.decision("ramp").decision == "ship"
    assert [row.check_name for row in project.rows("health_checks") if row.status not in ("pass", "skipped")] == []
    assert project.metric("ramp", "m").diff == pytest.approx(0.1, abs=0.03)
