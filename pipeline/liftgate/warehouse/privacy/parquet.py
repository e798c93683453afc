"""Writing a Parquet file again, with the types, metadata and compression that it had."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from liftgate.warehouse.privacy.lines import Change


def write_changed(source: Path, draft: Path, kept: pa.Array, changed: Mapping[int, tuple[list[int], Change]]) -> None:
    """`changed` has the rows to change by the place of their column."""
    metadata = pq.read_metadata(source)
    has_int96 = any(column.physical_type == "INT96" for column in metadata.schema)
    table = _read(source, has_int96)
    for at, (rows, change) in changed.items():
        column, field = table.column(at), table.field(at)
        new = pa.array([_changed(value, change) for value in _plain(column).take(rows).to_pylist()], _type(field.type))
        places = dict(zip(rows, range(len(column), len(column) + len(rows)), strict=True))
        both = pa.chunked_array([*_plain(column).chunks, new])
        column = both.take([places.get(row, row) for row in range(len(column))])
        table = table.set_column(at, field.with_nullable(field.nullable or new.null_count > 0), column.cast(field.type))
    # A dictionary would keep the values of the rows that go.
    columns = [_plain(column).filter(kept).cast(column.type) for column in table.columns]
    codec = metadata.row_group(0).column(0).compression.replace("UNCOMPRESSED", "NONE")
    pq.write_table(
        pa.table(columns, schema=table.schema), draft, compression=codec, use_deprecated_int96_timestamps=has_int96
    )


def _read(source: Path, has_int96: bool) -> pa.Table:
    with pq.ParquetFile(source) as file:
        table = file.read()
    if not has_int96:
        return table
    # Nanoseconds overflow for a time such as 9999-12-31.
    with pq.ParquetFile(source, coerce_int96_timestamp_unit="us") as file:
        coarse = file.read()
    return table if table.cast(coarse.schema, safe=False).equals(coarse) else coarse


def _type(type_: pa.DataType) -> pa.DataType:
    """One that Arrow can filter, and that holds nothing but its rows."""
    if pa.types.is_dictionary(type_):
        return type_.value_type
    if isinstance(type_, pa.BaseExtensionType):
        return type_.storage_type
    return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(type_, type_)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(_type(column.type))


def _changed(value: Any, change: Change) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, bytes):
        new = change(value.decode(errors="surrogateescape"))
        return new and new.encode(errors="surrogateescape")
    # A change that empties any text empties a value of another type whole.
    if change("") is None:
        return None
    if isinstance(value, dict):
        return {key: _changed(item, change) for key, item in value.items()}
    return type(value)(_changed(item, change) for item in value) if isinstance(value, list | tuple) else value
