"""The graders of what an agent did: its tool calls, and the state that it left."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from liftgate.decide.actions import as_number, shown_call
from liftgate.design.cases import Case
from liftgate.design.fields import fold
from liftgate.design.graders import Grading
from liftgate.errors import LiftgateError

Call = Mapping[str, Any]
IsOk = Callable[[str | None], bool]
CALL_KEYS = ("tool", "arguments", "status", "result")
MOST_SHOWN = 3


def differences(expected: Any, found: Any, path: str, *, is_exact: bool) -> Iterator[str]:
    """Yield in words where a value is not the expected one. Unless it is exact, a mapping may have further keys."""
    if isinstance(expected, dict) and isinstance(found, dict):
        for key in {**expected, **(found if is_exact else {})}:
            place = f"{path}.{key}" if path else key
            if key not in expected:
                yield f"{place} was not expected"
            elif key not in found and expected[key] is not None:
                yield f"{place} is missing"
            else:
                yield from differences(expected[key], found.get(key), place, is_exact=is_exact)
    elif isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        for at, pair in enumerate(zip(expected, found, strict=True)):
            yield from differences(*pair, f"{path}[{at}]", is_exact=is_exact)
    elif not _is_equal(expected, found) or (is_exact and isinstance(expected, str) != isinstance(found, str)):
        yield f"{path or 'it'} is {_shown(found)}, not {_shown(expected)}"


def _is_equal(expected: Any, found: Any) -> bool:
    """20, 20.0 and "20" are one number. Two texts are compared as texts, and true is not 1."""
    one, other = as_number(expected), as_number(found)
    if one is None or other is None or (isinstance(expected, str) and isinstance(found, str)):
        return type(expected) is type(found) and bool(expected == found)
    # Sums of money are a last digit off. Whole numbers may be long ids, which are not.
    return one == other or (bool(one % 1 or other % 1) and math.isclose(one, other, rel_tol=1e-12))


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)[:200]


def expected_calls(case: Case) -> list[Call]:
    """A name alone stands for any call of that tool."""
    listed = case.value("expected_tools")
    calls = [listed]
    if isinstance(listed, list):
        calls = [{"tool": call} if isinstance(call, str) else call for call in listed]
    unknown = {key for call in calls if isinstance(call, dict) for key in call}.difference(CALL_KEYS)
    if unknown or not all(isinstance(call, dict) and call.get("tool") for call in calls):
        fault = f"has the unknown key {min(unknown)} in" if unknown else "needs"
        raise LiftgateError(
            f"The case {case.id} {fault} `expected_tools`, which the grader tool_calls reads. Write a list such as "
            '[{"tool": "refund", "arguments": {"order": 7}}], or [] for no call. '
            "A call may also have a status and a result."
        )
    return calls


def _faults(expected: Call, call: Call, grading: Grading, is_ok: IsOk) -> list[str]:
    """A call that failed did not do what is expected, unless the case expects that."""
    faults = []
    if expected.get("status") is None and not is_ok(call.get("status")):
        faults.append(f"it ended with the status {call.get('status')}")
    for key in ("status",) if grading.match == "names" else CALL_KEYS[1:]:
        if expected.get(key) is not None:
            path = "" if key == "arguments" else key
            faults += differences(expected[key], call.get(key, {}), path, is_exact=grading.match == "exact")
    return faults


def call_faults(expected: Sequence[Call], calls: Sequence[Call], grading: Grading, is_ok: IsOk) -> list[str]:
    """Return in words how a trial's calls are not the expected ones."""
    same_names = [[fold(str(wanted["tool"])) == fold(call["tool"]) for call in calls] for wanted in expected]
    is_same_tool = np.array(same_names, bool).reshape(len(expected), len(calls))
    fits = np.zeros_like(is_same_tool)
    for at, made in np.argwhere(is_same_tool):
        fits[at, made] = not _faults(expected[at], calls[made], grading, is_ok)
    # One call can fit several expected ones, so taking the first that fits could leave another without its own.
    best = linear_sum_assignment((len(calls) + 1) * fits + is_same_tool, maximize=True)
    paired = {at: made for at, made in zip(*best, strict=True) if is_same_tool[at, made]}
    faults = []
    for at, wanted in enumerate(expected):
        if at not in paired:
            faults.append(f"{shown_call(wanted['tool'], wanted.get('arguments'))} was not called.")
        elif not fits[at, paired[at]]:
            wrong = _faults(wanted, calls[paired[at]], grading, is_ok)
            faults.append(f"{wanted['tool']}: {', '.join(wrong[:MOST_SHOWN])}.")
    if grading.in_order and not faults and not _is_in_order(fits):
        faults.append(f"The calls are in another order: {', '.join(call['tool'] for call in calls)}.")
    allowed = grading.other_calls or ("unlisted" if expected else "none")
    if allowed == "any":
        return faults
    for made, call in enumerate(calls):
        if made not in paired.values() and (allowed == "none" or is_same_tool[:, made].any()):
            faults.append(f"{shown_call(call['tool'], call.get('arguments'))} was not expected.")
    return faults


def _is_in_order(fits: Any) -> bool:
    later = iter(range(fits.shape[1]))
    return all(any(row[made] for made in later) for row in fits)


def state_faults(case: Case, state: Any, grading: Grading) -> list[str]:
    if state is None:
        return ["The agent returned no state. Return it as `Answer(..., state=...)`."]
    found = differences(case.value("expected_state"), state, "state", is_exact=grading.match == "exact")
    return [f"{fault}." for fault in found]
