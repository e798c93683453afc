"""Starting Dagster's web server and daemon on a project."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import dagster as dg
from filelock import FileLock, Timeout

from liftgate.design.project import Folder

HOST = "127.0.0.1"
INSTANCE_SETTINGS = """\
telemetry: {enabled: false}
nux: {enabled: false}
concurrency: {runs: {max_concurrent_runs: 1}}
"""


def serve(folder: Folder, port: int) -> NoReturn:
    home = folder.state / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    if not (settings := home / "dagster.yaml").exists():
        settings.write_text(INSTANCE_SETTINGS)
    _fail_abandoned_runs(folder, home)
    os.environ |= {"DAGSTER_HOME": str(home), "LIFTGATE_PROJECT": str(folder.root), "PYTHONWARNINGS": "ignore"}
    # Dagster reads .env and imports from its working directory, which must not be the user's.
    os.chdir(home)
    command = ["dev", "--module-name", "liftgate.orchestration.location", "--host", HOST, "--port", str(port)]
    os.execv(sys.executable, [sys.executable, "-m", "dagster", *command, "--log-level", "warning"])


def _fail_abandoned_runs(folder: Folder, home: Path) -> None:
    """A run that died with its machine still looks started, and would hold up the queue for ever."""
    states = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
    # A run that is really under way holds the lock.
    with suppress(Timeout), FileLock(folder.lock, timeout=0), dg.DagsterInstance.from_config(str(home)) as instance:
        for run in instance.get_runs(dg.RunsFilter(statuses=states)):
            instance.report_run_failed(run, "Dagster was stopped while this run was under way.")
