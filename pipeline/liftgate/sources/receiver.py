"""An OTLP/HTTP receiver for traces, in protobuf and JSON."""

import asyncio
import json
import logging
import secrets
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

import uvicorn
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from liftgate.agent.redaction.transcripts import TranscriptFilter, checked_patterns
from liftgate.design.outside_sources import TraceSettings
from liftgate.design.project import Folder, span_attributes
from liftgate.errors import LiftgateError
from liftgate.logs.importers.formats import MISREADINGS, redacted
from liftgate.logs.importers.otlp import from_protobuf, spans_of
from liftgate.logs.importers.runs import NO_TIME, Importing
from liftgate.logs.importers.spans import Span
from liftgate.sources.collected import SpanWriter

LARGEST_REQUEST, LARGEST_SMALL_REQUEST = 20 * 2**20, 2 * 2**20
BYTES_IN_A_LANE = 64 * 2**20
SILENT_SECONDS = 60
TOO_LARGE = "A request may have 20 MB at most. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE."
REJECTED = "Each span needs a trace id, a span id, a start and an end, in the form that OTLP gives them."
PROTOBUF, JSON = "application/x-protobuf", "application/json"
# With this window, zlib reads its own header or gzip's.
EITHER_HEADER = 32 + zlib.MAX_WBITS


def _try_again(cause: str) -> HTTPException:
    """An exporter sends its spans again after a 503."""
    return HTTPException(503, f"The spans were not stored: {cause}", {"Retry-After": "1"})


def _not_otlp(error: Exception) -> HTTPException:
    return HTTPException(400, f"This is not an OTLP request with traces ({type(error).__name__}).")


@dataclass
class Lane:
    """Its requests are parsed one at a time, because that takes many times their size."""

    held_bytes: int = 0
    worker: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))


class Body:
    """It takes room only for the bytes that have arrived, so a slow sender keeps nobody waiting."""

    def __init__(self, small: Lane, large: Lane, is_compressed: bool) -> None:
        self.content, self.lane, self._large = bytearray(), small, large
        self._inflater = zlib.decompressobj(EITHER_HEADER) if is_compressed else None

    async def read(self, request: Request) -> None:
        chunks, refusal = request.stream(), None
        while (chunk := await asyncio.wait_for(anext(chunks, None), SILENT_SECONDS)) is not None:
            # The rest is read and not kept, because a sender that is cut off sees no answer.
            if not refusal and (refusal := self._add(chunk)):
                self.close()
        if refusal:
            raise refusal
        if self._inflater and (not self._inflater.eof or self._inflater.unused_data):
            raise _not_otlp(EOFError())

    def _add(self, chunk: bytes) -> HTTPException | None:
        room = LARGEST_REQUEST - len(self.content)
        if self._inflater and chunk:
            if self._inflater.eof:
                return _not_otlp(EOFError())
            try:
                chunk = self._inflater.decompress(chunk, room + 1)
            except zlib.error as error:
                return _not_otlp(error)
        if len(chunk) > room:
            return HTTPException(413, TOO_LARGE)
        self.lane.held_bytes -= len(self.content)
        self.content += chunk
        if len(self.content) > LARGEST_SMALL_REQUEST:
            self.lane = self._large
        self.lane.held_bytes += len(self.content)
        return _try_again("too many others are waiting.") if self.lane.held_bytes > BYTES_IN_A_LANE else None

    def close(self) -> None:
        self.lane.held_bytes -= len(self.content)
        self.content = bytearray()


class Receiver:
    def __init__(self, folder: Folder, settings: TraceSettings, token: str | None) -> None:
        self.writer, self.settings, self.token = SpanWriter(folder), settings, token
        self._attributes = span_attributes(folder)
        self._privacy = TranscriptFilter(checked_patterns(settings.redact))
        # Large requests have a lane of their own, so that they cannot crowd out ordinary ones.
        self._lanes = Lane(), Lane()
        self.app = Starlette(routes=[Route("/v1/traces", self._receive, methods=["POST"])])

    def close(self) -> None:
        for lane in self._lanes:
            lane.worker.shutdown()
        self._privacy.close()

    async def _receive(self, request: Request) -> Response:
        given = request.headers.get("authorization", "").encode()
        if self.token and not secrets.compare_digest(given, f"Bearer {self.token}".encode()):
            raise HTTPException(401, "Send the header `Authorization: Bearer TOKEN`.")
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        encoding = request.headers.get("content-encoding", "identity").lower()
        if kind not in (PROTOBUF, JSON) or encoding not in ("identity", "gzip", "deflate"):
            raise HTTPException(415, f"Send {PROTOBUF} or {JSON}, plain or with gzip.")
        with closing(Body(*self._lanes, is_compressed=encoding != "identity")) as body:
            try:
                await body.read(request)
            except (TimeoutError, ClientDisconnect):
                raise _try_again("the rest of the request did not come.") from None
            rejected = await asyncio.wrap_future(body.lane.worker.submit(self._store, body.content, kind))
        answer = ExportTraceServiceResponse()
        if rejected:
            answer.partial_success.rejected_spans, answer.partial_success.error_message = rejected, REJECTED
            # Some exporters do not read the answer.
            logging.getLogger("liftgate").warning("Spans rejected: %d. %s", rejected, REJECTED)
        return Response(MessageToJson(answer) if kind == JSON else answer.SerializeToString(), media_type=kind)

    def _store(self, body: bytearray, kind: str) -> int:
        """Return how many spans were rejected."""
        importing = Importing(texts=self.settings.transcripts, attributes=self._attributes)
        try:
            spans = _spans(body, kind, importing)
        except (*MISREADINGS, DecodeError) as error:
            raise _not_otlp(error) from None
        whole = [span for span in spans if span.trace and span.id and NO_TIME not in (span.began, span.ended)]
        try:
            if whole:
                self.writer.add(list(redacted(whole, self._privacy.text)))
        except (OSError, LiftgateError) as error:
            raise _try_again(str(error)) from None
        return len(spans) - len(whole) + importing.passed_over.total()


def _spans(body: bytearray, kind: str, importing: Importing) -> list[Span]:
    document = json.loads(body) if kind == JSON else from_protobuf(bytes(body))
    return list(spans_of(document, importing)) if document != {} else []


def receive(folder: Folder, settings: TraceSettings, token: str | None, listener: socket.socket) -> None:
    """Until the process is told to stop."""
    with closing(Receiver(folder, settings, token)) as receiver:
        uvicorn.Server(uvicorn.Config(receiver.app, log_level="warning", lifespan="off", ws="none")).run([listener])
