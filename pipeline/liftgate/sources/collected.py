"""The spans that `liftgate collect` has stored: lines of OTLP JSON, with only the attributes that Liftgate reads."""

import json
import os
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

from liftgate.design.project import Folder
from liftgate.logs.files import replace_durably
from liftgate.logs.importers import otel
from liftgate.logs.importers.otlp import as_otlp
from liftgate.logs.importers.runs import Importing
from liftgate.logs.importers.spans import INVOCATION, RAW_TEXT, USER, Span
from liftgate.logs.locks import waiting_lock
from liftgate.logs.values import as_id

LONGEST_FILE = 32 * 2**20


def _lock(folder: Folder) -> AbstractContextManager[None]:
    """So that an erasure cannot replace a file while spans are added to it."""
    return waiting_lock(folder.collected / ".lock")


def _line(spans: Sequence[Span]) -> bytes:
    return json.dumps(as_otlp(spans), separators=(",", ":")).encode() + b"\n"


class SpanWriter:
    """A run reads a file again when it has grown, so a new one is started each hour, and when one is large."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self._name = folder, uuid.uuid4().hex[:12]

    def add(self, spans: Sequence[Span]) -> None:
        """Returns when they are on disk."""
        line = _line(spans)
        with _lock(self.folder):
            path = self.folder.collected / f"{datetime.now(UTC):%Y%m%dT%H}-{self._name}.jsonl"
            with path.open("ab", buffering=0) as file:
                size = file.tell()
                try:
                    if file.write(line) != len(line):
                        raise OSError("the disk is full")
                    os.fsync(file.fileno())
                except OSError:
                    file.truncate(size)
                    raise
            if not size:
                _sync_folder(path.parent)
            if size + len(line) > LONGEST_FILE:
                self._name = uuid.uuid4().hex[:12]


def _sync_folder(folder: Path) -> None:
    """Or a power cut could lose a new file's name. Windows cannot open a folder, and does not need this."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


class SpanErasure:
    """Drops the traces of some users and turns, blots a user's id out of other text, and removes old text."""

    def __init__(
        self,
        folder: Folder,
        users: Collection[str],
        turns: Collection[str],
        blot: Callable[[str], str] | None,
        text_before: date | None,
    ) -> None:
        self.folder, self.blot, self.text_before = folder, blot, text_before
        self.traces = {
            span.trace
            for path in self._files()
            for span in _spans(path)
            if as_id(span.get(*USER)) in users or span.trace in turns or str(span.get(*INVOCATION)) in turns
        }

    def _files(self) -> list[Path]:
        return sorted(self.folder.collected.glob("[!._]*.jsonl"))

    def counts(self) -> dict[str, int]:
        """The spans that would change, by file."""
        counts = {path: sum(self._erased(span) != span for span in _spans(path)) for path in self._files()}
        return {path.relative_to(self.folder.root).as_posix(): count for path, count in counts.items() if count}

    def save(self) -> None:
        for label in self.counts():
            with _lock(self.folder):
                path = self.folder.root / label
                kept = list(filter(None, map(self._erased, _spans(path))))
                (draft := path.with_name(f"_{path.name}")).write_bytes(_line(kept))
                replace_durably(draft, path)

    def _erased(self, span: Span) -> Span | None:
        if span.trace in self.traces:
            return None
        is_old = self.text_before is not None and span.began.date() < self.text_before
        attributes = {
            name: self.blot(value) if self.blot and isinstance(value, str) else value
            for name, value in span.attributes.items()
            if not (is_old and name in RAW_TEXT)
        }
        return replace(span, attributes=attributes)


def _spans(path: Path) -> Iterator[Span]:
    return otel.read(path, Importing(texts=True))
