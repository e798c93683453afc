"""Adding files to a project's logs, each run once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from liftgate.design.import_formats import IMPORT_FORMATS, TRACE_FORMATS
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.logs.forgotten import ForgottenIds, add_late_turns
from liftgate.logs.importers.formats import blaming, importer, without_forgotten
from liftgate.logs.importers.runs import Importing, Invocation, Redact
from liftgate.logs.importers.trace_rows import redact_rows, tables_of
from liftgate.logs.records import Forgotten, read_records
from liftgate.logs.writer import ORDER, read_rows, remove_rows, to_table, write_rows

Row = dict[str, Any]
Key = tuple[str, str, str | None]
# What tells the rows of one invocation apart.
KEYS = {
    "model_calls": "call_id",
    "tool_calls": "call_id",
    "scores": "grader",
    "transcripts": "invocation_id",
    "trials": "experiment",
    "assignments": "experiment",
    "exposures": "experiment",
}
# A row that comes again with another score replaces the old one.
COMPARED = {"trials": ("score", "case_id", "case_digest"), "scores": ("score", "score_id")}


@dataclass(frozen=True)
class Imported:
    added: Counter[str]
    already_there: int
    rescored: int
    arms: dict[str, list[str]]
    """By experiment, of the trials in the files."""
    without_text: int
    """Turns whose transcript was asked for, but whose records have no text."""
    reused_ids: list[str]
    """Cases that have different inputs in different trials."""


def import_files(folder: Folder, format_: str, paths: Sequence[Path], importing: Importing, redact: Redact) -> Imported:
    """Nothing is written unless every file can be read."""
    is_trace, place = IMPORT_FORMATS[format_].is_trace, ", ".join(map(str, paths))
    if importing.texts and not is_trace:
        raise LiftgateError(f"--transcripts is for {', '.join(TRACE_FORMATS)}. A trial always has its text.")
    records = []
    for path in paths:
        with blaming(str(path), format_):
            found = list(importer(format_).read(path, importing))
        if not found:
            importing.passed_over["files with no runs"] += 1
        records += found
    if not records:
        raise LiftgateError(f"{place}: has no runs to import. Export it with its samples or spans.")
    with blaming(place, format_):
        runs: list[Invocation] = _turns(folder, format_, records, importing, redact) if is_trace else records
        rows = {log: _by_key(log, (row for run in runs for row in run.rows.get(log, []))) for log in KEYS}
        if any(bool(row["experiment"]) != bool(row["arm"]) for row in rows["exposures"].values()):
            raise LiftgateError("A turn has an experiment or an arm, but not both. Give --experiment and --arm.")
        stored = {
            log: read_rows(folder.own_rows(log), ["invocation_id", KEYS[log], *COMPARED.get(log, ())]) for log in KEYS
        }
        outdated = {log: _outdated(log, stored[log], rows[log]) for log in COMPARED}
        replaced = {log: {key[:2] for key in outdated.get(log, ())} for log in KEYS}
        known = {log: {key for key in _by_key(log, stored[log]) if key[:2] not in replaced[log]} for log in KEYS}
        new = {log: [row for key, row in rows[log].items() if key not in known[log]] for log in KEYS}
        added = Counter({log: len(new[log]) for log in ORDER if new.get(log)})
        tables = {log: list(tables_of(log, new[log])) if is_trace else [to_table(log, new[log])] for log in added}
    # The old rows go first. If this is killed, their cases are missing, which holds the decision until it is repeated.
    for log in outdated:
        remove_rows(folder.own_rows(log), ("invocation_id", KEYS[log]), replaced[log])
    for log, parts in tables.items():
        for table in parts:
            write_rows(folder.own_rows(log), table)
    arms: dict[str, dict[str, None]] = {}
    for row in rows["trials"].values():
        arms.setdefault(row["experiment"], {})[row["arm"]] = None
    trials = [*stored["trials"], *rows["trials"].values()]
    return Imported(
        added=added,
        already_there=len({run.id for run in runs} - {row["invocation_id"] for log in new for row in new[log]}),
        rescored=len({id_ for keys in outdated.values() for id_, *_ in keys}),
        arms={experiment: list(names) for experiment, names in arms.items()},
        without_text=sum("transcripts" not in run.rows for run in runs) if importing.texts else 0,
        reused_ids=_reused_ids(row for row in trials if row["experiment"] in arms),
    )


def _turns(folder: Folder, format_: str, records: list[Any], importing: Importing, redact: Redact) -> list[Invocation]:
    records, gone = without_forgotten(format_, records, ForgottenIds(read_records(folder, Forgotten)))
    if gone:
        importing.passed_over["turns of forgotten users"] += len(gone)
        add_late_turns(folder, gone)
    runs = list(importer(format_).gather(records, importing))
    for run in runs:
        redact_rows(run, redact)
    return runs


def _key(log: str, row: Row) -> Key:
    return str(row["invocation_id"]), str(row[KEYS[log]]), row.get("score_id")


def _by_key(log: str, rows: Iterable[Row]) -> dict[Key, Row]:
    return {_key(log, row): row for row in rows}


def _outdated(log: str, stored: Iterable[Row], given: Mapping[Key, Row]) -> set[Key]:
    return {key for row in stored if (key := _key(log, row)) in given and given[key]["score"] != row["score"]}


def _reused_ids(trials: Iterable[Row]) -> list[str]:
    digests = defaultdict(set)
    for row in trials:
        digests[row["experiment"], str(row["case_id"])].add(row.get("case_digest"))
    return sorted({case_id for (_, case_id), seen in digests.items() if len(seen - {None}) > 1})
