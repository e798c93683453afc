"""The experiments of a release's project that call a model, which a script on 127.0.0.1 stands in for."""

import csv
import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import httpx

import liftgate
from helpers.model_server import model_server
from releases.public import output_of, write

TURNS, GRADED, LABELLED = 120, 100, 60


@contextmanager
def scripted_model():
    """The environment has its address, so that no stored file names a port."""

    def reply(request):
        if "response_format" not in request:
            return f"It is {sum(map(int, request['user'].split('+')))}."
        return json.dumps({"rationale": "By a rule.", "score": int("It is" in json.loads(request["user"])["answer"])})

    with model_server(reply) as server, patch.dict(os.environ, OPENAI_BASE_URL=server.url, OPENAI_API_KEY="made-up"):
        yield server


def texts_judged(server):
    asked = (json.loads(request["user"]) for request in server.requests)
    return sorted([turn["input"], turn["answer"]] for turn in asked)


def add_judged_golden_set(project):
    for arm in ("sums_v1", "sums_v2"):
        write(project / f"variants/{arm}.yaml", {"agent": "sums", "model": "flash-001", "prompt": f"You are {arm}."})
    write(project / "sums.csv", "id,input_text,expected_output\n" + "".join(f"{n},{n}+1,{n + 1}\n" for n in range(10)))
    design = {"kind": "offline", "arms": ["sums_v1", "sums_v2"], "cases": "sums.csv", "primary": "pass_rate"}
    write(project / "experiments/sums.yaml", design | {"grader": "judge", "judge": {"model": "flash-001"}})
    with scripted_model():
        output_of("eval", "sums", "--allow", "inconclusive", "--project", project)


def add_judged_live_test(project):
    """Half of its turns are logged, and half are collected as spans. Returns the texts that are left ungraded."""
    design = {"kind": "online", "arms": {"control": 0.5, "treatment": 0.5}, "start": "2026-03-11", "end": "2026-03-11"}
    design |= {"outcome_window": "1h", "primary": "quality", "judge": {"model": "flash-001"}, "trusted_grader": "rule"}
    design["metrics"] = {
        "quality": {"grader": "judge", "better": "higher"},
        "cost_per_session": {"numerator": "cost_usd", "denominator": "sessions", "better": "lower"},
    }
    write(project / "experiments/replies.yaml", design | {"secondary": ["cost_per_session"]})
    write(project / "liftgate.yaml", (project / "liftgate.yaml").read_text() + "traces: {transcripts: true}\n")
    turns = list(map(_turn, range(TURNS)))
    _log(project, turns[: TURNS // 2])
    _collect(project, turns[TURNS // 2 :])
    with scripted_model() as server:
        output_of("judge", "replies", "--sample", GRADED, "--project", project)
    _label(project)
    return sorted(texts for turn in turns if (texts := [turn["input"], turn["output"]]) not in texts_judged(server))


def _turn(number):
    arm, fails_every = ("treatment", 11) if number % 2 else ("control", 3)
    return {
        "id": f"{number + 1:032x}",
        "user": f"replies-{number:03}",
        "arm": arm,
        "ts": datetime(2026, 3, 11, 9, tzinfo=UTC) + timedelta(minutes=number),
        "tokens": 900 + number,
        "input": f"Où est order {number}?",
        "output": "It is shipped." if number % fails_every else "I cannot say.",
    }


def _log(project, turns):
    with liftgate.Logger(project) as logger:
        for turn in turns:
            id_, user, ts = turn["id"], turn["user"], turn["ts"]
            logger.exposure(user, experiment="replies", arm=turn["arm"], invocation_id=id_, session_id=user, ts=ts)
            logger.model_call(id_, model_version="flash-001", input_tokens=turn["tokens"], output_tokens=40, ts=ts)
            logger.transcript(id_, input=turn["input"], output=turn["output"], user_id=user, ts=ts)


def _collect(project, turns):
    command = [sys.executable, "-m", "liftgate", "collect", "--port", "0", "--project", project]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as collector:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/v1/traces", collector.stdout.readline())[0]
            body = {"resourceSpans": [{"scopeSpans": [{"spans": list(map(_span, turns))}]}]}
            httpx.post(url, json=body, timeout=60, trust_env=False).raise_for_status()
        finally:
            collector.terminate()


def _span(turn):
    attributes = {"user.id": turn["user"], "session.id": turn["user"]}
    attributes |= {"liftgate.experiment": "replies", "liftgate.arm": turn["arm"]}
    attributes |= {"gen_ai.operation.name": "chat", "gen_ai.response.model": "flash-001"}
    attributes |= {"gen_ai.usage.input_tokens": turn["tokens"], "gen_ai.usage.output_tokens": 40}
    attributes |= {"input.value": turn["input"], "output.value": turn["output"]}
    start = int(turn["ts"].timestamp()) * 10**9
    return {
        "traceId": turn["id"],
        "spanId": turn["id"][16:],
        "name": "chat",
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + 10**9),
        "attributes": [
            {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": value}}
            for key, value in attributes.items()
        ],
    }


def _label(project):
    """A rule gives the labels. It agrees with the judge, except on one row in ten."""
    sheet = project / "labels.csv"
    output_of("judge", "replies", "--export", sheet, "--sample", LABELLED, "--project", project)
    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(row | {"score": int("It is" in row["output"] and at % 10 > 0)} for at, row in enumerate(rows))
    output_of("judge", "replies", "--labels", sheet, "--project", project)
