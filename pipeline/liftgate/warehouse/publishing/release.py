"""Marking a published file with the release that wrote it. No other release reads it."""

import hashlib
from functools import cache

import duckdb

from liftgate.sql import literal
from liftgate.warehouse.working import PACKAGE, Connection, models_digest, scalar


@cache
def release_digest() -> str:
    """Changes with any edit to Liftgate. It leaves DuckDB's version out, because a gate may run on another machine."""
    modules = b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))
    return hashlib.sha256(modules + models_digest().encode()).hexdigest()[:16]


def mark_release(connection: Connection, database: str) -> None:
    # A macro, so that an analyst's list of tables has only results.
    connection.execute(f"create macro {database}.published_by() as {literal(release_digest())}")


def is_of_this_release(connection: Connection, database: str) -> bool:
    try:
        return bool(scalar(connection, f"select {database}.main.published_by()") == release_digest())
    except duckdb.CatalogException:
        return False
