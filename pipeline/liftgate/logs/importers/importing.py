"""Adding files to a project's logs, each run once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.logs.importers import inspect_ai, promptfoo, tau_bench
from liftgate.logs.importers.runs import Invocation, Names
from liftgate.logs.writer import ORDER, read_rows, to_table, write_rows

READERS = {"inspect": inspect_ai.read, "promptfoo": promptfoo.read, "tau-bench": tau_bench.read}


@dataclass(frozen=True)
class Imported:
    added: Counter[str]
    already_there: int
    arms: dict[str, list[str]]
    """By experiment, of the trials in the files."""


def import_files(folder: Folder, format_: str, paths: Sequence[Path], names: Names) -> Imported:
    """Nothing is written unless every file can be read."""
    runs = {run.id: run for path in paths for run in _read(format_, path, names)}
    known = {row["invocation_id"] for row in read_rows(folder.own_rows("trials"), ["invocation_id"])}
    new = [run for run in runs.values() if run.id not in known]
    tables = {
        log: to_table(log, rows) for log in ORDER if (rows := [row for run in new for row in run.rows.get(log, [])])
    }
    for log, table in tables.items():
        write_rows(folder.own_rows(log), table)
    arms: dict[str, dict[str, None]] = {}
    for row in (row for run in runs.values() for row in run.rows.get("trials", [])):
        arms.setdefault(row["experiment"], {})[row["arm"]] = None
    added = Counter({log: len(table) for log, table in tables.items()})
    return Imported(added, len(runs) - len(new), {name: list(own) for name, own in arms.items()})


def _read(format_: str, path: Path, names: Names) -> list[Invocation]:
    try:
        runs = list(READERS[format_](path, names))
        for log in ORDER:
            to_table(log, [row for run in runs for row in run.rows.get(log, [])])
    except OSError as error:
        raise LiftgateError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    except (
        LookupError,
        TypeError,
        AttributeError,
        ValueError,
        OverflowError,
        RecursionError,
        pa.ArrowException,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise LiftgateError(f"{path}: is not a whole {format_} file ({cause}). Check the format's name.") from None
    if not runs:
        raise LiftgateError(f"{path}: has no runs to import. Export it with its samples or spans.")
    return runs
