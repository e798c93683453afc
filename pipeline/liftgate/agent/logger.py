"""Logging from inside a service, at no risk to its turns."""

import json
import logging
import os
import threading
import time
import uuid
from collections import OrderedDict, defaultdict, deque
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import Any, Self

from liftgate.agent.processes import PerProcess, is_uwsgi_master, threads_run

ROWS_BETWEEN_PAUSES = 50
OPEN_TURNS = 10_000
_warnings = logging.getLogger("liftgate")


class _Buffer:
    """Holds the rows of one process."""

    def __init__(self) -> None:
        self.rows: deque[tuple[str, dict[str, Any]]] = deque()
        self.turns: OrderedDict[str, list[tuple[dict[str, Any], float]]] = OrderedDict()
        """The newest turns that await a reply: an exposure for each test, with the time at which it was buffered."""
        self.dropped = self.dropped_told = 0
        self.writing, self.changing, self.wake = threading.Lock(), threading.RLock(), threading.Event()
        self.has_thread, self.flushed_at = False, time.monotonic()


class Logger:
    """Buffers rows, and writes whole files from a thread of its own. Any number of processes may share a project.

    No method that logs blocks or raises. Values are read as they are in a log's file. A row that does not fit the
    buffer, or has a value that cannot be read, is dropped and counted in `dropped`. Further keyword arguments are
    further columns. `project` is a folder, or an address such as s3://agent-logs/triage.
    `redact` has further regular expressions to take out of transcripts.
    """

    def __init__(
        self,
        project: str | os.PathLike[str] | None = None,
        *,
        buffer_rows: int = 100_000,
        flush_seconds: float = 60,
        redact: Sequence[str] = (),
    ) -> None:
        # Imported here, so that `import liftgate` stays light, and not at the first flush, which may come at exit.
        from liftgate.agent import exits
        from liftgate.agent.destinations import destination
        from liftgate.agent.redaction import forgotten, transcripts
        from liftgate.logs import values, writer

        self._destination, self._writer = destination(project), writer
        # Arrow imports pandas on first use, which fails once Python is exiting.
        writer.to_table("outcomes", [{"user_id": ""}])
        self._forgotten = forgotten.ForgottenTranscripts(project)
        self._values, self._warned = values, set[str]()
        self._transcripts, self._patterns = transcripts, transcripts.checked_patterns(redact)
        self._buffer_rows, self._flush_seconds = buffer_rows, flush_seconds
        self._exits, self._is_closed = exits, False
        self._buffers = PerProcess(self._new_buffer)
        exits.close_at_exit(self.close)

    @property
    def dropped(self) -> int:
        """Return how many rows this process has dropped."""
        return self._buffers.get().dropped

    def exposure(
        self,
        user_id: str | int,
        *,
        experiment: str | None = None,
        arm: str | None = None,
        invocation_id: str | None = None,
        **columns: Any,
    ) -> str:
        """Log a turn, before calling the model. Returns its invocation id, which is made up if none is given."""
        invocation_id = invocation_id or uuid.uuid4().hex
        known = {"user_id": user_id, "experiment": experiment, "arm": arm, "invocation_id": invocation_id}
        turns, began = self._buffers.get().turns, time.monotonic()
        if row := self._add("exposures", {"replied_at": None} | columns, **known):
            with suppress(KeyError):
                turns.setdefault(str(invocation_id), []).append((row, began))
                if len(turns) > OPEN_TURNS:
                    turns.popitem(last=False)
        return invocation_id

    def reply(self, invocation_id: str, ts: object = None) -> None:
        """Log that the user has the reply to a turn that this process logged. The turn's latency ends there."""
        buffer, now = self._buffers.get(), datetime.now(UTC)
        if not (exposures := buffer.turns.pop(str(invocation_id), [])):
            self._warn_once("Liftgate did not log a reply, because this process has no open turn with its id.")
        for row, began in exposures:
            row["replied_at"] = now if ts is None else ts
            # An exposure that has been written is logged again, and its two copies count as one turn.
            if buffer.flushed_at >= began:
                self._add("exposures", row)

    def assignment(self, user_id: str | int, experiment: str, arm: str, **columns: Any) -> None:
        """Log the arm that a feature flag gave a user. All their turns from then on are in the test."""
        self._add("assignments", columns, user_id=user_id, experiment=experiment, arm=arm)

    def model_call(self, invocation_id: str, **columns: Any) -> None:
        self._add("model_calls", columns, invocation_id=invocation_id)

    def tool_call(self, invocation_id: str, tool: str, **columns: Any) -> None:
        self._add("tool_calls", columns, invocation_id=invocation_id, tool=tool)

    def outcome(self, user_id: str | int, event: str, **columns: Any) -> None:
        self._add("outcomes", columns, user_id=user_id, event=event)

    def transcript(
        self,
        invocation_id: str,
        input: object = None,
        output: object = None,
        *,
        user_id: str | int | None = None,
        **columns: Any,
    ) -> None:
        """Log what was said in a turn, as text or plain JSON data. It is redacted first, and so is `user_id` in it."""
        try:
            texts = {"input": input, "output": output}
            row = self._transcripts.unredacted(columns | texts | {"invocation_id": invocation_id, "user_id": user_id})
        except Exception:
            self._warn_once("Liftgate dropped a transcript, because it is neither text nor plain JSON data.")
            self._drop()
        else:
            self._add("transcripts", row)

    def flush(self) -> None:
        """Write what is buffered, and wait for that. Rows that cannot be written stay for the next try."""
        buffer, privacy = self._buffers.get(), self._transcripts.TranscriptFilter(self._patterns)
        with self._exits.uninterrupted, buffer.writing, closing(privacy):
            batch, buffer.flushed_at = list(buffer.rows.copy()), time.monotonic()
            rows = defaultdict(list)
            for number, (log, row) in enumerate(self._forgotten.left_out_of(batch)):
                # Otherwise a turn would wait 5 ms for the interpreter's lock.
                if number % ROWS_BETWEEN_PAUSES == 0:
                    time.sleep(0)
                try:
                    # A row that could not be written last time is redacted already.
                    if log == "transcripts" and isinstance(row.get("texts"), bytes):
                        row = privacy.redacted(row)
                except Exception as error:
                    self._drop()
                    self._warn_once(f"Liftgate dropped a transcript that it could not redact. {error}")
                    continue
                try:
                    rows[log].append(self._values.read_row(log, row))
                except ValueError as error:
                    self._drop()
                    self._warn_once(f"Liftgate dropped a row, because {error}.")
                # Every row has a `ts` by now, and one from the clock is not the one that was meant.
                self._warn_of_near_misses(log, row.keys() - {"ts"})
            try:
                for log in self._writer.ORDER:
                    self._write(log, rows[log])
                    rows[log] = []
            except OSError as error:
                _warnings.warning("Liftgate could not write its logs, and will try again: %s", error)
            if batch:
                self._exits.precede_destructors()
            for _ in batch:
                buffer.rows.popleft()
            buffer.rows.extendleft((log, row) for log, left in rows.items() for row in left)
            if buffer.dropped > buffer.dropped_told:
                buffer.dropped_told = buffer.dropped
                _warnings.warning("Liftgate has dropped %d log rows.", buffer.dropped)

    def close(self) -> None:
        """Write what is buffered, and stop. This also happens when the process exits, or dies of SIGTERM."""
        self._is_closed, buffer = True, self._buffers.get()
        buffer.wake.set()
        self.flush()
        if not buffer.rows:
            self._exits.cancel(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _new_buffer(self) -> _Buffer:
        self._exits.close_at_exit(self.close)
        return _Buffer()

    def _start_flushing(self, buffer: _Buffer) -> None:
        """Start the thread, or do its work where none can run."""
        if is_uwsgi_master():
            self.flush()
        elif threads_run():
            # No thread can start once Python is exiting, and then `close` writes the rows.
            with buffer.changing, suppress(RuntimeError):
                if not buffer.has_thread:
                    threading.Thread(target=self._keep_flushing, name="liftgate-logger", daemon=True).start()
                    buffer.has_thread = True
        elif buffer.wake.is_set() or time.monotonic() - buffer.flushed_at >= self._flush_seconds:
            buffer.wake.clear()
            self.flush()

    def _keep_flushing(self) -> None:
        buffer = self._buffers.get()
        while True:
            buffer.wake.wait(self._flush_seconds)
            buffer.wake.clear()
            if self._is_closed or buffer is not self._buffers.existing():
                return
            self.flush()

    def _add(self, log: str, columns: dict[str, Any], **known: Any) -> dict[str, Any] | None:
        """Return the row, unless it was dropped."""
        buffer, added = self._buffers.get(), None
        if self._is_closed or (size := len(buffer.rows)) >= self._buffer_rows:
            self._drop()
        else:
            try:
                # Written out now, because the caller may go on to change it.
                row = {k: json.dumps(v, default=str) if isinstance(v, dict | list) else v for k, v in columns.items()}
                buffer.rows.append((log, added := row | known | {"ts": row.get("ts") or datetime.now(UTC)}))
            except Exception:
                self._drop()
            if size == self._buffer_rows // 2:
                buffer.wake.set()
        if not buffer.has_thread and not self._is_closed:
            self._start_flushing(buffer)
        return added

    def _drop(self) -> None:
        buffer = self._buffers.get()
        with buffer.changing:
            buffer.dropped += 1

    def _write(self, log: str, rows: list[dict[str, Any]]) -> None:
        if rows:
            self._destination(log, self._writer.to_table(log, rows, any_count=True))

    def _warn_of_near_misses(self, log: str, names: Collection[str]) -> None:
        for given, meant in self._values.near_misses(log, frozenset(names)):
            self._warn_once(f"Liftgate does not read {given} in {log} as {meant}. If you meant that, pass {meant}.")

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            _warnings.warning(message)
