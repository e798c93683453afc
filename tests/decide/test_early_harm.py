"""Harm that is plain before any window has closed, and a test that is taken down for it."""

from datetime import UTC, datetime, timedelta

import pytest

from helpers.projects import Project
from helpers.scenarios import RESOLUTION
from liftgate import assign

pytestmark = pytest.mark.slow

ARMS = {"control": 0.9, "treatment": 0.1}
START, USERS = datetime(2026, 3, 2, tzinfo=UTC), 4000


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The service takes the harmful treatment down at noon on the second day, but logs as before."""
    project, exposures, outcomes = Project(tmp_path_factory.mktemp("harm")), [], []
    for name in ("harmful", "healthy"):
        for number in range(USERS):
            user, ts = f"{name}-{number}", START + timedelta(days=4) * number / USERS
            is_down = name == "harmful" and ts >= START + timedelta(hours=36)
            arm = "control" if is_down else assign(user, salt=name, arms=ARMS)
            exposures.append({"user_id": user, "ts": ts, "experiment": name, "arm": arm})
            if number % 100 < (88 if (name, arm) == ("harmful", "treatment") else 31):
                outcomes.append({"user_id": user, "ts": ts + timedelta(minutes=3), "event": "handoff"})
        design = {"kind": "online", "arms": ARMS, "salt": name, "start": "2026-03-02", "end": "2026-03-15"}
        design |= {"outcome_window": "72h", "primary": "resolved", "metrics": {"resolved": RESOLUTION}}
        project.write(
            f"experiments/{name}.yaml", design | {"stopped": "2026-03-03T12:00" if name == "harmful" else None}
        )
    project.write("logs/exposures/all.parquet", exposures)
    project.write("logs/outcomes/all.parquet", outcomes)
    return project.run("--as-of", "2026-03-08")


def test_plain_harm_warns_on_the_first_day(project):
    assert project.rows("health_checks", experiment="harmful", check_name="early_harm")[0].status == "warn"
    assert "keep the test as it is" not in project.rows("decisions", experiment="harmful")[0].reason
    assert {row.status for row in project.rows("health_checks", experiment="healthy", check_name="early_harm")} == {
        "pass",
        "skipped",
    }


def test_a_stop_with_a_time_keeps_the_evidence(project):
    rows = project.rows("decisions", experiment="harmful")
    assert [row.decision for row in rows] == ["collecting"] * 3 + ["reject"] * 2
    assert rows[-1].control_units + rows[-1].treatment_units == USERS * 36 // 96
