"""A log's files as batches that have every column which the settings and the designs name."""

from collections.abc import Iterable, Iterator

from duckdb import DuckDBPyConnection as Connection

from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.settings import LogSettings
from liftgate.ingest.computed import with_computed
from liftgate.ingest.nested import with_nested
from liftgate.ingest.readers import Batch, Files, blaming, read_batches


def log_batches(
    connection: Connection, log: str, files: Files, settings: LogSettings, further: Iterable[str] = ()
) -> Iterator[Batch]:
    """A batch can be read until the next is asked for."""
    read = (column for expression in settings.expressions.values() for column in expression.columns)
    wanted = [*further, *settings.columns.values(), *read]
    for batch in read_batches(connection, log, files, settings, [*LOG_COLUMNS[log], *wanted]):
        with blaming(batch.files):
            batch = with_nested(connection, batch, wanted)
        yield with_computed(batch, log, settings)
