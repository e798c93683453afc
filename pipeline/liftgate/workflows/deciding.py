"""Deciding the experiments whose inputs changed, and storing their results."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from functools import cached_property, partial
from itertools import chain, takewhile

from liftgate.decide import used_prices
from liftgate.decide.behaviour import WEEK, Turn, between_arms, between_weeks
from liftgate.decide.canary.analysis import CanaryAnalysis
from liftgate.decide.canary.plan import Canary
from liftgate.decide.golden_sets.analysis import OfflineAnalysis
from liftgate.decide.golden_sets.evidence import GoldenSetEvidence
from liftgate.decide.golden_sets.judging import violations_of_versions
from liftgate.decide.golden_sets.shadow import ShadowAnalysis
from liftgate.decide.live.analysis import OnlineAnalysis
from liftgate.decide.live.breakdowns import breakdowns
from liftgate.decide.live.contracts import certain_violations
from liftgate.decide.live.drivers import Accounts
from liftgate.decide.live.evidence import Evidence
from liftgate.decide.live.expiry import counting_digest, most_seen, volumes
from liftgate.decide.live.related_designs import RelatedDesigns, deciding_order, ships_in_order
from liftgate.decide.live.themes import newest_themes
from liftgate.decide.production_contracts import production_contracts
from liftgate.decide.registration import design_changed
from liftgate.decide.setting_changes import first_records, setting_changes
from liftgate.decide.violations import unrecorded
from liftgate.design.calendar import ONE_DAY, midnight_us
from liftgate.design.digests import inputs_digest
from liftgate.design.fields import fold
from liftgate.design.plan import Experiment, GoldenSet
from liftgate.design.production import PRODUCTION
from liftgate.design.project import Design, Folder
from liftgate.design.shadow import ShadowDesign
from liftgate.errors import isolated
from liftgate.logs.archives import archive_path
from liftgate.logs.canaries import CanaryEvent
from liftgate.logs.evaluations import EvalRun
from liftgate.logs.records import (
    DecisionRecord,
    DesignRecord,
    SettingRecord,
    ShadowCount,
    ThemeRecord,
    Violation,
    VolumeRecord,
    append_records,
    read_records,
)
from liftgate.tables.details import TestedArm
from liftgate.tables.drivers import Driver
from liftgate.tables.results import Finding
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.golden_set_marts import read_golden_sets
from liftgate.warehouse.marts import evidence_versions, files_version, read_evidence
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.questions.accounts import accounts_of
from liftgate.warehouse.questions.recounts import Recounting
from liftgate.warehouse.recorded_relations import recorded_relations, transcripts_version
from liftgate.warehouse.requirements import require_design_columns, require_plain_numbers
from liftgate.warehouse.stored_results import StoredResults
from liftgate.warehouse.turn_checks import read_production_counts
from liftgate.warehouse.turn_traces import read_newest_turns, read_turns
from liftgate.warehouse.working import Connection
from liftgate.workflows.expired_logs import set_aside_if_lost
from liftgate.workflows.watching import Watching


@dataclass
class Deciding:
    engine: Engine
    connection: Connection
    plan: Plan
    history: Sequence[DesignRecord]
    runs: Sequence[EvalRun]
    through: date
    """The last UTC day of production to look at."""
    archived: Sequence[str]
    moment: datetime | None
    """The time that canaries are read up to, if that is not now."""
    decided: list[str] = field(default_factory=list)
    """The experiments whose stored results were out of date."""
    problems: dict[str, str] = field(default_factory=dict)
    unexplained: dict[str, str] = field(default_factory=dict)
    """Why the drivers of an experiment could not be found."""
    events: list[CanaryEvent] = field(default_factory=list)
    """What the canaries' looks call for. Publishing records them."""
    _new_volumes: list[VolumeRecord] = field(default_factory=list)

    def store(self) -> None:
        stored, plan = StoredResults(self.connection), self.plan
        before, versions = stored.versions(), self._versions()
        self.decided = [name for name, version in versions.items() if before.get(name) != version]
        steps = [step.name for canary in plan.canaries if canary.name in self.decided for step in canary.tests]
        evidence = read_evidence(self.engine, self.connection, plan, {*self.decided, *steps} - {PRODUCTION})
        makers: dict[str, Callable[[], Iterator[object]]] = {PRODUCTION: self._production_rows}
        in_order = sorted(plan.experiments, key=lambda test: deciding_order(test.name, test.design))
        makers |= {test.name: partial(self._live_rows, test, evidence) for test in in_order}
        makers |= {canary.name: partial(self._canary_rows, canary, evidence) for canary in plan.canaries}
        if any(golden_set.name in self.decided for golden_set in plan.golden_sets):
            found = read_golden_sets(self.engine, self.connection, plan.golden_sets, self._newest_turns)
            for golden_set, trials in zip(plan.golden_sets, found, strict=True):
                makers[golden_set.name] = partial(self._golden_set_rows, golden_set, trials)
        found_now = (
            certain_violations(test.design, evidence[test.name]) for test in plan.counted if test.name in evidence
        )
        append_records(self._folder, unrecorded(chain(*found_now), self._violations))
        rows: list[object] = []
        for name in (name for name in makers if name in self.decided):
            with isolated(name, self.problems):
                rows += list(makers[name]())
        append_records(self._folder, self._new_volumes)
        stored.replace(
            [name for name, version in before.items() if versions.get(name) != version],
            rows,
            [archive_path(self._folder, name) for name in self.archived if name in self.decided],
            # Until its event is on record, a canary must be decided again.
            {
                name: "" if any(event.experiment == name for event in self.events) else versions[name]
                for name in self.decided
                if name not in self.problems
            },
        )

    def _versions(self) -> dict[str, str]:
        """By experiment, a digest of everything that its rows are made from."""
        plan, project = self.plan, self.plan.project
        evidence = evidence_versions(self.engine, self.connection, plan)
        # Golden sets are compared with the newest production turns, so any file can reach them.
        logs = files_version(self.connection), project.settings, plan.future_us, self.through
        inputs: dict[str, object] = {
            PRODUCTION: (logs, [(live.logged_as, live.arm_names) for live in project.live.values()], plan.production)
        }
        for test in plan.experiments:
            context = self._related.same_salt(test.design), self._changed(test.name, test.design)
            others = self._related.overlapping(test.design)
            neighbours = [(name, other.logged_as, other.arm_names) for name, other in others.items()]
            said = transcripts_version(self.connection, test)
            inputs[test.name] = (
                test,
                evidence[test.name],
                said,
                context,
                (neighbours, [ship for ship in self._shipped_before(test.name) if ship[0] in others]),
                project.settings.require_stages,
                self._themes(test.name),
            )
        for canary in plan.canaries:
            rollout, versions = canary.rollout, [evidence[step.name] for step in canary.tests]
            inputs[canary.name] = canary.tests, versions, rollout.events, self._changed(canary.name, rollout.design)
        for golden_set in plan.golden_sets:
            name = golden_set.name
            records = [record for record in (*self.runs, *self._shadow_counts) if record.experiment == name]
            inputs[name] = golden_set, logs, records, self._changed(name, golden_set.design), self._text_from
        for name in self.archived:
            files = sorted(archive_path(self._folder, name).iterdir())
            inputs[name] = [(path, path.stat().st_mtime_ns) for path in files]
        return {name: inputs_digest(parts) for name, parts in inputs.items()}

    def _shipped_before(self, name: str) -> list[tuple[str, str]]:
        return list(takewhile(lambda ship: ship[0] != name, self._ships))

    def _themes(self, name: str) -> list[Driver]:
        return newest_themes(name, self._theme_history)

    def _changed(self, name: str, design: Design) -> Finding:
        return design_changed(name, design, self.history, self._setting_changes(name, design), self._decisions)

    def _setting_changes(self, name: str, design: Design) -> list[str]:
        records = [record for record in self._setting_history if record.experiment == name]
        records = records or first_records(name, design, self.history, datetime.now(UTC))
        return setting_changes(design, self.plan.project.settings, records)

    def _live_rows(self, experiment: Experiment, evidence: dict[str, Evidence]) -> Iterator[object]:
        name, design = experiment.name, experiment.design
        require_design_columns(self.connection, self.plan.project, name)
        require_plain_numbers(self.engine, name)
        requires_stages = bool(self.plan.project.settings.require_stages)
        changes = self._setting_changes(name, design)
        counting = counting_digest(design, self.plan.project.settings)
        seen = [row for row in self._volume_history if (row.experiment, row.counting_digest) == (name, counting)]
        most = most_seen(seen if experiment.is_finished else [])
        unshipped = most if most and name not in self._shipped else Counter()
        context = self.history, requires_stages, changes, unshipped, self._violations
        accounts = partial(self._accounts, name, accounts_of(self.engine, self.connection, self.plan, experiment))
        others = self._recounts(experiment), self._shipped_before(name), self._decisions
        test = OnlineAnalysis(self._related, experiment, evidence[name], *context, accounts, *others)
        newest = {(name, row.arm): row.decision for row in test.decisions}
        self._ships[:] = [ship for ship in dict.fromkeys([*self._ships, *newest]) if newest.get(ship, "ship") == "ship"]
        if experiment.is_finished:
            now = volumes(test.looks[-1])
            set_aside_if_lost(self.plan.project, test, has_shrunk=bool(most - Counter(now)))
            if Counter(now) - most:
                self._new_volumes.append(VolumeRecord(datetime.now(UTC), name, counting, json.dumps(now)))
        yield from used_prices.of_live_test(experiment, test.evidence)
        yield from (*test.health_checks, *test.metric_results, *test.decisions, *breakdowns(test))
        yield from self._themes(name) if test.newest_tests else ()
        yield from (TestedArm(name, arm, bool(test.evidence.enrolments and test.looks), None) for arm in design.arms)
        if transcripts_version(self.connection, experiment):
            yield from recorded_relations(self.engine, experiment)
        if test.looks and (as_of := test.looks[-1].as_of) in test.tests:
            period = design.calendar.starts_us(design.start), design.calendar.ends_us(min(as_of, design.end))
            yield from between_arms(experiment, read_turns(self.engine, *period, fold(design.logged_as)))

    def _recounts(self, test: Experiment) -> Recounting:
        return Recounting(self.engine, self.connection, self.plan, test)

    def _accounts(self, name: str, accounts: Callable[[str], Accounts], metric: str) -> Accounts:
        """A decision does not rest on its explanation, so it must not fail with it."""
        with isolated(name, self.unexplained):
            return accounts(metric)
        return Accounts({}, [])

    def _canary_rows(self, canary: Canary, evidence: dict[str, Evidence]) -> Iterator[object]:
        require_design_columns(self.connection, self.plan.project, canary.name)
        require_plain_numbers(self.engine, canary.name)
        changed = self._changed(canary.name, canary.rollout.design)
        now, recounts = self.moment or datetime.now(UTC), self._recounts(canary.tests[-1]) if canary.tests else None
        analysis = CanaryAnalysis(canary, evidence, changed, self._violations, now, recounts)
        yield from analysis.rows()
        self.events += analysis.events()

    def _golden_set_rows(self, golden_set: GoldenSet, evidence: GoldenSetEvidence) -> Iterator[object]:
        changes = self._setting_changes(golden_set.name, golden_set.design)
        decisions = [row for row in self._decisions if row.experiment == golden_set.name]
        evidence = replace(evidence, past_violations=self._violations, decisions=decisions, text_from=self._text_from)
        analysis = (
            ShadowAnalysis(golden_set, evidence, self.history, self._shadow_counts, self.through, changes)
            if isinstance(golden_set.design, ShadowDesign)
            else OfflineAnalysis(golden_set, evidence, self.history, self.runs, changes)
        )
        yield from (*analysis.health_checks, *analysis.metric_results, *analysis.decisions)
        if golden_set.digests:
            append_records(self._folder, unrecorded(violations_of_versions(analysis.golden_set), self._violations))
        yield from analysis.details(self._text_from)
        yield from used_prices.of_golden_set(golden_set, evidence)
        values = analysis.golden_set
        for arm in golden_set.design.arms:
            yield TestedArm(golden_set.name, arm, bool(values.own(arm)), values.digest_of(arm))

    def _production_rows(self) -> Iterator[object]:
        if self.plan.production:
            yield from Watching(self.engine, self.connection, self.plan, self.plan.production, self.unexplained).rows()
        if weeks := between_weeks(self.plan.project, self._newest_turns, self.through):
            yield from (weeks[0], *weeks[1])
        contracts = self.plan.project.settings.contracts
        yield from production_contracts(contracts, read_production_counts(self.engine), self.through)

    @property
    def _folder(self) -> Folder:
        return self.plan.project.folder

    @cached_property
    def _related(self) -> RelatedDesigns:
        return RelatedDesigns(self.plan.project, self.history)

    @cached_property
    def _ships(self) -> list[tuple[str, str]]:
        """The arms that ship, in the order in which they came to. Each test that is decided brings it up to date."""
        return ships_in_order(self.plan.project.online, self._decisions)

    @cached_property
    def _newest_turns(self) -> list[Turn]:
        return read_newest_turns(self.engine, midnight_us(self.through + ONE_DAY), 2 * WEEK.days)

    @cached_property
    def _setting_history(self) -> list[SettingRecord]:
        return read_records(self._folder, SettingRecord)

    @cached_property
    def _theme_history(self) -> list[ThemeRecord]:
        return read_records(self._folder, ThemeRecord)

    @cached_property
    def _shipped(self) -> set[str]:
        return {row.experiment for row in self._decisions if row.decision == "ship"}

    @cached_property
    def _decisions(self) -> list[DecisionRecord]:
        return read_records(self._folder, DecisionRecord)

    @cached_property
    def _violations(self) -> list[Violation]:
        return read_records(self._folder, Violation)

    @cached_property
    def _volume_history(self) -> list[VolumeRecord]:
        return read_records(self._folder, VolumeRecord)

    @cached_property
    def _shadow_counts(self) -> list[ShadowCount]:
        return read_records(self._folder, ShadowCount)

    @cached_property
    def _text_from(self) -> date:
        return self.plan.project.settings.text_from
