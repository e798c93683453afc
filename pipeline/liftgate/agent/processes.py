"""Living in a server's processes, which fork, and which may not run threads."""

import os
import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

State = TypeVar("State")


class PerProcess(Generic[State]):
    """Makes its state afresh in each process, so that no worker uses its parent's threads, locks or rows.

    It goes by the process id, because uWSGI runs no fork hooks. Under gevent a thread survives a fork, so each thread's
    loop must also end when the id changes.
    """

    def __init__(self, make: Callable[[], State]) -> None:
        self._make = make
        self._states: dict[int, State] = {}
        self._making: dict[int, threading.Lock] = {}

    def get(self) -> State:
        if (pid := os.getpid()) not in self._states:
            with self._making.setdefault(pid, threading.Lock()):
                if pid not in self._states:
                    self._states[pid] = self._make()
        return self._states[pid]

    def existing(self) -> State | None:
        """Return this process's state, without making it."""
        return self._states.get(os.getpid())


def uwsgi() -> Any:
    """Return the module that uWSGI adds to its processes, or None in any other host."""
    return sys.modules.get("uwsgi")


def threads_run() -> bool:
    """Before 2.0.27, uWSGI halts all threads between requests, unless it has --enable-threads."""
    return bool(getattr(uwsgi(), "has_threads", True))


def is_uwsgi_master() -> bool:
    """The master runs no exit hooks, and a worker hangs if it is forked while another thread there runs Python."""
    server = uwsgi()
    return hasattr(server, "worker_id") and server.worker_id() == 0 and server.masterpid() in (0, os.getpid())
