"""The hash by which a forgotten id is recognised without being kept. A test holds the two forms together."""

import hashlib

from liftgate.sql import literal


def salted_hash(salt: str, value: str) -> str:
    return hashlib.sha256(f"{salt}{value}".encode(errors="replace")).hexdigest()


def salted_hash_sql(salt: str, value_sql: str) -> str:
    """The same hash as a DuckDB expression."""
    return f"sha256({literal(salt)} || {value_sql})"
