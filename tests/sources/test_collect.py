"""`liftgate collect`, with the OpenTelemetry SDK's own exporter under two agent frameworks."""

import gzip
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import httpx
import pytest

from helpers.scenarios import PRICES, ratio
from helpers.servers import running
from helpers.traces import CALL, configure, copied, copy_sources, line, root, span
from liftgate.logs.forgotten import ForgottenIds
from liftgate.sources.collected import SpanErasure

pytestmark = pytest.mark.slow
JSON, TURN = {"Content-Type": "application/json"}, line(root("u"), span(2, 1, CALL)).encode()


@contextmanager
def collecting(project, **variables):
    """It is killed at the end, so what was answered must already be on disk."""
    command = [sys.executable, "-m", "liftgate", "collect", "--port", 0, "--project", project.root]
    with running(command, stdout=subprocess.PIPE, text=True, env=os.environ | variables) as process:
        yield process.stdout.readline().split()[3].removesuffix(".")


def test_what_is_refused_is_not_stored(project):
    configure(project)
    zipped = JSON | {"Content-Encoding": "gzip"}
    requests = [
        (TURN, JSON | {"Authorization": "Bearer wrong"}, 401),
        (TURN, {"Content-Type": "text/plain"}, 415),
        (TURN[:50], JSON, 400),
        (b"\xff\xff", {"Content-Type": "application/x-protobuf"}, 400),
        (TURN + b" " * 21 * 2**20, JSON, 413),
        (gzip.compress(TURN + b" " * 21 * 2**20), zipped, 413),
        (b"{}", JSON, 200),
    ]
    with (
        collecting(project, LIFTGATE_COLLECT_TOKEN="made-up") as url,
        httpx.Client(headers={"Authorization": "Bearer made-up"}, timeout=60, trust_env=False) as client,
    ):
        codes = [client.post(url, content=body, headers=headers).status_code for body, headers, _ in requests]
        assert codes == [code for *_, code in requests]
        assert not list(project.folder.collected.glob("*.jsonl"))
        # In chunks, as Node's exporter sends it, and then again, as after a lost answer.
        assert client.post(url, content=iter([TURN[:9], TURN[9:]]), headers=JSON).json() == {}
        assert client.post(url, content=gzip.compress(TURN), headers=zipped).status_code == 200
    copy_sources(project)
    assert copied(project, "model_calls", "input_tokens") == [(100,)]


def test_another_address_needs_a_token(project, monkeypatch):
    monkeypatch.delenv("LIFTGATE_COLLECT_TOKEN", raising=False)
    # The project does not exist, so even without this refusal nothing would listen.
    outcome = project.command("collect", "--host", "192.0.2.1")
    assert (outcome.code, "LIFTGATE_COLLECT_TOKEN" in outcome.err) == (2, True)


def test_text_is_redacted_before_it_is_stored_and_can_be_erased(project):
    configure(project, traces={"transcripts": True})
    said = {"input.value": "Mail a@example.com about user-one", "http.request.header.cookie": "crumb"}
    spans = [
        one for n in (1, 2) for one in (root(("", "user-one", "user-two")[n], n, **said), span(2, 1, CALL, trace=n))
    ]
    with collecting(project) as url:
        assert httpx.post(url, content=line(*spans), headers=JSON, timeout=60, trust_env=False).status_code == 200
    (path,) = project.folder.collected.glob("*.jsonl")
    assert [word in path.read_text() for word in ("Mail", "example.com", "crumb")] == [True, False, False]
    assert project.command("forget", "user-one", "--yes").code == 0
    assert "user-one" not in path.read_text()
    assert copied(project, "exposures", "user_id") == [("user-two",)]
    SpanErasure(project.folder, ForgottenIds(), text_before=date(2026, 3, 3)).save()
    assert [word in path.read_text() for word in ("Mail", "user-two")] == [False, True]


@pytest.mark.end_to_end
def test_stock_exporters_reach_a_decision(project):
    cost = {"guardrails": {"cost": {"relative": 0.1}}, "metrics": {"cost": ratio("cost_usd", "sessions", "lower")}}
    days = {"start": date(2026, 3, 2), "end": date(2026, 3, 2), "outcome_window": "1h"}
    project.write("liftgate.yaml", {"prices": PRICES})
    for name in ("adk", "pydantic_ai"):
        design = {"kind": "online", "arms": {"control": 1, "treatment": 1}, "salt": "s"}
        project.write(f"experiments/{name}.yaml", design | days | cost)
    with collecting(project) as url:
        variables = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": url, "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}
        agents = Path(__file__).with_name("traced_agents.py")
        ran = subprocess.run([sys.executable, agents], env=os.environ | variables, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    project.run()
    assert [project.decision(name).decision for name in ("adk", "pydantic_ai")] == ["ship", "reject"]
    for name, used in json.loads(ran.stdout).items():
        sums = project.rows("user_sums", experiment=name)
        assert {(one.turns, one.model_calls, one.tool_calls) for one in sums} == {(1, 2, 1)}
        assert (len(sums), sum(one.input_tokens for one in sums)) == (300, used)
