"""Spans as OTLP has them, in JSON and protobuf, and as Jaeger's JSON has them."""

import base64
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from liftgate.logs.importers.runs import Importing
from liftgate.logs.importers.spans import Span, kept_attributes

Json = dict[str, Any]
EPOCH, MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
IDS = ("traceId", "spanId", "parentSpanId")
ERROR = 2
VALUE_KINDS = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}


def from_protobuf(message: bytes) -> Json:
    """As OTLP's JSON, which has ids in hexadecimal."""
    document: Json = MessageToDict(ExportTraceServiceRequest.FromString(message))
    for batch in document.get("resourceSpans", ()):
        for scope in batch.get("scopeSpans", ()):
            for span in scope.get("spans", ()):
                span |= {name: base64.b64decode(span[name]).hex() for name in IDS if name in span}
    return document


def spans_of(document: Json, importing: Importing) -> Iterator[Span]:
    # Jaeger's and Tempo's APIs wrap OTLP in one more object.
    document = document.get("result") or document.get("trace") or document
    if "data" in document or "processes" in document:
        for trace in document.get("data", [document]) or ():
            yield from _jaeger_spans(trace, importing)
        return
    for batch in document.get("batches") or document["resourceSpans"]:
        shared = _mapping((batch.get("resource") or {}).get("attributes"))
        for scope in batch.get("scopeSpans") or batch.get("instrumentationLibrarySpans") or []:
            for span in scope.get("spans") or []:
                name, parent = str(span.get("name", "")), span.get("parentSpanId") or None
                began, ended = (
                    EPOCH + int(span[f"{end}TimeUnixNano"]) // 1000 * MICROSECOND for end in ("start", "end")
                )
                given, events = _mapping(span.get("attributes")), [one.get("name") for one in span.get("events") or []]
                failed = _has_failed((span.get("status") or {}).get("code"), given, events)
                kept = kept_attributes(name, shared | given, texts=importing.texts)
                ids = str(span["traceId"]), str(span["spanId"]), parent and str(parent)
                yield Span(*ids, name, began, ended, "error" if failed else "ok", kept)


def _has_failed(code: object, attributes: Json, events: list[object]) -> bool:
    """Some instrumentors record the error and leave the status unset."""
    status = str(code).removeprefix("STATUS_CODE_")
    is_error = status in (str(ERROR), "ERROR")
    return is_error or (status not in ("1", "OK") and bool(attributes.get("error.type") or "exception" in events))


def _mapping(pairs: list[Json] | None) -> Json:
    return {one["key"]: _value(one.get("value")) for one in pairs or []}


def _value(wrapped: Json | None) -> Any:
    kind, value = next(iter((wrapped or {}).items()), (None, None))
    if kind == "arrayValue":
        return list(map(_value, (value or {}).get("values") or []))
    return _mapping((value or {}).get("values")) if kind == "kvlistValue" else value


def _jaeger_spans(trace: Json, importing: Importing) -> Iterator[Span]:
    for span in trace["spans"]:
        process = span.get("process") or (trace.get("processes") or {}).get(span.get("processID")) or {}
        tags = {one["key"]: one.get("value") for owner in (process, span) for one in owner.get("tags") or []}
        parents = (one["spanID"] for one in span.get("references") or [] if one.get("refType") == "CHILD_OF")
        name, began = span["operationName"], EPOCH + span["startTime"] * MICROSECOND
        events = [one.get("value") for log in span.get("logs") or [] for one in log.get("fields") or []]
        failed = tags.get("error") in (True, "true") or _has_failed(tags.get("otel.status_code"), tags, events)
        # Jaeger drops an id's leading zeros, which the service's own logs have.
        ids = span["traceID"].zfill(32), span["spanID"], next(parents, span.get("parentSpanID"))
        kept = kept_attributes(name, tags, texts=importing.texts)
        yield Span(*ids, name, began, began + span["duration"] * MICROSECOND, "error" if failed else "ok", kept)


def as_otlp(spans: Iterable[Span]) -> Json:
    written = [
        dict(zip(IDS, (span.trace, span.id, span.parent or ""), strict=True))
        | {
            "name": span.name,
            "startTimeUnixNano": str((span.began - EPOCH) // MICROSECOND * 1000),
            "endTimeUnixNano": str((span.ended - EPOCH) // MICROSECOND * 1000),
            "status": {"code": ERROR} if span.status == "error" else {},
            "attributes": [
                {"key": key, "value": {VALUE_KINDS[type(one)]: one}} for key, one in span.attributes.items()
            ],
        }
        for span in spans
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": written}]}]}
