"""The `results` schema of the working database: each experiment's rows, kept until its inputs change."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from liftgate.logs.archives import read_parquet
from liftgate.logs.records import dataclass_table
from liftgate.sql import literal
from liftgate.warehouse import steps
from liftgate.warehouse.result_tables import RESULT_TABLES
from liftgate.warehouse.working import Connection, code_digest, fetch_dicts, scalar, transaction

Row = TypeVar("Row")


@dataclass(frozen=True)
class StoredResults:
    connection: Connection

    def versions(self) -> dict[str, str]:
        """By experiment, the version of the inputs that its rows came from."""
        if steps.digest_of(self.connection, steps.RESULT_TABLES) != code_digest():
            self._create()
        return steps.digests_under(self.connection, steps.RESULTS_OF)

    def _create(self) -> None:
        with transaction(self.connection):
            self.connection.execute("drop schema if exists results cascade; create schema results")
            self._mark_stale(steps.digests_under(self.connection, steps.RESULTS_OF))
            steps.mark_done(self.connection, {steps.RESULT_TABLES: code_digest()})
            for kind, table in RESULT_TABLES.items():
                self.connection.register("given", _numbered(dataclass_table(kind, [])))
                self.connection.execute(f"create table results.{table} as from given")

    def replace(
        self, dropped: Collection[str], rows: Iterable[object], archives: Iterable[Path], versions: Mapping[str, str]
    ) -> None:
        """Deletes the rows of the `dropped` experiments, and stores new ones, all or nothing."""
        by_type: dict[type, list[object]] = {kind: [] for kind in RESULT_TABLES}
        for row in rows:
            by_type[type(row)].append(row)
        files = [file for folder in archives for file in folder.iterdir()]
        run = self.connection.execute
        with transaction(self.connection):
            self._mark_stale(dropped)
            for table in RESULT_TABLES.values() if dropped else ():
                run(f"delete from results.{table} where experiment in ({', '.join(map(literal, dropped))})")
            for kind, table in RESULT_TABLES.items():
                if by_type[kind]:
                    self._insert(table, dataclass_table(kind, by_type[kind]))
                for file in (file for file in files if file.name == f"{table}.parquet"):
                    self._insert(table, read_parquet(file))
            # In format 2, an archived check that did not run has the status `pass`.
            if files:
                run("update results.health_checks set status = 'skipped' where not was_checked")
            steps.mark_done(self.connection, {steps.RESULTS_OF + name: version for name, version in versions.items()})

    def _mark_stale(self, experiments: Iterable[str]) -> None:
        steps.mark_stale(self.connection, *(steps.RESULTS_OF + name for name in experiments))

    def _insert(self, table: str, rows: pa.Table) -> None:
        self.connection.register("given", _numbered(rows))
        self.connection.execute(f"insert into results.{table} by name from given")

    def rows(self, kind: type[Row], condition: str = "true") -> list[Row]:
        return [kind(**row) for row in fetch_dicts(self.connection, in_order(RESULT_TABLES[kind], condition))]

    def newest(self, kind: type[Row]) -> list[Row]:
        """Each experiment's rows of its last day."""
        last_days = f"select experiment, max(as_of) from results.{RESULT_TABLES[kind]} group by all"
        return self.rows(kind, f"(experiment, as_of) in ({last_days})")

    def count(self, kind: type) -> int:
        return int(scalar(self.connection, f"select count(*) from results.{RESULT_TABLES[kind]}"))

    def with_estimates(self) -> set[str]:
        # A hard contract can reject a live test before it has any estimate.
        found = self.connection.execute("""
            select experiment from results.metric_results where diff is not null
            union select experiment from results.decisions where kind in ('online', 'canary') and decision = 'reject'
        """)
        return {name for (name,) in found.fetchall()}


def in_order(table: str, condition: str = "true") -> str:
    """A query for a stored table's rows, in the order in which each experiment's were made."""
    return f"select * exclude (position) from results.{table} where {condition} order by experiment, position"


def without_zones(rows: pa.Table) -> pa.Table:
    """Times are published in UTC, without a zone."""
    types = (pa.timestamp("us") if pa.types.is_timestamp(type_) else type_ for type_ in rows.schema.types)
    return rows.cast(pa.schema(zip(rows.column_names, types, strict=True)))


def _numbered(rows: pa.Table) -> pa.Table:
    return without_zones(rows).append_column("position", pa.array(range(len(rows)), pa.int64()))
