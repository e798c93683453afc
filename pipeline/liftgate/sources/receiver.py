"""An OTLP/HTTP receiver for traces, in protobuf and JSON."""

import json
import secrets
import socket
import threading
import zlib
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import uvicorn
from google.protobuf.message import DecodeError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from liftgate.agent.redaction.filtering import FilterFailure
from liftgate.agent.redaction.transcripts import TranscriptFilter, checked_patterns, unredacted
from liftgate.design.outside_sources import TraceSettings
from liftgate.design.project import Folder
from liftgate.logs.importers.formats import MISREADINGS
from liftgate.logs.importers.otlp import from_protobuf, spans_of
from liftgate.logs.importers.runs import Importing
from liftgate.logs.importers.spans import RAW_TEXT, USER, Span
from liftgate.sources.collected import SpanWriter

LARGEST_REQUEST = 20 * 2**20
TOO_LARGE = "A request may have 20 MB at most. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE."
PROTOBUF, JSON = "application/x-protobuf", "application/json"
# With this window, zlib reads its own header or gzip's.
EITHER_HEADER = 32 + zlib.MAX_WBITS


class Receiver:
    def __init__(self, folder: Folder, settings: TraceSettings, token: str | None) -> None:
        self.writer, self.settings, self.token = SpanWriter(folder), settings, token
        self._privacy, self._redacting = TranscriptFilter(checked_patterns(settings.redact)), threading.Lock()
        self.app = Starlette(routes=[Route("/v1/traces", self._receive, methods=["POST"])])

    def close(self) -> None:
        self._privacy.close()

    async def _receive(self, request: Request) -> Response:
        given = request.headers.get("authorization", "").encode()
        if self.token and not secrets.compare_digest(given, f"Bearer {self.token}".encode()):
            raise HTTPException(401, "Send the header `Authorization: Bearer TOKEN`.")
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        encoding = request.headers.get("content-encoding", "identity").lower()
        if kind not in (PROTOBUF, JSON) or encoding not in ("identity", "gzip", "deflate"):
            raise HTTPException(415, f"Send {PROTOBUF} or {JSON}, plain or with gzip.")
        body, size = bytearray(), 0
        # The rest is read and not kept, because a sender that is cut off sees no answer and tries again.
        async for chunk in request.stream():
            size += len(chunk)
            body += chunk if size <= LARGEST_REQUEST else b""
        if size > LARGEST_REQUEST:
            raise HTTPException(413, TOO_LARGE)
        await run_in_threadpool(self._store, bytes(body), kind, encoding != "identity")
        return Response(b"{}" if kind == JSON else b"", media_type=kind)

    def _store(self, body: bytes, kind: str, is_compressed: bool) -> None:
        try:
            body = zlib.decompressobj(EITHER_HEADER).decompress(body, LARGEST_REQUEST + 1) if is_compressed else body
            if len(body) > LARGEST_REQUEST:
                raise HTTPException(413, TOO_LARGE)
            document = json.loads(body) if kind == JSON else from_protobuf(body)
            spans = list(spans_of(document, Importing(texts=self.settings.transcripts))) if document != {} else []
        except (*MISREADINGS, DecodeError, zlib.error) as error:
            raise HTTPException(400, f"This is not an OTLP request with traces ({type(error).__name__}).") from None
        try:
            if spans:
                self.writer.add(self._redacted(spans))
        except (OSError, FilterFailure) as error:
            # An exporter sends them again after a 503.
            raise HTTPException(503, f"The spans were not stored: {error}") from None

    def _redacted(self, spans: Sequence[Span]) -> list[Span]:
        users = {span.trace: user for span in spans if (user := span.get(*USER))}

        def redacted(span: Span) -> Span:
            span = replace(span, name=span.telling_name)
            if not (texts := {name: span.attributes[name] for name in RAW_TEXT if name in span.attributes}):
                return span
            with self._redacting:
                clean = self._privacy.redacted(unredacted(texts | {"user_id": users.get(span.trace)}))
            return replace(span, attributes=span.attributes | {name: clean[name] for name in texts})

        return list(map(redacted, spans))


def receive(folder: Folder, settings: TraceSettings, token: str | None, listener: socket.socket) -> None:
    """Until the process is told to stop."""
    with closing(Receiver(folder, settings, token)) as receiver:
        uvicorn.Server(uvicorn.Config(receiver.app, log_level="warning", lifespan="off", ws="none")).run([listener])
