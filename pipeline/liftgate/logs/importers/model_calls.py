"""The model calls in a turn's spans. Several spans may tell of one call, and none may be counted twice or lost."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from itertools import takewhile
from typing import Any

from liftgate.logs.importers import spans as names
from liftgate.logs.importers.runs import Importing, input_with_cache, number_or_given
from liftgate.logs.importers.span_trees import Tree, first_of
from liftgate.logs.importers.spans import Span

NEARLY_ALL = 0.9
WRAPPING = timedelta(milliseconds=20)
"""The most that one instrumentor adds at each end of another's span."""


def model_calls(tree: Tree, importing: Importing) -> Iterator[dict[str, Any]]:
    using = [span for span in tree.spans if span.is_model_call or _may_have_usage(span, tree)]
    above = {outer.id for span in using for outer in tree.above(span)}
    # An agent's span repeats the usage of the calls below it. With none below it, it stands for them.
    models = [span for span in using if span.is_model_call or span.id not in above]
    calls: list[list[Span]] = []
    # By a span's id, the calls inside it. Those of an agent that a tool runs are that agent's own.
    inside: dict[str, list[list[Span]]] = defaultdict(list)
    for span in sorted(models, key=lambda span: -len(list(tree.above(span)))):
        if (inner := inside[span.id]) and _wraps(span, inner):
            # A wrapper of one call alone may know what the call's own span does not.
            if len(inner) == 1:
                inner[0].append(span)
            continue
        if not (call := next((call for call in calls if _is_one_call(call[0], span)), [])):
            calls.append(call)
        call.append(span)
        for outer in takewhile(lambda outer: not outer.is_tool, tree.above(span)):
            if all(call is not other for other in inside[outer.id]):
                inside[outer.id].append(call)
    rows = [
        tree.asked_for(call, importing.attributes) | _row(call, importing)
        for call in sorted(calls, key=lambda call: (call[0].began, call[0].id))
    ]
    claimed = max((_count([span], *names.INPUT) or 0 for span in using), default=0)
    if all(row["input_tokens"] is not None for row in rows) and claimed > sum(row["input_tokens"] for row in rows):
        importing.passed_over["the usage of spans that report more tokens than all the calls in their turn"] += 1
    yield from rows


def _may_have_usage(span: Span, tree: Tree) -> bool:
    """A long conversation fills a span's room for attributes, and the tracer then drops the rest."""
    if span.is_tool:
        return False
    is_nameless = span.get(names.DROPPED) and not span.get(names.OPERATION, names.KIND) and span.parent in tree.by_id
    return bool(span.usage_names or (is_nameless and not any(other.parent == span.id for other in tree.spans)))


def _count(spans: list[Span], *keys: str) -> int | None:
    """None for what is no count, such as -1 or NaN."""
    whole = str(first_of(spans, *keys)).removesuffix(".0")
    return int(whole) if whole.isdecimal() and len(whole) < 20 and int(whole) < 2**53 else None


def _wraps(span: Span, inner: list[list[Span]]) -> bool:
    """Whether it only repeats the calls inside it. Otherwise it is a call of its own, during which they were made."""
    response, inner_responses = span.get(*names.RESPONSE), [first_of(call, *names.RESPONSE) for call in inner]
    if response and all(inner_responses):
        return response in inner_responses
    if all(call[0].is_embedding for call in inner) and not span.is_embedding:
        return not span.usage_names
    # A call that is all spent in one other call is that call, however each counts the cache or the thinking.
    whole = span.ended - span.began
    if len(inner) == 1 and NEARLY_ALL * whole < inner[0][0].ended - inner[0][0].began < whole:
        return True
    for keys in (names.INPUT, names.OUTPUT):
        count, counts = _count([span], *keys), [_count(call, *keys) for call in inner]
        if not count or None in counts or count in (*counts, sum(filter(None, counts))):
            return True
    return False


def _is_one_call(one: Span, other: Span) -> bool:
    """Two instrumentors may each write a span. Some servers repeat an id for calls that are plainly different."""
    ids = [span.get(*names.RESPONSE) for span in (one, other)]
    inputs, outputs = ({_count([span], *keys) for span in (one, other)} for keys in (names.INPUT, names.OUTPUT))
    overlap = max(one.began, other.began) < min(one.ended, other.ended)
    if all(ids):
        return ids[0] == ids[1] and (overlap or len(inputs - {None}) < 2)
    # Parallel calls can be alike too, but then one instrumentor wrote both.
    writers = {
        (bool(span.get(names.KIND)), span.get(names.SCOPE), frozenset(span.usage_names)) for span in (one, other)
    }
    is_nested = timedelta(0) < max(abs(one.began - other.began), abs(one.ended - other.ended)) < WRAPPING
    is_of_two = (len(writers) > 1 and (overlap or is_nested)) or (is_nested and overlap and None not in outputs)
    return is_of_two and len(inputs) == len(outputs) == 1 and None not in inputs


def _row(call: list[Span], importing: Importing) -> dict[str, Any]:
    span = call[0]
    given, output, cached, written = (
        _count(call, *keys) for keys in (names.INPUT, names.OUTPUT, names.CACHED, names.CACHE_WRITE)
    )
    if output is None and given is not None and span.is_embedding:
        output = 0
    if given is not None and output is not None:
        total, thoughts, reasoning = (
            _count(call, *keys) or 0 for keys in (names.TOTAL, names.THOUGHTS, names.REASONING)
        )
        given = input_with_cache(given, (cached or 0) + (written or 0), output, thoughts, total)
        # Gemini's thinking shows in the total, or beside the output.
        beside = thoughts or (reasoning if reasoning > output else 0)
        output = max(output + beside, total - given)
    for name in span.usage_names:
        is_unread_cache = cached is None and "cache" in name.lower()
        if name not in names.COUNTS and (given is None or output is None or is_unread_cache):
            importing.passed_over[f"calls with usage under {name}, whose meaning Liftgate does not know"] += 1
            break
    usage = {"input_tokens": given, "cached_tokens": cached, "cache_write_tokens": written, "output_tokens": output}
    # A tracing tool writes 0 for a model whose price it does not know.
    cost = number_or_given(first_of(call, *names.COST)) or None
    # What was dropped may be the count of cached tokens, or the tier, so the tokens do not tell the cost.
    is_partial = span.get(names.DROPPED) and cached is None
    tier = first_of(call, *names.TIER) or ("unknown" if is_partial else None)
    known = {"model_version": first_of(call, *names.MODEL), "cost_usd": cost, "service_tier": tier}
    return {"call_id": span.id, "ts": span.ended, "status": span.status, **known, **usage}
