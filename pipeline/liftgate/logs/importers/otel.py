"""OpenTelemetry traces, in the files that a collector writes and in Jaeger's JSON."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from google.protobuf.message import DecodeError

from liftgate.logs.importers.documents import COMPRESSIONS, json_documents, opened
from liftgate.logs.importers.forgotten_spans import without_forgotten
from liftgate.logs.importers.otlp import from_protobuf, spans_of
from liftgate.logs.importers.runs import Importing
from liftgate.logs.importers.spans import Span
from liftgate.logs.importers.turns import gather

__all__ = ["gather", "read", "without_forgotten"]

OTHER_SIGNALS = {"resourceMetrics", "resourceLogs", "resourceProfiles"}
# A length of under 128 MB starts with a byte that starts neither JSON nor protobuf.
LENGTH_STARTS, PROTOBUF_START = range(8), ord("\n")


def read(path: Path, importing: Importing) -> Iterator[Span]:
    for document in _documents(path, importing):
        if document.keys() & OTHER_SIGNALS and "resourceSpans" not in document:
            importing.passed_over["messages with metrics or logs"] += 1
        elif document:
            yield from spans_of(document, importing)


def _documents(path: Path, importing: Importing) -> Iterator[Any]:
    with opened(path) as stream:
        first = next(iter(stream.peek(1)), None)
        if first in LENGTH_STARTS:
            while length := stream.read(4):
                message = stream.read(size := int.from_bytes(length))
                if len(length) + len(message) < 4 + size:
                    importing.passed_over["messages that are not whole"] += 1
                else:
                    yield _document(message, importing)
            return
        if first == PROTOBUF_START:
            # JSON may start with a blank line too.
            with suppress(DecodeError):
                yield from_protobuf(stream.read())
                return
    yield from json_documents(path, importing, ("resourceSpans", "batches", "data"))


def _document(message: bytes, importing: Importing) -> Any:
    """The file exporter puts the length before each message that is protobuf or is compressed."""
    message = pa.input_stream(pa.py_buffer(message), compression=COMPRESSIONS.get(message[:2])).read()
    try:
        return json.loads(message) if message.startswith(b"{") else from_protobuf(message)
    except DecodeError:
        importing.passed_over["messages that are not traces"] += 1
        return {}
