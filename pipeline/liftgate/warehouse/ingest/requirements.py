"""Faults of a whole log or file, which stop a run with the setting that mends them."""

import re

import duckdb

from liftgate.design.log_columns import REQUIRED_COLUMNS, column_key
from liftgate.design.project import Project
from liftgate.errors import LiftgateError
from liftgate.warehouse.ingest.sources import constant, mapped_keys
from liftgate.warehouse.ingest.typed_rows import DATE_NEEDS_FORMAT
from liftgate.warehouse.sql import first_line, literal
from liftgate.warehouse.working import Connection


def require_valid_format(connection: Connection, log: str, format_: str | None) -> None:
    if format_ is None:
        return
    try:
        connection.execute(f"select try_strptime('', {literal(format_)})").fetchall()
        problem = None if re.search("%[Yyc]", format_) else "it has no %Y for the year"
    except duckdb.Error as error:
        problem = first_line(error)
    if problem:
        raise LiftgateError(
            f"liftgate.yaml, key logs.{log}.timestamp_format: {problem}. Write one such as '%d/%m/%Y %H:%M:%S'."
        )


def require_columns(connection: Connection, project: Project, log: str) -> None:
    """A column that some files lack is empty there. One that all lack is a mistake in the settings."""
    settings = project.settings.of_log(log)
    files = connection.execute(f"""
        select min(label), columns from state.files
        where log = '{log}' and file_id in (select file_id from raw.file_slots)
        group by columns order by 1
    """).fetchall()
    keys = {column_key(name) for _, names in files for name in names}
    for name in (*settings.columns, *REQUIRED_COLUMNS[log]) if files else ():
        if keys & {column_key(name), *mapped_keys(name, settings)} or constant(name, settings):
            continue
        if name == "arm" and keys & {column_key("assigned_arm"), *mapped_keys("assigned_arm", settings)}:
            continue
        label, names = files[0]
        if not names:
            raise LiftgateError(f"{label}: has no line that is a JSON object. Write one whole object a line.")
        fix = f"logs: {{{log}: {{columns: {{{name}: YOUR_COLUMN}}}}}}"
        if name in ("experiment", "tool", "event"):
            fix += f"`, or for one value throughout `logs: {{{log}: {{constants: {{{name}: VALUE}}}}}}"
        raise LiftgateError(
            f"{label}: has no column {settings.columns.get(name, name)}, nor has any other file of {log}. "
            f"Its columns are: {', '.join(names)[:300]}. In liftgate.yaml, write `{fix}`."
        )


def require_readable_dates(connection: Connection, log: str) -> None:
    """One stray date is an unusable row. A file of them is a question for the user."""
    for label, example in connection.execute(f"""
        select label, min(example) filter (starts_with(problem, '{DATE_NEEDS_FORMAT}')) as dated
        from raw.file_slots join state.files using (log, file_id) where log = '{log}'
        group by label having count(slot) = 0 and dated is not null order by label limit 1
    """).fetchall():
        raise LiftgateError(
            f"{label}: its dates are not year-month-day, and Liftgate does not guess their order ({example}). "
            f"Set logs.{log}.timestamp_format in liftgate.yaml, such as '%d/%m/%Y %H:%M:%S' or '%m/%d/%Y %H:%M'."
        )
