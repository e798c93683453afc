"""Sending spans to a receiver in this process, and looking for what a project has stored."""

import asyncio
import base64
import json
from contextlib import closing, contextmanager

import duckdb
import httpx
import pyarrow.parquet as pq
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from helpers.traces import copy_sources
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.project import load_project, load_settings
from liftgate.sources.receiver import JSON, Receiver
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.privacy.erasing import forgetting
from liftgate.warehouse.sync import sync_log
from liftgate.workflows.erasure import erase


def protobuf(text):
    document = json.loads(text)
    for one in document["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        one |= {key: base64.b64encode(bytes.fromhex(one[key])).decode() for key in one if key.endswith("Id")}
    return ParseDict(document, ExportTraceServiceRequest()).SerializeToString()


def client_of(receiver):
    transport = httpx.ASGITransport(receiver.app)
    return httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1", headers={"Content-Type": JSON})


def receiver_of(project):
    return closing(Receiver(project.folder, load_settings(project.folder).traces, None))


@contextmanager
def receiving(project):
    """Yield a function that posts a body, and returns the answer."""

    async def post(body, kind):
        async with client_of(receiver) as client:
            return await client.post("/v1/traces", content=body, headers={"Content-Type": kind})

    with receiver_of(project) as receiver:
        yield lambda body, kind=JSON: asyncio.run(post(body, kind))


def ingest_all(project, *queries):
    """Take a run's first steps. Return its warnings, and then the rows of each query."""
    warnings = copy_sources(project)
    with closing(engine_of(load_project(project.folder))) as engine:
        warnings += [text for log in LOG_COLUMNS for text in sync_log(engine, log).warnings]
        return warnings, *(sorted((tuple(row.values()) for row in engine.rows(sql)), key=str) for sql in queries)


def forget(project, id_, unit=None, confirm=lambda _: None):
    loaded = load_project(project.folder)
    return erase(loaded, lambda: forgetting(loaded, id_, (), unit), confirm, lambda *_: None)


def stored_among(folder, *words):
    """Return the words that any file below the folder has, compressed or not."""
    texts = []
    for path in (path for path in folder.rglob("*") if path.is_file()):
        texts.append(path.read_bytes().decode(errors="ignore"))
        if path.suffix == ".parquet":
            texts.append(str(pq.ParquetFile(path).read().to_pylist()))
        elif path.suffix == ".duckdb":
            with duckdb.connect(path, read_only=True) as connection:
                tables = connection.execute("select schema_name || '.' || table_name from duckdb_tables()").fetchall()
                texts += [
                    str(connection.execute(f"select columns(*)::text from {name}").fetchall()) for (name,) in tables
                ]
    return [word for word in words if any(word in text for text in texts)]
