"""liftgate sql"""

import csv
import sys
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from liftgate.cli.options import JsonOption, ProjectOption
from liftgate.cli.printing import print_json
from liftgate.cli.progress import showing_progress
from liftgate.design.project import Folder
from liftgate.logs.spreadsheets import as_cell
from liftgate.report.terminal import print_rows
from liftgate.warehouse.publishing.querying import query_published
from liftgate.workflows.extracting import extract


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def sql(
    query: Annotated[str, typer.Argument(help="The query, or - to read it from standard input.")],
    project: ProjectOption = None,
    output: Annotated[Format, typer.Option("--format", help="A table shows the first 200 rows.")] = Format.table,
    as_json: JsonOption = False,
) -> None:
    """Query liftgate.duckdb, read-only, whoever else has it open.

    You can also query sessions, turns, model_calls, tool_calls, outcomes, scores, transcripts and trials. The first
    such query after a run takes longer.

    Example: liftgate sql "select experiment, decision from latest_decisions"
    """
    folder = Folder.locate(project)

    def file_of(table: str) -> Path:
        with showing_progress() as progress:
            return extract(folder, table, progress)

    with query_published(folder, sys.stdin.read() if query == "-" else query, file_of) as result:
        names = [column[0] for column in result.description or ()]
        rows = chain.from_iterable(iter(lambda: result.fetchmany(10_000), []))
        if as_json or output is Format.json:
            print_json([dict(zip(names, row, strict=True)) for row in rows], spell=str)
        elif output is Format.csv:
            writer = csv.writer(sys.stdout, lineterminator="\n")
            writer.writerows(map(as_cell, row) for row in chain([names], rows))
        else:
            print_rows(names, rows)
