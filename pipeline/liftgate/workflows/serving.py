"""Working out what services are to serve, and recording each canary's events as they take effect."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from liftgate.decide.wording import listed
from liftgate.design.allocation import bucket_ranges
from liftgate.design.calendar import ONE_DAY
from liftgate.design.canary import ARMS, STALE_LOOKS
from liftgate.design.fields import in_zone
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Project
from liftgate.design.stages import STAGE_NAMES, STAGE_OF_KIND
from liftgate.design.variants import Variant
from liftgate.logs.canaries import CanaryEvent, Rollout, rollouts
from liftgate.logs.canary_endings import marks_of, read_events, write_marks
from liftgate.logs.records import DecisionRecord, DesignRecord, append_records, read_records
from liftgate.logs.versions import ACTIVE, ServedContent, VariantEvent
from liftgate.tables.results import Decision
from liftgate.workflows.serving_file import NO_TEST, Agents, entry, last_agents, serving_lock, write_agents
from liftgate.workflows.variants import Variants


class Offer(NamedTuple):
    """A design that can be served."""

    name: str
    start: datetime
    until: datetime | None
    """When it is planned to end, if that is known."""
    weights: dict[str, float]
    """Empty once it has ended without a ship."""
    look_every: timedelta | None
    """None after a ship, when nobody looks any more."""
    phases: Sequence[tuple[datetime, Mapping[str, float]]] = ()
    """When the weights change, and to which."""


@dataclass
class Serving:
    project: Project
    variants: Variants
    decisions: Sequence[Decision]
    """The newest."""
    history: Sequence[DecisionRecord]
    design_history: Sequence[DesignRecord]
    variant_history: Sequence[VariantEvent]
    warnings: list[str] = field(default_factory=list)
    _new_contents: dict[str, ServedContent] = field(default_factory=dict)

    def publish(self, called_for: Sequence[CanaryEvent], moment: datetime | None) -> list[CanaryEvent]:
        """Returns all events on record."""
        folder = self.project.folder
        with serving_lock(folder):
            events, now = read_events(folder), datetime.now(UTC)
            # A person may have paused or stopped it while this run was deciding.
            current = {rollout.name: rollout for rollout in rollouts(self.project, events, moment or now)}
            new = [_timed(event, moment or now) for event in called_for if _is_due(event, current[event.experiment])]
            agents = self._agents(rollouts(self.project, [*events, *new], moment or now))

            def record() -> None:
                for records in (self.variants.newly_served, list(self._new_contents.values()), new):
                    append_records(folder, records)

            try:
                write_agents(folder, agents, record, marks_of([*events, *new]))
            finally:
                write_marks(folder, [*events, *new])
        return [*events, *new]

    def _agents(self, canaries: Sequence[Rollout]) -> Agents:
        tests = (self._test_offer(name, design) for name, design in self.project.online.items() if design.salt)
        offers = [*map(_canary_offer, canaries), *tests]
        by_agent: dict[str, list[tuple[Offer, dict[str, Variant]]]] = defaultdict(list)
        for offer in sorted(offers, key=lambda offer: offer.start):
            if arms := self._arms(offer):
                by_agent[next(iter(arms.values())).agent].append((offer, arms))
        # A design that is gone or broken is no longer watched, so its users get its control.
        before = last_agents(self.project.folder)
        agents = {agent: [periods[-1] | NO_TEST | {"start": None}] for agent, periods in before.items()}
        for agent in sorted({*by_agent, *self.variants.registry.lineage}):
            agents[agent] = self._periods(agent, by_agent[agent])
        return agents

    def _periods(self, agent: str, offers: Sequence[tuple[Offer, dict[str, Variant]]]) -> list[dict[str, Any]]:
        active = version.as_variant() if (version := self.variants.registry.active(agent)) else None

        def plain(start: datetime | None, control: Variant | None) -> dict[str, Any]:
            served = active or control
            assert served
            return {"start": start and _text(start), "control": entry(served), **NO_TEST}

        periods = [plain(None, next((next(iter(arms.values())) for _, arms in offers), None))]
        watched: Offer | None = None
        for offer, arms in offers:
            design, control = self.project.live[offer.name], next(iter(arms.values()))
            if not offer.weights or self._is_replaced(agent, offer, control, active):
                if not watched or (watched.until and watched.until <= offer.start):
                    periods.append(plain(offer.start, control))
                continue
            if lacking := self._stages_lacking(offer, arms):
                if offer.look_every:
                    self.warnings.append(lacking)
                continue
            if watched and offer.look_every and watched.until and offer.start < watched.until:
                self.warnings.append(
                    f"{offer.name} is not served, because {watched.name} serves the agent {agent} then."
                )
                continue
            watched = offer if offer.look_every else watched
            periods += [
                {
                    "start": _text(start),
                    "control": entry(control),
                    "design": offer.name,
                    "experiment": design.logged_as,
                    "salt": design.salt,
                    "stale_after_seconds": offer.look_every and STALE_LOOKS * offer.look_every.total_seconds(),
                    "arms": [
                        {"arm": arm, "first_bucket": buckets.start, "end_bucket": buckets.stop, **entry(arms[arm])}
                        for arm, buckets in bucket_ranges(weights).items()
                    ],
                }
                for start, weights in [(offer.start, offer.weights), *offer.phases]
            ]
            if isinstance(design, OnlineDesign) and design.stopped and offer.look_every:
                periods.append(plain(offer.until, control))
        return sorted(periods, key=lambda period: period["start"] or "")

    def _stages_lacking(self, offer: Offer, arms: dict[str, Variant]) -> str | None:
        """Say which of the required stages before this one a treatment has not passed, if there are any."""
        stages = list(STAGE_NAMES)
        earlier = stages[: stages.index(STAGE_OF_KIND[self.project.live[offer.name].kind])]
        control, *treatments = arms.values()
        for status in self.variants.statuses:
            is_treatment = status.digest != control.digest and status.digest in {arm.digest for arm in treatments}
            required = (stage for stage in earlier if stage in self.project.settings.require_stages)
            lacking = [STAGE_NAMES[stage] for stage in required if status.stages[stage] != "ship"]
            if is_treatment and lacking and status.status != ACTIVE:
                return (
                    f"{offer.name} is not served, because {status.variant} has not passed its {listed(lacking)}, "
                    "which `require_stages` asks for. `liftgate status` shows the next step."
                )
        return None

    def _is_replaced(self, agent: str, offer: Offer, control: Variant, active: Variant | None) -> bool:
        """By an approval, or by taking one back."""
        recorded = (record.recorded_at for record in self.design_history if record.experiment == offer.name)
        since = max(min(recorded, default=datetime.now(UTC)), offer.start)
        changes = (row for row in self.variant_history if row.agent == agent and row.event in ("approve", "rollback"))
        if any(change.recorded_at > since for change in changes):
            return True
        return not offer.look_every and active is not None and active.digest != control.digest

    def _test_offer(self, name: str, design: OnlineDesign) -> Offer:
        zone, decisions = ZoneInfo(design.timezone), [row for row in self.decisions if row.experiment == name]
        start, until = in_zone(design.start, zone), in_zone(design.end + ONE_DAY, zone)
        if stop := design.stopped_at:
            until = stop if isinstance(design.stopped, datetime) else stop + ONE_DAY
        is_rejected = any(row.experiment == name and row.decision == "reject" for row in self.history)
        has_shipped = any(row.decision == "ship" for row in decisions) and not design.cut_short_at
        is_over = any(row.as_of == design.last_row(date.max) for row in decisions)
        weights = {} if is_rejected or (is_over and not has_shipped) else design.arms
        phases = [(in_zone(design.calendar.date_of(span.days.start), zone), span.arms) for span in design.periods[1:]]
        begun = [phase for phase in phases if phase[0] < until]
        return Offer(name, start, until, weights, None if is_over else ONE_DAY, begun)

    def _arms(self, offer: Offer) -> dict[str, Variant]:
        """Each arm's variant, the control first. Empty unless all are known."""
        design, digests = self.project.live[offer.name], self.variants.digests_served[offer.name]
        if digests.keys() != set(design.arm_names):
            return {}
        arms = {arm: self._contents[digest] for arm in design.arm_names if (digest := digests[arm]) in self._contents}
        if len(arms) < len(digests) or len({variant.agent for variant in arms.values()}) > 1:
            cause = "is not in variants/" if len(arms) < len(digests) else "is of another `agent` than the rest"
            if offer.weights and offer.look_every:
                self.warnings.append(f"{offer.name} is not served, because one of its variants {cause}.")
            return {}
        for variant in arms.values():
            if variant.digest not in self._on_record:
                content = ServedContent(datetime.now(UTC), offer.name, variant.digest, json.dumps(variant.content))
                self._new_contents[variant.digest] = content
        return arms

    @cached_property
    def _on_record(self) -> dict[str, str]:
        kept = {record.digest: record.content for record in read_records(self.project.folder, ServedContent)}
        return kept | {digest: version.content for digest, version in self.variants.registry.versions.items()}

    @cached_property
    def _contents(self) -> dict[str | None, Variant]:
        kept = (Variant(digest, json.loads(content)) for digest, content in self._on_record.items())
        return {variant.digest: variant for variant in (*kept, *self.variants.files.values())}


def _is_due(event: CanaryEvent, rollout: Rollout) -> bool:
    if event.event in ("start", "rollback"):
        return True
    return not rollout.ending and (event.event in ("suspend", "restore") or not rollout.is_paused)


def _timed(event: CanaryEvent, now: datetime) -> CanaryEvent:
    """Services learn of an event now, however long ago the run began."""
    if event.event in ("advance", "suspend", "restore"):
        return replace(event, happened_at=max(now, event.happened_at))
    return event


def _canary_offer(rollout: Rollout) -> Offer:
    has_shipped = rollout.ending is not None and rollout.ending.event == "ship"
    is_served = has_shipped or (rollout.is_running and not rollout.is_suspended)
    weights = dict(zip(ARMS, (1 - rollout.share, rollout.share), strict=True)) if is_served else {}
    look_every = None if has_shipped else rollout.design.look_every
    return Offer(rollout.name, rollout.design.start, rollout.design.planned_end, weights, look_every)


def _text(instant: datetime) -> str:
    return instant.astimezone(UTC).isoformat()
