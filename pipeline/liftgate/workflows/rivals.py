"""Refusing a canary that cannot run as written, and any design that would serve an agent while a canary does."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import combinations
from typing import NamedTuple
from zoneinfo import ZoneInfo

from liftgate.design.calendar import ONE_DAY
from liftgate.design.fields import fold, in_zone
from liftgate.design.project import Project
from liftgate.design.variants import DEFAULT_AGENT, current_variants, load_variant
from liftgate.errors import LiftgateError
from liftgate.logs.canaries import CanaryEvent, rollouts
from liftgate.logs.records import DecisionRecord, read_records
from liftgate.workflows.variants import DIGEST

STARTED_CANARY, BEGUN_TEST, PLANNED = range(3)


class Claim(NamedTuple):
    """The time for which a design serves an agent."""

    rank: int
    start: datetime
    end: datetime
    name: str
    agent: str


def refusals(project: Project, events: Sequence[CanaryEvent], moment: datetime) -> Iterator[tuple[str, str]]:
    """Each design that is refused, and why."""
    if not project.canaries:
        return
    variants = current_variants(project.folder)[0]
    agents = {key: variant.agent for variant in variants for key in (variant.name, variant.digest)}
    claims = []
    for rollout in rollouts(project, events, moment):
        name, design, start = rollout.name, rollout.design, rollout.newest("start")
        if start and start.happened_at != design.start:
            fix = "Change `start` back. To try again, copy the design to a new name with a new salt."
            yield name, f"experiments/{name}.yaml, key start: the canary began at {start.happened_at:%F %R} UTC. {fix}"
        elif start and start.salt not in (None, design.salt):
            yield name, f"experiments/{name}.yaml, key salt: the canary began with {start.salt}. Change it back."
        elif not start and (earlier := _spent_salts(project, events).get(design.salt)):
            fix = f"If you renamed its file, name it {earlier}.yaml again. To try again, choose a new salt."
            yield name, f"experiments/{name}.yaml, key salt: the canary {earlier} has used it. {fix}"
        elif not start and (problem := _unreadable_variant(project, name)):
            yield name, problem
        elif not rollout.has_timed_out:
            # One that is behind its plan serves until it ends.
            end = rollout.ending.happened_at if rollout.ending else max(design.planned_end, moment)
            agent = agents.get(design.variants["control"], DEFAULT_AGENT)
            claims.append(Claim(STARTED_CANARY if start else PLANNED, design.start, end, name, agent))
    rejected = {row.experiment for row in read_records(project.folder, DecisionRecord) if row.decision == "reject"}
    for name, test in project.online.items():
        if test.salt and test.variants.keys() == test.arms.keys() and name not in rejected:
            start_at, end = (in_zone(day, ZoneInfo(test.timezone)) for day in (test.start, test.end + ONE_DAY))
            agent = agents.get(test.variants[test.control], DEFAULT_AGENT)
            rank = PLANNED if start_at > moment else BEGUN_TEST
            claims.append(Claim(rank, start_at, min(end, test.stopped_at or end), name, agent))
    # Of two, the one that has begun keeps its place, because it must go on being watched. A canary's start is on
    # record, whereas a test can be given any date.
    for first, second in combinations(sorted(claims), 2):
        has_canary = {first.name, second.name} & project.canaries.keys()
        logged_as = {fold(project.live[claim.name].logged_as) for claim in (first, second)}
        is_shared = first.agent == second.agent or len(logged_as) == 1
        if has_canary and is_shared and first.start < second.end and second.start < first.end:
            is_canary = first.name in project.canaries
            stop = f"end that with `liftgate canary stop {first.name}`" if is_canary else "give that a `stopped`"
            clash = f"would serve the agent {second.agent} while {first.name} does."
            yield second.name, f"experiments/{second.name}.yaml: {clash} Start it later, or first {stop}."


def _spent_salts(project: Project, events: Sequence[CanaryEvent]) -> dict[str | None, str]:
    """Of the canaries that were taken back, or whose design is gone. Under a new name they would start again."""
    taken_back = {event.experiment for event in events if event.event in ("rollback", "stop")}
    going = {*project.designs, *project.problems} - taken_back
    return {event.salt: event.experiment for event in events if event.salt and event.experiment not in going}


def _unreadable_variant(project: Project, name: str) -> str | None:
    try:
        for given in project.canaries[name].variants.values():
            if not DIGEST.fullmatch(given):
                load_variant(project.folder, given)
    except LiftgateError as problem:
        return f"experiments/{name}.yaml, key variants: {problem}"
    return None
