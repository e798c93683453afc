"""Each sum as SQL: what a row of each source adds to it. fct_measures adds them up."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from liftgate.design.metrics import BUILT_IN_SUMS, Sum
from liftgate.design.plan import ANSWERED_TURNS, Analysis

Literal = Callable[[str], str]


class Term(NamedTuple):
    source: str
    value: str
    once: int = 0
    """What a session with any such row adds, in place of its rows' values."""


# Any other built-in sum is the column of fct_turns that has its name.
COUNTS = {
    "users": Term("sessions", "1"),
    "sessions": Term("sessions", "1"),
    "turns": Term("turns", "1"),
    "answered_turns": Term("turns", "(latency_us is not null)::int"),
    "unanswered_turns": Term("turns", "(latency_us is null)::int"),
}
OF_CALLS = {"model_calls": "1", "tool_calls": "1", "tool_errors": "(not is_ok)::int"}


def terms(measure: Sum, literal: Literal) -> list[Term]:
    if not measure.events:
        return [COUNTS.get(measure.kind, Term("turns", measure.kind))]
    is_named = f"event in ({', '.join(map(literal, measure.events))})"
    count = f"({is_named})::int"
    return {
        "count": [Term("outcomes", count)],
        "sum": [Term("outcomes", f"case when {is_named} then value end")],
        "empty_values": [Term("outcomes", f"({is_named} and value is null)::int")],
        "sessions_with": [Term("outcomes", count, 1)],
        "sessions_without": [Term("sessions", "1"), Term("outcomes", count, -1)],
        "users_with": [Term("outcomes", count)],
    }[measure.kind]


def row_terms(measure: Sum, literal: Literal) -> list[Term]:
    """For doubtful rows, which are in no turn's sums."""
    if measure.events or measure.kind == "turns":
        return terms(measure, literal)
    log = BUILT_IN_SUMS.get(measure.kind, "exposures")
    return [] if log == "exposures" else [Term(log, OF_CALLS.get(measure.kind, measure.kind))]


def ratio_positions(analyses: Iterable[Analysis]) -> list[int]:
    return sorted({one.measures.index(part) for one in analyses for _, *parts in one.ratios for part in parts})


def measure_variables(analyses: Mapping[int, Analysis], literal: Literal) -> dict[str, Any]:
    """dbt's variables for building these analyses, by their ids."""
    if not analyses:
        return {}

    def listed(terms_of: Callable[[Sum, Literal], Iterable[Term]]) -> list[dict[str, Any]]:
        having: dict[tuple[int, Term], list[int]] = defaultdict(list)
        for id_, analysis in analyses.items():
            for position, measure in enumerate(analysis.measures):
                for term in terms_of(measure, literal):
                    having[position, term].append(id_)
        return [
            {"position": position, **term._asdict(), "analyses": ids if ids != [*analyses] else None}
            for (position, term), ids in having.items()
        ]

    return {
        "terms": listed(terms),
        "row_terms": listed(row_terms),
        "ratio_positions": ratio_positions(analyses.values()),
        "answered_turns_position": next(iter(analyses.values())).measures.index(ANSWERED_TURNS),
    }
