"""Contracts as rows of the `plan` schema."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from liftgate.design.contracts import Contract
from liftgate.design.fields import fold

PRODUCTION_SCOPE = 0
"""Owns the contracts of liftgate.yaml. The ids of real scopes start at 1."""


def contract_tables(prefix: str, owner: str) -> dict[str, str]:
    return {
        f"{prefix}contracts": f"""{owner} int, contract_index int, is_hard boolean, reads_tools boolean,
            reads_output boolean, max_steps double, max_cost_usd double, max_latency_ms double""",
        f"{prefix}contract_tools": f"{owner} int, contract_index int, rule varchar, tool varchar, earlier_tool varchar",
    }


def contract_rows(prefix: str, id_: int, contracts: Iterable[Contract]) -> Iterator[tuple[str, tuple[Any, ...]]]:
    for index, one in enumerate(contracts):
        limits = one.max_steps, one.max_cost_usd, one.max_latency_ms
        yield f"{prefix}contracts", (id_, index, one.severity == "hard", one.reads_tools, one.reads_output, *limits)
        rules = [("requires", tool, "") for tool in one.requires] + [("forbids", tool, "") for tool in one.forbids]
        rules += [("order", later, earlier) for earlier, later in pairwise(one.order)]
        yield from ((f"{prefix}contract_tools", (id_, index, rule, fold(a), fold(b))) for rule, a, b in rules)
