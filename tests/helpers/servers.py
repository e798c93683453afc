"""A real S3 server and a real PostgreSQL on 127.0.0.1, with made-up credentials."""

import json
import os
import shutil
import socket
import subprocess
import sysconfig
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from adbc_driver_postgresql import dbapi
from pyarrow import fs

BUCKET, PASSWORD = "agent-logs", "hunter2-Quokka"
PROGRAMS = sysconfig.get_path("scripts")


def required(program, found):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {program}, which .ci/run installs")
    return found


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def until_it_works(attempt, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except (OSError, dbapi.Error):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


@contextmanager
def running(command, **options):
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def s3_variables(port, key="writer"):
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": "made-up",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextmanager
def s3_server(folder):
    """Yields its port. The key `writer` may do anything, and `reader` may only read."""
    weed, ports = required("seaweedfs", shutil.which("weed")), iter(free_ports(8))
    rights = {"writer": ["Admin", "Read", "List", "Write"], "reader": ["Read", "List"]}
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": "made-up"}], "actions": actions}
        for key, actions in rights.items()
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    flags = {
        f"{part}.port{kind}": next(ports) for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    flags |= {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "dir": folder, "master.telemetry": "false", "s3": "true"}
    flags |= {"s3.config": folder / "s3.json", "s3.port.iceberg": 0, "volume.max": 50, "volume.minFreeSpace": "10MiB"}
    with running([weed, "server", *(f"-{name}={value}" for name, value in flags.items())], stdout=subprocess.DEVNULL):
        until_it_works(lambda: socket.create_connection(("127.0.0.1", flags["s3.port"])).close())
        until_it_works(lambda: s3_client(flags["s3.port"]).create_dir(BUCKET))
        yield flags["s3.port"]


def s3_client(port):
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    place = {"endpoint_override": f"127.0.0.1:{port}", "scheme": "http", "region": "us-east-1"}
    return fs.S3FileSystem(access_key="writer", secret_key="made-up", allow_bucket_creation=True, **place)


@contextmanager
def postgresql():
    """Yields its address."""
    found = shutil.which("initdb") or next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None)
    programs, (port,) = Path(required("PostgreSQL", found)).parent, free_ports(1)
    # It refuses to run as root.
    options = {"user": "postgres" if os.geteuid() == 0 else None, "cwd": "/", "stdout": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch)).chmod(0o777)
        (folder / "password").write_text(PASSWORD)
        secured = ["--auth=scram-sha-256", f"--pwfile={folder}/password", "--username=tester", "--no-sync"]
        subprocess.run([programs / "initdb", *secured, "--encoding=UTF8", folder / "data"], check=True, **options)
        with running(
            [programs / "postgres", "-D", folder / "data", "-h", "127.0.0.1", "-p", port, "-k", ""], **options
        ) as server:
            url = f"postgresql://tester:{PASSWORD}@127.0.0.1:{port}/postgres"
            until_it_works(lambda: execute(url, "select 1"))
            yield url
            server.terminate()
            server.wait(60)


def execute(url, *statements):
    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
