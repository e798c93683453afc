"""Reading the published file."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, fields
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from liftgate.decide.readiness import VariantEvidence, VariantStatus
from liftgate.design.contracts import HARD_CONTRACTS
from liftgate.design.fields import choices, fold
from liftgate.design.offline import MUST_PASS
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.ingest.database import OFFLINE
from liftgate.sql import first_line, literal
from liftgate.tables.golden_sets import Regression
from liftgate.tables.results import Decision, HealthCheck, MetricResult, ProductionCheck
from liftgate.warehouse.publishing.release import is_of_this_release
from liftgate.warehouse.result_tables import TABLES, ExperimentRow
from liftgate.warehouse.working import Connection, fetch_dicts

Row = TypeVar("Row")
OWN_TABLES = {kind: table for kind, table in TABLES.items() if any(one.name == "experiment" for one in fields(kind))}


class ExperimentTables:
    """One experiment's published rows, in the order in which they were written."""

    def __init__(self) -> None:
        self.rows: dict[type, list[Any]] = defaultdict(list)

    def all(self, kind: type[Row]) -> list[Row]:
        return self.rows[kind]

    def newest(self, kind: type[Row]) -> list[Row]:
        """Those of the day of the newest decision."""
        day = max((row.as_of for row in self.all(Decision)), default=None)
        return [row for row in self.rows[kind] if row.as_of == day]

    def behind(self, decision: Decision) -> dict[str, list[Any]]:
        """Return the rows that an arm's newest decision rests on."""
        return {
            "metrics": [row for row in self.newest(MetricResult) if row.arm == decision.arm],
            "checks": self.newest(HealthCheck),
            "regressions": [row for row in self.all(Regression) if row.arm == decision.arm],
        }

    @property
    def experiment(self) -> ExperimentRow:
        return self.all(ExperimentRow)[0]


@dataclass(frozen=True)
class Latest:
    """Each experiment's newest day."""

    decisions: list[Decision]
    checks: list[HealthCheck]
    problems: dict[str, str | None]
    """Every experiment, with the fault in its design if it has one."""
    unusable_rows: int
    winners: dict[str, str]
    losses: list[tuple[str, str, str]]
    """The experiment, the arm and the name of each secondary metric that is clearly worse."""
    unchecked: list[tuple[str, str]]
    """The experiment and the arm, where a hard contract or a must-pass case is neither kept nor broken."""

    def is_blocked(self, row: Decision) -> bool:
        """Whether more evidence alone could not make it ship."""
        is_held = any(check.is_blocking for check in self.checks if check.experiment == row.experiment)
        return is_held or (row.experiment, row.arm) in self.unchecked

    @property
    def production(self) -> list[HealthCheck]:
        return [row for row in self.checks if isinstance(row, ProductionCheck)]

    @property
    def watched(self) -> list[HealthCheck]:
        """Production's checks of the shared metrics."""
        return [
            row for row in self.production if row.check_name.partition(".")[0] not in ("behaviour_shift", "contracts")
        ]

    @property
    def design_faults(self) -> list[str]:
        return [problem for problem in self.problems.values() if problem]


def wal_of(published: Path) -> Path:
    return published.with_name(published.name + ".wal")


@contextmanager
def attached(connection: Connection, folder: Folder) -> Iterator[None]:
    """Attaches the published file, read-only, as `published`."""
    if not folder.published.exists():
        raise LiftgateError(f"{folder.published}: does not exist yet. Run `liftgate run` first.")

    def attach(path: Path) -> None:
        connection.execute(f"attach {literal(str(path))} as published (read_only)")

    with ExitStack() as stack:
        is_attached = False
        # An analyst's write lock shuts readers out, and their write-ahead log may belong to an older file.
        if not wal_of(folder.published).exists():
            with suppress(duckdb.Error):
                attach(folder.published)
                is_attached = True
        if not is_attached:
            private = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            try:
                attach(shutil.copyfile(folder.published, private / "copy.duckdb"))
            except duckdb.Error as error:
                cause = first_line(error)
                raise LiftgateError(f"{folder.published}: is damaged ({cause}). `liftgate run` rebuilds it.") from None
        # Another release may have other tables, or may have decided wrongly.
        if not is_of_this_release(connection, "published"):
            raise LiftgateError(
                f"{folder.published}: was published by another version of Liftgate. Run `liftgate run`."
            )
        yield


@contextmanager
def open_published(folder: Folder) -> Iterator[Connection]:
    with duckdb.connect(config=dict(OFFLINE)) as connection, attached(connection, folder):
        connection.execute("use published; set timezone = 'UTC'; set enable_progress_bar = false")
        yield connection


