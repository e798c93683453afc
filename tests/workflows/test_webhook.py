import json
import threading
from datetime import UTC, date, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from helpers.scenarios import Scenario
from liftgate.decide.notices import due_notices
from liftgate.design.settings import Webhook
from liftgate.logs.records import NoticeRecord
from liftgate.tables.results import Decision, HealthCheck
from liftgate.workflows import webhook

NOW = datetime.now(UTC)


@pytest.fixture
def slack():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if server.status is None:
                server.released.wait(10)
                return
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.status, server.released = [], 200, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/secret"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.released.set()
        server.shutdown()


def test_a_change_is_sent_until_it_arrives_and_then_never_again(project, slack, monkeypatch):
    monkeypatch.setenv("HOOK", slack.url)
    s = Scenario("a<!channel>")
    s.design()
    s.clear_win()
    s.write(project, webhook={"url_env": "HOOK"})
    slack.status = 500
    failed = project.command("run")
    assert failed.code == 0
    assert project.command("gate", s.name).code == 0
    assert "answered 500" in failed.err
    assert "secret" not in failed.err

    slack.status = 200
    project.run()
    project.folder.published.unlink()
    project.run()
    assert len(slack.bodies) == 2
    assert slack.bodies[1]["text"].startswith("a&lt;!channel&gt;, arm treatment: ship, changed from collecting. m is")


@pytest.mark.parametrize(("status", "failure"), [(302, "answered 302"), (None, "ReadTimeout"), (204, None)])
def test_only_a_plain_success_counts_as_sent(slack, monkeypatch, status, failure):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.5 if status is None else 10)
    slack.status = status
    said = webhook.post(Webhook(url=slack.url), [NoticeRecord(NOW, "t", "arm b", "ship", "text")])
    assert failure in said if failure else said is None


def test_a_decision_comes_with_its_warnings():
    day = date(2026, 3, 2)
    ship = Decision("t", "offline", day, "v2", "ship", "It wins.", None, 9, 9, *[None] * 5)
    checks = [HealthCheck(name, day, "empty_answers", "warn", None, f"Look at {name}.") for name in ("t", "other")]
    (notice,) = due_notices([ship], checks, [], NOW)
    assert notice.text.endswith("It wins.\nWarning. Empty answers (empty_answers): Look at t.")


def test_checks_are_announced_when_they_start_change_or_stop_blocking():
    sent = []
    for status in ("pass", "warn", "hold", "hold", "fail", "warn", "pass"):
        sent += due_notices([], [HealthCheck("t", date(2026, 3, 2), "srm", status, None, "")], sent, NOW)
    assert [notice.state for notice in sent] == ["hold", "fail", "clear"]
