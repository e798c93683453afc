"""Marking a published file with the release that wrote it. No other release reads it."""

import duckdb

from liftgate.sql import literal
from liftgate.warehouse.working import Connection, code_digest, scalar


def mark_release(connection: Connection, database: str) -> None:
    # A macro, so that an analyst's list of tables has only results.
    connection.execute(f"create macro {database}.published_by() as {literal(code_digest())}")


def is_of_this_release(connection: Connection, database: str) -> bool:
    try:
        return bool(scalar(connection, f"select {database}.main.published_by()") == code_digest())
    except duckdb.CatalogException:
        return False
