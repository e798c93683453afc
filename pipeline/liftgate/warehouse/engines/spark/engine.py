"""The engine for logs that outgrow one machine."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from liftgate.design.outside_sources import is_remote
from liftgate.design.project import Project
from liftgate.errors import LiftgateError
from liftgate.ingest.readers import Files
from liftgate.ingest.typed_rows import FILE_SLOTS, Reading
from liftgate.logs.files import LogFile, local_path
from liftgate.warehouse.engines.base import Answer, Engine, Item
from liftgate.warehouse.engines.spark import session
from liftgate.warehouse.engines.spark.catalog import Catalog, literal, raw_schema
from liftgate.warehouse.engines.spark.reading import store_files
from liftgate.warehouse.engines.spark.storage import Storage
from liftgate.warehouse.working import Connection

TASK_MEMORY = "1GB"
QUERIES_AT_ONCE = 4
OWNER = "owner.txt"


class SparkEngine(Engine):
    def __init__(self, project: Project) -> None:
        super().__init__(project)
        given = project.settings.spark.warehouse
        if given and is_remote(given):
            self.root = f"{given.rstrip('/')}/liftgate"
        else:
            folder = project.folder
            self.root = f"file:{folder.root / local_path(given) / 'liftgate' if given else folder.spark_warehouse}"
        self._spark: SparkSession | None = None
        self._failure: LiftgateError | None = None

    @cached_property
    def storage(self) -> Storage:
        return Storage(self.project)

    @cached_property
    def catalog(self) -> Catalog:
        """Dagster goes on to the other assets after one fails, and each must give the same cause."""
        if not self._failure:
            try:
                return self._start()
            except LiftgateError as failure:
                self._failure = failure
        raise self._failure

    def _start(self) -> Catalog:
        self._spark = spark = session.start_session(self.project, self.root)
        with (
            session.explained(f"Spark's warehouse {self.root} cannot be opened"),
            self.database.connect() as connection,
        ):
            self._claim()
            session.require_executors(spark, self.project.settings.spark, f"{self.root}/{OWNER}")
            catalog = Catalog(spark, self.storage, self.root)
            catalog.open(connection)
        return catalog

    def _claim(self) -> None:
        """Two projects in one warehouse would delete each other's rows."""
        marker, owner = f"{self.root}/{OWNER}", str(self.project.folder.root)
        if self.project.settings.spark.warehouse and (names := self.storage.names(self.root)):
            found = self.storage.read_text(marker) if OWNER in names else None
            if found != owner:
                fault = f"is used by the project in {found}" if found else "has files that Liftgate did not write"
                raise LiftgateError(
                    f"liftgate.yaml, key spark.warehouse: {self.root} {fault}. "
                    "Name another place, or delete that folder if nothing needs it."
                )
        else:
            self.storage.write(marker, owner.encode())

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Starts Spark first, because what its warehouse holds decides what the working database may claim."""
        with session.explained():
            self.catalog  # noqa: B018
            with self.database.connect() as connection:
                yield connection

    def close(self) -> None:
        if self._spark:
            with suppress(Py4JError, OSError):
                self._spark.stop()
        super().close()

    def discard(self) -> None:
        if self.project.settings.spark.warehouse:
            with session.explained(f"Spark's warehouse {self.root} cannot be deleted"):
                self._claim()
                self.storage.delete(self.root)
        super().discard()

    def find_files(self, log: str, *, copies: bool = True) -> list[LogFile]:
        found: dict[str, LogFile] = {}
        for pattern in self.project.settings.spark_paths(log):
            with session.explained(f"liftgate.yaml, key logs.{log}.path: {pattern} cannot be listed"):
                found |= {file.label: file for file in self.storage.log_files(pattern)}
        return [*super().find_files(log, copies=copies), *(found[label] for label in sorted(found))]

    def empty_paths(self, log: str) -> list[str]:
        remote = self.project.settings.spark_paths(log)
        return [*super().empty_paths(log), *(path for path in remote if not any(self.storage.log_files(path)))]

    def copies_of_remote_files(self, log: str) -> Iterator[LogFile]:
        for file in self.find_files(log):
            if not file.is_on_disk:
                with tempfile.TemporaryDirectory() as scratch:
                    with session.explained(f"{file.label}: cannot be read"):
                        self.storage.download(file.label, copy := Path(scratch, file.path.name))
                    yield replace(file, path=copy)

    def each(self, ask: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
        """Planning a query takes one core, and most of a small query's time."""
        with ThreadPoolExecutor(QUERIES_AT_ONCE) as pool:
            return list(pool.map(ask, items))

    def checksum(self, file: LogFile) -> str:
        """Its size and time stand in, so that the driver reads no file."""
        return file.stamp

    def add_files(self, connection: Connection, reading: Reading, files: Files) -> dict[int, list[str]]:
        log, spark = reading.log, self.catalog.spark
        memory = self.project.settings.memory_limit or TASK_MEMORY
        names = store_files(spark, reading, files, raw_schema(connection, log), memory, f"{self.root}/raw/{log}")
        self.catalog.declare_log(connection, log)
        self.catalog.record_sizes(connection, f"raw/{log}")
        connection.register("counted", self.table(FILE_SLOTS.format(log=log, first_id=min(files))))
        connection.execute("insert into raw.file_slots from counted")
        return names

    def remove_files(self, connection: Connection, log: str, file_ids: list[int]) -> None:
        # A partition cannot be put back if this transaction fails, so it stays until the next build has finished.
        connection.execute(f"insert into state.spark_removed select '{log}', unnest({file_ids})")
        self.catalog.declare_log(connection, log)

    def start_build(self, connection: Connection) -> None:
        self.catalog.declare_inputs(connection)

    def finish_build(self, connection: Connection) -> None:
        connection.execute("delete from state.spark_removed")
        self.catalog.drop_unlisted_files(connection)
        self.catalog.record_models(connection)
        self.catalog.record_sizes(connection)

    def dbt_variables(self) -> dict[str, Any]:
        """dbt-spark joins the session that this process has."""
        return {}

    def build_failure(self, message: str) -> Exception:
        return session.failure(message)

    def rows(self, query: str) -> list[dict[str, Any]]:
        with session.explained():
            return [row.asDict() for row in self.catalog.spark.sql(query).collect()]

    def table(self, query: str) -> pa.Table:
        with session.explained():
            return self.catalog.spark.sql(query).toArrow()

    @contextmanager
    def scratch(self, name: str, query: str) -> Iterator[str]:
        with session.explained():
            self.catalog.spark.sql(f"cache table scratch_{name} as {query}")
            try:
                yield f"scratch_{name}"
            finally:
                self.catalog.spark.catalog.dropTempView(f"scratch_{name}")

    def require_views(self, connection: Connection) -> None:
        self.catalog.declare_views(connection)

    def map_rows(self, query: str, convert: Callable[[pa.RecordBatch], pa.RecordBatch], schema: pa.Schema) -> pa.Table:
        with session.explained():
            rows = self.catalog.spark.sql(query)
            return rows.mapInArrow(lambda batches: map(convert, batches), from_arrow_schema(schema)).toArrow()

    def model_tables(self) -> list[str]:
        with self.connect() as connection:
            return [name for (name,) in connection.execute("select name from state.spark_tables").fetchall()]

    @contextmanager
    def publishing_user_sums(
        self, connection: Connection, columns: dict[str, str], queries: Sequence[str]
    ) -> Iterator[None]:
        spark, draft = self.catalog.spark, f"{self.root}/draft"
        types = {self.identifier(name): type_.replace("varchar", "string") for name, type_ in columns.items()}
        rows = spark.sql(f"select {', '.join(f'null::{type_} as {name}' for name, type_ in types.items())} where false")
        for query in queries:
            rows = rows.unionByName(spark.sql(query), allowMissingColumns=True)
        typed = rows.selectExpr(*(f"{name}::{type_} as {name}" for name, type_ in types.items()))
        typed.write.parquet(draft, "overwrite")
        yield
        self.storage.replace(draft, f"{self.root}/user_sums")

    def literal(self, text: str) -> str:
        return literal(text)

    def identifier(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def commonest(self, column: str, rows: str, count: int) -> str:
        return f"select {column} from {rows} group by all order by count(*) desc limit {count}"
