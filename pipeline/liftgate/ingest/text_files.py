"""The bytes of a text file: turning them into UTF-8, and saying what is wrong with a file that could not be read."""

import gzip
import re
import shutil
import zlib
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO

from liftgate.design.log_columns import column_key
from liftgate.logs.files import LogFile

MAX_LINE_BYTES = 2_000_000
# Files that are called Latin-1 are mostly Windows-1252, which only adds marks such as the euro's.
CODECS = {"utf-16": "utf-16", "latin-1": "cp1252", "windows-1252": "cp1252"}
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
WORKBOOK = "is a workbook or an archive, and not text. In Excel, save the sheet as CSV UTF-8."
TITLE_LINES = 30


def is_gzipped(file: LogFile) -> bool:
    return file.path.name.lower().endswith(".gz")


def _opened(file: LogFile, encoding: str, errors: str = "strict") -> IO[str]:
    return (gzip.open if is_gzipped(file) else open)(file.path, "rt", encoding=encoding, errors=errors, newline="")


def copy_as_utf8(file: LogFile, encoding: str, target: Path) -> None:
    with _opened(file, CODECS[encoding]) as source, target.open("w", encoding="utf-8", newline="") as copy:
        shutil.copyfileobj(source, copy)


def is_json_array(file: LogFile) -> bool:
    with _opened(file, "utf-8-sig", "replace") as text:
        return re.match(r"\s*\[\s*[]{]", text.read(200)) is not None


def encoding_fix(log: str | None) -> str:
    setting = f", or set logs.{log}.encoding in liftgate.yaml to windows-1252 or utf-16" if log else ""
    return f"Save the file as UTF-8{setting}"


def misplaced_header(file: LogFile, expected: Collection[str]) -> str | None:
    """For a CSV file whose first line has none of the expected columns, which are given by their keys."""
    with _opened(file, "utf-8-sig", "replace") as text:
        lines = list(islice(text, TITLE_LINES))
    for number, line in enumerate(lines, 1):
        if len({column_key(cell.strip().strip('"')) for cell in re.split(r"[,;\t|]", line)} & set(expected)) > 1:
            title = next((one.strip()[:60] for one in lines[: number - 1] if one.strip()), None)
            return title and f"has its header on line {number}, below `{title}`. Delete the lines above the header."
    return None


def fault_in_bytes(file: LogFile, log: str | None, *, is_csv: bool) -> str | None:
    """Reads the whole file, so it is only for one that has failed."""
    with suppress(OSError, EOFError, zlib.error), _opened(file, "utf-8-sig", "surrogateescape") as text:
        first_end, quotes, mixed = "", 0, None
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES + 1), ""), 1):
            if number == 1 and line.encode(errors="surrogateescape").startswith(WORKBOOK_STARTS):
                return WORKBOOK
            # The CSV reader passes over a single line that is not UTF-8.
            if re.search("[\0\udc80-\udcff]", line) and (number == 1 or not is_csv):
                return f"line {number} is not UTF-8 text. {encoding_fix(log)}."
            if len(line) > MAX_LINE_BYTES:
                return f"line {number} is over {MAX_LINE_BYTES // 10**6} MB. Write one row a line, or shorten it."
            quotes += line.count('"')
            if is_csv and not quotes % 2 and (end := line[len(line.rstrip("\r\n")) :]):
                first_end = first_end or end
                mixed = mixed or (number if end != first_end else None)
        if mixed:
            return f"has mixed line ends: lines 1 and {mixed} end differently. Save it with one kind of line end."
    return None
