"""Adding rows to the logs that users also write."""

import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.errors import LiftgateError
from liftgate.logs.files import parquet_files, replace_durably
from liftgate.logs.values import encodable

Row = Mapping[str, Any]

TYPES = {"time": pa.timestamp("us", "UTC"), "number": pa.float64(), "count": pa.int64()}
# A trial or a turn comes last, so that none is ever seen without its calls.
ORDER = ("model_calls", "tool_calls", "scores", "transcripts", "outcomes", "assignments", "trials", "exposures")


def to_table(log: str, rows: Sequence[Row], *, any_count: bool = False) -> pa.Table:
    """Known columns take their log's types, and further ones are text.

    With `any_count`, a count need not be whole, as in a user's file.
    """
    columns = {}
    for name in dict.fromkeys([*LOG_COLUMNS[log], *(name for row in rows for name in row)]):
        values, kind = [row.get(name) for row in rows], LOG_COLUMNS[log].get(name, "text")
        if any_count and kind == "count" and any(count and (count % 1 or abs(count) >= 2**53) for count in values):
            kind = "number"
        columns[name] = pa.array(values, TYPES[kind]) if kind in TYPES else pa.array(map(_text, values), pa.string())
    return pa.table(columns)


def _text(value: object) -> str | None:
    return None if value is None else encodable(value)


def _new_name() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:12]}.parquet"


def write_rows(folder: Path, table: pa.Table) -> None:
    """One new file, whole or not at all, whoever else is writing."""
    folder.mkdir(parents=True, exist_ok=True)
    _write(folder / _new_name(), table)


def _write(path: Path, table: pa.Table) -> None:
    pq.write_table(table, draft := path.with_name(f"_{path.name}"), compression="zstd")
    replace_durably(draft, path)


def as_file(table: pa.Table) -> tuple[str, bytes]:
    """A new name, and the content."""
    pq.write_table(table, sink := pa.BufferOutputStream(), compression="zstd")
    return _new_name(), sink.getvalue().to_pybytes()


def remove_rows(folder: Path, columns: Sequence[str], keys: Collection[tuple[str, ...]]) -> None:
    """Those that have one of these keys in these columns."""
    for path in parquet_files(folder) if keys else ():
        with pq.ParquetFile(path) as file:
            table = file.read()
        kept = [key not in keys for key in zip(*(table[name].to_pylist() for name in columns), strict=True)]
        if not all(kept):
            _write(path, table.filter(pa.array(kept)))


def read_rows(
    folder: Path, columns: Iterable[str] | None = None, among: Collection[str] | None = None
) -> list[dict[str, Any]]:
    """With `among`, only those of these invocation ids."""
    rows = []
    for path in parquet_files(folder):
        try:
            with pq.ParquetFile(path) as file:
                table = file.read(columns and list(dict.fromkeys(columns)))
            if among is not None:
                table = table.filter(pc.is_in(table["invocation_id"], pa.array(among, pa.string())))
            rows += table.to_pylist()
        except (pa.ArrowException, OSError) as error:
            raise LiftgateError(f"{path}: cannot be read ({error}). Restore it from a backup, or remove it.") from None
    return rows
