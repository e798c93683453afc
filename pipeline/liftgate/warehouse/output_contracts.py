"""Checking the outputs of trials against their contracts' patterns and schemas."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial

import pyarrow as pa

from liftgate.design.contracts import Contract
from liftgate.design.fields import fold
from liftgate.design.plan import Suite
from liftgate.errors import LiftgateError
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.working import Connection, write_table

BREACH = pa.schema({"contract_index": pa.int32(), "output_md5": pa.string()})


def write_output_breaches(engine: Engine, connection: Connection, suites: Sequence[Suite]) -> None:
    """Patterns and schemas are Python's, so each distinct output passes through it once."""
    breaches = []
    for id_, suite in enumerate(suites):
        if contracts := {at: one for at, one in enumerate(suite.design.contracts.values()) if one.reads_output}:
            outputs = f"""
                select distinct md5(coalesce(output, '')) as output_md5, coalesce(output, '') as output from raw.trials
                where experiment = {engine.literal(fold(suite.design.logged_as))}
            """
            found = engine.map_rows(outputs, partial(_breaches, suite.name, contracts), BREACH)
            breaches += [(id_, *row.values()) for row in found.to_pylist()]
    write_table(connection, "plan.output_breaches", "suite_id int, contract_index int, output_md5 varchar", breaches)


def _breaches(name: str, contracts: dict[int, Contract], outputs: pa.RecordBatch) -> pa.RecordBatch:
    checks = {index: _output_check(name, contract) for index, contract in contracts.items()}
    rows = [
        {"contract_index": index, "output_md5": row["output_md5"]}
        for row in outputs.to_pylist()
        for index, is_kept in checks.items()
        if not is_kept(row["output"])
    ]
    return pa.RecordBatch.from_pylist(rows, BREACH)


def _output_check(name: str, contract: Contract) -> Callable[[str], bool]:
    from jsonschema import validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    schema = contract.output_schema
    validator = validators.validator_for(schema)(schema, registry=Registry()) if schema is not None else None

    def is_kept(output: str) -> bool:
        if contract.output_matches and not re.search(contract.output_matches, output):
            return False
        if contract.output_avoids and re.search(contract.output_avoids, output):
            return False
        try:
            return validator is None or validator.is_valid(json.loads(output))
        except (ValueError, RecursionError):
            return False
        except Unresolvable as error:
            raise LiftgateError(f"{name}: a contract's output_schema refers to {error.ref}, which it lacks.") from None

    return is_kept
