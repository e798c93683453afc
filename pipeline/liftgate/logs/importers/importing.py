"""Adding files to a project's logs, each run once."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.logs.importers import adk_events, inspect_ai, otel, promptfoo, tau_bench
from liftgate.logs.importers.runs import Invocation, Names
from liftgate.logs.writer import ORDER, read_rows, to_table, write_rows

READERS: dict[str, Callable[[Path, Names], Iterable[Any]]] = {
    "inspect": inspect_ai.read,
    "promptfoo": promptfoo.read,
    "tau-bench": tau_bench.read,
    "otel": otel.read,
    "adk-events": adk_events.read,
}
# A turn's records can lie in several files, so these are made into turns together.
GATHERERS: dict[str, Callable[[Any, Names], Iterable[Invocation]]] = {
    "otel": otel.gather,
    "adk-events": adk_events.gather,
}
# What tells the rows of one invocation apart.
KEYS = {
    "model_calls": "call_id",
    "tool_calls": "call_id",
    "scores": "grader",
    "transcripts": "invocation_id",
    "trials": "experiment",
    "exposures": "experiment",
}
MISREADINGS = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError, pa.ArrowException)


@dataclass(frozen=True)
class Imported:
    added: Counter[str]
    already_there: int
    without_owner: int
    """Invocations that are neither a trial nor a known user's turn."""
    arms: dict[str, list[str]]
    """By experiment, of the trials in the files."""
    without_text: int
    """Turns whose transcript was asked for, but whose records have no text."""


def import_files(
    folder: Folder,
    format_: str,
    paths: Sequence[Path],
    names: Names,
    redacted: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
) -> Imported:
    """Nothing is written unless every file can be read. Transcripts are added only if there is a way to redact them."""
    if redacted and format_ not in GATHERERS:
        raise LiftgateError(f"--transcripts is for {' and '.join(GATHERERS)}. A trial always has its text.")
    records = []
    for path in paths:
        with _blaming(str(path), format_):
            if not (own := list(READERS[format_](path, names))):
                raise LiftgateError(f"{path}: has no runs to import. Export it with its samples or spans.")
        records += own
    with _blaming(", ".join(map(str, paths)), format_):
        runs: list[Invocation] = list(GATHERERS[format_](records, names)) if format_ in GATHERERS else records
        rows = {log: _by_key(log, (row for run in runs for row in run.rows.get(log, []))) for log in KEYS}
        if any(bool(row["experiment"]) != bool(row["arm"]) for row in rows["exposures"].values()):
            raise LiftgateError("A turn has an experiment or an arm, but not both. Give --experiment and --arm.")
        known = {log: _by_key(log, read_rows(folder.own_rows(log), ["invocation_id", KEYS[log]])) for log in KEYS}
        new = {log: [row for key, row in rows[log].items() if key not in known[log]] for log in KEYS}
        new["transcripts"] = list(map(redacted, new["transcripts"])) if redacted else []
        tables = {log: to_table(log, new[log]) for log in ORDER if new.get(log)}
    for log, table in tables.items():
        write_rows(folder.own_rows(log), table)
    arms: dict[str, dict[str, None]] = {}
    for row in rows["trials"].values():
        arms.setdefault(row["experiment"], {})[row["arm"]] = None
    return Imported(
        Counter({log: len(table) for log, table in tables.items()}),
        len({run.id for run in runs} - {row["invocation_id"] for own in new.values() for row in own}),
        sum(not run.rows.keys() & {"trials", "exposures"} for run in runs),
        {name: list(own) for name, own in arms.items()},
        sum("transcripts" not in run.rows for run in runs) if redacted else 0,
    )


def _by_key(log: str, rows: Iterable[dict[str, Any]]) -> dict[tuple[str, str], dict[str, Any]]:
    return {(str(row["invocation_id"]), str(row[KEYS[log]])): row for row in rows}


@contextmanager
def _blaming(place: str, format_: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LiftgateError(f"{place}: cannot be read ({error.strerror or error}). Check the path.") from None
    except MISREADINGS as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise LiftgateError(f"{place}: is not a whole {format_} file ({cause}). Check the format's name.") from None
