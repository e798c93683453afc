"""Moving a timed project's logs to a local S3 server."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from timing import Project

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers.servers import BUCKET, s3_client, s3_server, s3_variables


@contextmanager
def in_s3(project: Project) -> Iterator[Callable[[Project], Project]]:
    """Yields a function that moves the log files which are on disk."""
    with tempfile.TemporaryDirectory(dir=project.root.parent) as folder, s3_server(Path(folder)) as port:
        os.environ |= s3_variables(port)
        client = s3_client(port)
        with (project.root / "liftgate.yaml").open("a") as settings:
            settings.write(f"store: s3://{BUCKET}\n")

        def upload(project: Project) -> Project:
            for day in list(project.root.glob("logs/*/day=*")):
                for file in day.iterdir():
                    with client.open_output_stream(f"{BUCKET}/{file.relative_to(project.root)}") as stream:
                        stream.write(file.read_bytes())
                shutil.rmtree(day)
            return project

        yield upload
