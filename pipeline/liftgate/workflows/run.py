"""One run's view of a project. All its steps see the same designs, under one lock, and each stores what it makes."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime
from itertools import chain
from typing import TYPE_CHECKING

from liftgate.decide.canary.plan import plan_canary
from liftgate.decide.history import new_decision_records, new_design_records, new_setting_records
from liftgate.decide.live.related_designs import RelatedDesigns
from liftgate.decide.notices import due_notices
from liftgate.design.calendar import ONE_DAY
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.offline import OfflineDesign
from liftgate.design.plan import Experiment, GoldenSet, plan_experiment
from liftgate.design.project import Folder, Project, load_project
from liftgate.design.variants import current_digest
from liftgate.errors import LiftgateError, isolated
from liftgate.ingest.cases import with_cases
from liftgate.logs.archives import is_archived
from liftgate.logs.canaries import rollouts
from liftgate.logs.canary_endings import read_events
from liftgate.logs.evaluations import MutantResult, RelationResult, baseline_from_us, edited_files, read_eval_runs
from liftgate.logs.locks import waiting_lock
from liftgate.logs.records import (
    DecisionRecord,
    DesignRecord,
    NoticeRecord,
    SettingRecord,
    append_records,
    read_records,
    require_writable_history,
)
from liftgate.logs.versions import Registry, ServedVariant, VariantEvent
from liftgate.progress import Progress
from liftgate.report.html import write_reports
from liftgate.sources.survey import survey
from liftgate.tables.details import UsedPrice
from liftgate.tables.results import Decision, HealthCheck, ProductionCheck
from liftgate.warehouse.building import build, dbt_project, is_built, reopen_from, store_plan
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.plan import Plan, future_us
from liftgate.warehouse.production import planned_production
from liftgate.warehouse.publishing.archiving import require_as_archived
from liftgate.warehouse.publishing.extracts import record_published
from liftgate.warehouse.publishing.reader import newest_day
from liftgate.warehouse.publishing.writer import experiment_rows, publishing
from liftgate.warehouse.requirements import require_own_invocations
from liftgate.warehouse.stored_results import StoredResults
from liftgate.warehouse.sync import Ingested, sync_log
from liftgate.warehouse.working import Connection, scalar
from liftgate.workflows.deciding import Deciding
from liftgate.workflows.expired_logs import expiry_warnings
from liftgate.workflows.rivals import refusals
from liftgate.workflows.serving import Serving
from liftgate.workflows.stamps import inputs_stamp, mark_published
from liftgate.workflows.variants import Variants
from liftgate.workflows.webhook import messages, post
from liftgate.workflows.withdrawing import failing_safe

if TYPE_CHECKING:
    from liftgate.warehouse.dbt_runner import NodeResult


@contextmanager
def locked_run(
    folder: Folder,
    day: date,
    progress: Progress,
    on_lock: Callable[[], None] = lambda: None,
    moment: datetime | None = None,
) -> Iterator["Run"]:
    """Waits for any other run. Canaries are read up to `moment`, or else up to now."""
    with failing_safe(folder):
        folder.design_files()
        with waiting_lock(folder.lock, progress):
            on_lock()
            run = Run(folder, day, progress, moment)
            with closing(run.engine):
                yield run


def _without_edited_archives(project: Project) -> Project:
    problems: dict[str, str] = {}
    for name in project.designs:
        if is_archived(project.folder, name):
            with isolated(name, problems):
                require_as_archived(project, name)
    return project.without(problems)


class Run:
    def __init__(
        self,
        folder: Folder,
        day: date,
        progress: Progress,
        moment: datetime | None = None,
    ) -> None:
        self.folder, self.progress = folder, progress
        self.now = datetime.now(UTC)
        given = load_project(folder)
        self._outside = survey(given)
        self.inputs = inputs_stamp(given, day, self.now, moment, self._outside)
        project, cases = with_cases(given)
        self.moment, events = moment, read_events(folder)
        self.project = _without_edited_archives(project)
        self.project = self.project.without(dict(refusals(self.project, events, moment or self.now)))
        self.project.require_a_usable_design()
        # Taken now, so that a file which is edited during the run does not pass for the one that was read.
        self._experiment_rows = list(experiment_rows(self.project))
        self.archived = [row.experiment for row in self._experiment_rows if row.archived]
        self.engine = engine_of(self.project)
        self.through = through = max(day, newest_day(folder) or day)
        self.design_history = read_records(folder, DesignRecord)
        self.related = RelatedDesigns(self.project, self.design_history)
        last_trial_day = through if through < self.now.date() else None
        self.variant_history, self.eval_runs = read_records(folder, VariantEvent), read_eval_runs(folder)
        edited = edited_files(folder, self.eval_runs)
        golden_sets = [
            GoldenSet(
                name,
                one,
                last_trial_day,
                cases.get(name),
                self._digests(name, one),
                edited.get(name, ()),
                baseline_from_us(self.eval_runs, name),
            )
            for name, one in self.project.offline.items()
            if name not in self.archived
        ]
        tests = [self._experiment(name, through) for name in self.project.online if name not in self.archived]
        canaries = [
            plan_canary(self.project, one)
            for one in rollouts(self.project, events, moment or self.now)
            if one.name not in self.archived
        ]
        self.plan = Plan(self.project, tests, golden_sets, canaries=canaries)
        self.counts_production = bool(self.project.settings.metrics) or not (given.designs or given.problems)
        """Whether the plan has all live traffic. A question about it sets this, too."""
        self._deciding: Deciding | None = None
        self._ingested: dict[str, Ingested] = {}
        self._is_published = False
        self.is_whole = False
        """Whether it took every step, as a run of only some assets does not."""

    def _digests(self, name: str, design: OfflineDesign) -> dict[str, str]:
        if not (last := next((run for run in reversed(self.eval_runs) if run.experiment == name), None)):
            return {}
        # A commit's files cannot change.
        arms = design.logged_arms[1:] if last.baseline else design.logged_arms
        return {arm: found for arm in arms if (found := current_digest(self.folder, arm))}

    def _experiment(self, name: str, through: date) -> Experiment:
        design = self.project.online[name]
        last_day = min(through, design.calendar.yesterday(self.now))
        return plan_experiment(self.project, name, last_day, self.related.ramp_start(design))

    def ingest(self, log: str) -> Ingested:
        if log not in self._ingested:
            self.progress("Reading the logs", log)
            # One trace has rows of several logs, so all are copied before the first is read.
            warnings = [] if self._ingested else self._outside.copy()
            read = sync_log(self.engine, log)
            self._ingested[log] = replace(read, warnings=[*warnings, *read.warnings])
        return self._ingested[log]

    def complete(self) -> list[str]:
        """Takes every step, and returns the warnings."""
        require_writable_history(self.folder)
        self.require_passed(self.build())
        warnings = [text for log in LOG_COLUMNS for text in self.ingest(log).warnings]
        return [*warnings, *self.publish(), *self.report()]

    def reopen(self, first_day: date) -> None:
        """Makes the next build count these days again, although no file has changed."""
        with self.engine.connect() as connection:
            reopen_from(connection, first_day)

    def write_plan(self) -> None:
        with self.engine.connect() as connection:
            self._date_plan(connection)
            if not is_built(connection, self.plan):
                store_plan(self.engine, connection, self.plan)

    def _date_plan(self, connection: Connection) -> None:
        """Add what depends on the times in the logs."""
        production = None
        if self.counts_production:
            last_day = min(self.through, self.project.production.calendar.yesterday(self.now))
            production = planned_production(connection, self.project, last_day)
        self.plan = replace(self.plan, future_us=future_us(connection, self.now), production=production)

    def _is_built(self) -> bool:
        with self.engine.connect() as connection:
            self._date_plan(connection)
            return is_built(connection, self.plan)

    def build(self, *, even_if_built: bool = False) -> list["NodeResult"]:
        """The models absorb changes together, so selecting any of them builds all, on fresh inputs.

        None is run when neither the logs nor the plan changed, as after an approval.
        """
        # Importing dbt and parsing take seconds. They go on meanwhile, because DuckDB releases the interpreter's lock.
        with ThreadPoolExecutor(1) as parser:
            for log in LOG_COLUMNS:
                if even_if_built or not self._is_built():
                    parser.submit(dbt_project, self.project)
                self.ingest(log)
        if self._is_built() and not even_if_built:
            return []
        with self.engine.connect() as connection:
            last_file_id = scalar(connection, "select last_file_id from state.progress")
            require_own_invocations(self.engine, connection, last_file_id)
        return build(self.engine, self.plan, lambda node: self.progress("Summing", node))

    @staticmethod
    def require_passed(nodes: list["NodeResult"]) -> None:
        if failed := [node.unique_id for node in nodes if not node.passed]:
            raise LiftgateError(f"Nothing was published, because these dbt tests failed: {', '.join(failed)}.")

    def decide(self) -> Deciding:
        if not self._deciding:
            self.progress("Deciding", "")
            if not self._is_built():
                raise LiftgateError("The dbt models are behind the logs or the designs. Materialize all assets.")
            through = min(self.through, self.now.date() - ONE_DAY)
            with self.engine.connect() as connection:
                records = self.design_history, self.eval_runs
                deciding = Deciding(self.engine, connection, self.plan, *records, through, self.archived, self.moment)
                deciding.store()
            self._deciding = deciding
        return self._deciding

    @contextmanager
    def results(self) -> Iterator[StoredResults]:
        self.decide()
        with self.engine.connect() as connection:
            yield StoredResults(connection)

    def publish(self) -> list[str]:
        """Returns warnings about the variants, and about logs that have gone."""
        deciding, registry = self.decide(), Registry(self.variant_history)
        plan, history = self.plan.without(deciding.problems), read_records(self.folder, DecisionRecord)
        self.progress("Publishing", "")
        with self.results() as results:
            changes = new_decision_records(results.rows(Decision), history, self.now)
            designs = new_design_records(plan.project.designs, results.with_estimates(), self.design_history, self.now)
            setting_history, settings = self._setting_records(plan.project, results)
            variants = Variants(plan.project, results, registry, read_records(self.folder, ServedVariant), self.now)
            warnings = list(expiry_warnings(plan.project, plan.experiments, results, self.design_history))
            serving = Serving(
                plan.project,
                variants,
                results.newest(Decision),
                [*history, *changes],
                self.design_history,
                self.variant_history,
            )
        rows = [row for row in self._experiment_rows if row.experiment in plan.project.designs]
        records = *history, *changes, *self.design_history, *designs, *setting_history, *settings
        # Services come first, so that a rollback does not wait for the tables, or fail with them.
        events = serving.publish(deciding.events, self.moment)
        with publishing(
            self.engine, plan, chain(rows, records, events, variants.rows(), self._evaluation_rows(registry))
        ):
            # History first: a kill in between must not leave estimates on show that no record knows of.
            append_records(self.folder, settings)
            append_records(self.folder, designs)
            append_records(self.folder, changes)
        record_published(self.engine, self.plan, deciding.problems)
        self._is_published = True
        warnings += [
            f"The decision stands, but its drivers are missing. {why}" for why in deciding.unexplained.values()
        ]
        return [*variants.warnings, *serving.warnings, *warnings]

    def _setting_records(self, project: Project, results: StoredResults) -> tuple[list[SettingRecord], ...]:
        """Those on file, and the new ones. An archived result rests on no setting of today's."""
        history, used = read_records(self.folder, SettingRecord), results.rows(UsedPrice)
        designs = {name: design for name, design in project.designs.items() if name not in self.archived}
        return history, new_setting_records(
            designs, project.settings, used, results.with_estimates(), history, self.design_history, self.now
        )

    def _evaluation_rows(self, registry: Registry) -> Iterator[object]:
        yield from (*self.eval_runs, *self.variant_history, *registry.versions.values())
        yield from (*read_records(self.folder, MutantResult), *read_records(self.folder, RelationResult))

    def report(self) -> list[str]:
        """Writes the pages and tells the webhook. Returns what failed, which the next run then tries again."""
        failures = [failure for failure in (self.write_reports(), self.notify()) if failure]
        self.is_whole = self._is_published and len(self._ingested) == len(LOG_COLUMNS)
        if not failures and self.is_whole:
            mark_published(self.folder, self.inputs, self.plan.future_us)
        return failures

    def write_reports(self) -> str | None:
        """Returns a warning if they could not be written. The tables are published by then, so the run stands."""
        try:
            write_reports(self.folder)
        except OSError as error:
            return f"The pages in reports/ are out of date, because they could not be written: {error}"
        return None

    def notify(self) -> str | None:
        """Returns a warning if the webhook could not be told. That never fails the run."""
        if not (webhook := self.project.settings.webhook) or not self._is_published:
            return None
        try:
            sent = read_records(self.folder, NoticeRecord)
            with self.results() as results:
                due = due_notices(
                    results.newest(Decision),
                    newest_checks(results),
                    sent,
                    self.now,
                    read_events(self.folder),
                )
            for message in messages(due):
                if failure := post(webhook, message):
                    return f"The webhook was not told of a change: {failure}. The next run tries again."
                append_records(self.folder, message)
        except (LiftgateError, OSError) as error:
            return f"The record of the webhook's notices failed: {error}"
        return None


def newest_checks(results: StoredResults) -> list[HealthCheck]:
    return [*results.newest(HealthCheck), *results.rows(ProductionCheck)]
