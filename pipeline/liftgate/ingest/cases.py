"""Reading a golden set: CSV, JSON Lines, Parquet or YAML."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import duckdb
import yaml

from liftgate.design.cases import Case, parsed
from liftgate.design.fields import Unquoted, with_json_types
from liftgate.design.log_columns import column_key
from liftgate.design.project import Folder, Project
from liftgate.design.settings import LogSettings
from liftgate.design.yaml_file import read_texts
from liftgate.errors import LiftgateError, isolated
from liftgate.ingest.database import OFFLINE
from liftgate.ingest.readers import Column, blaming, read_batches
from liftgate.ingest.values import as_whole_text, is_nested
from liftgate.logs.files import LogFile

SPELLINGS = {
    "id": ("id", "caseid"),
    "input_text": ("inputtext", "input"),
    "expected_output": ("expectedoutput",),
    "scoring_criteria": ("scoringcriteria",),
}
FIELD_OF_KEY = {key: field for field, keys in SPELLINGS.items() for key in keys}
MOST_TURNS = 100
GoldenSet = dict[str, Case]


class Typed(str):
    """The text of a value that its file does not have as text. Digests are made of it, and `json` is the value."""

    json: str


def _typed(text: str, value: Any) -> Typed:
    made = Typed(text)
    made.json = json.dumps(value, ensure_ascii=False, default=str)
    return made


def with_cases(project: Project) -> tuple[Project, dict[str, GoldenSet]]:
    """Each design's golden set. A design whose set cannot be read becomes one of the project's problems."""
    found: dict[str, GoldenSet] = {}
    problems: dict[str, str] = {}
    for name, design in project.offline.items():
        with isolated(name, problems):
            if design.cases:
                try:
                    found[name] = read_cases(project.folder, design.cases, design.scoring_criteria)
                except LiftgateError as problem:
                    raise LiftgateError(f"experiments/{name}.yaml, key cases: {problem}") from None
    return project.without(problems), found


def read_cases(folder: Folder, label: str, shared_criteria: str | None) -> GoldenSet:
    file = LogFile(folder.root / label, label, "")
    if not file.path.is_file():
        raise LiftgateError(f"{label}: is not a file. Give `cases` a path from the project's folder.")
    is_yaml = file.path.suffix.lower() in (".yaml", ".yml")
    rows = _yaml_rows(file) if is_yaml else read_table(file.path, label, FIELD_OF_KEY)
    cases: GoldenSet = {}
    for number, row in enumerate(rows, 1):
        given = {column_key(name): value for name, value in row.items() if value}
        id_, text, expected, criteria = (
            next((str(given[key]) for key in keys if key in given), None) for keys in SPELLINGS.values()
        )
        further = {name: value for name, value in row.items() if value and column_key(name) not in FIELD_OF_KEY}
        typed = {name: value.json for name, value in further.items() if isinstance(value, Typed)}
        case = Case(id_ or "", text or "", expected, criteria or shared_criteria, further, typed)
        if not id_ or not (case.messages or case.user):
            raise LiftgateError(
                f"{label}, case {number}: needs id and input_text, and has {', '.join(row)[:200]}. In place of "
                "input_text, it can have `messages` (each with a role and content), or a `user` with a goal."
            )
        if id_ in cases:
            raise LiftgateError(f"{label}, case {number}: has the id {id_} of an earlier one. Give each its own.")
        if not 1 <= case.max_turns <= MOST_TURNS:
            raise LiftgateError(f"{label}, case {number}: give max_turns a whole number from 1 to {MOST_TURNS}.")
        cases[id_] = case
    if not cases:
        raise LiftgateError(f"{label}: has no cases. Write one a row, with id and input_text.")
    return cases


def _yaml_rows(file: LogFile) -> Iterator[dict[str, str | None]]:
    try:
        document = read_texts(file.path, file.label)
        rows = document.get("cases") if isinstance(document, dict) else document
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise LiftgateError(f"{file.label}: is not a list of cases. Start each with `- id:`.")
        for row in rows:
            yield {str(name): _text(value) for name, value in row.items()}
    except (yaml.YAMLError, RecursionError, ValueError, OSError) as error:
        raise LiftgateError(f"{file.label}: is not valid YAML ({' '.join(str(error).split())}).") from None


def _text(value: Any) -> str | None:
    if isinstance(value, list | dict):
        return _typed(json.dumps(value, ensure_ascii=False, default=str), with_json_types(value))
    text, typed = str(value).strip() if value else None, with_json_types(value)
    return _typed(text, typed) if text and not isinstance(typed, str) else text


def read_table(path: Path, label: str, expected: Iterable[str]) -> Iterator[dict[str, str | None]]:
    file = LogFile(path.resolve(), label, "")
    with duckdb.connect(config=dict(OFFLINE | {"threads": "1"})) as connection, blaming({0: file}, "Fix the file."):
        for batch in read_batches(connection, None, {0: file}, LogSettings(), expected):
            values = [as_whole_text(column) for column in batch.columns]
            if batch.format == "csv":
                # The line ends in a cell are those of the program that saved the file.
                values = [f"regexp_replace({value}, '\\r\\n?', chr(10), 'g')" for value in values]
            for problem, line, *row in connection.execute(
                f"select {', '.join(['malformed', 'line', *values])} from {batch.relation}"
            ).fetchall():
                if problem:
                    raise LiftgateError(f"{file.label}: {problem}. It is the line `{line.strip()[:100]}`.")
                in_line = parsed(line.strip()) if batch.format == "json" else None
                yield {
                    column.name: value and _as_in_file(column, value, in_line)
                    for column, value in zip(batch.columns, row, strict=True)
                }


def _as_in_file(column: Column, text: str, in_line: dict[str, Any] | None) -> str:
    if in_line:
        value = in_line.get(column.name)
    elif is_nested(column.type):
        value = json.loads(text)
    else:
        value = with_json_types(Unquoted(text)) if re.search("INT|DOUBLE|FLOAT|DECIMAL|BOOL", column.type) else text
    return text if isinstance(value, str | None) else _typed(text, value)
