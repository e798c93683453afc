"""Spans as OTLP has them, in JSON and protobuf, and as Jaeger's JSON has them."""

import base64
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from liftgate.logs.importers.runs import NO_TIME, ODD_VALUES, UNREADABLE, Importing
from liftgate.logs.importers.spans import DROPPED, PAUSE, PAUSED, SCOPE, Span, flag_attributes, kept_attributes
from liftgate.logs.values import EPOCH, encodable

Json = dict[str, Any]
MICROSECOND = timedelta(microseconds=1)
IDS = ("traceId", "spanId", "parentSpanId")
ERROR = 2
VALUE_KINDS = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}


def from_protobuf(message: bytes) -> Json:
    """Return it as OTLP's JSON. Its spans can be read once, and each is converted only then, to save memory."""
    batches = (
        {
            "resource": MessageToDict(batch.resource),
            "scopeSpans": [
                {"scope": {"name": scope.scope.name}, "spans": map(_as_json, scope.spans)}
                for scope in batch.scope_spans
            ],
        }
        for batch in ExportTraceServiceRequest.FromString(message).resource_spans
    )
    return {"resourceSpans": batches}


def _as_json(message: Message) -> Json:
    """OTLP's JSON has ids in hexadecimal."""
    span: Json = MessageToDict(message)
    return span | {name: base64.b64decode(span[name]).hex() for name in IDS if name in span}


def spans_of(document: Json, importing: Importing) -> Iterator[Span]:
    # Jaeger's and Tempo's APIs wrap OTLP in one more object.
    document = document.get("result") or document.get("trace") or document
    if "data" in document or "processes" in document:
        for trace in document.get("data", [document]) or ():
            yield from _readable(partial(_jaeger_span, trace), trace["spans"], importing)
        return
    for batch in document.get("batches") or document["resourceSpans"]:
        shared = _mapping((batch.get("resource") or {}).get("attributes"))
        for scope in batch.get("scopeSpans") or batch.get("instrumentationLibrarySpans") or []:
            writer = {SCOPE: (scope.get("scope") or {}).get("name")}
            yield from _readable(partial(_span, shared | writer), scope.get("spans") or [], importing)


def _readable(read: Callable[[Json, Importing], Span], spans: Iterable[Json], importing: Importing) -> Iterator[Span]:
    for span in spans:
        try:
            yield read(span, importing)
        except (LookupError, *ODD_VALUES):
            importing.passed_over[UNREADABLE] += 1


def _span(shared: Json, span: Json, importing: Importing) -> Span:
    name, (trace, id_, parent) = str(span.get("name", "")), (encodable(span.get(key) or "") for key in IDS)
    began, ended = (_time(span.get(f"{end}TimeUnixNano"), per_microsecond=1000) for end in ("start", "end"))
    given, events = _mapping(span.get("attributes")), [event.get("name") for event in span.get("events") or []]
    failed = _has_failed((span.get("status") or {}).get("code"), given, events)
    details = [_mapping(event.get("attributes")) for event in span.get("events") or []]
    marks: Json = {DROPPED: True} if int(span.get("droppedAttributesCount") or 0) else {}
    if failed and _is_pause(given, details, (span.get("status") or {}).get("message")):
        failed, marks[PAUSED] = False, True
    kept = kept_attributes(name, shared | given | flag_attributes(details) | marks, importing)
    return Span(trace, id_, parent or None, name, began, ended, "error" if failed else "ok", kept)


def _is_pause(attributes: Json, events: list[Json], message: object) -> bool:
    kinds = [attributes.get("error.type"), *(event.get("exception.type") for event in events)]
    return any(PAUSE.search(str(kind)) for kind in kinds) or PAUSE.match(str(message)) is not None


def _time(*parts: Any, per_microsecond: int = 1) -> datetime:
    """The parts add up to the time since 1970."""
    with suppress(*ODD_VALUES):
        return EPOCH + sum(map(int, parts)) // per_microsecond * MICROSECOND
    return NO_TIME


def _has_failed(code: object, attributes: Json, events: list[object]) -> bool:
    """Some instrumentors record the error and leave the status unset."""
    status = str(code).removeprefix("STATUS_CODE_")
    is_error = status in (str(ERROR), "ERROR")
    return is_error or (status not in ("1", "OK") and bool(attributes.get("error.type") or "exception" in events))


def _mapping(pairs: list[Json] | None) -> Json:
    return {pair.get("key", ""): _value(pair.get("value")) for pair in pairs or []}


def _value(wrapped: object) -> Any:
    if not isinstance(wrapped, dict):
        return wrapped
    kind, value = next(iter(wrapped.items()), (None, None))
    if kind == "arrayValue":
        return list(map(_value, (value or {}).get("values") or []))
    return _mapping((value or {}).get("values")) if kind == "kvlistValue" else value


def _jaeger_span(trace: Json, span: Json, importing: Importing) -> Span:
    process = span.get("process") or (trace.get("processes") or {}).get(span.get("processID")) or {}
    tags = {tag["key"]: tag.get("value") for owner in (process, span) for tag in owner.get("tags") or []}
    parents = (link["spanID"] for link in span.get("references") or [] if link.get("refType") == "CHILD_OF")
    name, start, parent = str(span["operationName"]), span.get("startTime"), next(parents, span.get("parentSpanID"))
    logs = [log.get("fields") or [] for log in span.get("logs") or []]
    events = [field.get("value") for fields in logs for field in fields]
    failed = tags.get("error") in (True, "true") or _has_failed(tags.get("otel.status_code"), tags, events)
    # Jaeger drops an id's leading zeros, which the service's own logs have.
    ids = encodable(span["traceID"]).zfill(32), encodable(span["spanID"]), encodable(parent) if parent else None
    times = _time(start), _time(start, span.get("duration"))
    details = [{field.get("key"): field.get("value") for field in fields} for fields in logs]
    tags |= flag_attributes(details) | {SCOPE: tags.get("otel.scope.name") or tags.get("otel.library.name")}
    if int(tags.get("otel.dropped_attributes_count") or 0):
        tags[DROPPED] = True
    if failed and _is_pause(tags, details, tags.get("otel.status_description")):
        failed, tags[PAUSED] = False, True
    return Span(*ids, name, *times, "error" if failed else "ok", kept_attributes(name, tags, importing))


def as_otlp(spans: Iterable[Span]) -> Json:
    written = [
        dict(zip(IDS, (span.trace, span.id, span.parent or ""), strict=True))
        | {
            "name": span.name,
            "startTimeUnixNano": str((span.began - EPOCH) // MICROSECOND * 1000),
            "endTimeUnixNano": str((span.ended - EPOCH) // MICROSECOND * 1000),
            "status": {"code": ERROR} if span.status == "error" else {},
            "attributes": [
                {"key": key, "value": {VALUE_KINDS[type(value)]: value}} for key, value in span.attributes.items()
            ],
        }
        for span in spans
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": written}]}]}
