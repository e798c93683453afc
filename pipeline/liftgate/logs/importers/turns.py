"""Making a turn of each trace."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from liftgate.logs.importers import spans as names
from liftgate.logs.importers.runs import Importing, Invocation
from liftgate.logs.importers.spans import Score, Span

NO_USER = "the exposures of turns that name no user, whose calls count once another exposure has their invocation_id"


def gather(records: Iterable[Span | Score], importing: Importing) -> Iterator[Invocation]:
    traces: dict[str, dict[tuple[type, str], Span | Score]] = defaultdict(dict)
    for record in sorted(records, key=lambda one: one.revision):
        traces[record.key][type(record), record.id] = record
    for trace, own in traces.items():
        ordered = sorted(own.values(), key=lambda one: (one.began, one.id))
        run = Trace(trace, [one for one in ordered if isinstance(one, Span)], importing).turn()
        for one in ordered:
            if isinstance(one, Score):
                run.add("scores", ts=one.began, grader=one.grader, score=one.score, rationale=one.rationale)
        if run.rows:
            yield run


def _first(spans: Iterable[Span], *keys: str) -> Any:
    return next((found for span in spans if (found := span.get(*keys)) is not None), None)


class Trace:
    def __init__(self, id_: str, spans: list[Span], importing: Importing) -> None:
        self.spans, self.importing = spans, importing
        self.by_id = {span.id: span for span in spans}
        self.run = Invocation(str(_first(spans, *names.INVOCATION) or id_))
        using = [span for span in spans if span.is_model_call or (span.usage_names and not span.is_tool)]
        above = {outer.id for span in using for outer in self._above(span)}
        # An agent's span repeats the usage of the calls below it. With none below it, it stands for them.
        self.models = {span.id: span for span in using if span.is_model_call or span.id not in above}

    def turn(self) -> Invocation:
        run, spans = self.run, self.spans
        for line in self._calls():
            self._add_model_call(line)
        for span in spans:
            # ADK adds a span that stands for all the tools of one step.
            if span.is_tool and "(merged" not in span.name:
                tool = span.get(*names.TOOL) or span.name.removeprefix("execute_tool ")
                call = {"call_id": span.get(*names.TOOL_CALL) or span.id, "arguments": span.get(*names.ARGUMENTS)}
                run.add("tool_calls", ts=span.ended, tool=tool, status=span.status, **call)
        user, columns = _first(spans, *names.USER), self._own_columns()
        # A turn that failed before its first call is still a turn of its arm.
        if user is not None and (run.rows or "arm" in columns):
            columns |= {key: given for key in ("experiment", "arm") if (given := getattr(self.importing, key))}
            known = {"user_id": user, "ts": spans[0].began, "session_id": _first(spans, *names.SESSION)}
            run.add("exposures", **{"experiment": None, "arm": None} | columns | known)
        elif run.rows:
            self.importing.passed_over[NO_USER] += 1
        if run.rows and self.importing.texts:
            self._add_transcript(user)
        return run

    def _own_columns(self) -> dict[str, Any]:
        return {
            key.removeprefix(names.OWN): value
            for span in reversed(self.spans)
            for key, value in span.attributes.items()
            if key.startswith(names.OWN) and key not in (*names.TEXTS, *names.INVOCATION)
        }

    def _above(self, span: Span) -> Iterator[Span]:
        """Nearest first. It ends even if the parents form a circle."""
        for _ in self.spans:
            if not (outer := self.by_id.get(span.parent or "")):
                return
            yield (span := outer)

    def _wrappers(self, span: Span) -> Iterator[Span]:
        """Up to the nearest tool: an agent that a tool runs makes calls of its own."""
        for outer in self._above(span):
            if outer.is_tool:
                return
            if outer.id in self.models:
                yield outer

    def _calls(self) -> list[list[Span]]:
        """The spans of each call, the deepest first. Wrappers repeat the usage of the calls inside them."""
        wrappers = {id_: list(self._wrappers(span)) for id_, span in self.models.items()}
        wrapping = {outer.id for outers in wrappers.values() for outer in outers}
        calls: list[list[Span]] = []
        for span in (span for span in self.models.values() if span.id not in wrapping):
            if same := next((call for call in calls if _is_one_call(call[0], span)), None):
                same.append(span)
            else:
                calls.append([span])
        outers = [{outer.id: outer for span in call for outer in wrappers[span.id]} for call in calls]
        # A wrapper of this call alone may know what the call's own span does not.
        return [
            [*call, *(outer for id_, outer in own.items() if sum(id_ in others for others in outers) == 1)]
            for call, own in zip(calls, outers, strict=True)
        ]

    def _add_model_call(self, line: list[Span]) -> None:
        span, passed_over = line[0], self.importing.passed_over
        given, output, cached, written, total, thoughts = (
            _count(_first(line, *keys))
            for keys in (names.INPUT, names.OUTPUT, names.CACHED, names.CACHE_WRITE, names.TOTAL, names.THOUGHTS)
        )
        if output is None and given is not None and "embed" in f"{span.get(names.OPERATION)} {span.name}".lower():
            output = 0
        if given is not None and output is not None:
            # Some record Anthropic's input count as it comes, without the cache's reads and writes.
            given += apart if (apart := (cached or 0) + (written or 0)) > given else 0
            # Gemini's thinking shows in the total, or beside the output.
            output = max(output + (thoughts or 0), (total or 0) - given)
        for name in span.usage_names:
            if name not in names.COUNTS and (given is None or output is None or _is_unread_cache(name, cached)):
                passed_over[f"calls with usage under {name}, whose meaning Liftgate does not know"] += 1
        usage = {"input_tokens": given, "cached_tokens": cached, "cache_write_tokens": written, "output_tokens": output}
        cost = _first(line, *names.COST)
        known = {"model_version": _first(line, *names.MODEL), "cost_usd": None if cost is None else float(cost) or None}
        self.run.add("model_calls", call_id=span.id, ts=span.ended, status=span.status, **known, **usage)

    def _add_transcript(self, user: object) -> None:
        """What the root span was asked and answered. Where it does not say, the first and the last model call do."""
        roots = [span for span in self.spans if span.parent not in self.by_id and not span.is_tool]
        calls = [span for span in self.models.values() if not any(outer.is_tool for outer in self._above(span))]
        asked = _first([*roots, *calls], names.ASKED)
        answered = _first([*roots, *sorted(calls, key=lambda span: span.ended, reverse=True)], names.ANSWERED)
        if asked or answered:
            self.run.add("transcripts", ts=self.spans[0].began, input=asked, output=answered, user_id=user)


def _count(value: Any) -> int | None:
    """None for what is no count, such as -1 or NaN."""
    whole = str(value).removesuffix(".0")
    return int(whole) if whole.isdecimal() and int(whole) < 2**53 else None


def _is_unread_cache(name: str, cached: int | None) -> bool:
    return cached is None and "cache" in name.lower()


def _is_one_call(one: Span, other: Span) -> bool:
    """Two instrumentors may each write a span. Some servers repeat an id for calls that are plainly different."""
    if not one.get(*names.RESPONSE) or one.get(*names.RESPONSE) != other.get(*names.RESPONSE):
        return False
    inputs = {_count(span.get(*names.INPUT)) for span in (one, other)} - {None}
    return len(inputs) < 2 or max(one.began, other.began) < min(one.ended, other.ended)
