"""The schedule, the sensor and the freshness policy, through failed runs, a killed run and the recovery."""

import asyncio
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest
from dagster._core.definitions.freshness_evaluator import TimeWindowFreshnessPolicyEvaluator
from dagster._core.errors import ScheduleExecutionError
from dagster._core.loader import LoadingContextForTest
from dagster._core.test_utils import freeze_time
from filelock import FileLock

from helpers.dagster_runs import QUIET
from helpers.projects import Project
from helpers.scenarios import Scenario
from liftgate.errors import LiftgateError
from liftgate.orchestration.attempts import LOCKED, STATE, project_tag
from liftgate.orchestration.definitions import build_definitions

pytestmark = pytest.mark.end_to_end

BAD_FILE = "logs/exposures/bad.parquet"
KILLED_RUN = """
import os, signal, sys
from pathlib import Path
import dagster as dg
from liftgate.design.project import Folder
from liftgate.orchestration.definitions import build_definitions

root, home, day = sys.argv[1:]
job = build_definitions(Folder(Path(root)), lambda *_: os.kill(os.getpid(), signal.SIGKILL)).resolve_job_def("refresh")
job.execute_in_process(instance=dg.DagsterInstance.from_config(home), partition_key=day)
"""


class Deployment:
    """Does what Dagster's daemon does, one step at a time."""

    def __init__(self, project, instance):
        self.project, self.instance = project, instance
        self.definitions = build_definitions(project.folder)
        self.repository = self.definitions.get_repository_def()

    def sensor_tick(self):
        context = dg.build_sensor_context(instance=self.instance, repository_def=self.repository)
        return self.repository.get_sensor_def("late_files").evaluate_tick(context)

    def schedule_tick(self, name="daily"):
        context = dg.build_schedule_context(self.instance, datetime.now(UTC), repository_def=self.repository)
        return self.repository.get_schedule_def(name).evaluate_tick(context)

    def launch(self, tick):
        """Returns whether the one run that the tick asked for succeeded."""
        (request,) = tick.run_requests
        job = self.repository.get_job("refresh")
        return job.execute_in_process(QUIET, self.instance, tags=request.tags, raise_on_error=False).success

    def freshness(self, at):
        published = self.repository.asset_graph.get(dg.AssetKey("published"))
        evaluator = TimeWindowFreshnessPolicyEvaluator()
        with freeze_time(at):
            return asyncio.run(evaluator.evaluate_freshness(LoadingContextForTest(self.instance), published)).value


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    """Each test finds it up to date, and leaves it so."""
    s = Scenario("t")
    s.design()
    s.clear_win()
    project = s.write(Project(tmp_path_factory.mktemp("automated")))
    project.share_parsed_models()
    home = project.write(".liftgate/dagster/dagster.yaml", {"telemetry": {"enabled": False}}).parent
    with dg.DagsterInstance.from_config(str(home)) as instance:
        deployment = Deployment(project, instance)
        assert deployment.launch(deployment.schedule_tick())
        yield deployment


def test_the_sensor_rests_while_no_input_changes(deployment):
    deployment.project.write("logs/outcomes/_half_written.csv", "user_id,ts,event\n")
    assert deployment.sensor_tick().skip_message == "Nothing has changed since the last run."


def test_successful_runs_of_one_asset_do_not_make_the_sensor_wait(deployment):
    job, today = deployment.repository.get_job("refresh"), str(datetime.now(UTC).date())
    (deployment.project.folder.reports / "t.html").unlink()
    for _ in range(2):
        job.execute_in_process(QUIET, deployment.instance, partition_key=today, asset_selection=[dg.AssetKey("plan")])
    assert deployment.launch(deployment.sensor_tick())


def test_a_typo_in_the_settings_fails_the_ticks(deployment):
    settings = deployment.project.folder.settings
    before = settings.read_text()
    settings.write_text(f"{before}pricse: {{}}\n")
    try:
        with pytest.raises(LiftgateError, match="pricse"):
            deployment.sensor_tick()
        with pytest.raises(ScheduleExecutionError) as failure:
            deployment.schedule_tick("canary_looks")
        assert "pricse" in str(failure.value.__cause__)
    finally:
        settings.write_text(before)


def test_failed_runs_back_off_and_turn_stale_until_the_bad_file_is_set_aside(deployment, monkeypatch):
    bad, before = deployment.project.write(BAD_FILE, b"PAR1 cut short"), datetime.now(UTC)
    assert not deployment.launch(deployment.schedule_tick())
    assert not deployment.launch(deployment.sensor_tick())
    assert "The next try is at" in deployment.sensor_tick().skip_message
    with monkeypatch.context() as patch:
        # A later clock could cross midnight, which is a change of the inputs.
        patch.setattr("liftgate.orchestration.attempts.FIRST_WAIT", timedelta(0))
        assert deployment.sensor_tick().run_requests
    states = [deployment.freshness(before + timedelta(hours=hours)) for hours in (29, 30, 50)]
    assert states == ["PASS", "WARN", "FAIL"]

    # The files are now those of the published result, but Dagster still shows the failure.
    bad.unlink()
    assert deployment.launch(deployment.sensor_tick())
    assert deployment.freshness(before + timedelta(hours=30)) == "PASS"
    assert not deployment.sensor_tick().run_requests


def test_a_ship_does_not_outlast_a_failed_run_and_a_killed_one(deployment):
    project, instance = deployment.project, deployment.instance
    assert project.decision("t").decision == "ship"
    late = Scenario("t")
    for number in range(200):
        late.outcome(f"treatment-0-{number}", "handoff")
    project.write("logs/outcomes/late.parquet", late.logs["outcomes"])
    # The bad file arrives between the tick and its run, so setting it aside restores what that tick saw.
    tick, bad = deployment.sensor_tick(), project.write(BAD_FILE, b"PAR1 cut short")
    assert not deployment.launch(tick)
    bad.unlink()

    (request,) = deployment.sensor_tick().run_requests
    arguments = [project.root, instance.root_directory, request.partition_key]
    assert subprocess.run([sys.executable, "-c", KILLED_RUN, *arguments]).returncode == -signal.SIGKILL
    (killed,) = instance.get_runs(limit=1)
    assert killed.status == dg.DagsterRunStatus.STARTED

    assert deployment.launch(deployment.sensor_tick())
    assert instance.get_run_by_id(killed.run_id).status == dg.DagsterRunStatus.FAILURE
    assert project.decision("t").decision == "reject"
    assert not deployment.sensor_tick().run_requests


def test_only_the_projects_own_living_runs_hold_the_sensor_up(deployment, tmp_path):
    project, instance = deployment.project, deployment.instance

    def add_started_run(folder):
        tags = project_tag(folder) | {STATE: LOCKED}
        return instance.add_run(dg.DagsterRun("refresh", status=dg.DagsterRunStatus.STARTED, tags=tags)).run_id

    foreign = add_started_run(Project(tmp_path).folder)
    assert deployment.sensor_tick().skip_message == "Nothing has changed since the last run."
    assert not instance.get_run_by_id(foreign).is_finished
    with FileLock(project.folder.lock):
        own = add_started_run(project.folder)
        assert deployment.sensor_tick().skip_message == "A run is under way."
        instance.delete_run(own)
