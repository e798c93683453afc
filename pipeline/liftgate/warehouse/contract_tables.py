"""Contracts as rows of the `plan` schema."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from liftgate.design.contracts import Contract
from liftgate.design.digests import digest
from liftgate.design.fields import fold
from liftgate.design.project import Project
from liftgate.warehouse.row_sql import RowSql

PRODUCTION_SCOPE = 0
"""Owns the contracts of liftgate.yaml. The ids of real scopes start at 1."""


def contract_tables(prefix: str, owner: str) -> dict[str, str]:
    return {
        f"{prefix}contracts": f"""{owner} int, contract_index int, is_hard boolean, reads_tools boolean,
            reads_output boolean, max_steps double, max_cost_usd double, max_latency_ms double""",
        f"{prefix}contract_tools": f"{owner} int, contract_index int, rule varchar, tool varchar, earlier_tool varchar",
    }


def contract_rows(prefix: str, id_: int, contracts: Iterable[Contract]) -> Iterator[tuple[str, tuple[Any, ...]]]:
    for index, contract in enumerate(contracts):
        flags = contract.severity == "hard", contract.reads_tools, contract.reads_output
        limits = contract.max_steps, contract.max_cost_usd, contract.max_latency_ms
        yield f"{prefix}contracts", (id_, index, *flags, *limits)
        rules = [("requires", tool, "") for tool in contract.requires]
        rules += [("forbids", tool, "") for tool in contract.forbids]
        rules += [("order", later, earlier) for earlier, later in pairwise(contract.order)]
        if contract.never:
            rules += [("forbids", marker(contract.never, "met"), ""), ("doubts", marker(contract.never, "unknown"), "")]
        for rule, tool, earlier in rules:
            yield f"{prefix}contract_tools", (id_, index, rule, fold(tool), fold(earlier))


def marker(rule: str, state: str) -> str:
    """Return the name under which a call that meets a `never` counts as a tool. No real tool's name has brackets."""
    return f"({state} {digest(rule)})"


def never_markers(project: Project) -> list[str]:
    """Return for each `never` the SQL for a call's marker, which is null if the call is plainly allowed.

    The condition is unknown where it lacks a value. That is a doubt if the call is of a tool that the rule names, or
    has a value that cannot be read. Any other call merely lacks another tool's arguments.
    """
    row, found = RowSql(project, "tool_calls"), []
    for rule in project.never_rules:
        named = [row.terms.text(fold(tool)).sql for tool in rule.literals_of("tool")]
        doubts = [f"{row.terms.lower('tool')} in ({', '.join(named)})"] if named else []
        is_met, is_doubted = row.condition(rule), " or ".join([*doubts, row.has_unreadable(rule)])
        found.append(
            f"case when {is_met} then '{marker(rule, 'met')}' "
            f"when {is_met} is null and ({is_doubted}) then '{marker(rule, 'unknown')}' end"
        )
    return found
