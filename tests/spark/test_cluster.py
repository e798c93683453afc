"""A standalone cluster on this machine: a master and two workers, each with an executor process."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pyspark
import pytest

from helpers.engines import QUICK, assert_same_on_duckdb
from helpers.scenarios import COST, P95, Scenario

SPARK_HOME = Path(pyspark.__file__).parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def executors_of(worker):
    """By name, because a worker can have other children, such as what its launch script left behind."""
    command = ["pgrep", "-P", str(worker.pid), "-f", "CoarseGrainedExecutorBackend"]
    return [int(pid) for pid in subprocess.run(command, capture_output=True, check=False).stdout.split()]


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack, port = folder, stack, free_port()
        self.url = f"spark://127.0.0.1:{port}"
        self._start("master", "master.Master", "--port", port)
        wait_for(lambda: "ALIVE" in (folder / "master.log").read_text())

    def add_worker(self, name):
        return self._start(name, "worker.Worker", "--cores", 1, "--work-dir", self.folder / name, self.url)

    def _start(self, name, main, *arguments):
        command = [SPARK_HOME / "bin/spark-class", f"org.apache.spark.deploy.{main}", "--host", "127.0.0.1"]
        settings = {"SPARK_HOME": str(SPARK_HOME), "SPARK_LOCAL_IP": "127.0.0.1"}
        settings["SPARK_MASTER_OPTS"] = "-Dspark.master.rest.enabled=false"
        log = self.stack.enter_context((self.folder / f"{name}.log").open("w"))
        process = subprocess.Popen(
            map(str, [*command, "--webui-port", 0, *arguments]), env=os.environ | settings, stdout=log, stderr=log
        )
        self.stack.callback(process.wait)
        # An executor ends when its worker has gone.
        self.stack.callback(process.kill)
        return process


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:
        yield Cluster(tmp_path, stack)


@pytest.fixture
def site(project):
    """Published once by DuckDB, so that there is a file to leave alone."""
    s = Scenario("t")
    s.design(days=3, others={"cost": COST, "p95": P95})
    for day in range(3):
        s.clear_win(300, day)
    return s, s.write(project).run()


def start(project, **environment):
    command = [sys.executable, "-m", "liftgate", "run", "--project", project.root]
    return subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.PIPE, text=True)


def test_each_failure_to_start_names_its_cause_and_leaves_the_published_file(site, cluster, tmp_path):
    s, project = site
    before = project.folder.published.read_bytes()
    for spark, environment, expected in [
        ({}, {"JAVA_HOME": str(tmp_path)}, "Spark needs Java"),
        ({}, {"JAVA_HOME": "", "PATH": str(tmp_path)}, "there is none on the PATH"),
        ({"master": f"spark://127.0.0.1:{free_port()}"}, {}, "cannot be reached"),
        ({"master": "lokal"}, {}, "Master must"),
        ({"options": {"spark.sql.ansi.enabled": False}}, {}, "must stay true"),
        # So soon that the first job is not yet submitted.
        ({"master": cluster.url, "start_seconds": 0.01}, {}, "gave no executor in 0.01 seconds"),
    ]:
        s.write(project, engine="spark", spark=spark)
        run = start(project, **environment)
        try:
            errors = run.communicate(timeout=600)[1]
        finally:
            run.kill()
        assert (run.returncode, expected in errors, "Traceback" in errors) == (2, True, False), errors
    assert project.folder.published.read_bytes() == before


def test_a_run_survives_the_loss_of_an_executor(site, cluster, tmp_path):
    s, project = site
    victim, _ = cluster.add_worker("first"), cluster.add_worker("second")
    options = QUICK | {"spark.executor.extraJavaOptions": QUICK["spark.driver.extraJavaOptions"]}
    s.write(project, engine="spark", spark={"master": cluster.url, "options": options})
    run = start(project)
    try:
        # While it is writing a model, which the others are built from.
        wait_for(lambda: run.poll() is not None or any(project.root.glob(".liftgate/spark/models/fct_turns/_t*")))
        assert run.poll() is None, run.communicate()[1]
        os.kill(wait_for(lambda: executors_of(victim))[0], signal.SIGKILL)
        errors = run.communicate()[1]
    finally:
        run.kill()
    assert run.returncode == 0, errors
    assert re.search("Lost executor", (project.root / ".liftgate/spark.log").read_text())
    assert all(
        "Finished task" in "".join(map(Path.read_text, tmp_path.glob(f"{w}/*/*/stderr"))) for w in ("first", "second")
    )
    assert_same_on_duckdb(project, tmp_path / "twin")
    assert project.decision("t").decision == "ship"
