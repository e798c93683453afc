"""Checking the outputs of trials against their contracts' patterns and schemas."""

import json
import re
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from liftgate.design.contracts import Contract
from liftgate.design.fields import fold
from liftgate.design.plan import GoldenSet
from liftgate.errors import LiftgateError
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.working import Connection, write_table

BREACH = pa.schema({"contract_index": pa.int32(), "output_md5": pa.string(), "problem": pa.string()})
SECONDS_FOR_ONE_OUTPUT = 2


def write_output_breaches(engine: Engine, connection: Connection, golden_sets: Sequence[GoldenSet]) -> None:
    """Patterns and schemas are Python's, so each distinct output passes through it once."""
    breaches = []
    for id_, golden_set in enumerate(golden_sets):
        if any(one.reads_output for one in golden_set.design.contracts.values()):
            outputs = f"""
                select distinct md5(coalesce(output, '')) as output_md5, coalesce(output, '') as output from raw.trials
                where experiment = {engine.literal(fold(golden_set.design.logged_as))}
            """
            found = engine.map_rows(outputs, _Checker(golden_set.name, golden_set.design.contracts), BREACH)
            breaches += [(id_, *row.values()) for row in found.to_pylist()]
    columns = "golden_set_id int, contract_index int, output_md5 varchar, problem varchar"
    write_table(connection, "plan.output_breaches", columns, breaches)


@dataclass
class _Checker:
    """Gives a row for each breach. The first contract that cannot be checked gives a row with its problem."""

    experiment: str
    contracts: dict[str, Contract]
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
                    rows.append({"problem": f"experiments/{self.experiment}.yaml, key contracts.{name}: {problem}"})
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
