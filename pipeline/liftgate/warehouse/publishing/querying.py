"""Running a user's own query on the published tables."""

import glob
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.sql import literal
from liftgate.warehouse.publishing.analyst_tables import TABLES
from liftgate.warehouse.publishing.reader import open_published
from liftgate.warehouse.working import Connection

USER_SUMS_IN_SPARK = (
    "Under `engine: spark`, user_sums stays in Spark's warehouse, as Parquet: in .liftgate/spark/user_sums, "
    "or in liftgate/user_sums below the spark.warehouse of liftgate.yaml."
)
HINT = f'The file is read-only here; "show tables" lists its tables. You can also query {", ".join(TABLES)}.'


@contextmanager
def query_published(folder: Folder, query: str, extract: Callable[[str], Path]) -> Iterator[Connection]:
    """Yield a connection that has run the query. `extract` gives the file of each extract that the query reads."""
    files: dict[str, Path] = {}
    while True:
        with open_published(folder) as connection:
            try:
                if not connection.extract_statements(query):
                    raise LiftgateError('The query is empty. Try "from latest_decisions".')
                for table, path in files.items():
                    rows = f"read_parquet({literal(glob.escape(str(path)))}, hive_partitioning = false)"
                    connection.execute(f"create temp view {table} as from {rows}")
                yield connection.execute(query)
                return
            except duckdb.Error as error:
                found = re.match(r'Catalog Error: Table with name "?(\w+)"? does not exist', str(error))
                missing = found[1].lower() if found else ""
                if missing == "user_sums":
                    raise LiftgateError(USER_SUMS_IN_SPARK) from None
                if missing not in TABLES or missing in files:
                    raise LiftgateError(f"{error}\n{HINT}") from None
        # This may wait for a run that publishes, so the published file is opened again afterwards.
        files = {table: extract(table) for table in (missing, *files)}
