"""`liftgate.serve`, and the test vectors of docs/services.md."""

import json
import re
import threading
from datetime import datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from helpers.services import wait_until
from liftgate import assign, serve
from liftgate.agent import serving

PAGE = (Path(__file__).parents[2] / "docs/services.md").read_text()
EXAMPLE = re.search(r"```json\n(.*?)```", PAGE, re.S)[1]
VECTORS = re.findall(r"^\| `(.*)` \| (\S+Z) \| (\w+) \| (\w+) \|", PAGE, re.M)


def fresh():
    return json.dumps(json.loads(EXAMPLE) | {"written_at": datetime.now().astimezone().isoformat()})


def test_the_vectors():
    periods = serving.read_periods(EXAMPLE)["default"]
    found = [serving.choose(periods, user, datetime.fromisoformat(now).timestamp()) for user, now, *_ in VECTORS]
    assert len(found) >= 5
    assert [(one.config["prompt"], one.arm or "none") for one in found] == [vector[2:] for vector in VECTORS]


def test_arms_are_those_of_assign_and_an_unreadable_id_gets_the_control(project):
    project.write("serving.json", fresh())
    arms = {"control": 0.9, "treatment": 0.1}
    assert all(serve(user, project.root).arm == assign(user, salt="v2-rollout", arms=arms) for user in range(500))
    assert [serve(user, project.root).arm for user in (None, "", float("nan"))] == [None] * 3


def test_each_call_has_its_own_config(project):
    project.write("serving.json", fresh())
    serve("u", project.root).config.clear()
    assert serve("u", project.root).config


def test_a_url_is_refreshed_in_the_background_and_a_broken_file_changes_nothing(project, monkeypatch, caplog):
    monkeypatch.setattr(serving, "REMOTE_SECONDS", 0.01)
    project.write("serving.json", fresh())
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=project.root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        assert serve("u", url).experiment == "v2_rollout"
        project.write("serving.json", '{"format": 1, "agen')
        wait_until(lambda: "keeps its last copy" in caplog.text)
        assert serve("u", url).experiment == "v2_rollout"
        project.write("serving.json", EXAMPLE)
        wait_until(lambda: serve("u", url).experiment is None)
        monkeypatch.setattr(serving, "REMOTE_SECONDS", 10**6)
        server.shutdown()


def test_the_first_call_says_what_is_missing(project):
    with pytest.raises(LookupError, match="`liftgate run` writes it"):
        serve("u", project.root)
    project.write("serving.json", EXAMPLE)
    with pytest.raises(LookupError, match="It has: default"):
        serve("u", project.root, agent="other")
