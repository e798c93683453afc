"""Faults of a whole log or file, which stop a run with the setting that fixes them."""

import re
from collections.abc import Iterable, Iterator
from itertools import product

import duckdb

from liftgate.decide.wording import listed
from liftgate.design.expressions import Kind, no_such_column
from liftgate.design.expressions.terms import AMBIGUOUS_NUMBER, Terms
from liftgate.design.live import LiveDesign
from liftgate.design.live_expressions import Written, column, further_columns, written_expressions
from liftgate.design.log_columns import FACT_LOGS, LOG_COLUMNS, REQUIRED_COLUMNS, USER_LOGS, column_key
from liftgate.design.plan import attribute_position
from liftgate.design.project import SETTINGS_FILE, Project
from liftgate.design.row_columns import FACT_COLUMNS, log_of
from liftgate.design.settings import LogSettings
from liftgate.design.yaml_file import place_of
from liftgate.errors import LiftgateError
from liftgate.ingest.sources import constant, keys_giving
from liftgate.ingest.typed_rows import DATE_NEEDS_FORMAT, EXCLUDED
from liftgate.logs.files import OWN_LABEL, find_files, is_own, is_skipped
from liftgate.sql import first_line, literal
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.working import Connection, scalar

SESSIONS_TO_REFUSE = 10
WITH_ROWS = "select file_id from raw.file_slots"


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
        where log = '{log}' and file_id in ({WITH_ROWS})
        group by columns order by 1
    """).fetchall()
    keys = {column_key(name) for _, names in files for name in names}
    for name in (*settings.columns, *REQUIRED_COLUMNS[log]) if files else ():
        if _is_given(name, keys, settings) or (name == "arm" and _is_given("assigned_arm", keys, settings)):
            continue
        if (log, name) == ("scores", "invocation_id") and _is_given("session_id", keys, settings):
            continue
        if log == "exposures" and name in ("experiment", "arm") and _has_assignments(project):
            continue
        label, names = files[0]
        if not names:
            raise LiftgateError(f"{label}: has no line that is a JSON object. Write one whole object a line.")
        fix = f"logs: {{{log}: {{columns: {{{name}: YOUR_COLUMN}}}}}}"
        if name in ("experiment", "tool", "event", "grader") or (log == "trials" and name != "case_id"):
            fix += f"`, or for one value throughout `logs: {{{log}: {{constants: {{{name}: VALUE}}}}}}"
        raise LiftgateError(
            f"{label}: has no column {settings.columns.get(name, name)}, nor has any other file of {log}. "
            f"Its columns are: {', '.join(names)[:300]}. In liftgate.yaml, write `{fix}`."
        )


def _has_assignments(project: Project) -> bool:
    return bool(project.settings.spark_paths("assignments") or find_files(project, "assignments"))


def absent_column(
    connection: Connection, settings: LogSettings, log: str, names: Iterable[str], *, or_else: Iterable[str] = ()
) -> str | None:
    """What to say of the first of these columns that no file has. `or_else` are further names that are right.

    A log without rows lacks nothing. A nested field is known only if it was asked for when the files were read.
    """
    found = found_columns(connection, log)
    # An absent status is ok.
    known = [*found, *or_else, *settings.columns, *settings.constants, *settings.computed]
    known += ["status"] if "status" in LOG_COLUMNS[log] else []
    absent = [name for name in names if column_key(name) not in set(map(column_key, known))]
    return no_such_column(absent[0], log, known) if found and absent else None


def absent_fact(connection: Connection, project: Project, name: str) -> str | None:
    """What to say of a fact about units that no log has."""
    facts = []
    for log in FACT_LOGS:
        settings = project.settings.of_log(log)
        facts += [*found_columns(connection, log), *settings.columns, *settings.constants, *settings.computed]
    return absent_column(connection, project.settings.of_log("exposures"), "exposures", [name], or_else=facts)


def require_design_columns(connection: Connection, project: Project, name: str) -> None:
    """A misspelt column would read as empty, and its metric would quietly count nothing."""
    design, settings = project.live[name], project.settings
    if project.unit_of(design) and (
        problem := absent_column(connection, settings.of_log("exposures"), "exposures", [design.unit])
    ):
        if not absent_fact(connection, project, design.unit):
            problem = f"only the attributes log has {design.unit}. Log the unit on every exposure."
        raise LiftgateError(f"{project.place_in(name, ('unit',))}: {problem}")
    for _, problem in absent_columns(connection, project, name, design):
        raise LiftgateError(problem)


def absent_columns(
    connection: Connection, project: Project, name: str, design: LiveDesign
) -> Iterator[tuple[Written, str]]:
    settings = project.settings
    for written in written_expressions(design):
        log, facts = log_of(written.source), FACT_COLUMNS[written.source]
        for further in further_columns(written, settings):
            problem = (
                absent_fact(connection, project, further)
                if written.key == ("population",)
                else absent_column(connection, settings.of_log(log), log, [further], or_else=facts)
            )
            if problem:
                is_quoted = f'"{further}"' in written.expression.lower()
                problem += f" If you meant a text, write it in single quotes: '{further}'." if is_quoted else ""
                yield written, f"{project.place_in(name, written.key)}: {problem}"


def require_plain_numbers(engine: Engine, name: str) -> None:
    for _, problem in ambiguous_numbers(engine, name, engine.project.live[name]):
        raise LiftgateError(problem)


def ambiguous_numbers(engine: Engine, name: str, design: LiveDesign) -> Iterator[tuple[Written, str]]:
    """12,5 would read as empty, and quietly meet no condition."""
    project, terms = engine.project, Terms(engine.project.settings.engine)
    for written in written_expressions(design):
        log = log_of(written.source)

        def resolve(given: str, source: str = written.source) -> tuple[str, Kind]:
            return "c", column(given, source, project.settings).kind

        numbers = written.expression.numbers(resolve, is_number=written.key[-1] == "value")
        columns = (column(number, written.source, project.settings) for number in numbers)
        further = [found.name for found in columns if not found.is_fact]
        for number, holder in product(further, (log, *FACT_LOGS) if written.key == ("population",) else (log,)):
            text = terms.item_at("attributes", attribute_position(project, number, log))
            is_ambiguous = terms.matches(text, AMBIGUOUS_NUMBER)
            for row in engine.rows(f"select {text} as text from raw.{holder} where {is_ambiguous} limit 1"):
                problem = f"reads {number} as a number, but {holder} has {row['text']}"
                fix = f"Set logs.{holder}.decimal_separator in liftgate.yaml to ',' or '.'."
                yield written, f"{project.place_in(name, written.key)}: {problem}. {fix}"


def found_columns(connection: Connection, log: str) -> list[str]:
    listing = f"select distinct unnest(columns) from state.files where log = '{log}' and file_id in ({WITH_ROWS})"
    return [name.strip() for (name,) in connection.execute(listing).fetchall()]


def require_expression_columns(connection: Connection, project: Project, log: str) -> None:
    """Liftgate's own files do not count, because they may arrive before those that the settings are for."""
    settings = project.settings.of_log(log)
    theirs = f"select count(*) from state.files where log = '{log}' and not regexp_matches(label, '{OWN_LABEL}')"
    if log not in USER_LOGS and not scalar(connection, theirs):
        return
    for number, (key, expression) in enumerate(settings.expressions.items()):
        so_far = settings.model_copy(update={"computed": dict(list(settings.computed.items())[:number])})
        if problem := absent_column(connection, so_far, log, expression.columns):
            raise LiftgateError(f"{place_of(project.folder.settings, SETTINGS_FILE, ('logs', log, *key))}: {problem}")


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


