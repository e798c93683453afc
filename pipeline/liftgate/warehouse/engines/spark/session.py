"""Starting Spark, and saying why when it does not start or fails."""

import os
import re
import shutil
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.find_spark_home import _find_spark_home
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from liftgate.design.project import Project
from liftgate.design.settings import SparkSettings
from liftgate.errors import LiftgateError

LOG = ".liftgate/spark.log"
# The models are right only under these, whatever the cluster's defaults are.
REQUIRED = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.catalogImplementation": "in-memory",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.hive.manageFilesourcePartitions": "true",
    "spark.sql.session.timeZone": "UTC",
}
DEFAULTS = {
    "spark.app.name": "liftgate",
    "spark.driver.memory": "4g",
    # A run has one session, and hundreds of small stages whose generated code is much alike.
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.codegen.cache.maxEntries": "5000",
    "spark.sql.parquet.compression.codec": "snappy",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
ONE_MACHINE = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.pyspark.python": sys.executable,
    "spark.sql.shuffle.partitions": str(4 * (os.cpu_count() or 1)),
}


@dataclass
class _Java:
    """A process has one JVM, which reads some options only as it starts."""

    options: dict[str, str]
    gateway: Any
    log: Path


_java: _Java | None = None


def _options(settings: SparkSettings) -> dict[str, str]:
    for name, value in settings.options.items():
        if REQUIRED.get(name, value).lower() != value.lower():
            raise LiftgateError(f"liftgate.yaml, key spark.options: {name} must stay {REQUIRED[name]}. Remove it.")
    is_here = re.match(r"local|spark://(localhost|127\.0\.0\.1):", settings.master)
    return DEFAULTS | (ONE_MACHINE if is_here else {}) | settings.options | REQUIRED | {"spark.master": settings.master}


def jvm(project: Project) -> Any:
    """Starts Java, but nothing on the cluster."""
    global _java
    options = _options(project.settings.spark)
    if _java and (_java.options != options or _java.gateway.proc.poll() is not None):
        _stop_java(_java)
        _java = None
    if not _java:
        _java = _start_java(options, project.folder.root / LOG)
    return _java.gateway.jvm


def _start_java(options: dict[str, str], log: Path) -> _Java:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(home, "bin")) if home else None):
        raise LiftgateError(
            f"Spark needs Java, and there is none {f'in JAVA_HOME ({home})' if home else 'on the PATH'}. "
            "Install Java 17 or later and point JAVA_HOME at it, or set `engine: duckdb` in liftgate.yaml."
        )
    os.environ.setdefault("SPARK_HOME", _find_spark_home())
    if options.get("spark.driver.bindAddress") == "127.0.0.1":
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as output:
        try:
            conf = SparkConf(loadDefaults=False).setAll(list(options.items()))
            gateway = launch_gateway(conf, {"stdout": output, "stderr": output})  # type: ignore[no-untyped-call]
            return _Java(options, gateway, log)
        except PySparkException:
            raise LiftgateError(
                f"Spark did not start: {cause_of(log.read_text(errors='replace'))}\n"
                f"It needs Java 17 or later. Check that, and the key spark of liftgate.yaml. {log} has more."
            ) from None


def _stop_java(java: _Java) -> None:
    java.gateway.shutdown()
    # The JVM exits when its input closes.
    java.gateway.proc.stdin.close()
    java.gateway.proc.wait()
    SparkContext._gateway = SparkContext._jvm = None


def start_session(project: Project, warehouse: str) -> SparkSession:
    settings = project.settings.spark
    _require_master(settings.master)
    jvm(project)
    assert _java
    if python := _java.options.get("spark.pyspark.python"):
        # pyspark reads only this variable when spark-submit did not start it.
        os.environ["PYSPARK_PYTHON"] = python
    SparkContext._ensure_initialized(gateway=_java.gateway)
    conf = SparkConf().setAll([*_java.options.items(), ("spark.sql.warehouse.dir", warehouse)])
    with explained(f"Spark did not start on the master {settings.master}"):
        return SparkSession(SparkContext(conf=conf))


def _require_master(master: str) -> None:
    """Spark itself tries for a minute, and then fails in words that do not name the master."""
    if not master.startswith("spark://"):
        return
    for address in master.removeprefix("spark://").rstrip("/").split(","):
        host, _, port = address.rpartition(":")
        with suppress(OSError, ValueError, OverflowError), socket.create_connection((host.strip("[]"), int(port)), 10):
            return
    raise LiftgateError(
        f"liftgate.yaml, key spark.master: {master} cannot be reached. "
        "Check the address (spark://HOST:PORT) and that the master is running."
    )


def as_pattern(path: str) -> str:
    """Spark's readers take every path as a pattern."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)


def require_executors(spark: SparkSession, settings: SparkSettings, file: str) -> None:
    """A job waits for ever on a cluster without room. `file` must be visible to the executors."""
    is_late, is_over = threading.Event(), threading.Event()

    def give_up() -> None:
        # Again and again, because a job that is still being planned cannot be cancelled.
        while not is_over.wait(0.5 if is_late.is_set() else settings.start_seconds):
            is_late.set()
            spark.sparkContext.cancelAllJobs()

    lines = spark.read.text(as_pattern(file))
    watcher = threading.Thread(target=give_up, daemon=True)
    watcher.start()
    try:
        lines.count()
    except (PySparkException, Py4JError) as error:
        if is_late.is_set():
            raise LiftgateError(
                f"The master {settings.master} gave no executor in {settings.start_seconds:g} seconds. Check that it "
                "has workers with the memory and cores asked for, or raise spark.start_seconds in liftgate.yaml."
            ) from None
        raise LiftgateError(
            f"Spark's executors cannot read {file} ({cause_of(str(error))}). "
            "Set spark.warehouse in liftgate.yaml to storage that every machine shares."
        ) from None
    finally:
        is_over.set()
        watcher.join()


@contextmanager
def explained(what: str = "The run stopped in Spark") -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JError) as error:
        raise failure(str(error), what) from None


def failure(message: str, what: str = "The run stopped in Spark") -> LiftgateError:
    if own := re.search(r"liftgate\.errors\.LiftgateError: (.*)", message):
        return LiftgateError(own[1])
    fix = "Nothing was published."
    if "ModuleNotFoundError" in message or "Cannot run program" in message:
        fix = "Install Liftgate for the executors' Python, which spark.pyspark.python in spark.options names."
    elif "OutOfMemory" in message or "maxResultSize" in message:
        fix = "Raise spark.driver.memory or spark.executor.memory under spark.options in liftgate.yaml."
    return LiftgateError(f"{what}: {cause_of(message)}\n{fix} {_java.log if _java else LOG} has more.")


def cause_of(trace: str) -> str:
    """The innermost error of a Java or Python trace."""
    lines = [line.strip() for line in trace.splitlines() if line.strip() and not line.startswith(("\t", "  File"))]
    errors = [line for line in lines if re.search(r"\w(Error|Exception): ", line)]
    return (errors[-1] if errors else " ".join(lines[:3])).removeprefix("Caused by: ").lstrip(": ")[:500]
