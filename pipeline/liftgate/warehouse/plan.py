"""What one run builds, and the digests by which its parts are recognised from one run to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property

from liftgate.decide.canary.plan import Canary
from liftgate.design.digests import inputs_digest
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.plan import Experiment, GoldenSet, Scope
from liftgate.design.project import Project
from liftgate.ingest.typed_rows import SLOT_US
from liftgate.warehouse.working import Connection, scalar

NEVER_US = 2**62
# Machines' clocks differ a little.
CLOCK_GRACE = timedelta(minutes=5)


@dataclass(frozen=True)
class Plan:
    project: Project
    experiments: list[Experiment]
    golden_sets: list[GoldenSet]
    future_us: int = NEVER_US
    """Rows from this instant on are dated after now, and decide nothing."""
    canaries: Sequence[Canary] = ()
    production: Experiment | None = None

    def without(self, problems: dict[str, str]) -> "Plan":
        return replace(
            self,
            project=self.project.without(problems),
            experiments=[test for test in self.experiments if test.name not in problems],
            golden_sets=[golden_set for golden_set in self.golden_sets if golden_set.name not in problems],
            canaries=[canary for canary in self.canaries if canary.name not in problems],
        )

    @property
    def counted(self) -> list[Experiment]:
        """The live tests, the canaries' steps, and production."""
        steps = (step for canary in self.canaries for step in canary.tests)
        return [*self.experiments, *steps, *filter(None, [self.production])]

    def digest(self, part: object) -> str:
        return inputs_digest(part, sorted(self.project.settings.prices.items()))

    def analysis_digest(self, experiment: Experiment) -> str:
        # Two designs that are alike but for their last day differ in their newest cutoff.
        return self.digest((experiment.analysis, experiment.design.last_row(date.max)))

    @cached_property
    def analyses(self) -> dict[str, Experiment]:
        """By digest. Designs that agree share one."""
        return {self.analysis_digest(part): part for whole in self.counted for part in whole.by_window.values()}

    @cached_property
    def scopes(self) -> dict[str, Scope]:
        analyses = (test.analysis for test in self.analyses.values())
        given = (scope for analysis in analyses for scope in (analysis.scope, analysis.history) if scope)
        return {self.digest(scope): scope for scope in given}

    @cached_property
    def whole_digest(self) -> str:
        analyses = sorted((digest, test.last_cutoff) for digest, test in self.analyses.items())
        attributes = list(map(self.project.attribute_columns, LOG_COLUMNS))
        return self.digest((analyses, attributes, self.golden_sets, self.future_us))

    @property
    def checks_turns(self) -> bool:
        return bool(self.project.settings.contracts) or any(scope.contracts for scope in self.scopes.values())

    @property
    def copies(self) -> dict[str, str]:
        return {log: given.copies for log, given in sorted(self.project.settings.logs.items()) if given.copies}


def future_us(connection: Connection, now: datetime) -> int:
    """Where the rows that are dated after now begin. It stays the same until they are due, and so does the plan."""
    due_slot = int((now + CLOCK_GRACE).timestamp() * 10**6) // SLOT_US
    slot = scalar(connection, f"select min(slot) from raw.file_slots where slot > {due_slot} and problem is null")
    return NEVER_US if slot is None else int(slot) * SLOT_US
