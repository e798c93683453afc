"""A log file of any format as columns of text, to be written back in its own format, whole or not at all."""

import csv
import gzip
import io
import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from liftgate.design.log_columns import column_key
from liftgate.design.settings import LogSettings
from liftgate.errors import LiftgateError
from liftgate.logs.files import LogFile, replace_durably
from liftgate.warehouse.ingest.readers import MAX_LINE_BYTES, blaming, file_format
from liftgate.warehouse.ingest.sources import mapped_keys

UNREADABLE = ""
"""The column that holds a line which is no row."""


class EditableFile:
    def __init__(self, file: LogFile, settings: LogSettings) -> None:
        self.file, self.settings, self.format = file, settings, file_format(file)
        self.stamp = file.path.stat().st_size, file.path.stat().st_mtime_ns
        self.is_gzipped = file.path.name.lower().endswith(".gz")
        with blaming({0: file}):
            if self.format == "parquet":
                self.table = pq.ParquetFile(file.path).read()
                return
            data = gzip.decompress(file.path.read_bytes()) if self.is_gzipped else file.path.read_bytes()
            text = data.decode(settings.encoding, "surrogateescape")
        self.mark, text = ("\ufeff", text[1:]) if text.startswith("\ufeff") else ("", text)
        self.lines, self.rows = self._json_rows(text) if self.format == "json" else self._csv_rows(text)
        names = dict.fromkeys(name for row in self.rows for name in row)
        self.table = pa.table(
            {name: pa.array([_cell(row.get(name)) for row in self.rows], pa.string()) for name in names}
        )

    def named(self, *columns: str) -> list[str]:
        """The file's own names for these of Liftgate's columns."""
        keys = {key for name in columns for key in (column_key(name), *mapped_keys(name, self.settings))}
        return [name for name in self.table.column_names if column_key(name) in keys]

    def text(self, name: str) -> pa.ChunkedArray:
        try:
            return self.table[name].cast(pa.string())
        except pa.ArrowException:
            return pa.chunked_array([[_cell(value) for value in self.table[name].to_pylist()]], pa.string())

    def save(self, dropped: pa.ChunkedArray, changed: Mapping[str, pa.ChunkedArray]) -> None:
        """`changed` has whole columns of text. One that is not text in the file is emptied where it differs."""
        target = self.file.path.resolve()
        draft = target.with_name(f"_{target.name}.tmp")
        differs = {
            name: pc.fill_null(pc.not_equal(self.text(name), new), pc.is_valid(self.table[name]).combine_chunks())
            for name, new in changed.items()
        }
        try:
            if self.format == "parquet":
                table = self.table
                for name, new in changed.items():
                    old = table[name]
                    is_text = old.type in (pa.string(), pa.large_string())
                    column = (
                        new.cast(old.type)
                        if is_text
                        else old.take(pc.if_else(differs[name], None, pa.array(range(len(old)))))
                    )
                    table = table.set_column(table.column_names.index(name), pa.field(name, old.type), column)
                pq.write_table(table.filter(pc.invert(dropped)), draft, compression="zstd")
            else:
                data = self._as_text(dropped, changed, differs).encode(self.settings.encoding, "surrogateescape")
                draft.write_bytes(gzip.compress(data) if self.is_gzipped else data)
            if (target.stat().st_size, target.stat().st_mtime_ns) != self.stamp:
                raise LiftgateError(
                    f"{self.file.label}: is being written to. Stop or rotate its writer, and run this again."
                )
            shutil.copymode(target, draft)
            replace_durably(draft, target)
        finally:
            draft.unlink(missing_ok=True)

    def _as_text(
        self, dropped: pa.ChunkedArray, changed: Mapping[str, pa.ChunkedArray], differs: Mapping[str, Any]
    ) -> str:
        """Lines that do not change stay as they were, to the byte."""
        lines = list(self.lines)
        for name, new in changed.items():
            for at in pc.indices_nonzero(differs[name]).to_pylist():
                text, was_nested = new[at].as_py(), isinstance(self.rows[at][name], dict | list)
                self.rows[at][name] = json.loads(text) if was_nested and text and text[0] in "{[" else text
                lines[at] = self._line(self.rows[at])
        return self.mark + "".join(
            line for line, is_gone in zip(lines, dropped.to_pylist(), strict=True) if not is_gone
        )

    def _line(self, row: dict[str, Any]) -> str:
        if UNREADABLE in row:
            return str(row[UNREADABLE] or "")
        if self.format == "json":
            return json.dumps(row, ensure_ascii=False) + "\n"
        line = io.StringIO()
        csv.writer(line, delimiter=self.delimiter, lineterminator=self.line_end).writerow(row.values())
        return line.getvalue()

    def _json_rows(self, text: str) -> tuple[list[str], list[dict[str, Any]]]:
        lines = list(io.StringIO(text, newline="\n"))
        rows = [{UNREADABLE: line} for line in lines]
        for at, line in enumerate(lines):
            with suppress(ValueError):
                rows[at] = row if isinstance(row := json.loads(line), dict) else rows[at]
        return lines, rows

    def _csv_rows(self, text: str) -> tuple[list[str], list[dict[str, Any]]]:
        physical = list(io.StringIO(text.lstrip("\r\n"), newline="")) or [""]
        self.delimiter, self.line_end = (
            max(",;\t|", key=physical[0].count),
            "\r\n" if physical[0].endswith("\r\n") else "\n",
        )
        csv.field_size_limit(MAX_LINE_BYTES)
        reader = csv.reader(physical, delimiter=self.delimiter)
        header, lines, rows = next(reader, []), [], []
        self.mark += "".join(physical[: (taken := reader.line_num)])
        for cells in reader:
            lines.append("".join(physical[taken : (taken := reader.line_num)]))
            # Cells without a name of their own are known by their place.
            names = [name if name and name not in header[:at] else f"#{at}" for at, name in enumerate(header)]
            rows.append(dict(zip([*names, *(f"#{at}" for at in range(len(names), len(cells)))], cells, strict=False)))
        return lines, rows


def _cell(value: Any) -> str | None:
    if value is None or value == "":
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return text.encode(errors="replace").decode()