def require_own_invocations(engine: Engine, connection: Connection, last_file_id: int) -> None:
    """Ids such as `turn-1` would hand every user's calls to every user, and the join would never end."""
    commonest = (
        engine.commonest("invocation_key", f"raw.{log} where file_id > {last_file_id} and invocation_key >= 0", 3)
        for log in ("exposures", "model_calls", "tool_calls")
    )
    for row in engine.rows(f"""
        with commonest as (({") union (".join(commonest)})),
        shared as (
            select invocation_key, min(file_id) as file_id, count(distinct (user_key, session_key)) as sessions
            from raw.exposures semi join commonest using (invocation_key) where problem is null
            group by all having sessions >= {SESSIONS_TO_REFUSE}
        )
        select file_id, sessions from shared
        where invocation_key in (
            select invocation_key from raw.model_calls semi join shared using (invocation_key)
            union all select invocation_key from raw.tool_calls semi join shared using (invocation_key)
        )
    """):
        label = scalar(connection, f"select label from state.files where file_id = {row['file_id']}")
        raise LiftgateError(
            f"{label}: one invocation_id is in {row['sessions']:,} sessions, so its calls have no one owner. "
            "Log an id that is unique to each turn. If the value means none, add it to logs.exposures.null_values."
        )


def log_warnings(engine: Engine, connection: Connection, log: str) -> Iterator[str]:
    """What is allowed, but looks like a mistake."""
    project = engine.project
    settings = project.settings.of_log(log)
    files = connection.execute(
        f"select min(label), columns from state.files where log = '{log}' group by all order by 1"
    )
    layouts = {label: {column_key(name) for name in names} for label, names in files.fetchall() if names}
    if settings.path and not layouts:
        yield f"liftgate.yaml, key logs.{log}.path: matches no file with rows. Check the spelling."
    all_excluded = f"select bool_and(problem is not distinct from '{EXCLUDED}') from raw.file_slots where log = '{log}'"
    if scalar(connection, all_excluded):
        yield f"liftgate.yaml, key logs.{log}.where: leaves out every row. Check its values, and its empty ones."
    if log in ("trials", "transcripts") and (days := project.settings.raw_text_days):
        texts = "input, output, rationale" if log == "trials" else "input, output"
        overdue = f"ts_us < {project.settings.text_from_us} and coalesce({texts}) is not null"
        if engine.rows(f"select 1 from raw.{log} where {overdue} limit 1"):
            yield f"The logs have text that is over {days} days old. It is not published. `liftgate expire` removes it."
    keys = set().union(*layouts.values())
    if "status" in LOG_COLUMNS[log] and _is_given("status", keys, settings) and _all_failed(engine, log):
        yield (
            f"No row of {log} has the status ok, so all count as failures. "
            f"If yours say success another way, list that under logs.{log}.ok_values in liftgate.yaml."
        )
    if log == "exposures":
        yield from _stray_files(project)
    if log == "attributes":
        described = {name for test in project.online.values() for name in (*test.dimensions, *test.cuped.columns)}
        if absent := sorted(name for name in described if absent_fact(connection, project, name)):
            yield f"A design reads {', '.join(absent)}, which no file of exposures has. Check the spelling."
    yield from _renamed_columns(log, layouts, settings)


