"""What to serve a user now. docs/services.md describes the file that this reads."""

import json
import logging
import marshal
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from time import monotonic
from typing import Any

from liftgate.agent.assignment import bucket_of
from liftgate.agent.places import place_of
from liftgate.agent.processes import PerProcess, is_uwsgi_master, threads_run

FILE, FORMAT = "serving.json", 1
LOCAL_SECONDS, REMOTE_SECONDS, TIMEOUT_SECONDS, LATE_SECONDS = 1.0, 10.0, 10.0, 2.0
_warnings = logging.getLogger("liftgate")


@dataclass(frozen=True)
class Served:
    """Log `experiment` and `arm` with the turn's exposure. Both are None for a user who is in no test."""

    digest: str
    experiment: str | None
    arm: str | None
    _content: bytes = field(repr=False)

    @cached_property
    def config(self) -> dict[str, Any]:
        """The variant's content. It is this call's own copy."""
        return dict(marshal.loads(self._content))


class _Period:
    def __init__(self, given: dict[str, Any], written_at: float) -> None:
        # Imported here, so that `import liftgate` stays light.
        from liftgate.logs.values import as_id

        self._as_id = as_id
        self.start = _seconds(given["start"]) if given["start"] else 0.0
        self.stale_at = written_at + (given["stale_after_seconds"] or float("inf"))
        self.salt, experiment = str(given["salt"]), given["experiment"]
        self.control = given["control"]["digest"], None, None, marshal.dumps(given["control"]["config"])
        self.arms = [
            (
                range(arm["first_bucket"], arm["end_bucket"]),
                (arm["digest"], experiment, arm["arm"], marshal.dumps(arm["config"])),
            )
            for arm in given["arms"]
        ]

    def serve(self, user_id: object, now: float) -> Served:
        # Plain loops, here and in `choose`: they are faster than generators, and this runs on every turn.
        if self.arms and now <= self.stale_at:
            try:
                # The id is read as the Logger reads it, so that the logs agree.
                if id_ := self._as_id(user_id):
                    bucket = bucket_of(id_, self.salt)
                    for buckets, served in self.arms:
                        if bucket in buckets:
                            return Served(*served)
            except Exception:
                pass  # An id that cannot be read has no arm.
        return Served(*self.control)


def read_periods(text: str | bytes) -> dict[str, list[_Period]]:
    """By agent, newest first."""
    document = json.loads(text)
    if document["format"] != FORMAT:
        raise ValueError(f"it has the format {document['format']}, so upgrade Liftgate here")
    written_at, agents = _seconds(document["written_at"]), document["agents"].items()
    return {agent: [_Period(given, written_at) for given in reversed(periods)] for agent, periods in agents if periods}


def choose(periods: list[_Period], user_id: object, now: float) -> Served:
    for period in periods:
        if period.start <= now:
            return period.serve(user_id, now)
    return periods[-1].serve(user_id, now)


def _seconds(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


class _Source:
    """One project's file in memory."""

    def __init__(self, project: str) -> None:
        self.is_remote = "://" in project
        place = project if self.is_remote else str(Path(project).resolve())
        self.place = place if place.partition("?")[0].endswith(".json") else f"{place.rstrip('/')}/{FILE}"
        self.text, self.is_failing, self.read_by = b"", False, os.getpid()
        self.agents: dict[str, list[_Period]] = {}
        try:
            self.refresh()
        except Exception as error:
            raise LookupError(f"{self.label} cannot be read ({error}). `liftgate run` writes it.") from None
        self.refreshers = PerProcess(lambda: _Refresher(self))

    @property
    def label(self) -> str:
        """A signed URL's query is a secret."""
        return self.place.partition("?")[0]

    def refresh(self) -> None:
        if self.is_remote and not self.place.startswith(("http:", "https:", "file:")):
            from liftgate.logs.stores import read_object

            text = read_object(self.place)
        elif self.is_remote:
            from urllib.request import urlopen

            with urlopen(self.place, timeout=TIMEOUT_SECONDS) as response:
                text = response.read()
        else:
            text = Path(self.place).read_bytes()
        if text != self.text:
            # An agent that has left the file keeps what it had, until that is too old.
            self.agents, self.text = self.agents | read_periods(text), text

    def try_refresh(self) -> None:
        try:
            self.refresh()
            self.is_failing, self.read_by = False, os.getpid()
        except Exception as error:
            if not self.is_failing:
                _warnings.warning("Liftgate cannot read %s, and keeps its last copy: %s", self.label, error)
            self.is_failing = True
            if self.read_by != os.getpid():
                # A parent's copy may be from long before a rollback, so only its controls are served.
                self.text = b""
                for period in chain.from_iterable(self.agents.values()):
                    period.stale_at = 0


class _Refresher:
    """Keeps a source fresh in one process. A thread does that, and a turn does it when no thread has."""

    def __init__(self, source: _Source) -> None:
        self._source, self._pid, self._reading, self._has_thread = source, os.getpid(), threading.Lock(), False
        self.due_at = 0.0
        if source.read_by == self._pid:
            self._schedule()

    def catch_up(self) -> None:
        with self._reading:
            if monotonic() >= self.due_at:
                self._source.try_refresh()
                self._schedule()

    @property
    def _seconds(self) -> float:
        return REMOTE_SECONDS if self._source.is_remote else LOCAL_SECONDS

    def _schedule(self) -> None:
        if not self._has_thread and threads_run() and not is_uwsgi_master():
            with suppress(RuntimeError):
                threading.Thread(target=self._keep_fresh, name="liftgate-serve", daemon=True).start()
                self._has_thread = True
        self.due_at = monotonic() + self._seconds + (LATE_SECONDS if self._has_thread else 0)

    def _keep_fresh(self) -> None:
        while True:
            threading.Event().wait(self._seconds)
            if self._pid != os.getpid():
                return
            with self._reading:
                # While the thread is on time, no turn waits for a slow store.
                if monotonic() < self.due_at:
                    self.due_at = float("inf")
                self._source.try_refresh()
                self._schedule()


_sources: dict[object, _Source] = {}


def serve(user_id: str | int, project: str | os.PathLike[str] | None = None, agent: str = "default") -> Served:
    """Return what to serve this user now: the active variant, or their arm of a canary or a live test.

    `project` is a folder or a URL. The first call reads its `serving.json`, and raises LookupError if that cannot be
    read or lacks the agent. Later calls never raise, and a thread keeps the file fresh. A call reads it again only when
    no thread has, as in a worker that has just been forked.
    """
    if (source := _sources.get(project)) is None:
        source = _sources.setdefault(project, _Source(place_of(project)))
    if monotonic() >= (refresher := source.refreshers.get()).due_at:
        refresher.catch_up()
    if not (periods := source.agents.get(agent)):
        raise LookupError(f"{source.label} has no variant of the agent {agent}. It has: {', '.join(source.agents)}.")
    return choose(periods, user_id, time.time())
