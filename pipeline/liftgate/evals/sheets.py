"""The CSV files that people label. Each is on record, so that `forget` and `expire` reach the text in it."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from liftgate.design.digests import digest
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.ingest.cases import read_table
from liftgate.logs.files import replace_durably
from liftgate.logs.records import Record, append_records, read_records
from liftgate.logs.spreadsheets import as_cell
from liftgate.warehouse.privacy.edits import Erasure

TEXTS = ("input", "output", "rationale")
Cells = Mapping[str, str | None]


@dataclass(frozen=True)
class ExportedRow(Record):
    """A row of a live test's sheet."""

    log = "exported_rows"
    path: str
    """From the project's folder, if it lies inside."""
    item: str
    said_at: datetime


class SheetRow(NamedTuple):
    number: int
    item: str
    score: float | None
    rationale: str | None


def item_of(invocation_id: str, letter: str = "t") -> str:
    """An invocation's id may name its arm. The letter keeps a spreadsheet from reading a number."""
    return f"{letter}{digest('label', invocation_id)}"


def require_new(path: Path) -> None:
    if path.exists():
        raise LiftgateError(f"{path}: exists, and may have labels in it. Name a new file.")


def write_sheet(path: Path, columns: Sequence[str], rows: Iterable[Cells]) -> None:
    try:
        # The mark makes spreadsheets read it as UTF-8.
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(columns)
            writer.writerows([as_cell(row.get(name)) for name in columns] for row in rows)
    except OSError as error:
        raise LiftgateError(f"{path}: cannot be written ({error.strerror}). Check its folder.") from None


def read_scores(path: Path, most: float) -> Iterator[SheetRow]:
    """Each row that has an item or a score."""
    for number, given in enumerate(read_table(path, str(path), ("item", "score")), 1):
        row = {name.strip().lower(): value for name, value in given.items()}
        if "score" not in row:
            raise LiftgateError(f"{path}, row {number}: needs `score` and `item`.")
        text = (row["score"] or "").replace(",", ".")
        if text and (not text.replace(".", "", 1).isdecimal() or float(text) > most):
            raise LiftgateError(f"{path}, row {number}: has the score {row['score']}. Write one from 0 to {most:g}.")
        if text or row.get("item"):
            yield SheetRow(number, row.get("item") or "", float(text) if text else None, row.get("rationale"))


def record_export(folder: Folder, experiment: str, path: Path, said_at: Mapping[str, datetime]) -> None:
    """`said_at` has the time of each item's transcript."""
    place = path.resolve()
    label = str(place.relative_to(folder.root) if place.is_relative_to(folder.root) else place)
    append_records(folder, [ExportedRow(datetime.now(UTC), experiment, label, *pair) for pair in said_at.items()])


@dataclass(frozen=True)
class SheetEdit:
    path: Path
    columns: list[str]
    kept: list[Cells]
    changed_rows: int

    def save(self) -> None:
        draft = self.path.with_name(f"_{self.path.name}")
        write_sheet(draft, self.columns, self.kept)
        draft.chmod(self.path.stat().st_mode)
        replace_durably(draft, self.path)


def sheet_edits(folder: Folder, erasure: Erasure) -> tuple[dict[str, SheetEdit], list[str]]:
    """By label, for the sheets that are still where they were written. Also returns warnings."""
    exported: dict[str, dict[str, datetime]] = {}
    for record in read_records(folder, ExportedRow):
        exported.setdefault(record.path, {})[record.item] = record.said_at
    gone, edits, warnings = set(map(item_of, erasure.turns)), {}, []
    for label, said_at in exported.items():
        if not (path := folder.root / label).is_file():
            continue
        try:
            rows = list(read_table(path, label, ("item", "score")))
        except LiftgateError as problem:
            warnings.append(f"A label sheet was left as it is, so erase its text yourself. {problem}")
            continue
        after = [_erased(row, erasure, gone, said_at) for row in rows]
        if changed := sum(old != new for old, new in zip(rows, after, strict=True)):
            edits[label] = SheetEdit(path, list(rows[0]), [row for row in after if row is not None], changed)
    return edits, warnings


def _erased(row: Cells, erasure: Erasure, gone: set[str], said_at: Mapping[str, datetime]) -> Cells | None:
    item = next((value for name, value in row.items() if name.strip().lower() == "item"), None) or ""
    if item not in said_at:
        return row
    if item.partition("-")[0] in gone:
        return None
    is_old = erasure.text_before is not None and said_at[item].date() < erasure.text_before
    blot = erasure.blot or str
    texts = {name: cell for name, cell in row.items() if cell and name.strip().lower() in TEXTS}
    return {**row, **{name: None if is_old else blot(cell) for name, cell in texts.items()}}
