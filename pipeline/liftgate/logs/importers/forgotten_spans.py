"""Taking the turns of forgotten users out of a trace, which may have other users' turns too."""

from collections.abc import Sequence
from dataclasses import replace

from liftgate.design.log_columns import column_key
from liftgate.logs.forgotten import USER, ForgottenIds
from liftgate.logs.importers import spans as names
from liftgate.logs.importers.span_trees import Tree
from liftgate.logs.importers.spans import FORGOTTEN, Score, Span
from liftgate.logs.importers.turns import exposure_of, turns_of
from liftgate.logs.records import TURN, unit_mark


def _mark_of(name: str) -> str | None:
    """Return the mark under which this attribute's value would be remembered."""
    if name in names.USER:
        return USER
    if name in names.INVOCATION:
        return TURN
    if name in names.SESSION:
        return unit_mark(column_key("session_id"))
    return unit_mark(column_key(name.removeprefix(names.OWN))) if names.is_column(name) else None


def forgotten_attributes(span: Span, forgotten: ForgottenIds) -> list[str]:
    return [
        name
        for name, value in span.attributes.items()
        if value == FORGOTTEN or (forgotten and (mark := _mark_of(name)) is not None and forgotten.has(mark, value))
    ]


def without_forgotten(records: Sequence[Span | Score], forgotten: ForgottenIds) -> tuple[list[Span | Score], list[str]]:
    """Return what may be stored of one trace's records, and the ids of the turns that went.

    A span of such a turn is left blank. It keeps only its place in the trace, so that spans which arrive before or
    after it, and which name nobody, can be told to be that turn's.
    """
    trace, spans = records[0].key, [record for record in records if isinstance(record, Span)]
    if forgotten.has(TURN, trace):
        return [], [trace]
    marked = {span.id: found for span in spans if (found := forgotten_attributes(span, forgotten))}
    if not marked:
        return list(records), []

    def with_marks(span: Span) -> Span:
        return replace(span, attributes=span.attributes | dict.fromkeys(marked.get(span.id, ()), FORGOTTEN))

    spans.sort(key=lambda span: (span.began, span.id))
    turns, tree = turns_of(trace, Tree(spans)), Tree(list(map(with_marks, spans)))
    gone = [
        id_
        for id_, turn in turns.items()
        if id_ == FORGOTTEN
        or forgotten.has(TURN, id_)
        or FORGOTTEN in exposure_of([tree.by_id[span.id] for span in turn], tree).values()
    ]
    is_all_gone = len(gone) == len(turns)
    blank_ids = set(tree.by_id) if is_all_gone else {span.id for id_ in gone for span in turns[id_]}
    kept: list[Span | Score] = [_blank(span) if span.id in blank_ids else span for span in tree.spans]
    if not is_all_gone:
        kept += [record for record in records if isinstance(record, Score)]
    return kept, [id_ for id_ in gone if id_ != FORGOTTEN]


def _blank(span: Span) -> Span:
    ids = (*names.USER, *names.INVOCATION)
    marks = {name: FORGOTTEN for name, value in span.attributes.items() if name in ids or value == FORGOTTEN}
    return replace(span, name=FORGOTTEN, status="ok", attributes=marks)
