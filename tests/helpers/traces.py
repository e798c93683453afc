"""Spans as OTLP's JSON has them, and what a project's copies hold."""

import json

import pyarrow.parquet as pq

from liftgate.design.project import load_project
from liftgate.logs.files import find_files
from liftgate.sources.survey import survey

NINE_O_CLOCK_NS = 1772442000 * 10**9
CALL = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 7}


def span(id_, parent, attributes, name="step", trace=1, second=0):
    pairs = [
        {"key": key, "value": {"intValue" if isinstance(one, int) else "stringValue": str(one)}}
        for key, one in attributes.items()
    ]
    began = NINE_O_CLOCK_NS + second * 10**9
    ids = {"traceId": f"{trace:032x}", "spanId": f"{id_:016x}", "parentSpanId": f"{parent:016x}" if parent else ""}
    return ids | {
        "name": name,
        "startTimeUnixNano": str(began),
        "endTimeUnixNano": str(began + 10**9),
        "attributes": pairs,
    }


def root(user, trace=1, arm="control", **more):
    return span(1, None, {"user.id": user, "liftgate.experiment": "t", "liftgate.arm": arm} | more, trace=trace)


def line(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}) + "\n"


def configure(project, **settings):
    project.write("liftgate.yaml", settings)
    project.write("experiments/t.yaml", {"kind": "offline", "arms": ["v1"], "min_pass_rate": 0.5})


def copy_sources(project):
    """The first step of a run. Returns its warnings."""
    return survey(load_project(project.folder)).copy()


def copies(project, log):
    return find_files(load_project(project.folder), log)


def copied(project, log, *columns):
    rows = (row for file in copies(project, log) for row in pq.read_table(file.path).to_pylist())
    return sorted((tuple(row.get(name) for name in columns) for row in rows), key=str)
