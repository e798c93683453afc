"""The offline designs as rows of the `plan` schema. Their models are built whole on each run."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, time
from functools import partial
from itertools import pairwise
from typing import Any

import pyarrow as pa

from liftgate.design.calendar import ONE_DAY
from liftgate.design.contracts import Contract
from liftgate.design.fields import fold
from liftgate.design.plan import Suite
from liftgate.design.project import Project
from liftgate.design.shadow import ShadowDesign
from liftgate.errors import LiftgateError
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.working import Connection, write_table

OWN_SCORE = "trials.score"
BREACH = pa.schema({"contract_index": pa.int32(), "output_md5": pa.string()})
TABLES = {
    "suites": """suite_id int, logged_as varchar, from_us bigint, until_us bigint, pass_mark double,
        max_score double, grader varchar, trusted_grader varchar, has_cases boolean,
        is_sequential boolean""",
    "suite_arms": "suite_id int, arm_index int, arm varchar",
    "suite_cases": "suite_id int, case_id varchar",
    "contracts": """suite_id int, contract_index int, is_hard boolean, reads_tools boolean, reads_output boolean,
        max_steps double, max_cost_usd double, max_latency_ms double""",
    "contract_tools": "suite_id int, contract_index int, rule varchar, tool varchar, earlier_tool varchar",
    "boundaries": "suite_id int, name varchar, tool varchar, position int",
}


def suite_rows(project: Project, suites: Sequence[Suite]) -> Iterator[tuple[str, tuple[Any, ...]]]:
    for id_, suite in enumerate(suites):
        design = suite.design
        first, last = (design.start, design.end) if isinstance(design, ShadowDesign) else (None, None)
        last = min(filter(None, (last, suite.through)), default=None)
        period = [
            day and int(datetime.combine(day, time(), UTC).timestamp()) * 10**6
            for day in (first, last and last + ONE_DAY)
        ]
        graders = fold(design.grader or OWN_SCORE), design.trusted_grader and fold(design.trusted_grader)
        scale = design.pass_mark, design.max_score
        yield (
            "suites",
            (
                id_,
                fold(design.logged_as),
                *period,
                *scale,
                *graders,
                suite.cases is not None,
                design.analysis == "sequential",
            ),
        )
        yield from (("suite_arms", (id_, index, fold(arm))) for index, arm in enumerate(design.logged_arms))
        yield from (("suite_cases", (id_, case_id)) for case_id in suite.cases or ())
        for index, one in enumerate(design.contracts.values()):
            limits = one.max_steps, one.max_cost_usd, one.max_latency_ms
            yield "contracts", (id_, index, one.severity == "hard", one.reads_tools, one.reads_output, *limits)
            rules = [("requires", tool, "") for tool in one.requires] + [("forbids", tool, "") for tool in one.forbids]
            rules += [("order", later, earlier) for earlier, later in pairwise(one.order)]
            yield from (("contract_tools", (id_, index, rule, fold(a), fold(b))) for rule, a, b in rules)
        for name in design.coverage.boundaries:
            tool, _, argument = name.partition(".")
            yield (
                "boundaries",
                (id_, name, fold(tool), project.argument_names.index(argument) + 1 if argument else None),
            )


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
