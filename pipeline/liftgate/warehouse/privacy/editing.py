"""A log file that is replaced only by a draft in which the run's reader finds exactly the changes that were meant."""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from liftgate.design.outside_sources import is_in_store
from liftgate.design.settings import LogSettings
from liftgate.errors import LiftgateError
from liftgate.ingest.batches import log_batches
from liftgate.ingest.readers import Batch, blaming
from liftgate.logs.files import LogFile, replace_durably
from liftgate.logs.stores import DRAFT_PREFIX, StoreError, size_of, write_object
from liftgate.warehouse.privacy.lines import Change, CsvLines, JsonLines, Lines, Stray, read_text, to_bytes
from liftgate.warehouse.privacy.parquet import write_changed
from liftgate.warehouse.privacy.reading import IDS, Fields, cell
from liftgate.warehouse.privacy.writers import require_no_writers
from liftgate.warehouse.working import Connection, fetch_arrow

IS_ARRAY = "is one JSON array, whose rows cannot be changed one by one"
Changed = dict[str, tuple[list[int], Change]]
"""The rows to change in each column, and how."""


@dataclass(frozen=True)
class Dropped:
    rows: list[int] = field(default_factory=list)
    strays: list[Stray] = field(default_factory=list)


def remove_drafts(files: Iterable[LogFile]) -> None:
    """Those that a killed erasure left beside these files."""
    for folder in {file.path.resolve().parent if file.path.is_symlink() else file.path.parent for file in files}:
        for draft in folder.glob(f"{DRAFT_PREFIX}*"):
            draft.unlink()


