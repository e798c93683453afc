"""Starting Dagster's web server and daemon on a project."""

import os
import signal
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import IO

import dagster as dg

from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.orchestration.attempts import fail_killed_runs
from liftgate.orchestration.pages import REPORTS_URL, serve_pages

HOST = "127.0.0.1"
SHUTDOWN_SECONDS = 15
LAST_LINES = 20
INSTANCE_SETTINGS = """\
telemetry: {enabled: false}
nux: {enabled: false}
concurrency: {runs: {max_concurrent_runs: 1}}
run_monitoring: {enabled: true, start_timeout_seconds: 600}
python_logs: {python_log_level: WARNING}
"""


def serve(folder: Folder, port: int) -> None:
    home = folder.state / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    if not (settings := home / "dagster.yaml").exists():
        settings.write_text(INSTANCE_SETTINGS)
    with dg.DagsterInstance.from_config(str(home)) as instance:
        fail_killed_runs(instance, folder, is_starting=True)
    os.environ |= {"DAGSTER_HOME": str(home), "LIFTGATE_PROJECT": str(folder.root), "PYTHONWARNINGS": "ignore"}
    os.environ[REPORTS_URL] = serve_pages(folder, HOST, home / "reports.port")
    # Dagster reads .env and imports from its working directory, which must not be the user's.
    os.chdir(home)
    command = ["dev", "--module-name", "liftgate.orchestration.location", "--host", HOST, "--port", str(port)]
    # Dagster prints every event of every run, which its pages show anyway.
    with (log := home / "dagster.log").open("wb") as output:
        code = _supervise([sys.executable, "-m", "dagster", *command, "--log-level", "warning"], output)
    if code is not None:
        last_lines = log.read_text(errors="replace").splitlines()[-LAST_LINES:]
        raise LiftgateError("\n".join([f"Dagster stopped, with exit code {code}. {log} ends with:", *last_lines]))


def _supervise(command: list[str], output: IO[bytes]) -> int | None:
    """Return the exit code, or None if the user stopped it.

    Dagster on its own leaves a code server behind for as long as a run is under way.
    """
    # A background job inherits an ignored SIGINT, which Dagster would copy to SIGTERM. A handler is not inherited.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    dagster = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
    try:
        return dagster.wait()
    except KeyboardInterrupt:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        _stop(dagster)
        return None


def _stop(dagster: "subprocess.Popen[bytes]") -> None:
    # Listed first, because an orphan can no longer be traced to this process.
    descendants = _descendants(dagster.pid)
    dagster.terminate()
    with suppress(subprocess.TimeoutExpired):
        dagster.wait(SHUTDOWN_SECONDS)
    # A killed run leaves the published file whole, and the sensor finishes its work after the next start.
    dagster.kill()
    for pid in descendants.union(*map(_descendants, descendants)):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def _descendants(pid: int) -> set[int]:
    """As Linux lists them. A process group would hide them from whoever signals this command's own group."""
    children = defaultdict(list)
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            parent = int((path / "stat").read_bytes().rpartition(b")")[2].split()[1])
            children[parent].append(int(path.name))
    found = [pid]
    for parent in found:
        found += children[parent]
    return set(found[1:])
