"""Whether the statuses of calls are read as they were meant. A misread rate of failures would pass any limit."""

from collections.abc import Set

from liftgate.decide.wording import listed
from liftgate.design.statuses import FAILED, NO_STATUS, OK


def misread_successes(log: str, logged: Set[str]) -> str | None:
    """`logged` has the classes of design/statuses.py that the log's calls fall in."""
    words = sorted(logged - {OK, FAILED, NO_STATUS})
    return f"In {log}, calls with the status {listed(words)} count as failures. {_list_them(log)}" if words else None


def misread_tool_errors(logged: Set[str], readers: str) -> str | None:
    """`readers` names the metrics that count the failures. A log may give a status only to those."""
    if logged == {NO_STATUS}:
        fix = "Give each call one, or map its column under logs.tool_calls.columns in liftgate.yaml."
        return f"No tool call has a `status`, so {readers} counts all of them as successes. {fix}"
    if logged == {FAILED}:
        return f"Every tool call counts as a failure. {_list_them('tool_calls')}"
    return misread_successes("tool_calls", logged)


def _list_them(log: str) -> str:
    return f"List each status that means success under logs.{log}.ok_values in liftgate.yaml."
