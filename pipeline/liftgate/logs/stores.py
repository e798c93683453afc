"""Objects in S3, Google Cloud Storage and Azure Blob Storage, with each cloud's usual credentials."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pyarrow import fs

from liftgate.errors import LiftgateError

PART_BYTES = 8 * 2**20


class StoreError(LiftgateError, OSError):
    """The store is down, or refuses."""


class Object(NamedTuple):
    url: str
    size: int
    modified_ns: int | None


@cache
def _connected(scheme: str, bucket: str, _process: int) -> fs.FileSystem:
    """A forked child must not use its parent's connections."""
    if scheme == "az":
        if not (account := os.environ.get("AZURE_STORAGE_ACCOUNT_NAME") or os.environ.get("AZURE_STORAGE_ACCOUNT")):
            raise OSError("AZURE_STORAGE_ACCOUNT_NAME is not set")
        key = os.environ.get("AZURE_STORAGE_ACCOUNT_KEY") or os.environ.get("AZURE_STORAGE_KEY")
        return fs.AzureFileSystem(account, account_key=key, sas_token=os.environ.get("AZURE_STORAGE_SAS_TOKEN"))
    # Google's client would try again for fifteen minutes.
    return fs.FileSystem.from_uri(f"{scheme}://{bucket}" + "?retry_limit_seconds=30" * (scheme == "gs"))[0]


@contextmanager
def _at(url: str, done: str) -> Iterator[tuple[fs.FileSystem, str]]:
    scheme, _, path = url.partition("://")
    try:
        yield _connected(scheme, path.partition("/")[0], os.getpid()), path.rstrip("/")
    except (OSError, pa.ArrowException) as error:
        cause = str(error).partition("\n")[0].rstrip(". ")
        raise StoreError(f"{url}: cannot be {done} ({cause}). Check the address and the credentials.") from None


def list_objects(url: str) -> list[Object]:
    """The object with this name, or all below it."""
    with _at(url, "listed") as (system, path):
        found = system.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=True))
        if not found:
            found = [system.get_file_info(path)]
            if system.get_file_info(path.partition("/")[0]).type == fs.FileType.NotFound:
                raise OSError("there is no such bucket")
    scheme = url.partition("://")[0]
    return sorted(Object(f"{scheme}://{one.path}", one.size, one.mtime_ns) for one in found if one.is_file)


def read_object(url: str) -> bytes:
    with _at(url, "read") as (system, path), system.open_input_stream(path, compression=None) as stream:
        return bytes(stream.read())


def download(url: str, target: Path) -> None:
    with (
        target.open("wb") as copy,
        _at(url, "read") as (system, path),
        system.open_input_stream(path, compression=None) as stream,
    ):
        shutil.copyfileobj(stream, copy, PART_BYTES)


def write_object(url: str, content: bytes) -> None:
    """An object appears whole or not at all."""
    with _at(url, "written") as (system, path), system.open_output_stream(path, compression=None) as stream:
        stream.write(content)
