"""`serve`, the Logger and a Shadow in real servers, through a rollback, a reload and a graceful stop."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from helpers.servers import PROGRAMS, required
from helpers.services import declare_shadow, logged, wait_until, write_serving
from liftgate.agent.serving import LATE_SECONDS, LOCAL_SECONDS

pytestmark = pytest.mark.end_to_end

UVICORN = "uvicorn web_service:asgi --fd {socket}"
GUNICORN = "gunicorn web_service:wsgi --bind fd://{socket} --preload --workers 2 --no-control-socket"
UWSGI = "uwsgi --module web_service:wsgi --http-socket fd://{socket} --need-app --master --processes 2"
# By default uWSGI takes SIGTERM as an order to reload.
GRACEFUL = " --hook-master-start 'unix_signal:15 gracefully_kill_them_all'"


class Server:
    def __init__(self, process, port):
        self.process, self.port, self.users = process, port, []

    def ask(self, user=None):
        self.users.append(user := user or f"user-{len(self.users)}")
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{self.port}/{user}", timeout=60) as response:
            return json.load(response)

    def prompts(self, workers, besides=()):
        """Ask until that many workers have answered, and return the prompts that each gave."""
        answers = []

        def have_all_answered():
            try:
                answers.append(self.ask())
            except ConnectionResetError:
                # A worker of uvicorn that is told to stop closes connections whose request it has not read yet.
                self.users.pop()
            return len({answer["pid"] for answer in answers} - set(besides)) >= workers

        wait_until(have_all_answered)
        return {(answer["pid"], answer["prompt"]) for answer in answers}

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


@contextmanager
def serving(project, command, made="at_import", flush_seconds=3600):
    write_serving(project, treated=True)
    name = command.split()[0]
    required(name, shutil.which(name, path=PROGRAMS))
    path = [str(Path(__file__).parents[1] / "helpers"), *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = {"LIFTGATE_PROJECT": str(project.root), "MADE": made, "FLUSH_SECONDS": str(flush_seconds)}
    variables |= {"PYTHONPATH": os.pathsep.join(path), "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen(
            shlex.split(command.format(socket=listener.fileno())),
            env=os.environ | variables,
            cwd=project.root,
            stdin=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        try:
            yield Server(process, listener.getsockname()[1])
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def assert_each_row_is_written_once(project, server):
    assert sorted(logged(project, "exposures", "user_id")) == sorted(server.users)
    started = logged(project, "outcomes", "user_id")
    assert len(started) == len(set(started)) > 0


@pytest.mark.parametrize(
    ("command", "made", "workers", "status"),
    [
        pytest.param(UVICORN, "at_import", 1, -signal.SIGTERM, id="uvicorn"),
        pytest.param(UVICORN, "in_lifespan", 1, -signal.SIGTERM, id="uvicorn-lifespan"),
        pytest.param(UVICORN, "in_a_thread", 1, -signal.SIGTERM, id="uvicorn-thread"),
        pytest.param(f"{UVICORN} --workers 2", "at_import", 2, 0, id="uvicorn-workers"),
        pytest.param(GUNICORN, "at_import", 2, 0, id="gunicorn"),
        pytest.param(f"{GUNICORN} --worker-class gevent", "at_import", 2, 0, id="gunicorn-gevent"),
        pytest.param(UWSGI + GRACEFUL, "at_import", 2, 0, id="uwsgi"),
        pytest.param(f"{UWSGI} --lazy-apps --threads 2{GRACEFUL}", "in_a_thread", 2, 0, id="uwsgi-threads"),
        pytest.param(f"{UWSGI} --gevent 9 --gevent-early-monkey-patch{GRACEFUL}", "at_import", 2, 0, id="uwsgi-gevent"),
    ],
)
def test_a_rollback_reaches_each_worker_and_a_graceful_stop_loses_nothing(project, command, made, workers, status):
    declare_shadow(project)
    with serving(project, command, made) as server, ThreadPoolExecutor() as pool:
        assert {prompt for _, prompt in server.prompts(workers)} == {"new"}
        write_serving(project, treated=False)
        time.sleep(LOCAL_SECONDS + LATE_SECONDS)
        assert {prompt for _, prompt in server.prompts(workers)} == {"old"}
        server.ask("teed")

        slow = pool.submit(server.ask, "slow")
        wait_until((project.root / "began").exists)
        server.process.terminate()
        time.sleep(1)
        (project.root / "may_finish").touch()
        assert slow.result()["prompt"] == "old"
        assert server.process.wait(60) == status
    assert_each_row_is_written_once(project, server)
    assert logged(project, "transcripts", "input") == ["Write to [email]."]
    assert logged(project, "trials", "output") == ["Done.", "Hi."]


FORKING = [pytest.param(GUNICORN, id="gunicorn"), pytest.param(UWSGI + GRACEFUL, id="uwsgi")]


@pytest.mark.parametrize("command", FORKING)
def test_a_worker_that_starts_after_a_rollback_never_serves_the_variant(project, command):
    with serving(
        project, f"{command} --max-requests 1" + (" --min-worker-lifetime 0" if "uwsgi" in command else "")
    ) as server:
        assert server.ask()["prompt"] == "new"
        write_serving(project, treated=False)
        assert {prompt for _, prompt in server.prompts(4)} == {"old"}
        wait_until(lambda: len(logged(project, "exposures", "user_id")) >= len(server.users))
        assert server.stop() == 0
    assert_each_row_is_written_once(project, server)


@pytest.mark.parametrize("command", [*FORKING, pytest.param(f"{UVICORN} --workers 2", id="uvicorn")])
def test_a_reload_loses_nothing(project, command):
    with serving(project, command) as server:
        before = [pid for pid, _ in server.prompts(2)]
        server.process.send_signal(signal.SIGHUP)
        server.prompts(2, besides=before)
        assert server.stop() == 0
    assert_each_row_is_written_once(project, server)


@pytest.mark.parametrize("command", FORKING)
def test_an_idle_worker_writes_its_rows(project, command):
    with serving(project, command, flush_seconds=0.1) as server:
        server.prompts(2)
        wait_until(lambda: len(logged(project, "exposures", "user_id")) == len(server.users))
