"""From candidate to active. Every step is an event in the log, added under one lock."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from liftgate.design.fields import choices
from liftgate.design.project import Folder, load_project
from liftgate.design.variants import Variant, current_digest
from liftgate.errors import LiftgateError
from liftgate.logs.locks import waiting_lock
from liftgate.logs.records import append_records, read_records
from liftgate.logs.versions import Proposal, Registry, VariantEvent, Version
from liftgate.tables.golden_sets import ArmResult
from liftgate.tables.results import Decision
from liftgate.warehouse.publishing.reader import ExperimentTables, read_experiments, read_latest, read_status


@contextmanager
def _changing(folder: Folder) -> Iterator[tuple[Registry, Callable[..., None]]]:
    """The state as of now, and a function that adds an event to it."""
    with waiting_lock(folder.logs / VariantEvent.log / ".lock"):
        registry, events = Registry(read_records(folder, VariantEvent)), []

        def add(event: str, subject: Version | Proposal, experiment: str = "", **more: Any) -> None:
            now = datetime.now(UTC)
            events.append(VariantEvent(now, experiment, event, subject.agent, subject.variant, subject.digest, **more))
            registry.apply(events[-1])

        yield registry, add
        append_records(folder, events)


def register(folder: Folder, experiment: str, variants: Sequence[Variant]) -> Registry:
    """Takes a snapshot of each that is new. The first of an agent that has no active version becomes it."""
    with _changing(folder) as (registry, add):
        for variant in variants:
            content = json.dumps(variant.content)
            version = Version(variant.agent, variant.name, variant.digest, "", datetime.now(UTC), content)
            if variant.digest not in registry.versions:
                add("snapshot", version, experiment, content=content)
            if not registry.active(variant.agent):
                add("adopt", version, experiment, note="It was the first baseline.")
    return registry


def propose(folder: Folder, tables: ExperimentTables) -> list[Proposal | str]:
    """For each arm that ships: its open proposal, or why it has none."""
    digests = {row.arm: row.variant_digest or "" for row in tables.all(ArmResult)}
    found: list[Proposal | str] = []
    with _changing(folder) as (registry, add):
        for row in tables.newest(Decision):
            version = registry.versions.get(digests.get(row.arm, ""))
            active = registry.active(version.agent) if version else None
            if row.decision != "ship" or not version or not active or version == active:
                continue
            control, key = tables.experiment.control, (version.digest, active.digest, row.experiment)
            earlier = [old for old in registry.proposals.values() if (old.digest, old.replaces, old.experiment) == key]
            if control != row.arm and digests.get(control or "") != active.digest:
                found.append(f"No proposal for {row.arm}: {control} is not the active version, {active.digest}.")
            elif earlier and (earlier[-1].status, earlier[-1].evidence) == ("declined", row.reason):
                found.append(f"No new proposal for {row.arm}: {earlier[-1].person} declined it on this evidence.")
            elif earlier and earlier[-1].status == "open":
                found.append(earlier[-1])
            else:
                number = len(registry.proposals) + 1
                more = {"proposal": number, "replaces": active.digest, "note": row.reason}
                add("propose", replace(version, variant=row.arm), row.experiment, **more)
                found.append(registry.proposals[number])
    return found


def open_proposal(registry: Registry, which: str) -> Proposal:
    matches = [known for known in registry.proposals.values() if which in (str(known.proposal), known.variant)]
    if not matches:
        raise LiftgateError(
            f"There is no proposal {which}. Only a `ship` from `liftgate eval` opens one; see `liftgate status`."
        )
    proposal = next((match for match in reversed(matches) if match.status == "open"), matches[-1])
    if proposal.status != "open":
        by = f" by {proposal.person}" if proposal.person else ", as another version became active"
        raise LiftgateError(f"Proposal {proposal.proposal} was already {proposal.status}{by}.")
    return proposal


def decide_on(folder: Folder, which: str, person: str, note: str | None, *, approve: bool) -> Proposal:
    """`which` is a proposal's number, or its variant's name. The published results must be up to date."""
    with _changing(folder) as (registry, add):
        proposal = open_proposal(registry, which)
        if approve:
            _require_evidence(folder, proposal)
            _require_stages(folder, proposal)
        more = {"proposal": proposal.proposal, "replaces": proposal.replaces, "person": _named(person), "note": note}
        add("approve" if approve else "decline", proposal, proposal.experiment, **more)
    return registry.proposals[proposal.proposal]


def _require_evidence(folder: Folder, proposal: Proposal) -> None:
    again = f"Run `liftgate eval {proposal.experiment}` again."
    if current_digest(folder, proposal.variant) != proposal.digest:
        raise LiftgateError(f"variants/{proposal.variant}.yaml: changed after the evidence for it. {again}")
    tables = read_experiments(folder, [proposal.experiment]).get(proposal.experiment)
    digests = {row.arm: row.variant_digest for row in tables.all(ArmResult)} if tables else {}
    if (
        not tables
        or digests.get(tables.experiment.control or "") not in (proposal.replaces, proposal.digest)
        or digests.get(proposal.variant) != proposal.digest
        or tables.experiment.problem
        or not any((row.arm, row.decision) == (proposal.variant, "ship") for row in tables.newest(Decision))
    ):
        raise LiftgateError(
            f"{proposal.experiment} no longer says that {proposal.variant} ships against the active one. {again}"
        )


def _require_stages(folder: Folder, proposal: Proposal) -> None:
    if not load_project(folder).settings.require_stages:
        return
    if problems := read_latest(folder).design_faults:
        raise LiftgateError("\n".join([*problems, "Fix that first: a design that cannot be read may reject it."]))
    status = next(row for row, _ in read_status(folder) if (row.digest, row.is_current) == (proposal.digest, True))
    if "reject" in status.stages.values():
        raise LiftgateError(f"Proposal {proposal.proposal} cannot be approved: {status.next_step}")
    if status.missing:
        raise LiftgateError(
            f"Proposal {proposal.proposal} cannot be approved yet: require_stages in liftgate.yaml needs "
            f"{proposal.variant} to ship at {status.missing}. {status.next_step}"
        )


def roll_back(folder: Folder, agent: str | None, person: str, note: str | None) -> Version:
    with _changing(folder) as (registry, add):
        agents = list(registry.lineage)
        if (agent := agent or (agents[0] if len(agents) == 1 else "")) not in agents:
            raise LiftgateError(
                f"Name the agent with --agent. {choices(agent, agents)}" if agents else "No variant is active yet."
            )
        if len(lineage := registry.lineage[agent]) < 2:
            raise LiftgateError(f"The agent {agent} has no earlier active version to go back to.")
        add("rollback", registry.versions[lineage[-2]], replaces=lineage[-1], person=_named(person), note=note)
    return registry.versions[lineage[-1]]


def _named(person: str) -> str:
    if not person.strip():
        raise LiftgateError("--by: is empty. Name the person who decides.")
    return person.strip()
