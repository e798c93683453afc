"""A project, for notebooks and scripts. Each method imports what it needs, so that `import liftgate` stays light."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import catch_warnings, warn

from liftgate.errors import LiftgateError
from liftgate.progress import silently

if TYPE_CHECKING:
    import pyarrow as pa

    from liftgate.tables.golden_sets import Regression
    from liftgate.tables.results import Decision, HealthCheck, MetricResult

GivenMetric = str | Mapping[str, Any]


@dataclass(frozen=True)
class Result:
    """One arm's newest decision, with what it rests on. The lists have the rows of the published tables."""

    experiment: str
    arm: str
    as_of: date
    decision: str
    reason: str
    metrics: list["MetricResult"]
    checks: list["HealthCheck"]
    regressions: list["Regression"]


class Project:
    """The folder defaults to LIFTGATE_PROJECT, and else to the current one. A fault raises `LiftgateError`."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        from liftgate.design.project import Folder

        self._folder = Folder.locate(Path(folder) if folder else None)
        self._folder.design_files()

    def __repr__(self) -> str:
        return f"Project({str(self._folder.root)!r})"

    def run(self, as_of: date | str | None = None) -> list["Decision"]:
        """Bring every experiment up to date, and return the newest decisions."""
        from liftgate.design.project import load_project
        from liftgate.warehouse.publishing.reader import read_latest
        from liftgate.workflows.refresh import ended_day, refresh
        from liftgate.workflows.withdrawing import failing_safe

        with failing_safe(self._folder):
            project = load_project(self._folder)
            _warn(refresh(project, silently, None if as_of is None else ended_day(project, str(as_of))))
        if (latest := read_latest(self._folder)).design_faults:
            raise LiftgateError("\n".join(latest.design_faults))
        return latest.decisions

    def decision(self, name: str, arm: str | None = None) -> Result:
        """Return the published decision. As `liftgate gate` does, it refuses one that is out of date."""
        from liftgate.warehouse.publishing.reader import decisions_on, read_experiments, read_latest
        from liftgate.workflows.verifying import require_current

        require_current(self._folder, name, ["ship"])
        row, *others = decisions_on(read_latest(self._folder), name, arm)
        if others:
            raise LiftgateError(f"{name} has several treatment arms. Name one, such as arm={row.arm!r}.")
        tables = read_experiments(self._folder, [name])[name]
        return Result(name, row.arm, row.as_of, row.decision, row.reason, **tables.behind(row))

    def evaluate(
        self,
        name: str,
        *,
        baseline: str | None = None,
        arm: str | None = None,
        fresh: bool = False,
        max_cost: float | None = None,
    ) -> Result:
        """Run a golden set's trials, as `liftgate eval` does."""
        from liftgate.workflows.evaluating import evaluate_and_publish

        done = evaluate_and_publish(self._folder, name, silently, fresh=fresh, max_cost=max_cost, baseline=baseline)
        _warn(done.warnings)
        return self.decision(name, arm)

    def explore(
        self,
        name: str,
        metric: GivenMetric | Sequence[GivenMetric] = (),
        *,
        by: str | None = None,
        where: str | None = None,
    ) -> "pa.Table":
        """Compare the arms on any metrics, each a name or a definition. The results are exploratory."""
        from liftgate.decide.live.exploring import Explored
        from liftgate.logs.records import dataclass_table
        from liftgate.workflows.exploring import Question, explore

        metrics = [metric] if isinstance(metric, str | Mapping) else metric
        return dataclass_table(Explored, explore(self._folder, Question(name, metrics, by, where), silently))

    def explain(self, name: str, metric: str | None = None) -> "pa.Table":
        """Return the drivers of a change, the main one first."""
        from liftgate.logs.records import dataclass_table
        from liftgate.tables.drivers import Driver
        from liftgate.workflows.questions import explain

        return dataclass_table(Driver, explain(self._folder, name, metric, silently))

    def conversations(
        self, name: str, *, where: str | None = None, arm: str | None = None, limit: int = 20
    ) -> list[dict[str, Any]]:
        """Return whole sessions, the newest first."""
        from liftgate.workflows.questions import conversations

        return conversations(self._folder, name, silently, where, arm, limit).conversations

    def sql(self, query: str) -> "pa.Table":
        """Query the published tables, and those of rows, such as `sessions`."""
        from liftgate.warehouse.publishing.querying import query_published
        from liftgate.workflows.extracting import extract

        with (
            query_published(self._folder, query, lambda table: extract(self._folder, table, silently)) as result,
            # DuckDB warns that it copies the rows once.
            catch_warnings(action="ignore"),
        ):
            return result.to_arrow_table()


def _warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        warn(warning, stacklevel=3)
