"""Tool calls as evidence: how they read, and whether two arms made the same ones."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from liftgate.design.cases import parsed
from liftgate.design.fields import fold

LONGEST_CALL = 300
CALLS, ARGUMENTS = "the number of calls", "its arguments"


@dataclass(frozen=True)
class Write:
    """One call of a tool that writes."""

    arm_index: int
    case_id: str
    tool: str
    arguments: str | None
    ts_us: int


def as_number(value: Any) -> float | None:
    """Return a number, or the one that a text spells as JSON would."""
    if isinstance(value, str):
        return json.loads(value) if re.fullmatch(r"-?(0|[1-9]\d{0,30})(\.\d+)?", value) else None
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def canonical(value: Any) -> Any:
    """Return arguments in a form that ignores the order of keys, a key without a value, and 20 against 20.0."""
    if isinstance(value, dict):
        return {key: canonical(item) for key, item in sorted(value.items()) if item is not None}
    if isinstance(value, list):
        return list(map(canonical, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def read_arguments(text: str | None) -> Any:
    return text if (value := parsed(text)) is None else canonical(value)


def shown_call(tool: str, arguments: Any) -> str:
    if arguments is None:
        return tool
    items = arguments.items() if isinstance(arguments, dict) else [("", arguments)]
    text = ", ".join(f"{key}={json.dumps(item, ensure_ascii=False)}".removeprefix("=") for key, item in items)
    return f"{tool}({text[:LONGEST_CALL]}{'…' if text[LONGEST_CALL:] else ''})"


def changed_writes(
    writes: Iterable[Write], free_text: Mapping[str, Collection[str]]
) -> dict[tuple[str, str], set[str]]:
    """Return the cases in which both arms wrote with a tool, but not alike, by that tool and by what differs."""
    made: dict[tuple[str, str], tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
    for write in writes:
        made[write.case_id, fold(write.tool)][bool(write.arm_index)].append(read_arguments(write.arguments))
    found = defaultdict(set)
    for (case_id, tool), arms in made.items():
        if all(arms):
            for name in _differing(*arms, free_text.get(tool, ())):
                found[tool, name].add(case_id)
    return dict(sorted(found.items()))


def _differing(theirs: list[Any], ours: list[Any], ignored: Collection[str]) -> Iterator[str]:
    if len(theirs) != len(ours):
        yield CALLS
        return
    arms = [[call if isinstance(call, dict) else {ARGUMENTS: call} for call in calls] for calls in (theirs, ours)]
    keys = sorted({key for calls in arms for call in calls for key in call}.difference(ignored))

    def differ(names: list[str]) -> bool:
        one, other = (Counter(json.dumps([call.get(name) for name in names]) for call in calls) for calls in arms)
        return one != other

    # The same amounts may go to other orders, which no one argument shows.
    yield from [key for key in keys if differ([key])] or ([ARGUMENTS] if differ(keys) else [])
