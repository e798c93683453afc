"""Logging from inside a service, at no risk to its turns."""

import atexit
import json
import logging
import multiprocessing.util
import os
import threading
import time
import uuid
import weakref
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from contextlib import closing
from datetime import UTC, datetime
from typing import Any, Self

ROWS_BETWEEN_PAUSES = 50
_warnings = logging.getLogger("liftgate")
_open: "weakref.WeakSet[Logger]" = weakref.WeakSet()


class Logger:
    """Buffers rows, and writes whole files from a thread of its own. Any number of processes may share a project.

    No method that logs blocks or raises. Values are read as they are in a log's file. A row that does not fit the
    buffer, or has a value that cannot be read, is dropped and counted in `dropped`. Further keyword arguments are
    further columns. `project` is a folder, or an address such as s3://agent-logs/triage.
    `redact` has further regular expressions to take out of transcripts.
    """

    dropped: int
    _dropped_told: int
    _writing: threading.Lock
    _wake: threading.Event

    def __init__(
        self,
        project: str | os.PathLike[str] | None = None,
        *,
        buffer_rows: int = 100_000,
        flush_seconds: float = 60,
        redact: Sequence[str] = (),
    ) -> None:
        # Imported here, so that `import liftgate` stays light, and not at the first flush, which may come at exit.
        from liftgate.agent.destinations import destination
        from liftgate.agent.redaction import transcripts
        from liftgate.logs import values, writer

        self._destination, self._writer = destination(project), writer
        # Arrow imports pandas on first use, which fails once Python is exiting.
        writer.to_table("outcomes", [{"user_id": ""}])
        # Again, so that the last rows are written before Arrow closes its connections to stores.
        atexit.unregister(_close_all)
        atexit.register(_close_all)
        self._values, self._warned = values, set[str]()
        self._transcripts, self._patterns = transcripts, transcripts.checked_patterns(redact)
        self._buffer_rows, self._flush_seconds = buffer_rows, flush_seconds
        self._start()
        _open.add(self)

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
        self._add("exposures", columns, user_id=user_id, experiment=experiment, arm=arm, invocation_id=invocation_id)
        return invocation_id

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
            return self._drop()
        return self._add("transcripts", row)

    def flush(self) -> None:
        """Write what is buffered, and wait for that. Rows that cannot be written stay for the next try."""
        with self._writing, closing(self._transcripts.TranscriptFilter(self._patterns)) as privacy:
            batch = list(self._rows.copy())
            rows = defaultdict(list)
            for number, (log, row) in enumerate(batch):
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
            for _ in batch:
                self._rows.popleft()
            self._rows.extendleft((log, row) for log, left in rows.items() for row in left)
            if self.dropped > self._dropped_told:
                self._dropped_told = self.dropped
                _warnings.warning("Liftgate has dropped %d log rows.", self.dropped)

    def close(self) -> None:
        """Also happens when the process exits normally."""
        self._is_closed = True
        self._wake.set()
        self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> None:
        """Also in a forked child, which must not write its parent's rows again."""
        self.dropped = self._dropped_told = 0
        self._rows: deque[tuple[str, dict[str, Any]]] = deque()
        self._writing, self._counting, self._wake = threading.Lock(), threading.Lock(), threading.Event()
        self._is_closed = False
        threading.Thread(target=self._keep_flushing, name="liftgate-logger", daemon=True).start()
        # A child of multiprocessing skips atexit, and forgets the finalizers that it inherits.
        multiprocessing.util.Finalize(None, self.close, exitpriority=0)
        multiprocessing.util.register_after_fork(
            self, lambda own: multiprocessing.util.Finalize(None, own.close, exitpriority=0)
        )

    def _keep_flushing(self) -> None:
        while not self._is_closed:
            self._wake.wait(self._flush_seconds)
            self._wake.clear()
            self.flush()

    def _add(self, log: str, columns: dict[str, Any], **known: Any) -> None:
        if self._is_closed or (size := len(self._rows)) >= self._buffer_rows:
            return self._drop()
        try:
            # Written out now, because the caller may go on to change it.
            row = {name: json.dumps(v, default=str) if isinstance(v, dict | list) else v for name, v in columns.items()}
            self._rows.append((log, row | known | {"ts": row.get("ts") or datetime.now(UTC)}))
        except Exception:
            return self._drop()
        if size == self._buffer_rows // 2:
            self._wake.set()
        return None

    def _drop(self) -> None:
        with self._counting:
            self.dropped += 1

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


def _close_all() -> None:
    for logger in list(_open):
        logger.close()


def _restart_all() -> None:
    for logger in list(_open):
        if not logger._is_closed:
            logger._start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_all)
