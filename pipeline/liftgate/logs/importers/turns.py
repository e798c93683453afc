"""Making turns of traces."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from liftgate.design.digests import digest
from liftgate.logs.importers import spans as names
from liftgate.logs.importers.model_calls import model_calls
from liftgate.logs.importers.runs import Importing, Invocation
from liftgate.logs.importers.span_trees import Tree, first_of
from liftgate.logs.importers.spans import FORGOTTEN, Score, Span

NO_USER = "the exposures of turns that name no user, whose calls count once another exposure has their invocation_id"
TEST = ("experiment", "arm")


def gather(records: Iterable[Span | Score], importing: Importing) -> Iterator[Invocation]:
    traces: dict[str, dict[tuple[type, str], Span | Score]] = defaultdict(dict)
    for record in sorted(records, key=lambda record: record.revision):
        traces[record.key][type(record), record.id] = record
    for trace, newest in traces.items():
        ordered = sorted(newest.values(), key=lambda record: (record.began, record.id))
        tree = Tree([record for record in ordered if isinstance(record, Span)])
        runs = [_turn(id_, Tree(spans), tree, importing) for id_, spans in turns_of(trace, tree).items()]
        for score in (record for record in ordered if isinstance(record, Score)):
            if len(runs) > 1:
                importing.passed_over["scores of traces that have several turns"] += 1
            else:
                grade = {"grader": score.grader, "score": score.score, "rationale": score.rationale}
                runs[0].add("scores", ts=score.began, **grade, score_id=score.step)
        yield from (run for run in runs if run.rows)


def turns_of(trace: str, tree: Tree) -> dict[str, list[Span]]:
    """A trace is one turn, unless its spans name several turns or users, as a long connection's or a batch's do."""
    id_name = next((name for name in names.INVOCATION if first_of(tree.spans, name) is not None), "")
    for keys in ((id_name,), names.USER):
        owners = {span.id: tree.outermost(span, *keys) for span in tree.spans}
        if len(set(owners.values()) - {None}) > 1:
            turns = defaultdict(list)
            for span in tree.spans:
                if (owner := owners[span.id]) is None:
                    turns[trace].append(span)
                else:
                    turns[f"{trace}-{digest(owner)}" if keys is names.USER else owner].append(span)
            # What is left over is only the frame around the turns, unless it has calls.
            if not any(span.is_tool or span.usage_names for span in turns[trace]):
                del turns[trace]
            return turns
    return {str(first_of(tree.spans, id_name) or trace): tree.spans}


def _turn(id_: str, tree: Tree, whole: Tree, importing: Importing) -> Invocation:
    run, spans = Invocation(id_), tree.spans
    exposure = exposure_of(spans, whole)
    if id_ == FORGOTTEN or FORGOTTEN in exposure.values():
        return run
    for call in model_calls(tree, importing):
        run.add("model_calls", **call)
    for call in _tool_calls(tree, importing):
        run.add("tool_calls", **call)
    described = _described(spans, whole)
    user, has_calls, flags = exposure["user_id"], bool(run.rows), _flags(described)
    for flag, variant in flags.items() if user is not None else ():
        run.add("assignments", user_id=user, ts=exposure["ts"], experiment=flag, arm=variant)
    # A turn that failed before its first call is still a turn of its arm. A page may read a flag too, and is no turn.
    is_turn = has_calls or "arm" in exposure or (flags and any(span.status != "ok" for span in spans))
    if user is not None and is_turn:
        given = {key: value for key in TEST if (value := getattr(importing, key))}
        for test in _tests(described) or [{key: exposure.get(key) for key in TEST}]:
            run.add("exposures", **{"replied_at": _replied_at(tree)} | exposure | test | given)
    elif has_calls:
        importing.passed_over[NO_USER] += 1
    if (has_calls or "exposures" in run.rows) and importing.texts:
        _add_transcript(run, tree, user)
    return run


def _replied_at(tree: Tree) -> datetime | None:
    """Return the end of the turn's outermost spans. What they started and left running keeps no user waiting."""
    return max((span.ended for span in tree.roots), default=None)


def _described(spans: list[Span], whole: Tree) -> list[Span]:
    """Return a turn's spans, and then those around it."""
    return [*spans, *(outer for span in spans[:1] for outer in whole.above(span))]


def exposure_of(spans: list[Span], whole: Tree) -> dict[str, Any]:
    """Return the columns that a turn's spans give its exposure."""
    described = _described(spans, whole)
    user, session = first_of(described, *names.USER), first_of(described, *names.SESSION)
    known = {"user_id": user, "session_id": session, "ts": spans[0].began if spans else None}
    return known | {
        # The space keeps it apart, until it is compared with the column of that name.
        f"{name} " if (name := key.removeprefix(names.OWN)) in known else name: value
        for span in reversed(described)
        for key, value in span.attributes.items()
        if names.is_column(key)
    }


def _tool_calls(tree: Tree, importing: Importing) -> Iterator[dict[str, Any]]:
    calls: dict[str, dict[str, Any]] = {}
    # ADK adds a span that stands for all the tools of one step. A tool that pauses runs again when it is resumed.
    for span in tree.spans:
        if not span.is_tool or "(merged" in span.name or span.get(names.PAUSED):
            continue
        # Two instrumentors may each write a span for the call, one inside the other.
        outer = next((above for above in reversed(list(tree.above(span))) if _is_one_tool_call(above, span)), span)
        known = {"tool": _tool_of(outer), "ts": outer.ended, "call_id": outer.get(*names.TOOL_CALL) or outer.id}
        arguments = first_of([outer, span], *names.ARGUMENTS)
        call = calls.setdefault(outer.id, known | {"status": "ok", "arguments": arguments})
        if span.status != "ok" or span.get(names.FAILED):
            call["status"] = "error"
        if result := first_of([outer, span], names.RESULT):
            call["result"] = result
        call |= tree.asked_for([span], importing.attributes)
    yield from calls.values()


def _tool_of(span: Span) -> str:
    return str(span.get(*names.TOOL) or span.name.removeprefix("execute_tool "))


def _is_one_tool_call(outer: Span, span: Span) -> bool:
    ids = {either.get(*names.TOOL_CALL) for either in (outer, span)} - {None}
    return outer.is_tool and _tool_of(outer) == _tool_of(span) and len(ids) < 2


def _flags(spans: list[Span]) -> dict[str, str]:
    evaluated = ((key, value) for span in reversed(spans) for key, value in span.attributes.items())
    return {key.removeprefix(names.FLAG): value for key, value in evaluated if key.startswith(names.FLAG)}


def _tests(spans: list[Span]) -> list[dict[str, Any]]:
    """A turn may be in several experiments, each named on a span of its own."""
    pairs = dict.fromkeys(tuple(span.get(names.OWN + key) for key in TEST) for span in spans)
    return [dict(zip(TEST, pair, strict=True)) for pair in pairs if None not in pair]


def _add_transcript(run: Invocation, tree: Tree, user: object) -> None:
    """What the root span was asked and answered. Where it does not say, the first and the last model call do."""
    roots = [span for span in tree.roots if not span.is_tool]
    calls = [span for span in tree.spans if span.is_model_call and not any(outer.is_tool for outer in tree.above(span))]
    asked = first_of([*roots, *calls], names.ASKED)
    answered = first_of([*roots, *sorted(calls, key=lambda span: span.ended, reverse=True)], names.ANSWERED)
    if asked or answered:
        run.add("transcripts", ts=tree.spans[0].began, input=asked, output=answered, user_id=user)
