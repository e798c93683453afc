"""Reading log files on the executors. Each task types its files with the same DuckDB query as the default engine."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from pyspark import Accumulator, AccumulatorParam
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from liftgate.errors import LiftgateError
from liftgate.ingest.batches import log_batches
from liftgate.ingest.database import OFFLINE
from liftgate.ingest.readers import Files, blaming
from liftgate.ingest.typed_rows import Reading, TypedRows
from liftgate.warehouse.engines.spark.session import as_pattern
from liftgate.warehouse.working import arrow_batches, code_digest, stored_format

TASK_BYTES = 128 * 2**20
BATCH_ROWS = 50_000

Reports = dict[int, list[str] | str]
"""By file: its columns, or why it cannot be read."""


class _ByFile(AccumulatorParam[Reports]):
    """A task that runs twice reports the same twice."""

    def zero(self, value: Reports) -> Reports:
        return {}

    def addInPlace(self, value1: Reports, value2: Reports) -> Reports:
        return value1 | value2


@dataclass(frozen=True)
class FileReader:
    reading: Reading
    schema: pa.Schema
    memory_limit: str
    reports: Accumulator[Reports]
    digest: str
    files: Files

    def listed(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Of files that the executor opens itself."""
        for batch in batches:
            for file_ids in batch["file_ids"].to_pylist():
                yield from self._typed({file_id: self.files[file_id] for file_id in file_ids})

    def fetched(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Of files whose bytes Spark has read."""
        ids = {file.label: file_id for file_id, file in self.files.items()}
        for batch in batches:
            with tempfile.TemporaryDirectory() as scratch:
                copies = {}
                for label, content in zip(batch["label"].to_pylist(), batch["content"], strict=True):
                    file = self.files[file_id := ids[label]]
                    copies[file_id] = replace(file, path=Path(scratch, f"{file_id}-{file.path.name[-100:]}"))
                    copies[file_id].path.write_bytes(content.as_buffer())
                yield from self._typed(copies)

    def _typed(self, files: Files) -> Iterator[pa.RecordBatch]:
        # Reported rather than raised, because Spark would try again and bury the message in a trace.
        try:
            self._require_setup(files)
            found: Reports = {file_id: [] for file_id in files}
            with tempfile.TemporaryDirectory() as scratch:
                config = OFFLINE | {"threads": "1", "memory_limit": self.memory_limit, "temp_directory": scratch}
                with duckdb.connect(config=dict(config)) as connection:
                    connection.execute("set timezone = 'UTC'; set enable_progress_bar = false")
                    reading = self.reading
                    for batch in log_batches(connection, reading.log, files, reading.settings, reading.further):
                        with blaming(batch.files):
                            for rows in arrow_batches(connection, TypedRows(reading, batch).raw_rows(), BATCH_ROWS):
                                yield rows.select(self.schema.names).cast(self.schema)
                        found |= batch.names
            self.reports.add(found)
        except LiftgateError as problem:
            self.reports.add(dict.fromkeys(files, str(problem)))

    def _require_setup(self, files: Files) -> None:
        if code_digest() + stored_format() != self.digest:
            raise LiftgateError("Spark's executors have another version of Liftgate or DuckDB. Install the same there.")
        for file in files.values():
            if not file.path.exists():
                raise LiftgateError(f"{file.label}: is not at {file.path} on Spark's executors. Mount it there too.")


def store_files(
    spark: SparkSession, reading: Reading, files: Files, schema: pa.Schema, memory_limit: str, folder: str
) -> dict[int, list[str]]:
    """Adds a partition to the folder for each file with rows. Returns the columns of each file."""
    reports = spark.sparkContext.accumulator(Reports(), _ByFile())
    sizes = {file_id: int(file.stamp.partition(":")[0]) for file_id, file in files.items()}
    files = {file_id: file for file_id, file in files.items() if sizes[file_id]}
    reader = FileReader(reading, schema, memory_limit, reports, code_digest() + stored_format(), files)
    sources: list[tuple[Any, Any]] = []
    if local := {file_id: sizes[file_id] for file_id, file in files.items() if file.is_on_disk}:
        tasks = _shared_out(local, spark.sparkContext.defaultParallelism)
        listed = spark.sparkContext.parallelize([(ids,) for ids in tasks], len(tasks))
        sources.append((spark.createDataFrame(listed, "file_ids array<int>"), reader.listed))
    if remote := [as_pattern(file.label) for file_id, file in files.items() if file_id not in local]:
        contents = spark.read.format("binaryFile").option("recursiveFileLookup", True).load(remote)
        sources.append((contents.selectExpr("path as label", "content"), reader.fetched))
    for source, read in sources:
        writer = source.mapInArrow(read, from_arrow_schema(schema)).write.partitionBy("file_id")
        # The folder must hold nothing but partitions, as its size is what says that none was lost.
        writer.option("mapreduce.fileoutputcommitter.marksuccessfuljobs", "false").parquet(folder, mode="append")
    columns = {}
    for file_id, file in files.items():
        report = reports.value.get(file_id, f"{file.label}: no executor read it. Run again.")
        if isinstance(report, str):
            raise LiftgateError(report)
        columns[file_id] = report
    return columns


def _shared_out(sizes: dict[int, int], cores: int) -> list[list[int]]:
    """The files of each task, about equal in bytes."""
    count = min(len(sizes), max(cores, sum(sizes.values()) // TASK_BYTES))
    largest_first = sorted(sizes, key=lambda file_id: -sizes[file_id])
    return [sorted(largest_first[task::count]) for task in range(count)]
