"""What has happened to each canary, as an append-only log, and the steps and looks that follow from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from liftgate.design.calendar import QUARTER_HOUR, quarter_ceiling, quarter_floor
from liftgate.design.canary import LONGEST_WAIT, CanaryDesign, Step
from liftgate.design.project import Project
from liftgate.logs.records import Record

SETTLING = timedelta(minutes=1)
"""How long services may take to read a new share."""


@dataclass(frozen=True)
class CanaryEvent(Record):
    """One row per event in the life of a canary, oldest first."""

    log = "canary_events"
    event: str
    """start, advance, rollback, ship, pause, resume or stop. While a canary cannot be judged, suspend and restore."""
    happened_at: datetime
    """In UTC. For a rollback or a ship, the look that called for it."""
    step: int
    """The step that runs from then on, or that ended. The first is 1."""
    share: float
    """The share of users that get the treatment from then on."""
    detail: str
    """The evidence, or what the person said."""
    person: str | None = None
    """Who did it. Null for a run."""
    salt: str | None = None
    """Of a start: the salt with which it began."""
    withdrawn_at: datetime | None = None
    """Of a rollback: when services were told, in UTC. Late logs or a late run put that after the look."""

    @property
    def took_effect_at(self) -> datetime:
        return self.withdrawn_at or self.happened_at


def has_stop(events: Iterable[CanaryEvent]) -> bool:
    return any(event.event == "stop" for event in events)


@dataclass(frozen=True)
class StepRun:
    """A step that has begun."""

    number: int
    step: Step
    first: datetime
    """Its sessions count from then on, when every service has its share."""
    end: datetime
    looks: tuple[datetime, ...]

    @property
    def due(self) -> datetime:
        """When its time is up."""
        return quarter_ceiling(self.first + self.step.length)


@dataclass(frozen=True)
class Rollout:
    """One canary at one moment."""

    name: str
    design: CanaryDesign
    events: Sequence[CanaryEvent]
    moment: datetime

    def newest(self, *kinds: str) -> CanaryEvent | None:
        return next((event for event in reversed(self.events) if event.event in kinds), None)

    @property
    def has_begun(self) -> bool:
        return self.moment >= self.design.start

    @property
    def is_paused(self) -> bool:
        return (last := self.newest("pause", "resume")) is not None and last.event == "pause"

    @property
    def is_suspended(self) -> bool:
        return (last := self.newest("suspend", "restore")) is not None and last.event == "suspend"

    @property
    def ending(self) -> CanaryEvent | None:
        return self.newest("rollback") or self.newest("stop") or self.newest("ship")

    @property
    def has_timed_out(self) -> bool:
        return not self.ending and bool(self.steps) and self.moment >= self.steps[-1].end

    @property
    def is_running(self) -> bool:
        return not self.ending and not self.has_timed_out

    @property
    def share(self) -> float:
        """Of the newest step."""
        return (self.steps[-1].step if self.steps else self.design.steps[0]).share

    @property
    def newest_look(self) -> datetime | None:
        return max((step.looks[-1] for step in self.steps if step.looks), default=None)

    @cached_property
    def steps(self) -> list[StepRun]:
        """A step keeps the share that it began with, whatever the design says now."""
        if not self.has_begun:
            return []
        planned = self.design.steps
        advances = {event.step: event for event in reversed(self.events) if event.event == "advance"}
        share = start.share if (start := self.newest("start")) else planned[0].share
        ends = [event.took_effect_at for event in self.events if event.event in ("rollback", "stop", "ship")]
        until, first, found = min([self.moment, *ends]), quarter_ceiling(self.design.start), list[StepRun]()
        while True:
            number = len(found) + 1
            step = planned[min(number, len(planned)) - 1].model_copy(update={"share": share})
            advance = advances.get(number + 1)
            if not advance or advance.happened_at > until or (ends and advance.happened_at == until):
                end = quarter_ceiling(min([first + step.length + LONGEST_WAIT, *ends]))
                return [*found, StepRun(number, step, first, end, self._looks(first, step, min(until, end)))]
            at = advance.happened_at
            end = at if at == quarter_floor(at) else quarter_ceiling(at + SETTLING)
            found.append(StepRun(number, step, first, end, self._looks(first, step, at)))
            first, share = end, advance.share

    def _looks(self, first: datetime, step: Step, until: datetime) -> tuple[datetime, ...]:
        """The logs are counted by the quarter of an hour, so no look falls between two."""
        every = max(self.design.look_every, QUARTER_HOUR)
        times = {quarter_ceiling(first + count * every) for count in range(1, (until - first) // every + 1)}
        return tuple(sorted(at for at in times | {quarter_ceiling(first + step.length)} if at <= until))

    def is_due_within(self, tick: timedelta) -> bool:
        """Whether a schedule that ticks so often should run now. It also runs before the start, to tell services."""
        every, start = self.design.look_every, self.design.start
        if not self.is_running or self.moment < start - every:
            return False
        if self.newest_look and self.moment - self.newest_look < tick:
            return True
        return (not self.newest_look or every < QUARTER_HOUR) and (self.moment - start) % every < tick


def rollouts(project: Project, events: Sequence[CanaryEvent], moment: datetime) -> list[Rollout]:
    found = []
    for name, design in project.canaries.items():
        history = [event for event in events if event.experiment == name]
        # What a run has recorded has happened, even if this one is asked about an earlier time.
        recorded = [event.took_effect_at for event in history if not event.person]
        found.append(Rollout(name, design, history, max([moment, *recorded])))
    return found
