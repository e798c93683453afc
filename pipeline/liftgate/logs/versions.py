"""The history of variants, as an append-only log, and the state that follows from it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

from liftgate.design.variants import Variant
from liftgate.logs.records import Record

CANDIDATE, ACTIVE, ARCHIVED = "CANDIDATE", "ACTIVE", "ARCHIVED"


@dataclass(frozen=True)
class VariantEvent(Record):
    """One row per event in the life of a variant, oldest first.

    `experiment` is the one in which it happened, or empty.
    """

    log = "variant_history"
    event: str
    """snapshot, adopt, propose, approve, decline or rollback."""
    agent: str
    """The variant file's `agent`, or default."""
    variant: str
    """The file's name."""
    digest: str
    """Of its content."""
    content: str | None = None
    """A snapshot's configuration, as JSON."""
    replaces: str | None = None
    """The digest that was active."""
    proposal: int | None = None
    """The proposal's number."""
    person: str | None = None
    """Who decided."""
    note: str | None = None
    """Their reason."""


@dataclass(frozen=True)
class ServedVariant(Record):
    """What an arm served when its test first had results, so that no later edit can claim them.

    `experiment` and `arm` are as logged, since a design's file can be renamed.
    """

    log = "served_variants"
    arm: str
    start: date
    end: date
    variant: str
    digest: str


@dataclass(frozen=True)
class ServedContent(Record):
    """A version that services were given, so that an edit to its file does not change what they serve."""

    log = "served_contents"
    digest: str
    content: str


@dataclass(frozen=True)
class Version:
    """One row per version of a variant."""

    agent: str
    """The variant file's `agent`, or default."""
    variant: str
    """The file's name."""
    digest: str
    """Of its content."""
    status: str
    """CANDIDATE, ACTIVE or ARCHIVED. Each agent has one that is ACTIVE."""
    created_at: datetime
    """When it was first seen, in UTC."""
    content: str
    """Its configuration, as JSON."""

    def as_variant(self) -> Variant:
        return Variant(self.variant, json.loads(self.content))


@dataclass(frozen=True)
class Proposal:
    """One row per proposal to make a version active."""

    proposal: int
    """The proposal's number."""
    experiment: str
    """The experiment whose `ship` opened it."""
    agent: str
    """The variant file's `agent`, or default."""
    variant: str
    """The file's name."""
    digest: str
    """Of its content."""
    replaces: str | None
    """The digest that was active."""
    evidence: str | None
    """That decision's reason."""
    status: str = "open"
    """open, approved, declined, or superseded when another version became active."""
    person: str | None = None
    """Who decided."""
    note: str | None = None
    """Their reason."""
    stages: str | None = None
    """The variant's result at each stage, as in variant_status."""


class Registry:
    def __init__(self, events: Sequence[VariantEvent]) -> None:
        self.versions: dict[str, Version] = {}
        self.proposals: dict[int, Proposal] = {}
        self.lineage: dict[str, list[str]] = {}
        """By agent, the digests that a rollback can go back through. The last is active."""
        self.changed_on: dict[str, date] = {}
        """By agent, the last day on which one active version replaced another."""
        for event in events:
            self.apply(event)

    def active(self, agent: str) -> Version | None:
        return self.versions[self.lineage[agent][-1]] if agent in self.lineage else None

    def apply(self, event: VariantEvent) -> None:
        number, subject = event.proposal or 0, (event.agent, event.variant, event.digest)
        if event.event == "snapshot":
            version = Version(*subject, CANDIDATE, event.recorded_at, event.content or "{}")
            self.versions.setdefault(event.digest, version)
        elif event.event == "propose":
            self.proposals[number] = Proposal(number, event.experiment, *subject, event.replaces, event.note)
        elif event.event == "decline":
            self._close(number, "declined", event)
        # Each names the version that it replaces, so of two written at once on different machines only one applies.
        elif event.replaces == self.lineage.get(event.agent, [None])[-1]:
            self._activate(event)

    def _activate(self, event: VariantEvent) -> None:
        lineage = self.lineage.setdefault(event.agent, [])
        if event.replaces:
            self.changed_on[event.agent] = event.recorded_at.date()
            self.versions[event.replaces] = replace(self.versions[event.replaces], status=ARCHIVED)
        self.versions[event.digest] = replace(self.versions[event.digest], status=ACTIVE)
        lineage[:] = lineage[:-1] if event.event == "rollback" else [*lineage, event.digest]
        self._close(event.proposal or 0, "approved", event)
        for number, other in self.proposals.items():
            if other.agent == event.agent and other.status == "open":
                self.proposals[number] = replace(other, status="superseded")

    def _close(self, number: int, status: str, event: VariantEvent) -> None:
        if proposal := self.proposals.get(number):
            self.proposals[number] = replace(proposal, status=status, person=event.person, note=event.note)
