"""The clients in a process that forks, has no threads, or gets SIGTERM."""

import os
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from helpers.services import declare_shadow, logged, write_serving
from liftgate import Logger, Shadow, serve
from liftgate.agent import serving

pytestmark = pytest.mark.slow

PRELUDE = """
import os, signal, sys, threading, time, liftgate

def log():
    global logger
    logger = liftgate.Logger()
    logger.exposure("u")

def terminate():
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(30)
"""
KILLED = -signal.SIGTERM
SCRIPTS = {
    "no handler": ("log(); terminate()", KILLED),
    "made in a thread": (
        "thread = threading.Thread(target=log); thread.start(); thread.join(); time.sleep(0.1); terminate()",
        KILLED,
    ),
    "a handler that exits": ("signal.signal(signal.SIGTERM, lambda *_: sys.exit(7)); log(); terminate()", 7),
    "a handler that kills": (
        """
def handle(*_):
    log()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    terminate()
signal.signal(signal.SIGTERM, handle)
terminate()
""",
        KILLED,
    ),
    "a later handler that calls the one before": (
        """
log()
assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
before = signal.signal(signal.SIGTERM, lambda *given: before(*given) if callable(before) else sys.exit(7))
terminate()
""",
        7,
    ),
    "a handler that was set in C": (
        """
import faulthandler
faulthandler.register(signal.SIGTERM, open(os.devnull, "w"))
log()
signal.raise_signal(signal.SIGTERM)
""",
        0,
    ),
    "during a flush": (
        """
log()
write = logger._destination
logger._destination = lambda *file: (signal.raise_signal(signal.SIGTERM), write(*file))
logger.flush()
""",
        KILLED,
    ),
    "a store that hangs": (
        """
log()
logger.flush()
logger.exposure("lost")
logger._destination, liftgate.agent.exits.MOST_SECONDS = lambda *_: time.sleep(600), 0.1
terminate()
""",
        KILLED,
    ),
}
GEVENT = "from gevent import monkey; monkey.patch_all()"


def run(project, script, first=""):
    project.root.mkdir(exist_ok=True)
    return subprocess.run([sys.executable, "-c", first + PRELUDE + script], cwd=project.root, timeout=90).returncode


@pytest.mark.parametrize(("script", "status"), SCRIPTS.values(), ids=SCRIPTS)
def test_sigterm_writes_the_rows_and_ends_a_script_as_it_would_have(project, script, status):
    assert run(project, script) == status
    assert logged(project, "exposures", "user_id") == ["u"]


def test_sigterm_in_gevents_loop_writes_the_rows(project):
    assert run(project, "log(); threading.Timer(0.1, terminate).start(); time.sleep(30)", GEVENT) == KILLED
    assert logged(project, "exposures", "user_id") == ["u"]


FORK = """
logger, shadow = liftgate.Logger(flush_seconds=0.2), liftgate.Shadow("s")

def turn(user):
    shadow.tee(user, {"text": user}, "Done.")
    shadow._dispatchers.get().queue.join()
    logger.exposure(user)

turn("parent")
with logger._buffers.get().writing:
    child = os.fork()
    if not child:
        turn("child")
if not child:
    time.sleep(0.5)
    terminate()
assert os.waitpid(child, 0)[1] == signal.SIGTERM
turn("parent again")
"""


@pytest.mark.parametrize("first", ["", GEVENT], ids=["threads", "gevent"])
def test_a_child_has_none_of_its_parents_locks_rows_or_pairs(project, first):
    declare_shadow(project)
    assert run(project, FORK, first) == 0
    users = ["child", "parent", "parent again"]
    assert sorted(logged(project, "exposures", "user_id")) == users
    assert sorted(logged(project, "trials", "input")) == sorted(users * 2)


def test_a_new_worker_that_cannot_read_the_file_serves_only_the_control(project, monkeypatch):
    monkeypatch.setattr(serving, "LOCAL_SECONDS", 10**6)
    write_serving(project, treated=True)
    assert serve("u", project.root).arm == "treatment"
    project.write("serving.json", "{")
    monkeypatch.setattr(os, "getpid", lambda: -1)
    assert serve("u", project.root).config == {"prompt": "old"}


def test_where_threads_do_not_run_the_turns_refresh_and_flush(project, monkeypatch):
    """Today's uWSGI always runs threads, so this has only the flag by which an older one says that it does not."""
    monkeypatch.setitem(sys.modules, "uwsgi", SimpleNamespace(has_threads=0))
    monkeypatch.setattr(serving, "LOCAL_SECONDS", 0)
    threads = set(threading.enumerate())
    for treated, prompt in ((True, "new"), (False, "old")):
        write_serving(project, treated=treated)
        assert serve("u", project.root).config == {"prompt": prompt}
    with Logger(project.root, flush_seconds=0) as logger:
        logger.exposure("u")
        assert logged(project, "exposures", "user_id") == ["u"]
    declare_shadow(project)
    assert "--enable-threads" in Shadow("s", project=project.root).stopped
    assert set(threading.enumerate()) <= threads
