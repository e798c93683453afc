"""Checking the outputs of trials and of live turns against their contracts' patterns and schemas."""

import json
import re
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from liftgate.design.contracts import Contract
from liftgate.design.fields import fold
from liftgate.design.plan import GoldenSet
from liftgate.design.project import SETTINGS_FILE
from liftgate.errors import LiftgateError
from liftgate.warehouse.contract_tables import PRODUCTION_SCOPE
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.staleness import DAY_US, Part
from liftgate.warehouse.working import Connection, write_table

BREACH = pa.schema({"contract_index": pa.int32(), "output_md5": pa.string(), "problem": pa.string()})
COLUMNS = "contract_index int, output_md5 varchar, problem varchar"
SECONDS_FOR_ONE_OUTPUT = 2


def write_output_breaches(engine: Engine, connection: Connection, golden_sets: Sequence[GoldenSet]) -> None:
    breaches = []
    for id_, golden_set in enumerate(golden_sets):
        outputs = f"""
            select distinct md5(coalesce(output, '')) as output_md5, coalesce(output, '') as output from raw.trials
            where experiment = {engine.literal(fold(golden_set.design.logged_as))}
        """
        checker = _Checker(f"experiments/{golden_set.name}.yaml", golden_set.design.contracts)
        breaches += _breaches(engine, id_, checker, outputs)
    write_table(connection, "plan.output_breaches", f"golden_set_id int, {COLUMNS}", breaches)


def write_turn_breaches(
    engine: Engine, connection: Connection, plan: Plan, parts: Sequence[Part], first_utc_day: int
) -> None:
    """Only for the turns of stale days. The models keep what was found on the others."""
    breaches = []
    for id_, checker, turns in _stale_turns(engine, plan, parts, first_utc_day):
        outputs = f"""
            select distinct md5(output) as output_md5, output from raw.transcripts
            semi join (select invocation_key from raw.exposures where {turns}) as turns using (invocation_key)
            where problem is null and output is not null
        """
        breaches += _breaches(engine, id_, checker, outputs)
    write_table(connection, "plan.turn_breaches", f"scope_id int, {COLUMNS}", breaches)


def _breaches(engine: Engine, owner_id: int, checker: "_Checker", outputs: str) -> list[tuple[object, ...]]:
    """Patterns and schemas are Python's, so each distinct output passes through it once."""
    if not any(contract.reads_output for contract in checker.contracts.values()):
        return []
    return [(owner_id, *row.values()) for row in engine.map_rows(outputs, checker, BREACH).to_pylist()]


def _stale_turns(
    engine: Engine, plan: Plan, parts: Sequence[Part], first_utc_day: int
) -> Iterator[tuple[int, "_Checker", str]]:
    """Each scope with its contracts, and a condition on the exposures."""
    checker = _Checker(SETTINGS_FILE, plan.project.settings.contracts)
    yield PRODUCTION_SCOPE, checker, f"ts_us >= {first_utc_day * DAY_US}"
    names = {
        plan.digest(scope): test.name.removeprefix("backtest/")
        for test in plan.analyses.values()
        for scope in (test.analysis.scope, test.analysis.history)
        if scope and scope.contracts
    }
    for part in parts:
        if part.digest in names and part.stale_from is not None:
            scope = plan.scopes[part.digest]
            calendar = scope.calendar
            first = calendar.date_of(max(part.stale_from, calendar.index(scope.first_day)))
            turns = f"ts_us >= {calendar.starts_us(first)} and ts_us < {calendar.ends_us(scope.last_day)}"
            if scope.logged_as:
                # A turn can be in a test without naming it.
                of_test = f"where experiment = {engine.literal(scope.logged_as)}"
                users = (f"select user_key from raw.{log} {of_test}" for log in ("exposures", "assignments"))
                turns += f" and user_key in ({' union all '.join(users)})"
            yield part.id, _Checker(f"experiments/{names[part.digest]}.yaml", scope.contracts), turns


@dataclass
class _Checker:
    """Gives a row for each breach. The first contract that cannot be checked gives a row with its problem."""

    file: str
    contracts: Mapping[str, Contract]
    has_failed: bool = False

    def __call__(self, outputs: pa.RecordBatch) -> pa.RecordBatch:
        rows: list[dict[str, object]] = []
        for index, (name, contract) in enumerate(self.contracts.items()):
            if contract.reads_output and not self.has_failed:
                is_kept = _output_check(contract)
                try:
                    broken = [row["output_md5"] for row in outputs.to_pylist() if not is_kept(row["output"])]
                    rows += [{"contract_index": index, "output_md5": md5} for md5 in broken]
                except LiftgateError as problem:
                    self.has_failed = True
                    rows.append({"problem": f"{self.file}, key contracts.{name}: {problem}"})
        return pa.RecordBatch.from_pylist(rows, BREACH)


def _output_check(contract: Contract) -> Callable[[str], bool]:
    from jsonschema import validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    schema = contract.output_schema
    validator = validators.validator_for(schema)(schema, registry=Registry()) if schema is not None else None

    @_time_limit()
    def is_kept(output: str) -> bool:
        if contract.output_matches and not re.search(contract.output_matches, output):
            return False
        if contract.output_avoids and re.search(contract.output_avoids, output):
            return False
        try:
            return validator is None or validator.is_valid(json.loads(output, parse_constant=_refuse_constant))
        except (ValueError, RecursionError):
            return False
        except Unresolvable as error:
            raise LiftgateError(f"its output_schema refers to {error.ref}, which it lacks.") from None

    return is_kept


def _refuse_constant(name: str) -> None:
    """Python reads NaN and Infinity, which JSON lacks."""
    raise ValueError(name)


@contextmanager
def _time_limit() -> Iterator[None]:
    """Only a signal interrupts a regular expression, and only the main thread gets signals."""
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "setitimer"):
        yield
        return

    def give_up(*_: object) -> None:
        raise LiftgateError(
            f"checking one output took over {SECONDS_FOR_ONE_OUTPUT} seconds. A pattern that repeats a repeat, such as "
            r"(\w+\s?)+, can take for ever. Write it with one repeat, such as [\w\s]+."
        )

    handler = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS_FOR_ONE_OUTPUT)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)
