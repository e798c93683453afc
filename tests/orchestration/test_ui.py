"""`liftgate ui`, through the requests that its web page makes."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from types import SimpleNamespace
from urllib.request import Request, urlopen

import dagster as dg
import pytest
from filelock import FileLock

from helpers.projects import Project
from helpers.scenarios import Scenario

pytestmark = pytest.mark.end_to_end

GRAPH = """{
  assetNodes { assetKey { path } }
  repositoriesOrError { ... on RepositoryConnection { nodes {
    schedules { scheduleState { status } } sensors { name sensorState { status } } } } }
}"""
LAUNCH = """mutation($given: LaunchBackfillParams!) {
  launchPartitionBackfill(backfillParams: $given) { ... on LaunchBackfillSuccess { backfillId } }
}"""
BACKFILL = """query($id: String!) {
  partitionBackfillOrError(backfillId: $id) { ... on PartitionBackfill { status runs { status } } }
}"""
STARTED = "{ runsOrError(filter: {statuses: [STARTED]}) { ... on Runs { results { id } } } }"
DECISIONS = """{
  assetNodeOrError(assetKey: {path: ["decisions"]}) { ... on AssetNode {
    assetMaterializations { partition metadataEntries {
      ... on MarkdownMetadataEntry { mdStr } ... on UrlMetadataEntry { url } } } } }
}"""


def eventually(condition, seconds=300):
    for _ in range(2 * seconds):
        with suppress(OSError, LookupError, TypeError):
            if found := condition():
                return found
        time.sleep(0.5)
    pytest.fail("gave up waiting")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("ui"))


@pytest.fixture(scope="module")
def ui(project):
    s = Scenario("t")
    s.design(days=3)
    for day in range(3):
        s.clear_win(day=day)
    s.write(project).share_parsed_models()
    # A run left behind by a machine that went down must not hold up the queue.
    home = project.root / ".liftgate/dagster"
    home.mkdir()
    with dg.DagsterInstance.local_temp(str(home), overrides={"telemetry": {"enabled": False}}) as instance:
        instance.add_run(dg.DagsterRun("refresh", status=dg.DagsterRunStatus.STARTED))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def ask(query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = Request(f"http://127.0.0.1:{port}/graphql", body, {"Content-Type": "application/json"})
        with urlopen(request, timeout=60) as response:
            return json.load(response)["data"]

    command = [sys.executable, "-m", "liftgate", "ui", "--project", project.root, "--port", str(port)]
    # A script's `nohup liftgate ui &` starts it with these signals ignored.
    in_background = ["sh", "-c", 'trap "" INT QUIT HUP; exec "$@"', "sh", *command]
    printed = project.root / "printed.txt"
    with (
        printed.open("w") as output,
        subprocess.Popen(in_background, start_new_session=True, stdout=output, stderr=output) as server,
    ):
        try:
            yield SimpleNamespace(ask=ask, server=server, printed=printed)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def test_a_backfill_is_one_run_that_publishes_and_stays_in_the_projects_history(project, ui):
    graphql = ui.ask
    graph = eventually(lambda: (found := graphql(GRAPH))["assetNodes"] and found)
    (repository,) = graph["repositoriesOrError"]["nodes"]
    statuses = sorted(one["scheduleState"]["status"] for one in repository["schedules"])
    assert statuses == ["RUNNING", "RUNNING", "STOPPED"]
    assert {"name": "late_files", "sensorState": {"status": "RUNNING"}} in repository["sensors"]

    days = [f"2026-03-0{day}" for day in range(2, 6)]
    given = {"assetSelection": [node["assetKey"] for node in graph["assetNodes"]], "partitionNames": days}
    backfill = graphql(LAUNCH, given=given)["launchPartitionBackfill"]["backfillId"]

    def finished_runs():
        runs = graphql(BACKFILL, id=backfill)["partitionBackfillOrError"]["runs"]
        return runs[0]["status"] in ("SUCCESS", "FAILURE") and runs

    assert eventually(finished_runs) == [{"status": "SUCCESS"}]
    assert project.decision("t").decision == "ship"
    shown = graphql(DECISIONS)["assetNodeOrError"]["assetMaterializations"]
    assert set(days) <= {one["partition"] for one in shown}
    assert "| ship |" in str(shown[0]["metadataEntries"])
    assert (project.root / ".liftgate/dagster/history/runs.db").exists()
    (link,) = {
        entry["url"] for event in shown for entry in event["metadataEntries"] if "/t.html" in entry.get("url", "")
    }
    with urlopen(link, timeout=60) as response:
        assert link.startswith("http://127.0.0.1:")
        assert response.read() == (project.folder.reports / "t.html").read_bytes()
    assert len(ui.printed.read_text().splitlines()) == 1


def living_processes(session):
    listed = subprocess.run(["ps", "-o", "stat=,args=", "--sid", str(session)], capture_output=True, text=True)
    return [line for line in listed.stdout.splitlines() if not line.startswith("Z")]


def test_sigterm_stops_it_with_its_children_while_a_run_is_under_way(project, ui):
    graph = eventually(lambda: (found := ui.ask(GRAPH))["assetNodes"] and found)
    given = {"assetSelection": [node["assetKey"] for node in graph["assetNodes"]], "partitionNames": ["2026-03-02"]}
    # While the lock is held here, the run cannot end by itself.
    with FileLock(project.folder.lock):
        ui.ask(LAUNCH, given=given)
        eventually(lambda: ui.ask(STARTED)["runsOrError"]["results"])
        ui.server.terminate()
        assert ui.server.wait(90) == 0
        eventually(lambda: not living_processes(ui.server.pid), seconds=10)
