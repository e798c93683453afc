"""What is done alike for every format, such as naming the file that could not be read."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

import ijson
import pyarrow as pa

from liftgate.design.import_formats import IMPORT_FORMATS
from liftgate.errors import LiftgateError
from liftgate.logs.forgotten import ForgottenIds
from liftgate.logs.importers.runs import Redact

MISREADINGS = (
    *(LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError, EOFError),
    *(pa.ArrowException, ijson.JSONError, zlib.error),
)


def importer(format_: str) -> ModuleType:
    return import_module(f"{__package__}.{IMPORT_FORMATS[format_].module}")


def by_trace(records: Iterable[Any]) -> Iterable[list[Any]]:
    traces = defaultdict(list)
    for record in records:
        traces[record.key].append(record)
    return traces.values()


def without_forgotten(format_: str, records: Iterable[Any], forgotten: ForgottenIds) -> tuple[list[Any], list[str]]:
    """Return what may be stored of some traces' records, and the ids of the turns that went."""
    results = [importer(format_).without_forgotten(trace, forgotten) for trace in by_trace(records)]
    return [record for kept, _ in results for record in kept], [turn for _, gone in results for turn in gone]


def redacted(records: Iterable[Any], redact: Redact) -> Iterator[Any]:
    """A record that names no user is taken to be of the first user in its trace."""
    for trace in by_trace(records):
        user = next(filter(None, (record.ids[1] for record in trace)), None)
        yield from (record.redacted(record.ids[1] or user, redact) for record in trace)


@contextmanager
def blaming(place: str, format_: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LiftgateError(f"{place}: cannot be read ({error.strerror or error}). Check the path.") from None
    except MISREADINGS as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise LiftgateError(f"{place}: is not a whole {format_} file ({cause}). Check the format's name.") from None