def _renamed_columns(log: str, layouts: dict[str, set[str]], settings: LogSettings) -> Iterator[str]:
    known = {key for name in LOG_COLUMNS[log] for key in keys_giving(name, settings)}
    # Only some rows need these. A call names its user or its session only if it is a sub-agent's.
    occasional = ["replied_at", "score_id", "service_tier", "reasoning_tokens"]
    occasional += ("user_id", "session_id") if log.endswith("_calls") else ()
    for name in (name for name in LOG_COLUMNS[log] if name not in occasional):
        # Liftgate's own files have every column, so they say nothing of a renaming.
        theirs = (keys for label, keys in layouts.items() if not is_own(label))
        having = [keys for keys in theirs if _is_given(name, keys, settings)]
        for label, keys in layouts.items() if having else ():
            if not _is_given(name, keys, settings) and (new := keys.difference(known, *having)):
                yield (
                    f"{label}: lacks {name}, which other files have, and has {', '.join(sorted(new))}. "
                    f"If it was renamed, map it under logs.{log}.columns in liftgate.yaml."
                )
                break


def _all_failed(engine: Engine, log: str) -> bool:
    usable = f"select 1 from raw.{log} where problem is null"
    return not engine.rows(f"{usable} and is_ok limit 1") and bool(engine.rows(f"{usable} limit 1"))


def _stray_files(project: Project) -> Iterator[str]:
    loose = {path for path in project.folder.logs.glob("*") if path.is_file() and not is_skipped(path.name)}
    if loose and (unread := loose - {file.path for log in LOG_COLUMNS for file in find_files(project, log)}):
        yield (
            f"Not read, because they are in no log's folder: {listed(sorted(f'logs/{path.name}' for path in unread))}. "
            "Move each into logs/exposures, logs/model_calls or the like, or set logs.LOG.path in liftgate.yaml."
        )


def _is_given(name: str, keys: set[str], settings: LogSettings) -> bool:
    is_computed = column_key(name) in map(column_key, settings.computed)
    return bool(keys.intersection(keys_giving(name, settings)) or constant(name, settings) or is_computed)
