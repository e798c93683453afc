"""Writing what is buffered before the process ends, whether it exits or dies of SIGTERM.

SIGTERM's default action skips `atexit`. So a handler stands in for that action, and only for that: it closes
everything, and then dies of the signal. A host that handles the signal keeps its handler.

uvicorn handles it, stops gracefully, restores the default action and raises the signal again. The only moment to step
in is when it restores the default, so `signal.signal` is wrapped. It and `signal.getsignal` show the stand-in as
SIG_DFL, so that a host which asks who had the signal before acts as it would without Liftgate.
"""

import _thread
import atexit
import ctypes
import multiprocessing.util
import os
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any

from liftgate.agent.processes import PerProcess, is_uwsgi_master, uwsgi

MOST_SECONDS = 20
Close = Callable[[], None]

_closers = PerProcess[list[Close]](list)
_set_handler, _get_handler = signal.signal, signal.getsignal
# Unlike `getsignal`, this sees a handler that was set in C. It gives None for the default action.
_handler_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))


def close_at_exit(close: Close) -> None:
    """Call it before this process ends. The last to be added is called first."""
    if close not in (closers := _closers.get()):
        closers.append(close)
    _install()
    _update_handler()
    precede_destructors()


def cancel(close: Close) -> None:
    if close in (closers := _closers.get()):
        closers.remove(close)
        _update_handler()


def precede_destructors() -> None:
    """Call this after any use of Arrow that may be the first of its kind, so that Arrow still works at exit.

    uWSGI ends Python from a C exit hook. Those run newest first, so what Arrow sets up after the application has
    loaded would be destroyed before the last rows are written. Adding uWSGI's hook again puts it first.
    """
    if uwsgi() and not is_uwsgi_master():
        program = ctypes.CDLL(None)
        if hook := getattr(program, "uwsgi_python_atexit", None):
            program["__cxa_atexit"](hook, None, None)


class _Uninterrupted(threading.local):
    """Puts off SIGTERM until the block ends. The handler would otherwise wait for a lock that its own thread holds."""

    depth, is_signalled = 0, False

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1
        if self.is_signalled:
            _on_sigterm()


uninterrupted = _Uninterrupted()


@cache
def _install() -> None:
    # Not at import, so that the last rows are written before Arrow closes its connections to stores.
    atexit.register(_close_all)
    # A child of multiprocessing skips atexit, and forgets the finalizers that it inherits.
    _finalize(_close_all)
    multiprocessing.util.register_after_fork(_close_all, _finalize)
    if server := uwsgi():
        # With these options, it calls only its own exit hook.
        if {"gevent", "skip-atexit-teardown"} & set(getattr(server, "opt", ())):
            hooks = ExitStack()
            hooks.callback(_close_all)
            hooks.callback(getattr(server, "atexit", lambda: None))
            server.atexit = hooks.close
    elif hasattr(os, "fork"):
        signal.signal, signal.getsignal = _signal, _getsignal
        # A child that logs nothing needs no stand-in.
        os.register_at_fork(after_in_child=_update_handler)


def _finalize(close: Close) -> None:
    multiprocessing.util.Finalize(None, close, exitpriority=0)


def _close_all() -> None:
    if uwsgi():
        # Its handlers would exit at once, as when a stop reaches a worker that is leaving after max-requests.
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            ctypes.pythonapi.PyOS_setsig(number, ctypes.c_void_p(signal.SIG_IGN))
    with ExitStack() as stack:
        for close in _closers.get().copy():
            stack.callback(close)


def _needs_stand_in() -> bool:
    # uWSGI sets its handlers after it has loaded the application. For a container's first process, the default action
    # is to do nothing.
    return bool(_closers.existing()) and not uwsgi() and os.getpid() != 1


def _signal(signalnum: int, handler: Any) -> Any:
    if signalnum == signal.SIGTERM and handler == signal.SIG_DFL and _needs_stand_in():
        handler = _on_sigterm
    return _as_shown(_set_handler(signalnum, handler))


def _getsignal(signalnum: int) -> Any:
    return _as_shown(_get_handler(signalnum))


def _as_shown(handler: Any) -> Any:
    return signal.SIG_DFL if handler is _on_sigterm else handler


def _update_handler(_: object = None) -> int:
    try:
        if _needs_stand_in():
            if not _handler_address(signal.SIGTERM):
                _set_handler(signal.SIGTERM, _on_sigterm)
        elif _get_handler(signal.SIGTERM) is _on_sigterm:
            _set_handler(signal.SIGTERM, signal.SIG_DFL)
    except ValueError:
        # Only the main thread may set a handler. It does so when it next runs any Python.
        ctypes.pythonapi.Py_AddPendingCall(_update_from_c, None)
    return 0


_update_from_c = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(_update_handler)


def _on_sigterm(*_: object) -> None:
    uninterrupted.is_signalled = uninterrupted.depth > 0
    if uninterrupted.is_signalled:
        return
    # A supervisor may signal both the group and the process.
    _set_handler(signal.SIGTERM, signal.SIG_IGN)
    if _thread.start_new_thread.__module__ == "_thread":
        _close_and_die()
    else:
        # Under gevent a handler runs in the event loop, where nothing may wait.
        _thread.start_new_thread(_close_and_die, ())


def _close_and_die() -> None:
    """Close on another thread, so that a store that hangs cannot keep the process alive."""
    closing = _thread.allocate_lock()

    def close() -> None:
        try:
            _close_all()
        finally:
            closing.release()

    try:
        closing.acquire()
        _thread.start_new_thread(close, ())
        closing.acquire(timeout=MOST_SECONDS)
    finally:
        _set_handler(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