@contextmanager
def _reading(folder: Folder) -> Iterator[Connection]:
    with open_published(folder) as connection:
        try:
            yield connection
        except (duckdb.Error, TypeError) as error:
            cause = first_line(error)
            raise LiftgateError(f"{folder.published}: was altered ({cause}). `liftgate run` rebuilds it.") from None


def _rows(connection: Connection, kind: type[Row], condition: str = "true") -> list[Row]:
    return [kind(**row) for row in fetch_dicts(connection, f"from {TABLES[kind]} where {condition} order by rowid")]


def read_latest(folder: Folder) -> Latest:
    with _reading(folder) as connection:
        decisions = fetch_dicts(connection, "from latest_decisions order by experiment, rowid")
        newest = "semi join latest_decisions using (experiment, as_of)"
        checks = fetch_dicts(connection, f"from health_checks {newest} order by experiment, check_name")
        problems = connection.execute("select experiment, problem from experiments order by 1").fetchall()
        ((unusable,),) = connection.execute("select coalesce(sum(row_count), 0) from data_quality").fetchall()
        return Latest(
            [Decision(**row) for row in decisions],
            [*(HealthCheck(**row) for row in checks), *_rows(connection, ProductionCheck)],
            dict(problems),
            unusable,
            dict(connection.execute("select experiment, statement from winners").fetchall()),
            connection.execute(f"""
                select experiment, arm, metric from metric_results {newest}
                where role = 'secondary' and verdict = 'worse' order by all
            """).fetchall(),
            connection.execute(f"""
                select experiment, arm from metric_results {newest}
                where metric in ('{HARD_CONTRACTS}', '{MUST_PASS}') and verdict = 'inconclusive'
            """).fetchall(),
        )


def read_experiments(folder: Folder, names: Collection[str]) -> dict[str, ExperimentTables]:
    found: dict[str, ExperimentTables] = defaultdict(ExperimentTables)
    with _reading(folder) as connection:
        is_named = f"experiment in ({', '.join(map(literal, names))})"
        for kind in OWN_TABLES if names else ():
            rows: list[Any] = _rows(connection, kind, is_named)
            for row in rows:
                found[row.experiment].rows[kind].append(row)
    # The histories also know experiments whose design is gone.
    return {name: tables for name, tables in sorted(found.items()) if tables.all(ExperimentRow)}


def read_checksums(folder: Folder) -> dict[str, str]:
    """By experiment, a text that changes with any of its published rows."""
    with _reading(folder) as connection:
        hashes = (f"select experiment, hash(whole) as row_hash from {table} as whole" for table in OWN_TABLES.values())
        query = f"""
            select experiment, sum(row_hash)::varchar from ({" union all ".join(hashes)})
            semi join experiments using (experiment) group by all"""
        return dict(connection.execute(query).fetchall())


def read_all(folder: Folder, kind: type[Row]) -> list[Row]:
    with _reading(folder) as connection:
        return _rows(connection, kind)


def read_own(folder: Folder, kind: type[Row], experiment: str) -> list[Row]:
    """One experiment's rows of one table."""
    with _reading(folder) as connection:
        return _rows(connection, kind, f"experiment = {literal(experiment)}")


def read_status(folder: Folder) -> list[tuple[VariantStatus, list[VariantEvidence]]]:
    with _reading(folder) as connection:
        statuses, evidence = _rows(connection, VariantStatus), _rows(connection, VariantEvidence)
    return [
        (status, [row for row in evidence if (row.variant, row.digest) == (status.variant, status.digest)])
        for status in statuses
    ]


def require_published(name: str, problems: Mapping[str, str | None]) -> None:
    """`problems` has every experiment."""
    if problem := problems.get(name):
        raise LiftgateError(f"{problem}\nOnce that is fixed, run `liftgate run`.")
    if name not in (known := list(problems)):
        fix = f"{choices(name, known)} A new design needs `liftgate run` first."
        raise LiftgateError(f"No experiment named {name} is published. {fix}")


def newest_day(folder: Folder) -> date | None:
    """None when nothing readable is published: then there is nothing to roll back."""
    try:
        latest = read_latest(folder)
    except LiftgateError:
        return None
    # A canary has rows for today, which has not ended.
    days = [row.as_of for row in latest.decisions if row.kind != "canary"]
    return max([*days, *(row.as_of for row in latest.watched)], default=None)


def decisions_on(latest: Latest, name: str, arm: str | None) -> list[Decision]:
    """Raises unless there is at least one that can be acted on."""
    require_published(name, latest.problems)
    if not (decisions := [row for row in latest.decisions if row.experiment == name]):
        raise LiftgateError(f"{name} has no decision yet. Run `liftgate run` once it has trials, or a day has ended.")
    if not (chosen := [row for row in decisions if arm is None or fold(row.arm) == fold(arm)]):
        raise LiftgateError(f"{name} has no treatment arm {arm}. {choices(arm or '', [row.arm for row in decisions])}")
    return chosen
