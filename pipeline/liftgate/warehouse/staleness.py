"""The one rule for which days are stale: those that a changed row can reach, and all that follow them.

A row can change any session that was still open at its time. It can also change every later day, because a session
starts at its first exposure, a repeat follows its first copy, and a look adds up all the days before it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from uuid import uuid4

from liftgate.design.plan import Experiment, Scope
from liftgate.ingest.raw_tables import OWNERS
from liftgate.ingest.typed_rows import SLOT_US
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.plan import NEVER_US, Plan
from liftgate.warehouse.working import Connection, scalar

EVERY_DAY = -1_000_000
"""Stands as the first stale day of what is new, or has left the plan."""
DAY_US = 86_400 * 10**6
CALLS = ("model_calls", "tool_calls")
CHANGED_SLOT = """select min(slot) from (
    select log, slot from raw.file_slots where file_id > (select last_file_id from state.progress)
    union all select log, slot from state.removed_slots
)"""


@dataclass(frozen=True)
class Part:
    """A scope or an analysis, as far as it is built. One that has left the plan has no digest."""

    id: int
    digest: str | None
    stale_from: int | None = EVERY_DAY
    last_cutoff: int | None = None
    version: str = ""
    """Changes whenever any of its rows may have."""

    def reopened(self, *days: int | None) -> "Part":
        first = min((day for day in (self.stale_from, *days) if day is not None), default=None)
        return self if first is None else replace(self, stale_from=first, version=uuid4().hex)


def changed_from_us(engine: Engine, connection: Connection) -> int:
    """The earliest time in any file that came, changed or went since the last finished build."""
    slot = scalar(connection, f"{CHANGED_SLOT} where log not in ('scores', 'transcripts')")
    slots = [slot, *(_first_updated_slot(engine, connection, log) for log in OWNERS)]
    return min((int(slot) * SLOT_US for slot in slots if slot is not None), default=NEVER_US)


def has_owned_calls(engine: Engine) -> bool:
    """Return whether any call names its user or its session, and so may be placed in a turn of another id."""
    owned = (f"select 1 as found from raw.{log} where user_key is not null or session_key != 0" for log in CALLS)
    return bool(engine.rows(f"{' union all '.join(owned)} limit 1"))


def turns_changed_from_us(engine: Engine, connection: Connection, log: str) -> int:
    """For a log whose rows are dated by their turns. Which turns a file that went had named is no longer known."""
    if scalar(connection, f"select count(*) from state.removed_slots where log = '{log}'"):
        return 0
    new = f"raw.{log} where file_id > {scalar(connection, 'select last_file_id from state.progress')}"
    turns = f"raw.exposures semi join (select invocation_key from {new}) as new using (invocation_key)"
    reached = [new, turns]
    if log == "scores":
        session = "user_key, session_key"
        reached.append(f"raw.exposures semi join (select {session} from {new}) as new using ({session})")
    (first,) = engine.rows(f"select least({', '.join(f'(select min(slot) from {rows})' for rows in reached)}) as slot")
    return NEVER_US if first["slot"] is None else int(first["slot"]) * SLOT_US


def log_changed_from_us(connection: Connection, log: str) -> int:
    slot = scalar(connection, f"{CHANGED_SLOT} where log = '{log}'")
    return NEVER_US if slot is None else int(slot) * SLOT_US


def checks_changed_from_us(engine: Engine, connection: Connection, plan: Plan) -> dict[str, int]:
    """By the digest of each scope with contracts. A turn is checked on all its rows until the scope's last day ends."""
    of_turns = cache(partial(turns_changed_from_us, engine, connection))
    changed = {}
    for digest, scope in plan.scopes.items():
        if scope.contracts:
            logs = {"model_calls", "tool_calls"}.union(*(one.turn_logs for one in scope.contracts.values()))
            horizon_us = scope.calendar.ends_us(scope.last_day)
            reaching = [log for log in logs - {"exposures"} if log_changed_from_us(connection, log) < horizon_us]
            changed[digest] = min(map(of_turns, reaching), default=NEVER_US)
    return changed


def _first_updated_slot(engine: Engine, connection: Connection, log: str) -> int | None:
    """Where the latest copy wins, a row changes when a later copy comes or goes."""
    if engine.project.settings.of_log(log).copies != "latest":
        return None
    if scalar(connection, f"select count(*) from state.removed_slots where log = '{log}'"):
        return 0
    last_file_id = scalar(connection, "select last_file_id from state.progress")
    new = f"select {OWNERS[log]}, row_key from raw.{log} where file_id > {last_file_id}"
    copies = f"select min(slot) as slot from raw.{log} semi join ({new}) as new using ({OWNERS[log]}, row_key)"
    first: int | None = engine.rows(copies)[0]["slot"]
    return first


def first_stale_utc_day(changed_us: int) -> int:
    """For the models about whole logs. A sampled turn, and a trial, owns calls up to a day away from it."""
    return changed_us // DAY_US - 1


def stale_parts(
    plan: Plan, built: list[Part], changed_us: int, scores_us: int, checks_us: Mapping[str, int]
) -> list[Part]:
    """Every part of the plan, and each built one that has left it. A part that an unfinished build left stays stale."""
    known, parts = {part.digest: part for part in built}, dict[str, Part]()
    last_id = max((part.id for part in built), default=0)

    def part_of(digest: str) -> Part:
        return parts.get(digest) or known.get(digest) or Part(last_id + 1 + len(parts), digest)

    for digest, scope in plan.scopes.items():
        reached_us = min(changed_us, scores_us) if scope.reads_scores else changed_us
        reached_us = min(reached_us, checks_us.get(digest, NEVER_US))
        parts[digest] = part_of(digest).reopened(_first_reached_day(scope, reached_us))
    for digest, experiment in plan.analyses.items():
        analysis = experiment.analysis
        history = parts[plan.digest(analysis.history)].stale_from if analysis.history else None
        reached = parts[plan.digest(analysis.scope)].stale_from if history is None else EVERY_DAY
        parts[digest] = _with_new_looks(part_of(digest).reopened(reached), experiment)
    return [*parts.values(), *(Part(part.id, None) for part in built if part.digest not in parts)]


def _first_reached_day(scope: Scope, changed_us: int) -> int | None:
    calendar = scope.calendar
    if changed_us >= calendar.ends_us(scope.last_day):
        return None
    day = calendar.first_open_day(calendar.day_at(changed_us))
    return calendar.index(day) if day > scope.first_day else EVERY_DAY


def _with_new_looks(part: Part, experiment: Experiment) -> Part:
    newest = experiment.last_cutoff
    shared = newest if part.last_cutoff is None else min(newest, part.last_cutoff)
    if part.last_cutoff != newest:
        part = part.reopened(shared + 1)
    # Only the newest look has segments, and users who do not count yet can change which those are.
    if part.stale_from is not None and experiment.analysis.dimension_positions:
        part = part.reopened(shared)
    return replace(part, last_cutoff=newest)
