"""Adding cases to the end of a golden set's file, and leaving the rest of it as it is."""

import csv
import io
import json
import re
import textwrap
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from liftgate.design.log_columns import column_key
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.ingest.cases import FIELD_OF_KEY, SPELLINGS, read_cases
from liftgate.logs.files import replace_durably
from liftgate.logs.spreadsheets import is_formula

NewCase = Mapping[str, Any]


def append_cases(folder: Folder, label: str, cases: Sequence[NewCase]) -> None:
    """Each has an `id` and an `input_text`. The file is replaced only if it then reads as before, plus these."""
    path = folder.root / label
    spell = SPELLERS.get(path.suffix.lower())
    refusal = LiftgateError(
        f"{label}: cannot be added to, and is unchanged. Save it as JSON Lines, CSV or a YAML list, in UTF-8."
    )
    try:
        old = path.read_bytes().decode() if path.exists() else ""
    except UnicodeDecodeError:
        raise refusal from None
    if not spell:
        raise refusal
    before = read_cases(folder, label, None) if old.strip() else {}
    line_end = "\r\n" if "\r\n" in old else "\n"
    added = spell(old, cases).replace("\n", line_end)
    if old and not old.endswith("\n"):
        added = line_end + added
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"_draft-{path.name}")
    try:
        draft.write_bytes((old + added).encode())
        after = read_cases(folder, str(Path(label).with_name(draft.name)), None)
        if list(after) != [*before, *(case["id"] for case in cases)] or after | before != after:
            raise refusal
        replace_durably(draft, path)
    except LiftgateError:
        raise refusal from None
    finally:
        draft.unlink(missing_ok=True)


def _json_lines(old: str, cases: Sequence[NewCase]) -> str:
    return "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases)


def _yaml(old: str, cases: Sequence[NewCase]) -> str:
    indent = found[1] if (found := re.search(r"(?m)^( *)- ", old)) else ""
    return textwrap.indent(yaml.safe_dump(list(map(dict, cases)), sort_keys=False, width=10**6), indent)


def _header(old: str) -> tuple[list[str], str]:
    """Return the names and the delimiter of the first line that names an id, or else the usual ones."""
    for line, delimiter in product(old.lstrip("\ufeff").splitlines()[:20], ",;\t|"):
        names = next(csv.reader([line], delimiter=delimiter), [])
        if any(column_key(name) in SPELLINGS["id"] for name in names):
            return names, delimiter
    return ["id", "input_text", "expected_output", "source", "conversation", "observed"], ","


def _csv(old: str, cases: Sequence[NewCase]) -> str:
    """Only the columns that the file has are filled. A conversation goes into the input's cell, as JSON."""
    names, delimiter = _header(old)
    written = io.StringIO()
    writer = csv.writer(written, delimiter=delimiter, lineterminator="\n")
    writer.writerows([] if old.strip() else [names])
    for case in cases:
        text = json.dumps(case["messages"], ensure_ascii=False) if "messages" in case else case["input_text"]
        # As a list of one message, a text that a spreadsheet would take for a formula stays text.
        text = json.dumps([{"role": "user", "content": text}], ensure_ascii=False) if is_formula(text) else text
        cells = {**case, "input_text": text, "messages": None}
        cells["observed"] = json.dumps(case["observed"], ensure_ascii=False) if "observed" in case else None
        writer.writerow(cells.get(FIELD_OF_KEY.get(column_key(name), name)) for name in names)
    return written.getvalue()


SPELLERS = {".jsonl": _json_lines, ".ndjson": _json_lines, ".yaml": _yaml, ".yml": _yaml, ".csv": _csv, ".tsv": _csv}
