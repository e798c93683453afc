"""The spans that `liftgate collect` has stored: lines of OTLP JSON, with only the attributes that Liftgate reads."""

import json
import os
import re
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from liftgate.design.log_columns import LOG_COLUMNS, column_key
from liftgate.design.project import Folder
from liftgate.logs.files import replace_durably
from liftgate.logs.forgotten import ForgottenIds
from liftgate.logs.importers.documents import json_lines
from liftgate.logs.importers.forgotten_spans import forgotten_attributes
from liftgate.logs.importers.formats import without_forgotten
from liftgate.logs.importers.otlp import as_otlp, spans_of
from liftgate.logs.importers.runs import Importing
from liftgate.logs.importers.spans import FORGOTTEN, OWN, RAW_TEXT, Span, is_column
from liftgate.logs.locks import waiting_lock
from liftgate.logs.marks import NOT_KEPT
from liftgate.logs.records import TURN

LONGEST_FILE, SPANS_IN_A_LINE, REMEMBERED_TRACES = 32 * 2**20, 500, 10_000
TRACE_ID = re.compile(rb'"traceId":("(?:[^"\\]|\\.)*+")')
# The sender's clock may run ahead of this machine's.
CLOCK_SLACK = timedelta(hours=1)
Change = Callable[[Span], Span | None]


def _lock(folder: Folder) -> AbstractContextManager[None]:
    """So that an erasure cannot replace a file while spans are added to it."""
    return waiting_lock(folder.collected / ".lock")


def _files(folder: Folder) -> list[Path]:
    return sorted(folder.collected.glob("[!._]*.jsonl"))


def _lines(spans: Sequence[Span]) -> Iterator[bytes]:
    for start in range(0, len(spans), SPANS_IN_A_LINE):
        yield json.dumps(as_otlp(spans[start : start + SPANS_IN_A_LINE]), separators=(",", ":")).encode() + b"\n"


def read_collected(path: Path, importing: Importing) -> Iterator[Span]:
    """Read it a line at a time, however long its lines are."""
    for document in json_lines(path, importing):
        yield from spans_of(document, importing)


class SpanWriter:
    """A run reads a file again when it has grown, so a new one is started each hour, and when one is large."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self._name = folder, uuid.uuid4().hex[:12]
        self._forgotten, self._blank_traces = ForgottenIds(), dict[str, None]()

    def add(self, spans: Sequence[Span]) -> None:
        """Return when they are on disk. The turns of forgotten users are left blank."""
        with _lock(self.folder):
            self._forgotten.refresh(self.folder)
            if self._forgotten:
                spans, _ = without_forgotten("otel", spans, self._forgotten)
            if blank := [span.trace for span in spans if span.is_blank]:
                self._blank_traces = dict.fromkeys([*list(self._blank_traces)[-REMEMBERED_TRACES:], *blank])
            self._append(spans)
            # A turn's other spans name nobody, and may come in an earlier request or a later one.
            if suspects := [span for span in spans if span.trace in self._blank_traces]:
                since = min(span.began.timestamp() for span in suspects) - CLOCK_SLACK.total_seconds()
                *earlier, newest = sorted(_files(self.folder), key=lambda path: path.stat().st_mtime)
                files = [*(path for path in earlier if path.stat().st_mtime >= since), newest]
                traces = {span.trace for span in suspects}
                change = _forgetting(files, traces, self._forgotten)
                for path in files:
                    _rewrite(path, change, traces)

    def _append(self, spans: Sequence[Span]) -> None:
        path = self.folder.collected / f"{datetime.now(UTC):%Y%m%dT%H}-{self._name}.jsonl"
        with path.open("ab", buffering=0) as file:
            size = file.tell()
            try:
                for line in _lines(spans):
                    if file.write(line) != len(line):
                        raise OSError("the disk is full")
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
            if file.tell() > LONGEST_FILE:
                self._name = uuid.uuid4().hex[:12]
        if not size:
            _sync_folder(path.parent)


def _sync_folder(folder: Path) -> None:
    """Or a power cut could lose a new file's name. Windows cannot open a folder, and does not need this."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


