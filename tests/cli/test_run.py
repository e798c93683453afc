import signal
import sys
from datetime import UTC, datetime

import pytest

from helpers.projects import liftgate
from helpers.scenarios import Scenario

pytestmark = pytest.mark.slow


def test_a_life_of_runs(project):
    s = Scenario("good")
    s.design(days=3)
    s.design(name="slip", logged_as="good", days=3)
    for day in range(3):
        s.clear_win(day=day)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    s.write(project).run("--as-of", s.day(2))
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert [row.as_of for row in project.rows("decisions", experiment="good")] == [s.day(0), s.day(1), s.day(2)]
    assert project.command("gate", "good").code == 3

    s.design(days=3, alpha=0.01)
    assert "changed after its decision" in s.write(project).command("gate", "good").err
    s.design(days=3)

    # An earlier day rolls nothing back. A bad design exits 2, keeps its rows, and stops no other.
    earlier = project.rows("decisions", experiment="slip")
    s.design(name="slip", logged_as="good", alpha="often")
    s.design(name="added", logged_as="good", days=3, dimensions=["platfrom"])
    outcome = s.write(project).command("run", "--as-of", s.day(0))
    assert outcome.code == 2
    assert "experiments/slip.yaml, line" in outcome.err
    assert "platfrom, which no file of exposures has" in outcome.err
    assert project.decision("good").as_of == project.decision("added").as_of == s.day(2)
    assert project.rows("decisions", experiment="slip") == earlier
    assert project.command("gate", "slip").code == 2

    # An unreadable file exits 2 and leaves the published file alone.
    before = project.folder.published.read_bytes()
    project.write("logs/outcomes/cut.parquet", (project.root / "logs/outcomes/good.parquet").read_bytes()[:200])
    outcome = project.command("run")
    assert outcome.code == 2
    assert "logs/outcomes/cut.parquet: cannot be read" in outcome.err
    assert project.folder.published.read_bytes() == before


@pytest.mark.parametrize(
    ("day", "message"), [(datetime.now(UTC).date(), "has not ended"), ("3/4/26", "year-month-day")]
)
def test_a_bad_as_of_is_refused(project, day, message):
    s = Scenario("any")
    s.design(timezone="America/Los_Angeles")
    outcome = s.write(project).command("run", "--as-of", day)
    assert outcome.code == 2
    assert message in outcome.err


@pytest.mark.parametrize(("command", "fix"), [(["run"], "init"), (["ui"], "init"), (["gate", "x"], "liftgate run")])
def test_a_folder_that_is_no_project_is_left_alone(tmp_path, command, fix):
    outcome = liftgate(*command, "--project", tmp_path)
    assert outcome.code == 2
    assert fix in outcome.err
    assert list(tmp_path.iterdir()) == []


def test_init_starts_a_project_that_runs_and_never_overwrites(project):
    assert liftgate("init", "--project", project.root).code == 0
    outcome = project.command("run")
    assert outcome.code == 0
    assert "triage has no rows yet" in outcome.err
    edited = [project.write(name, "# mine") for name in ("experiments/triage.yaml", "liftgate.yaml")]
    assert liftgate("init", "--project", project.root).code == 0
    assert [path.read_text() for path in edited] == ["# mine"] * 2


def test_spark_without_its_extra_and_a_remote_path_without_spark_name_the_fix(project, monkeypatch):
    s = Scenario("t")
    s.design()
    monkeypatch.setitem(sys.modules, "pyspark", None)
    outcome = s.write(project, engine="spark").command("run")
    assert outcome.code == 2
    assert "pip install '.[spark]'" in outcome.err
    outcome = s.write(project, logs={"outcomes": {"path": "s3a://bucket/outcomes"}}).command("run")
    assert outcome.code == 2
    assert "engine: spark" in outcome.err
    assert not project.folder.published.exists()
