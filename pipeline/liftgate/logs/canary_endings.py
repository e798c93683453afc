"""Keeping a canary's stop or rollback from being lost.

Each is kept three times: as an event, as an empty file whose name is its mark, and in serving.json. Any one of them
brings the others back. An empty file cannot be damaged, and a full disk usually has room for it.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.logs.canaries import CanaryEvent
from liftgate.logs.records import read_records, record_files

DONE = {"stop": "stopped", "rollback": "rolled back"}
MARK = re.compile(r"(\d{8}T\d{6}Z)-(stop|rollback)-([^/\\]+)")


def read_events(folder: Folder) -> list[CanaryEvent]:
    """Return every canary's events, with each ending whose own record has been lost."""
    return _with_marked(folder, read_records(folder, CanaryEvent))


def readable_events(folder: Folder) -> list[CanaryEvent]:
    """Return the same, but pass over damaged files, which must not keep a canary from being stopped."""
    return _with_marked(folder, readable_records(folder))


def readable_records(folder: Folder) -> list[CanaryEvent]:
    events = []
    for path in record_files(folder, CanaryEvent):
        with suppress(LiftgateError):
            events += read_records(folder, CanaryEvent, [path])
    return events


def marks_of(events: Iterable[CanaryEvent]) -> list[str]:
    endings = (event for event in events if event.event in DONE)
    return sorted({f"{event.took_effect_at:%Y%m%dT%H%M%SZ}-{event.event}-{event.experiment}" for event in endings})


def write_marks(folder: Folder, events: Iterable[CanaryEvent]) -> None:
    with suppress(OSError):
        for path in (_marks_folder(folder) / mark for mark in marks_of(events)):
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()


def _marks_folder(folder: Folder) -> Path:
    return folder.logs / "canary_endings"


def _with_marked(folder: Folder, recorded: list[CanaryEvent]) -> list[CanaryEvent]:
    marks = {path.name for path in _marks_folder(folder).glob("*")}
    for path in (folder.serving, folder.spare_serving):
        with suppress(OSError, ValueError, LookupError, TypeError):
            marks.update(map(str, json.loads(path.read_bytes())["ended"]))
    events = list(recorded)
    for match in filter(None, map(MARK.fullmatch, sorted(marks))):
        at, kind, name = datetime.fromisoformat(match[1]).astimezone(UTC), match[2], match[3]
        earlier = [event for event in events if event.experiment == name]
        if all(event.event != kind for event in earlier):
            step = max((event.step for event in earlier), default=1)
            detail = f"It was {DONE[kind]}. The record of why is lost."
            events.append(CanaryEvent(at, name, kind, at, step, 0.0, detail))
    return events
