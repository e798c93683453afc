"""A canary before its sessions have had their window, and before its variant has passed the earlier stages."""

from datetime import timedelta

import pytest

from helpers.canaries import FAILED, START, as_of, shares, traffic, write_canary, write_traffic
from helpers.projects import Project
from helpers.scenarios import P95

pytestmark = pytest.mark.slow

SLOW = {"guardrails": {"p95": {"relative": 0.2}}, "metrics": {"p95": P95}}


def write_slowed(project, name, minutes):
    logs = traffic(name, 0.2, 0, 2, users=1500)
    for turn, call in zip(logs["exposures"], logs["model_calls"], strict=True):
        if turn["arm"] == "treatment" and turn["ts"] < START + timedelta(minutes=minutes):
            call["ts"] += timedelta(seconds=9, milliseconds=call["ts"].second)
    for log, rows in logs.items():
        project.write(f"logs/{log}/{name}.parquet", rows)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project, day = Project(tmp_path_factory.mktemp("early")), {"outcome_window": "24h"}
    for name, failing in {
        "failing": (20, 2),
        "healthy": (20, 20),
        "failing_later": (20, 2),
        "buying_later": (2, 99),
    }.items():
        better = "higher" if name == "buying_later" else "lower"
        write_canary(project, name, **day, metrics={"failed": FAILED | {"better": better}})
        write_traffic(
            project, name, 0.2, 0, 2, failing=failing, without=["outcomes"] if name == "failing_later" else []
        )
    late = [
        row | {"ts": row["ts"] + timedelta(hours=3)}
        for row in traffic("failing_later", 0.2, 0, 2, failing=(20, 2))["outcomes"]
    ]
    project.write("logs/outcomes/late.parquet", late)
    for name, minutes, keys in [
        ("slow", 120, day | {"warm_up": "20m"}),
        ("cold", 20, {}),
        ("warmed", 20, {"warm_up": "20m"}),
    ]:
        write_canary(project, name, **SLOW, **keys)
        write_slowed(project, name, minutes)
    return project.run(*as_of(2))


def test_sessions_that_have_already_failed_roll_it_back(project):
    assert [shares(project)[name] for name in ("failing", "slow")] == [0, 0]
    assert "still open" in project.decision("failing").finding


def test_open_sessions_pass_nothing_and_what_may_yet_come_is_waited_for(project):
    assert [shares(project)[name] for name in ("healthy", "failing_later", "buying_later")] == [0.2] * 3
    assert "more had only sessions that were still open" in project.decision("healthy").reason


def test_a_cold_start_is_left_out_of_the_latencies(project):
    assert [shares(project)[name] for name in ("cold", "warmed")] == [0, 0.5]


def test_a_variant_is_not_served_before_the_required_stages(tmp_path):
    project = Project(tmp_path)
    write_canary(project, "c")
    for stages, share in [(["golden_set", "canary"], 0), (["canary", "live"], 0.2)]:
        project.write("liftgate.yaml", {"require_stages": stages})
        printed = project.command("run", *as_of(-1))
        assert shares(project) == {"c": share}
        assert ("has not passed its golden set" in " ".join(printed.err.split())) == (share == 0)
