"""Asking a published live test a further question. Nothing is published or recorded."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime

from liftgate.decide.live.analysis import OnlineAnalysis
from liftgate.design.expressions import Expression
from liftgate.design.fields import choices, fold
from liftgate.design.metrics import MetricWindow
from liftgate.design.online import OnlineDesign
from liftgate.design.plan import Experiment
from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError
from liftgate.progress import Progress
from liftgate.sql import literal
from liftgate.tables.drivers import Driver
from liftgate.warehouse.marts import read_evidence
from liftgate.warehouse.publishing.reader import decisions_on, newest_day, read_latest, read_own
from liftgate.warehouse.questions.accounts import accounts_of
from liftgate.warehouse.questions.conversations import Conversation, first_sessions, read_conversations
from liftgate.warehouse.questions.selection import Selection
from liftgate.warehouse.questions.traffic import Traffic
from liftgate.workflows.run import Run, locked_run
from liftgate.workflows.watching import Watching


@dataclass(frozen=True)
class Asked:
    """A built test, for as long as the project's lock is held."""

    run: Run
    experiment: Experiment

    def traffic(self, experiment: Experiment | None = None) -> Traffic:
        """By default, of the sessions that are published for analysts."""
        with self.run.engine.connect() as connection:
            return Traffic(self.run.engine, connection, self.run.plan, experiment or self.experiment)

    @property
    def graded(self) -> Traffic:
        """Of the sessions with the design's own window."""
        return self.traffic(self.experiment.by_window.get(MetricWindow(self.experiment.design.outcome_window)))


@contextmanager
def asking(folder: Folder, name: str, progress: Progress, day: date | None = None) -> Iterator[Asked]:
    """The test is as of `day` or else its published day, with the logs as they are now."""
    project = load_project(folder)
    is_unpublished = project.is_production(name) and not project.settings.metrics
    day = day or (None if is_unpublished else newest_day(folder))
    with locked_run(folder, day or datetime.now(UTC).date(), progress) as run:
        run.project.traffic(name)
        run.counts_production |= run.project.is_production(name)
        if name in run.archived:
            raise LiftgateError(f"{name} is archived, so its rows are not read. Run `liftgate archive {name} --undo`.")
        run.require_passed(run.build())
        if not run.project.is_production(name):
            yield Asked(run, next(test for test in run.plan.experiments if test.name == name))
        elif run.plan.production:
            yield Asked(run, run.plan.production)
        else:
            raise LiftgateError("Production has no exposure from a day that has ended. Put them in logs/exposures.")


def require_estimates(folder: Folder, name: str) -> None:
    """A run registers a design when it first shows estimates, so a question must not show any before that."""
    if (project := load_project(folder)).is_production(name):
        return
    project.design(name, OnlineDesign)
    if any(row.decision == "invalid" for row in decisions_on(read_latest(folder), name, None)):
        raise LiftgateError(f"{name} is invalid, so its arms are not compared. `liftgate gate {name}` says why.")


def condition_of(where: str) -> Expression:
    try:
        return Expression(where)
    except ValueError as error:
        raise LiftgateError(f"--where: {error}") from None


def explain(folder: Folder, name: str, metric: str | None, progress: Progress) -> list[Driver]:
    """Without a metric, return the published drivers, or else those of the first metric that decides."""
    if load_project(folder).is_production(name):
        return _explain_production(folder, name, metric, progress)
    require_estimates(folder, name)
    published = [row for row in read_own(folder, Driver, name) if metric in (None, row.metric)]
    design = load_project(folder).design(name, OnlineDesign)
    if metric is not None and metric not in design.metrics:
        raise LiftgateError(f"{name} has no metric {metric}. {choices(metric, list(design.metrics))}")
    arms = {row.arm for row in published if row.metric}
    if arms and (metric is None or arms == set(design.treatments)):
        return published
    metric = metric or design.primary or next(iter(design.deciding_metrics))
    with asking(folder, name, progress) as asked, asked.run.engine.connect() as connection:
        progress("Explaining", metric)
        run, engine = asked.run, asked.run.engine
        evidence = read_evidence(engine, connection, run.plan, [name])[name]
        accounts = accounts_of(engine, connection, run.plan, asked.experiment)
        analysis = OnlineAnalysis(run.related, asked.experiment, evidence, run.design_history, accounts=accounts)
        tests = [test for test in analysis.newest_tests if test.metric == metric]
        if not (estimated := [test for test in tests if test.comparison.diff is not None]):
            why = tests[0].comparison.note if tests else "A health check fails."
            raise LiftgateError(f"{metric} has no estimate to explain. {why}")
        return [*analysis.drivers_of(estimated), *(row for row in published if not row.metric)]


def _explain_production(folder: Folder, name: str, metric: str | None, progress: Progress) -> list[Driver]:
    """Without a metric, explain those that have an alert, or else the first."""
    if not (shared := list(load_project(folder).settings.metrics)):
        raise LiftgateError("Production has no metric to explain. Add some under `metrics` in liftgate.yaml.")
    if metric is not None and metric not in shared:
        raise LiftgateError(f"liftgate.yaml has no metric {metric}. {choices(metric, shared)}")
    with asking(folder, name, progress) as asked, asked.run.engine.connect() as connection:
        progress("Explaining", metric or "")
        watching = Watching(asked.run.engine, connection, asked.run.plan, asked.experiment, {})
        names = [metric] if metric else shared
        watches = [watching.watch(watched) for watched in names if watched not in watching.unwatchable]
        chosen = [watch for watch in watches if watch.alert] or [watch for watch in watches if watch.change][:1]
        if not chosen:
            why = watches[0].finding.detail if watches else watching.unwatchable[names[0]]
            raise LiftgateError(f"{names[0]} cannot be explained. {why}")
        drivers = [row for watch in chosen for row in watch.drivers]
        for why in watching.unexplained.values():
            raise LiftgateError(why)
        return drivers


@dataclass(frozen=True)
class Found:
    conversations: list[Conversation]
    total: int
    """The sessions that meet the condition."""


def conversations(
    folder: Folder, name: str, progress: Progress, where: str | None, arm: str | None, limit: int, offset: int = 0
) -> Found:
    """Return whole sessions, the newest first."""
    conditions = [f"({condition_of(where)}\n)"] if where else []
    with asking(folder, name, progress) as asked:
        arms = asked.experiment.design.arm_names
        if arm and fold(arm) not in map(fold, arms):
            raise LiftgateError(f"{name} has no arm {arm}. {choices(arm, arms)}")
        if arm and len(arms) > 1:
            conditions.append(f"users.arm = {literal(arm)}")
        traffic = asked.traffic()
        sessions = Selection(traffic, Expression(" and ".join(conditions) or "true")).sessions()
        with traffic.engine.scratch("chosen", sessions) as chosen:
            keys = first_sessions(traffic, f"select * from {chosen}", "started_us desc", limit, offset)
            (counted,) = traffic.engine.rows(f"select count(*) as total from {chosen}")
        return Found(list(read_conversations(traffic, keys)), counted["total"])
