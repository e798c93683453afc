"""Archived results: a folder for each experiment, with a Parquet file for each of its tables."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.logs.files import replace_durably


def archive_path(folder: Folder, name: str) -> Path:
    return folder.logs / "archive" / name


def is_archived(folder: Folder, name: str) -> bool:
    return archive_path(folder, name).is_dir()


def write_tables(target: Path, tables: Mapping[str, pa.Table]) -> None:
    """The folder appears whole or not at all."""
    draft = target.with_name(f".{target.name}")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    for name, rows in tables.items():
        pq.write_table(rows, draft / "draft")
        replace_durably(draft / "draft", draft / f"{name}.parquet")
    draft.rename(target)


def remove_tables(target: Path) -> None:
    """Renamed first, so that a kill cannot leave some of the tables."""
    if target.exists():
        shutil.rmtree(leftover := target.with_name(f".{target.name}"), ignore_errors=True)
        shutil.rmtree(target.rename(leftover))


def read_parquet(path: Path) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            return file.read()
    except (pa.ArrowException, OSError) as error:
        raise LiftgateError(
            f"{path}: cannot be read ({error}). Restore it from a backup, or run "
            f"`liftgate archive {path.parent.name} --undo`."
        ) from None
