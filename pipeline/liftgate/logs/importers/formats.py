"""Finding a format's importer, and naming the file that it could not read."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

import ijson
import pyarrow as pa

from liftgate.design.import_formats import IMPORT_FORMATS
from liftgate.errors import LiftgateError

MISREADINGS = (
    *(LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError, EOFError),
    *(pa.ArrowException, ijson.JSONError, zlib.error),
)


def importer(format_: str) -> ModuleType:
    return import_module(f"{__package__}.{IMPORT_FORMATS[format_].module}")


@contextmanager
def blaming(place: str, format_: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LiftgateError(f"{place}: cannot be read ({error.strerror or error}). Check the path.") from None
    except MISREADINGS as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise LiftgateError(f"{place}: is not a whole {format_} file ({cause}). Check the format's name.") from None
