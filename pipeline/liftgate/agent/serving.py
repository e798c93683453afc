"""What to serve a user now. docs/serving.md describes the file that this reads."""

import json
import logging
import marshal
import os
import threading
import time
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from liftgate.agent.assignment import bucket_of

FILE, FORMAT = "serving.json", 1
LOCAL_SECONDS, REMOTE_SECONDS, TIMEOUT_SECONDS = 1.0, 10.0, 10.0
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
                range(one["first_bucket"], one["end_bucket"]),
                (one["digest"], experiment, one["arm"], marshal.dumps(one["config"])),
            )
            for one in given["arms"]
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
    return {agent: [_Period(one, written_at) for one in reversed(periods)] for agent, periods in agents if periods}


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
        self.text, self.is_failing = b"", False
        self.agents: dict[str, list[_Period]] = {}
        try:
            self.refresh()
        except Exception as error:
            raise LookupError(f"{self.label} cannot be read ({error}). `liftgate run` writes it.") from None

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

    def start(self) -> None:
        threading.Thread(target=self._keep_fresh, name="liftgate-serve", daemon=True).start()

    def _keep_fresh(self) -> None:
        while True:
            threading.Event().wait(REMOTE_SECONDS if self.is_remote else LOCAL_SECONDS)
            try:
                self.refresh()
                self.is_failing = False
            except Exception as error:
                if not self.is_failing:
                    _warnings.warning("Liftgate cannot read %s, and keeps its last copy: %s", self.label, error)
                self.is_failing = True


_sources: dict[object, _Source] = {}


def serve(user_id: str | int, project: str | os.PathLike[str] | None = None, agent: str = "default") -> Served:
    """Return what to serve this user now: the active variant, or their arm of a canary or a live test.

    `project` is a folder or a URL. The first call reads its `serving.json`, and raises LookupError if that cannot be
    read or lacks the agent. Later calls never wait or raise, because a thread keeps the file fresh.
    """
    if (source := _sources.get(project)) is None:
        made = _Source(os.fspath(project or os.environ.get("LIFTGATE_PROJECT") or "."))
        if (source := _sources.setdefault(project, made)) is made:
            made.start()
    if not (periods := source.agents.get(agent)):
        raise LookupError(f"{source.label} has no variant of the agent {agent}. It has: {', '.join(source.agents)}.")
    return choose(periods, user_id, time.time())


def _restart_all() -> None:
    for source in _sources.values():
        source.start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_all)
