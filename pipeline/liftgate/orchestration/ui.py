"""Starting Dagster's web server and daemon on a project."""

import os
import sys
from typing import NoReturn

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
    os.environ |= {"DAGSTER_HOME": str(home), "LIFTGATE_PROJECT": str(folder.root), "PYTHONWARNINGS": "ignore"}
    # Dagster reads .env and imports from its working directory, which must not be the user's.
    os.chdir(home)
    command = ["dev", "--module-name", "liftgate.orchestration.location", "--host", HOST, "--port", str(port)]
    os.execv(sys.executable, [sys.executable, "-m", "dagster", *command, "--log-level", "warning"])
