"""OTLP traces as JSON, under the GenAI conventions or OpenInference. A trace is a turn."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from liftgate.logs.importers.otel_texts import input_of, output_of
from liftgate.logs.importers.runs import Invocation, Names, json_documents

MODEL_OPERATIONS = ("chat", "generate_content", "text_completion")
INPUT = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
OUTPUT = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
CACHED = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "llm.token_count.prompt_details.cache_read",
)
CACHE_WRITE = (
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "llm.token_count.prompt_details.cache_write",
)
TOTAL = ("gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total")
MODEL = ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model")
TOOL_CALL = ("gen_ai.tool.call.id", "gen_ai.tool_call.id")
ARGUMENTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "input.value")
USER = ("user.id", "enduser.id", "gen_ai.user.id")
SESSION = ("session.id", "gen_ai.conversation.id", "gcp.vertex.agent.session_id")


@dataclass(frozen=True)
class Span:
    trace: str
    id: str
    parent: str | None
    name: str
    began: datetime
    ended: datetime
    status: str
    attributes: dict[str, Any]

    def get(self, *names: str) -> Any:
        return next((self.attributes[name] for name in names if self.attributes.get(name) not in (None, "")), None)

    @property
    def kind(self) -> str | None:
        operation, kind = self.get("gen_ai.operation.name"), self.get("openinference.span.kind")
        if operation == "execute_tool" or kind == "TOOL" or self.name.startswith("execute_tool"):
            return "tool"
        is_unnamed_call = (
            not operation and not kind and (self.name == "call_llm" or self.get(*INPUT, "llm.request.type"))
        )
        return "model" if operation in MODEL_OPERATIONS or kind == "LLM" or is_unnamed_call else None


def read(path: Path, _: Names) -> Iterator[Span]:
    for document in json_documents(path):
        for batch in document.get("batches") or document["resourceSpans"]:
            shared = _attributes(batch.get("resource") or {})
            for scope in batch.get("scopeSpans") or batch.get("instrumentationLibrarySpans") or []:
                for span in scope.get("spans") or []:
                    ids = span["traceId"], span["spanId"], span.get("parentSpanId"), span["name"]
                    began, ended = (_instant(span[f"{end}TimeUnixNano"]) for end in ("start", "end"))
                    failed = (span.get("status") or {}).get("code") in (2, "2", "STATUS_CODE_ERROR")
                    yield Span(*ids, began, ended, "error" if failed else "ok", shared | _attributes(span))


def _attributes(owner: dict[str, Any]) -> dict[str, Any]:
    return {one["key"]: next(iter((one.get("value") or {}).values()), None) for one in owner.get("attributes") or []}


def _instant(nanoseconds: int | str) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=int(nanoseconds) // 1000)


def gather(spans: Iterable[Span], names: Names) -> Iterator[Invocation]:
    traces: dict[str, dict[str, Span]] = defaultdict(dict)
    for span in sorted(spans, key=lambda span: (span.began, span.id)):
        traces[span.trace][span.id] = span
    for trace, own in traces.items():
        run = Invocation(_first(own.values(), "liftgate.invocation_id", "gcp.vertex.agent.invocation_id") or trace)
        _add_model_calls(run, own)
        for span in own.values():
            # ADK adds a span that stands for all the tools of one step.
            if span.kind == "tool" and "(merged" not in span.name:
                tool = span.get("gen_ai.tool.name", "tool.name") or span.name.removeprefix("execute_tool ")
                call = {"call_id": span.get(*TOOL_CALL) or span.id, "arguments": span.get(*ARGUMENTS)}
                run.add("tool_calls", ts=span.ended, tool=tool, status=span.status, **call)
        if run.rows and (user := _first(own.values(), *USER)):
            test = {key: given or _first(own.values(), f"liftgate.{key}") for key, given in vars(names).items()}
            run.add(
                "exposures",
                user_id=user,
                ts=next(iter(own.values())).began,
                session_id=_first(own.values(), *SESSION),
                **test,
            )
        if run.rows:
            _add_transcript(run, own)
            yield run


def _add_transcript(run: Invocation, spans: dict[str, Span]) -> None:
    """What the root span was asked and answered. Where it does not say, the first and the last model call do."""
    roots = [span for span in spans.values() if span.parent not in spans and span.kind != "tool"]
    calls = [span for span in spans.values() if span.kind == "model" and not _is_in_tool(span, spans)]
    newest_first = sorted(calls, key=lambda span: span.ended, reverse=True)
    asked = next(filter(None, (input_of(span.attributes) for span in (*roots, *calls))), None)
    answered = next(filter(None, (output_of(span.attributes) for span in (*roots, *newest_first))), None)
    if asked or answered:
        began, user = next(iter(spans.values())).began, _first(spans.values(), *USER)
        run.add("transcripts", ts=began, input=asked, output=answered, user_id=user)


def _is_in_tool(span: Span, spans: dict[str, Span]) -> bool:
    for _ in spans:
        if not (outer := spans.get(span.parent or "")) or outer.kind == "tool":
            return bool(outer)
        span = outer
    return False


def _first(spans: Iterable[Span], *names: str) -> Any:
    return next((found for span in spans if (found := span.get(*names)) is not None), None)


def _add_model_calls(run: Invocation, spans: dict[str, Span]) -> None:
    """Wrappers repeat the usage of the call inside them, so only the deepest spans count."""
    wrappers = {span.id: list(_wrappers(span, spans)) for span in spans.values() if span.kind == "model"}
    wrapping = [outer.id for outers in wrappers.values() for outer in outers]
    for id_, outers in wrappers.items():
        if id_ in wrapping:
            continue
        span = spans[id_]
        # A wrapper of this call alone may know what the call's own span does not.
        line = [
            span,
            *(outer for outer in outers if sum(outer in wrappers[i] for i in wrappers if i not in wrapping) == 1),
        ]
        given, output, cached, written, total = (
            None if (n := _first(line, *keys)) is None else int(n)
            for keys in (INPUT, OUTPUT, CACHED, CACHE_WRITE, TOTAL)
        )
        if given is not None and output is not None:
            # Gemini's thinking shows in the total, or beside the output.
            output = max(
                output + int(_first(line, "gen_ai.usage.experimental.reasoning_tokens") or 0), (total or 0) - given
            )
        usage = {"input_tokens": given, "cached_tokens": cached, "cache_write_tokens": written, "output_tokens": output}
        run.add(
            "model_calls", call_id=id_, ts=span.ended, model_version=_first(line, *MODEL), status=span.status, **usage
        )


def _wrappers(span: Span, spans: dict[str, Span]) -> Iterator[Span]:
    """Up to the nearest tool: an agent that a tool runs makes calls of its own."""
    for _ in spans:
        if not (outer := spans.get(span.parent or "")) or outer.kind == "tool":
            return
        if (span := outer).kind == "model":
            yield span
