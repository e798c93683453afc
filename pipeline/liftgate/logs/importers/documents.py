"""Reading an export a piece at a time, so that a large one need not fit in memory."""

import codecs
import csv
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import ijson
import pyarrow as pa
import pyarrow.parquet as pq

from liftgate.logs.importers.runs import Importing

COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5": "zstd"}
LARGEST_DOCUMENT = 32 * 2**20
HALF_LINES = "lines that are not whole JSON"


def opened(path: Path) -> "io.BufferedReader":
    """Uncompressed, and past any byte order mark."""
    with path.open("rb") as file:
        compression = COMPRESSIONS.get(file.read(2))
    stream = io.BufferedReader(pa.input_stream(str(path), compression=compression))
    if stream.peek(3).startswith(codecs.BOM_UTF8):
        stream.read(3)
    return stream


def json_documents(path: Path, importing: Importing, lists: Sequence[str] = ()) -> Iterator[Any]:
    """One document, one a line, or a list of them. A large document comes as one for each item of its `lists`."""
    with opened(path) as stream:
        start = stream.read(LARGEST_DOCUMENT)
    first, _, rest = start.strip().partition(b"\n")
    if not first:
        return
    if _is_json(first):
        yield from json_lines(path, importing)
        return
    is_large = len(start) == LARGEST_DOCUMENT
    try:
        if first.startswith(b"["):
            yield from _items(path, "item")
        elif is_large and lists:
            yield from ({name: [item]} for name in lists for item in _items(path, f"{name}.item"))
        else:
            yield from _items(path, "")
    except ijson.JSONError:
        if rest or is_large or not first.startswith(b"{"):
            raise
        importing.passed_over[HALF_LINES] += 1


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def json_lines(path: Path, importing: Importing) -> Iterator[Any]:
    with opened(path) as stream:
        for line in filter(bytes.strip, stream):
            try:
                document = json.loads(line)
            except (ValueError, RecursionError):
                # Its writer is still at work, or was killed.
                importing.passed_over[HALF_LINES] += 1
            else:
                yield from document if isinstance(document, list) else [document]


def _items(path: Path, prefix: str) -> Iterator[Any]:
    with opened(path) as stream:
        yield from ijson.items(stream, prefix, multiple_values=True, use_float=True)


def table_rows(path: Path, importing: Importing) -> Iterator[dict[str, Any]]:
    """Of Parquet, CSV or JSON."""
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    if ending == ".parquet":
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(1000):
                yield from batch.to_pylist(maps_as_pydicts="lossy")
    elif ending == ".csv":
        csv.field_size_limit(LARGEST_DOCUMENT)
        with io.TextIOWrapper(opened(path), "utf-8", newline="") as text:
            yield from csv.DictReader(text)
    else:
        yield from json_documents(path, importing)


def as_object(value: Any) -> dict[str, Any]:
    """A JSON column is exported as an object, or as its text."""
    value = json.loads(value) if isinstance(value, str) and value.startswith("{") else value
    return value if isinstance(value, dict) else {}
