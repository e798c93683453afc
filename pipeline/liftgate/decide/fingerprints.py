"""What a trace did, as numbers, and whether two sets of traces differ in it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from liftgate.decide.wording import listed, number
from liftgate.stats.shift import shift

MOST_FEATURES = 150
FEWEST_TRACES = 4
MOST_NAMED = 3
NOTICEABLE_MS = 50
AMOUNTS = {
    "model_calls": "model calls",
    "input_tokens": "input tokens",
    "output_tokens": "output tokens",
    "latency_ms": "latency in ms",
    "output_length": "output length",
    "cached_tokens": "cached tokens",
}


@dataclass(frozen=True)
class Trace:
    block: str
    """Traces are compared only within a block: their case, or one block for all of production."""
    tools: Sequence[str]
    tools_ok: Sequence[bool]
    is_ok: bool
    model_calls: float | None = None
    input_tokens: float | None = None
    output_tokens: float | None = None
    latency_ms: float | None = None
    output_length: float | None = None
    cached_tokens: float | None = None

    def counts(self) -> Counter[str]:
        steps = list(zip(self.tools, self.tools_ok, strict=True))
        last_success = {tool: at for at, (tool, is_ok) in enumerate(steps) if is_ok}
        counts = Counter(f"calls of {tool}" for tool in self.tools)
        counts.update(f"{one} then {other}" for one, other in pairwise(["start", *self.tools, "end"] if steps else []))
        counts["tool calls"] = len(steps)
        counts["repeats of a tool"] = len(steps) - len(set(self.tools))
        counts["tool errors"] = sum(not is_ok for _, is_ok in steps)
        counts["recoveries"] = sum(
            not is_ok and at < last_success.get(tool, 0) for at, (tool, is_ok) in enumerate(steps)
        )
        counts["failures"] = not self.is_ok
        return +counts


@dataclass(frozen=True)
class Move:
    feature: str
    baseline: float
    candidate: float
    p_value: float


@dataclass(frozen=True)
class Difference:
    p_value: float
    traces: tuple[int, int]
    moves: list[Move]
    """The clearest first."""

    def moved(self, alpha: float) -> str:
        clear = [move for move in self.moves if move.p_value < alpha][:MOST_NAMED] or self.moves[:1]
        return listed(f"{move.feature} ({number(move.baseline)} to {number(move.candidate)})" for move in clear)


def compare_traces(baseline: Sequence[Trace], candidate: Sequence[Trace]) -> Difference | None:
    """None when there is too little to compare."""
    shared = {trace.block for trace in baseline} & {trace.block for trace in candidate}
    groups = [[trace for trace in group if trace.block in shared] for group in (baseline, candidate)]
    if min(map(len, groups)) < FEWEST_TRACES:
        return None
    traces, is_candidate = groups[0] + groups[1], np.arange(sum(map(len, groups))) >= len(groups[0])
    counts = [trace.counts() for trace in traces]
    traces_with = Counter(name for count in counts for name in count)
    names = sorted(traces_with, key=lambda name: (" then " in name, -traces_with[name], name))[:MOST_FEATURES]
    columns = {name: [count[name] for count in counts] for name in names}
    columns |= {name: [getattr(trace, field) for trace in traces] for field, name in AMOUNTS.items()}
    values = {name: np.array(column, float) for name, column in columns.items()}
    sides = ~is_candidate, is_candidate
    values = {name: array for name, array in values.items() if not any(np.isnan(array[side]).all() for side in sides)}
    # With many traces, even a few milliseconds are significant.
    ms = values.get(AMOUNTS["latency_ms"])
    if ms is not None and abs(np.nanmean(ms[is_candidate]) - np.nanmean(ms[~is_candidate])) < NOTICEABLE_MS:
        del values[AMOUNTS["latency_ms"]]
    if not values:
        return None
    # Logarithms, so that one endless trace does not hide the rest.
    features = np.log1p(np.column_stack(list(values.values())))
    features = np.where(np.isnan(features), np.nanmean(features, axis=0), features)
    found = shift(features, is_candidate, np.unique([trace.block for trace in traces], return_inverse=True)[1])
    moves = [
        Move(name, float(np.nanmean(array[~is_candidate])), float(np.nanmean(array[is_candidate])), float(p))
        for (name, array), p in zip(values.items(), found.feature_p_values, strict=True)
    ]
    # Of features that say the very same, such as a tool and the step into it, only the first is named.
    distinct: dict[bytes, int] = {}
    for at in np.argsort(-np.abs(found.sizes).round(9), kind="stable"):
        distinct.setdefault(features[:, at].tobytes(), at)
    return Difference(found.p_value, (len(groups[0]), len(groups[1])), [moves[at] for at in distinct.values()])
