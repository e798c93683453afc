"""Calls that join no turn and no trial, such as those of a sub-agent that starts a trace of its own."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from liftgate.decide.wording import counted, listed
from liftgate.design.contracts import Contract
from liftgate.design.fields import fold

SHARE_TO_WEIGH = 0.02
"""Of an arm's own calls. Every log loses a few turns, and their calls are then left behind."""
FIX = (
    "Log them with the invocation_id of their turn or trial, "
    "or with the user_id or session_id of a turn from the twelve hours before. "
    "If they are another service's, leave them out with `where` under logs.{log} in liftgate.yaml, "
    "or say so under `accept: {{lost_rows: REASON}}`."
)


@dataclass(frozen=True)
class Unowned:
    """The sums of such calls in one log, and of one tool. For outcomes, `tool` is the event and `calls` the rows."""

    log: str
    tool: str | None
    calls: float
    errors: float
    input_tokens: float
    output_tokens: float
    cost_usd: float
    calls_without_cost: float
    day: int = 0


def calls_in(rows: Iterable[Unowned], log: str) -> float:
    return sum(row.calls for row in rows if row.log == log)


def threatened_contracts(
    contracts: Mapping[str, Contract], rows: list[Unowned], own_calls: Mapping[str, float]
) -> Iterator[tuple[str, str]]:
    """Yield the log and a sentence for each hard contract that these calls would break, or could."""
    for name, contract in contracts.items():
        if contract.severity != "hard":
            continue
        if forbidden := [row for row in rows if row.tool in set(map(fold, contract.forbids)) and row.calls >= 1]:
            calls = round(calls_in(forbidden, "tool_calls"))
            tools = listed(sorted({str(row.tool) for row in forbidden}))
            yield "tool_calls", f"The contract {name} forbids {tools}, and has not seen {counted(calls, 'such call')}."
        for log, limit in (("tool_calls", contract.max_steps), ("model_calls", contract.max_cost_usd)):
            if limit is not None and calls_in(rows, log) > SHARE_TO_WEIGH * own_calls.get(log, 0):
                yield log, f"The limit of the contract {name} has not been checked on them."