class EditableFile:
    def __init__(
        self, connection: Connection, log: str, file: LogFile, settings: LogSettings, further: Sequence[str] = ()
    ) -> None:
        self.connection, self.log, self.file, self.settings = connection, log, file, settings
        with blaming({0: file}):
            self.stamp = _stamp(file.path)
            empty = Batch("json", {0: file}, "(select 0 as file_id, '' as malformed, '' as line limit 0)", [], {})
            self.batch = next(log_batches(connection, log, {0: file}, settings, further), empty)
            self.fields = Fields(self.batch, settings)
            shown = [*IDS, "session_id", "malformed", "line"]
            shown += [f"{cell(column)} as cell_{at}" for at, column in enumerate(self.batch.columns)]
            read = fetch_arrow(connection, f"select {', '.join(shown)} from {self.fields.with_ids('session_id')}")
        self.rows = read.filter(pc.is_null(read["malformed"]))
        self.malformed = len(read) - len(self.rows)
        self.cells = {column.name: self.rows[f"cell_{at}"] for at, column in enumerate(self.batch.columns)}

    @cached_property
    def lines(self) -> Lines:
        """Parquet has none."""
        if self.batch.format == "parquet":
            return Lines("")
        with blaming({0: self.file}):
            text = read_text(self.file, self.settings)
        if self.batch.format == "json":
            return JsonLines(text, self.rows["line"].to_pylist())
        read = list(zip(*(column.to_pylist() for column in self.cells.values()), strict=True))
        return CsvLines.giving(text, list(self.cells), [column.name for column in self.fields.columns("ts")], read)

    def refusal(self, cause: str, span: tuple[int, int] | None = None) -> LiftgateError:
        if span and self.lines.is_array:
            cause, span = IS_ARRAY, None
        place = f"{self.file.label}, line {self.lines.number(span)}" if span else self.file.label
        fix = "Fix or remove that line" if span else "Save it again as plain CSV, JSON Lines or Parquet"
        return LiftgateError(f"{place}: {cause}. {fix}, and run this again.")

    def save(self, dropped: Dropped, changed: Changed, *, dry_run: bool = False, upload: bool = True) -> None:
        """Without `upload`, only the copy of an object changes."""
        target = self.file.path.resolve()
        # It ends as the file does, because the ending tells the format.
        draft = target.with_name(DRAFT_PREFIX + self.file.path.name)
        gone = pa.array(dropped.rows, pa.int64())
        kept = pc.invert(pc.is_in(pa.array(range(len(self.rows)), pa.int64()), gone))
        try:
            draft.touch(0o600)
            if self.batch.format == "parquet":
                places = {list(self.cells).index(name): change for name, change in changed.items()}
                write_changed(self.file.path, draft, kept, places)
            else:
                draft.write_bytes(to_bytes(self._edited_text(dropped, changed), self.file, self.settings))
            if not self._reads_as_meant(draft, kept, changed):
                raise self.refusal("cannot be rewritten, because its other rows would then be read differently")
            if not dry_run and self.batch.format != "parquet":
                require_no_writers([self.file])
            if _stamp(target) != self.stamp:
                raise LiftgateError(
                    f"{self.file.label}: is being written to. Stop or rotate its writer, and run this again."
                )
            if not dry_run:
                if upload and is_in_store(self.file.label):
                    self._upload(draft)
                shutil.copymode(target, draft)
                replace_durably(draft, target)
        except StoreError:
            raise
        except OSError as error:
            raise LiftgateError(
                f"{self.file.label}: cannot be rewritten ({error.strerror or error}). "
                "Make its folder writable or free disk space, and run this again."
            ) from None
        except (pa.ArrowException, ValueError, OverflowError, RecursionError) as error:
            raise self.refusal(f"cannot be rewritten ({error})") from None
        finally:
            if draft.exists():
                draft.unlink()

    def _upload(self, draft: Path) -> None:
        url = self.file.label
        if size_of(url) != self.file.path.stat().st_size:
            raise StoreError(f"{url}: has changed since it was read.")
        write_object(url, draft.read_bytes())

    def _edited_text(self, dropped: Dropped, changed: Changed) -> str:
        lines = self.lines
        if lines.is_array:
            raise self.refusal(IS_ARRAY)
        if len(lines.rows) != len(self.rows):
            raise self.refusal("cannot be rewritten, because its rows cannot be matched with its lines")
        by_row: dict[int, dict[str, Change]] = defaultdict(dict)
        for name, (rows, change) in changed.items():
            for row in rows:
                by_row[row][name] = change
        if joined := lines.joined & {*dropped.rows, *by_row}:
            raise self.refusal("has a stray quote that joins several rows into one", lines.rows[min(joined)])
        new = {lines.rows[row]: lines.changed(row, changes) for row, changes in by_row.items()}
        gone = [lines.rows[row] for row in dropped.rows] + [stray.span for stray in dropped.strays]
        return lines.replacing(new | dict.fromkeys(gone, ""))

    def _reads_as_meant(self, draft: Path, kept: pa.Array, changed: Changed) -> bool:
        try:
            new = EditableFile(self.connection, self.log, replace(self.file, path=draft), self.settings)
        except LiftgateError:
            return False
        if len(new.rows) != kept.true_count or new.malformed > self.malformed:
            return False
        if self.batch.format == "parquet" and new.batch.columns != self.batch.columns:
            return False
        for name, old in self.cells.items():
            # A key of JSON goes with the last row that has it.
            found = new.cells.get(name, pa.chunked_array([pa.nulls(len(new.rows), old.type)]))
            if name not in changed:
                if not found.equals(old.filter(kept)):
                    return False
            elif not _is_changed_as_meant(old, found, kept, *changed[name]):
                return False
        return not len(new.rows) or new.cells.keys() <= self.cells.keys()


def _is_changed_as_meant(
    old: pa.ChunkedArray, found: pa.ChunkedArray, kept: pa.Array, rows: list[int], change: Change
) -> bool:
    texts, touched = old.to_pylist(), set(rows)
    return all(
        _is_same(change(texts[row]), text) if row in touched else texts[row] == text
        for row, text in zip(pc.indices_nonzero(kept).to_pylist(), found.to_pylist(), strict=True)
    )


def _is_same(meant: str | None, found: str | None) -> bool:
    """The reader writes a nested value out in its own way."""
    try:
        return meant == found or json.loads(meant or "") == json.loads(found or "")
    except ValueError:
        return False


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
