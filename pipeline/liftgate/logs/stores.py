"""Objects in S3, Google Cloud Storage and Azure Blob Storage, with each cloud's usual credentials."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pyarrow import fs

from liftgate.errors import LiftgateError

PART_BYTES = 8 * 2**20
DRAFT_PREFIX = "_liftgate-draft-"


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
    options = "?retry_limit_seconds=30" if scheme == "gs" else ""
    return fs.FileSystem.from_uri(f"{scheme}://{bucket}{options}")[0]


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
    files = (info for info in found if info.is_file and not info.base_name.startswith(DRAFT_PREFIX))
    return sorted(Object(f"{scheme}://{info.path}", info.size, info.mtime_ns) for info in files)


def size_of(url: str) -> int | None:
    with _at(url, "read") as (system, path):
        info = system.get_file_info(path)
    return int(info.size) if info.is_file else None


def read_object(url: str) -> bytes:
    with _at(url, "read") as (system, path):
        return _read(system, path)


def _read(system: fs.FileSystem, path: str) -> bytes:
    with system.open_input_stream(path, compression=None) as stream:
        return bytes(stream.read())


def download(url: str, target: Path) -> None:
    with (
        target.open("wb") as copy,
        _at(url, "read") as (system, path),
        system.open_input_stream(path, compression=None) as stream,
    ):
        shutil.copyfileobj(stream, copy, PART_BYTES)


def write_object(url: str, content: bytes) -> None:
    """Write an object whole, or leave it as it was."""
    with _at(url, "written") as (system, path):
        # These two show an object only once it is complete, and a service's key may be allowed only to add objects.
        if system.type_name in ("s3", "gcs") and not _is_there(system, path):
            _write(system, path, content)
        else:
            _write_beside(system, path, content)


def _is_there(system: fs.FileSystem, path: str) -> bool:
    with suppress(OSError):
        return bool(system.get_file_info(path).is_file)
    return False


def _write(system: fs.FileSystem, path: str, content: bytes) -> None:
    with system.open_output_stream(path, compression=None) as stream:
        stream.write(content)


def _write_beside(system: fs.FileSystem, path: str, content: bytes) -> None:
    """Azure empties a blob when it is opened. The draft is copied, because most Azure accounts cannot rename."""
    folder, _, name = path.rpartition("/")
    draft, is_needed = f"{folder}/{DRAFT_PREFIX}{uuid.uuid4().hex[:8]}-{name}", False
    try:
        _write(system, draft, content)
        if _read(system, draft) != content:
            raise OSError("the store did not keep what was sent")
        # While the store copies, and if it fails halfway, the draft is the only whole version.
        before, is_needed = system.get_file_info(path), True
        try:
            system.copy_file(draft, path)
            if system.get_file_info(path).size != len(content):
                raise OSError("the store's copy is not whole")
        except OSError as error:
            with suppress(OSError):
                is_needed = system.get_file_info(path).size != before.size
            raise OSError(f"its new content is in {draft}: {error}") if is_needed else error from None
        is_needed = False
    finally:
        if not is_needed:
            with suppress(OSError):
                system.delete_file(draft)
