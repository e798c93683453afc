"""Files on any file system that Spark can read, through Hadoop's interface to them."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from liftgate.design.project import Project
from liftgate.logs.files import LogFile, is_skipped
from liftgate.warehouse.engines.spark.session import jvm


class Storage:
    def __init__(self, project: Project) -> None:
        self._apache = jvm(project).org.apache
        self._hadoop = self._apache.spark.deploy.SparkHadoopUtil.get().newConfiguration(self._apache.spark.SparkConf())

    def _at(self, location: str) -> tuple[Any, Any]:
        path = self._apache.hadoop.fs.Path(location)
        return path.getFileSystem(self._hadoop), path

    def names(self, folder: str) -> list[str]:
        system, path = self._at(folder)
        return [entry.getPath().getName() for entry in system.listStatus(path)] if system.exists(path) else []

    def size(self, folder: str) -> str:
        """Changes when a file below it is added, removed or cut short."""
        system, path = self._at(folder)
        summary = system.getContentSummary(path) if system.exists(path) else None
        return f"{summary.getFileCount()} files, {summary.getLength()} bytes" if summary and summary.getLength() else ""

    def make_folder(self, folder: str) -> None:
        system, path = self._at(folder)
        system.mkdirs(path)

    def delete(self, location: str) -> None:
        system, path = self._at(location)
        if not system.delete(path, True) and system.exists(path):
            raise OSError(f"{location}: cannot be deleted")

    def replace(self, draft: str, target: str) -> None:
        self.delete(target)
        system, path = self._at(draft)
        if not system.rename(path, self._at(target)[1]):
            raise OSError(f"{draft}: cannot be renamed to {target}")

    def read_text(self, location: str) -> str:
        system, path = self._at(location)
        stream = system.open(path)
        try:
            return bytes(stream.readAllBytes()).decode()
        finally:
            stream.close()

    def write(self, location: str, content: bytes) -> None:
        system, path = self._at(location)
        stream = system.create(path, True)
        try:
            stream.write(bytearray(content))
        finally:
            stream.close()

    def write_table(self, folder: str, table: pa.Table) -> None:
        """Needs no Spark job, which would take longer than these small tables deserve."""
        system, path = self._at(f"{folder}/rows.parquet")
        with tempfile.TemporaryDirectory() as scratch:
            pq.write_table(table, local := Path(scratch, "rows.parquet"))
            system.copyFromLocalFile(False, True, self._at(f"file:{local}")[1], path)

    def download(self, location: str, target: Path) -> None:
        system, path = self._at(location)
        system.copyToLocalFile(False, path, self._at(f"file:{target}")[1], True)

    def log_files(self, pattern: str) -> Iterator[LogFile]:
        """What a pattern matches, and the files below that, less the names that are skipped on this machine too."""
        system, path = self._at(pattern)
        spelled = set(pattern.split("/"))
        for match in system.globStatus(path) or ():
            parts = match.getPath().toUri().getPath().split("/")[1:]
            if not any(is_skipped(part) for part in parts if part not in spelled):
                yield from self._files_under(system, match)

    def _files_under(self, system: Any, status: Any) -> Iterator[LogFile]:
        path = status.getPath()
        if not status.isDirectory():
            yield LogFile(Path(path.getName()), path.toString(), f"{status.getLen()}:{status.getModificationTime()}")
            return
        for child in system.listStatus(path):
            if not is_skipped(child.getPath().getName()):
                yield from self._files_under(system, child)
