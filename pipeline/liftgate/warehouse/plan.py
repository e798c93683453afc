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
        experiments = [one for one in self.experiments if one.name not in problems]
        golden_sets = [one for one in self.golden_sets if one.name not in problems]
        kept = replace(self, project=self.project.without(problems), experiments=experiments, golden_sets=golden_sets)
        return replace(kept, canaries=[one for one in self.canaries if one.name not in problems])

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
        return {self.analysis_digest(one): one for whole in self.counted for one in whole.by_window.values()}

    @cached_property
    def scopes(self) -> dict[str, Scope]:
        given = (
            scope for one in self.analyses.values() for scope in (one.analysis.scope, one.analysis.history) if scope
        )
        return {self.digest(scope): scope for scope in given}

    @cached_property
    def whole_digest(self) -> str:
        analyses = sorted((digest, one.last_cutoff) for digest, one in self.analyses.items())
        attributes = list(map(self.project.attribute_columns, LOG_COLUMNS))
        return self.digest((analyses, attributes, self.golden_sets, self.future_us))

    @property
    def checks_turns(self) -> bool:
        return bool(self.project.settings.contracts) or any(scope.contracts for scope in self.scopes.values())

    @property
    def copies(self) -> dict[str, str]:
        return {log: own.copies for log, own in sorted(self.project.settings.logs.items()) if own.copies}


def future_us(connection: Connection, now: datetime) -> int:
    """Where the rows that are dated after now begin. It stays the same until they are due, and so does the plan."""
    due_slot = int((now + CLOCK_GRACE).timestamp() * 10**6) // SLOT_US
    slot = scalar(connection, f"select min(slot) from raw.file_slots where slot > {due_slot} and problem is null")
    return NEVER_US if slot is None else int(slot) * SLOT_US
