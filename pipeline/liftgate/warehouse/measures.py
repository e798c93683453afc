"""Each sum as SQL: what a session, a turn or a session's events add to it. fct_measures adds them up."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from liftgate.design.metrics import Sum
from liftgate.design.plan import ANSWERED_TURNS, Analysis

# Any other built-in sum is the column of fct_turns that has its name.
COUNTS = {
    "users": {"sessions": "1"},
    "sessions": {"sessions": "1"},
    "turns": {"turns": "1"},
    "answered_turns": {"turns": "(latency_us is not null)::int"},
    "unanswered_turns": {"turns": "(latency_us is null)::int"},
}


def terms(measure: Sum, literal: Callable[[str], str]) -> dict[str, str]:
    """By source. The value for `events` is an aggregate over one session's."""
    if not measure.events:
        return COUNTS.get(measure.kind, {"turns": measure.kind})
    is_named = f"event in ({', '.join(map(literal, measure.events))})"
    has_one = f"max(({is_named})::int)"
    return {
        "count": {"events": f"count(case when {is_named} then 1 end)"},
        "sum": {"events": f"sum(case when {is_named} then value end)"},
        "sessions_with": {"events": has_one},
        "sessions_without": {"sessions": "1", "events": f"-{has_one}"},
        "users_with": {"events": has_one},
    }[measure.kind]


def ratio_positions(analyses: Iterable[Analysis]) -> list[int]:
    return sorted({one.measures.index(part) for one in analyses for _, *parts in one.ratios for part in parts})


def measure_variables(analyses: Mapping[int, Analysis], literal: Callable[[str], str]) -> dict[str, Any]:
    """dbt's variables for building these analyses, by their ids."""
    having: dict[tuple[int, str, str], list[int]] = defaultdict(list)
    for id_, analysis in analyses.items():
        for position, measure in enumerate(analysis.measures):
            for source, value in terms(measure, literal).items():
                having[position, source, value].append(id_)
    if not having:
        return {}
    return {
        "measures": [
            {"position": position, "source": source, "value": value, "analyses": ids if ids != [*analyses] else None}
            for (position, source, value), ids in having.items()
        ],
        "ratio_positions": ratio_positions(analyses.values()),
        "answered_turns_position": next(iter(analyses.values())).measures.index(ANSWERED_TURNS),
    }