def _read_lines(path: Path, traces: Collection[str] | None = None) -> Iterator[tuple[bytes, list[Span]]]:
    """Yield each line with its spans. With `traces`, a line that has none of those is not parsed."""
    wanted = {json.dumps(trace).encode() for trace in traces or ()}
    with path.open("rb") as file:
        for line in file:
            is_wanted = traces is None or not wanted.isdisjoint(TRACE_ID.findall(line))
            try:
                yield line, list(spans_of(json.loads(line), Importing(texts=True))) if is_wanted else []
            except ValueError:
                yield line, []


def _forgetting(files: Iterable[Path], traces: Collection[str], forgotten: ForgottenIds) -> Change:
    """Each of these traces is judged by all its spans, whichever of the files have them."""
    spans = (span for path in files for _, spans in _read_lines(path, traces) for span in spans if span.trace in traces)
    kept: dict[tuple[str, str], Span] = {
        (span.trace, span.id): span for span in without_forgotten("otel", spans, forgotten)[0]
    }

    def change(span: Span) -> Span | None:
        if forgotten.has(TURN, span.trace):
            return None
        return kept.get((span.trace, span.id), span)

    return change


def _count(path: Path, change: Change, traces: Collection[str] | None = None) -> int:
    """A line that was cut short counts too. It was never acknowledged, and may have anyone's text."""
    return sum(
        sum(change(span) != span for span in spans) if line.endswith(b"\n") else 1
        for line, spans in _read_lines(path, traces)
    )


def _rewrite(path: Path, change: Change, traces: Collection[str] | None = None) -> None:
    """Hold the lock."""
    if not _count(path, change, traces):
        return
    with (draft := path.with_name(f"_{path.name}")).open("wb") as file:
        for line, spans in _read_lines(path, traces):
            if (changed := list(map(change, spans))) != spans:
                file.writelines(_lines(list(filter(None, changed))))
            elif line.endswith(b"\n"):
                file.write(line)
    replace_durably(draft, path)


@dataclass(frozen=True)
class SpanErasure:
    """It takes out the turns of forgotten users, blots a user's id out of other text, and removes old text."""

    folder: Folder
    forgotten: ForgottenIds
    blot: Callable[[str], str] | None = None
    text_before: date | None = None
    units: Collection[str] = ()
    """Results are counted by these columns, so they are not blotted."""

    def counts(self) -> dict[str, int]:
        """Return how many spans would change, by file."""
        change = self._change()
        counts = {path: _count(path, change) for path in _files(self.folder)}
        return {path.relative_to(self.folder.root).as_posix(): count for path, count in counts.items() if count}

    def save(self) -> None:
        """Record who is forgotten first. Spans that `collect` stores from then on are without them."""
        if not self.folder.collected.exists():
            return
        # This waits for a request that is being stored without knowing of them.
        with _lock(self.folder):
            for draft in self.folder.collected.glob("_*.jsonl"):
                draft.unlink()
        change = self._change()
        for path in _files(self.folder):
            # It is read first without the lock, which keeps `collect` waiting.
            if _count(path, change):
                with _lock(self.folder):
                    _rewrite(path, change)

    def _change(self) -> Change:
        files = _files(self.folder) if self.forgotten else []
        spans = (span for path in files for _, spans in _read_lines(path) for span in spans)
        traces = {span.trace for span in spans if forgotten_attributes(span, self.forgotten)}
        forget = _forgetting(files, traces, self.forgotten)
        return lambda span: (kept := forget(span)) and self._without_text(kept)

    def _without_text(self, span: Span) -> Span:
        is_old = self.text_before is not None and span.began.date() < self.text_before
        attributes = {
            name: self.blot(value) if self.blot and self._is_text(name, value) else value
            for name, value in span.attributes.items()
            if not (is_old and name in RAW_TEXT and value != NOT_KEPT)
        }
        return replace(span, attributes=attributes)

    def _is_text(self, name: str, value: object) -> bool:
        if not isinstance(value, str) or value in (FORGOTTEN, NOT_KEPT):
            return False
        if is_column(name):
            return column_key(name.removeprefix(OWN)) not in map(column_key, (*LOG_COLUMNS["exposures"], *self.units))
        return name in RAW_TEXT
