"""Spark's warehouse: folders of Parquet, of which the working database records what they should hold.

No metastore is needed. Each session declares the tables anew, and whatever is not as recorded is built again.
"""

import re
from graphlib import TopologicalSorter

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.sql import model_literal
from liftgate.warehouse import steps
from liftgate.warehouse.engines.spark.storage import Storage
from liftgate.warehouse.working import Connection, fetch_arrow, scalar, transaction

MODELS = "models"


def literal(text: str) -> str:
    """In hex, because Spark reads backslashes and ${names} inside quotes."""
    return f"cast(x'{text.encode().hex()}' as string)"


def raw_schema(connection: Connection, log: str) -> pa.Schema:
    """A user's key is the id itself: numbering users would take one more pass over every row."""
    schema = fetch_arrow(connection, f"from raw.{log} limit 0").schema
    return pa.schema([(field.name, pa.string() if field.name == "user_key" else field.type) for field in schema])


class Catalog:
    def __init__(self, spark: SparkSession, storage: Storage, root: str) -> None:
        self.spark, self.storage, self.root = spark, storage, root

    def open(self, connection: Connection) -> None:
        self._discard_unrecorded(connection)
        for schema in ("raw", "plan"):
            self.spark.sql(f"create database {schema} location {self._location(schema)}")
        for log in LOG_COLUMNS:
            self._declare(f"raw.stored_{log}", f"raw/{log}", raw_schema(connection, log), "partitioned by (file_id)")
            self.declare_log(connection, log)
        self.spark.sql("create view raw.users as select distinct user_key, user_key as user_id from raw.exposures")
        self._declare_models(connection)
        self.spark.sql("use main")

    def _location(self, folder: str) -> str:
        return model_literal(f"{self.root}/{folder}", "spark")

    def _discard_unrecorded(self, connection: Connection) -> None:
        """What a failed run wrote, and all of a folder that has lost files."""
        self.drop_unlisted_files(connection)
        sizes = dict(connection.execute("from state.spark_sizes").fetchall())

        def is_intact(folder: str) -> bool:
            return bool(self.storage.size(f"{self.root}/{folder}") == sizes.get(folder, ""))

        lost_logs = [log for log in LOG_COLUMNS if not is_intact(f"raw/{log}")]
        # Partitions are not replaced in one step, so the models of an unfinished build cannot be trusted.
        if not (lost_logs or scalar(connection, "select is_building from state.progress") or not is_intact(MODELS)):
            return
        with transaction(connection):
            for log in lost_logs:
                connection.execute(f"delete from state.files where log = '{log}'")
                connection.execute(f"delete from raw.file_slots where log = '{log}'")
            connection.execute("""
                delete from state.spark_tables; delete from state.spark_removed; delete from state.removed_slots;
                update state.progress set last_file_id = 0, is_building = false;
            """)
            steps.mark_stale(connection, steps.PART, steps.MODELS)
            self.storage.delete(f"{self.root}/{MODELS}")
            self.drop_unlisted_files(connection)
            self.record_sizes(connection)

    def drop_unlisted_files(self, connection: Connection) -> None:
        listed = "select log, file_id from state.files union all from state.spark_removed"
        kept = {f"{log}/file_id={file_id}" for log, file_id in connection.execute(listed).fetchall()}
        for log in LOG_COLUMNS:
            for name in self.storage.names(f"{self.root}/raw/{log}"):
                if f"{log}/{name}" not in kept:
                    self.storage.delete(f"{self.root}/raw/{log}/{name}")

    def record_sizes(self, connection: Connection, *folders: str) -> None:
        for folder in folders or (MODELS, *(f"raw/{log}" for log in LOG_COLUMNS)):
            size = self.storage.size(f"{self.root}/{folder}")
            connection.execute("insert or replace into state.spark_sizes values (?, ?)", [folder, size])

    def _declare(self, name: str, folder: str, schema: pa.Schema, partitioning: str = "") -> None:
        self.storage.make_folder(f"{self.root}/{folder}")
        self.spark.sql(f"drop table if exists {name}")
        columns = from_arrow_schema(schema).toDDL()
        self.spark.sql(
            f"create table {name} ({columns}) using parquet {partitioning} location {self._location(folder)}"
        )

    def declare_log(self, connection: Connection, log: str) -> None:
        self.spark.sql(f"repair table raw.stored_{log} sync partitions")
        rows = f"select * from raw.stored_{log} where not {self._is_removed(connection, log)}"
        self.spark.sql(f"create or replace view raw.{log} as {rows}")

    def _is_removed(self, connection: Connection, log: str) -> str:
        """A removed file's partition stays until the models have absorbed its going."""
        ids = connection.execute(f"select file_id from state.spark_removed where log = '{log}'").fetchall()
        return f"(file_id in ({', '.join(str(file_id) for (file_id,) in ids)}))" if ids else "false"

    def declare_inputs(self, connection: Connection) -> None:
        """The plan, and the counts of the files' rows."""
        tables = connection.execute("select 'plan.' || table_name from duckdb_tables() where schema_name = 'plan'")
        for name in ("raw.file_slots", *(name for (name,) in tables.fetchall())):
            self.copy_table(connection, name)

    def copy_table(self, connection: Connection, name: str) -> None:
        rows, folder = fetch_arrow(connection, f"from {name}"), f"plan/{name.partition('.')[2]}"
        self.storage.write_table(f"{self.root}/{folder}", rows)
        self._declare(name, folder, rows.schema)

    def _declare_models(self, connection: Connection) -> None:
        # Spark deletes the files only of tables that it manages, and makes those only in an empty folder.
        self.spark.sql(f"create database main location {self._location('empty')}")
        for name, definition, is_partitioned in connection.execute("from state.spark_tables").fetchall():
            self.spark.sql(definition)
            self.spark.sql(f"alter table main.{name} set location {self._location(f'{MODELS}/{name}')}")
            if is_partitioned:
                self.spark.sql(f"alter table main.{name} recover partitions")
        self.storage.delete(f"{self.root}/empty")
        self.spark.sql(f"alter database main set location {self._location(MODELS)}")

    def record_models(self, connection: Connection) -> None:
        connection.execute("delete from state.spark_tables")
        for name in self.storage.names(f"{self.root}/{MODELS}"):
            definition = self.spark.sql(f"show create table main.{name}").collect()[0][0]
            row = [name, definition, "PARTITIONED BY" in definition]
            connection.execute("insert into state.spark_tables values (?, ?, ?)", row)
        views = {
            row.viewName: self.spark.sql(f"show create table main.{row.viewName}").collect()[0][0]
            for row in self.spark.sql("show views in main").collect()
            if not row.isTemporary
        }
        connection.execute("delete from state.spark_views")
        for name, definition in views.items():
            connection.execute("insert into state.spark_views values (?, ?)", [name, definition])

    def declare_views(self, connection: Connection) -> None:
        """Declare those that the last build made. A session that has built has them already."""
        views = dict(connection.execute("from state.spark_views").fetchall())
        if not (absent := views.keys() - {row.viewName for row in self.spark.sql("show views in main").collect()}):
            return
        self.declare_inputs(connection)
        reads = {name: absent.intersection(re.findall(r"\bmain\.(\w+)", views[name])) - {name} for name in absent}
        for name in TopologicalSorter(reads).static_order():
            self.spark.sql(views[name])
