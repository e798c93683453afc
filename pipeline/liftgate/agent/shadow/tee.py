"""Copying requests to a candidate, from inside a service."""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from liftgate.agent.answer import Answer
from liftgate.agent.processes import PerProcess
from liftgate.errors import LiftgateError

if TYPE_CHECKING:
    from liftgate.agent.shadow.dispatch import Dispatcher

_warnings = logging.getLogger("liftgate")


class Shadow:
    """Runs the shadow that experiments/NAME.yaml declares. A forked worker starts it again at its first use.

    Nothing here raises. A shadow that cannot start is a stopped one, and `stopped` says why.
    """

    def __init__(self, name: str, *, project: str | os.PathLike[str] | None = None) -> None:
        # Imported here, so that `import liftgate` stays light.
        from liftgate.agent import exits

        self._name, self._project, self._exits, self._is_closed = name, project, exits, False
        self._failure: str | None = None
        self._dispatchers = PerProcess(self._start)
        if self.stopped and not self._failure:
            _warnings.warning("The shadow %s has stopped. %s", name, self.stopped)

    @property
    def stopped(self) -> str | None:
        """Why the shadow has stopped, if it has."""
        return (dispatcher.funnel.stopped if (dispatcher := self._dispatchers.get()) else None) or self._failure

    def tee(
        self,
        request_id: str,
        request: Mapping[str, Any],
        answer: str | Answer | None,
        *,
        latency_ms: float | None = None,
        user_id: str | int | None = None,
    ) -> None:
        """Call it once production has answered, with None if that failed. It never blocks, raises or returns an answer.

        Each of the answer's tool calls has `tool`, `arguments` and `result`.
        `user_id` is redacted, and lets `forget` find the pair.
        """
        with self._exits.uninterrupted:
            if not (dispatcher := self._dispatchers.get()):
                return
            try:
                production = production_run(answer, latency_ms)
                dispatcher.offer(request_id, request, production, user_id, datetime.now(UTC), wait=False)
            except Exception as error:
                dispatcher.funnel.stop(f"The privacy filter could not read a request ({type(error).__name__}).")

    def close(self, *, drain: bool = True) -> None:
        """Finish what is queued, or without `drain` count it as expired. At exit and on SIGTERM it is the latter."""
        self._is_closed = True
        try:
            if dispatcher := self._dispatchers.existing():
                dispatcher.close(drain=drain)
        except Exception as error:
            self._fail(error)
        self._exits.cancel(self._close_now)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> "Dispatcher | None":
        if self._is_closed:
            return None
        try:
            dispatcher = self._new_dispatcher()
        except Exception as error:
            self._fail(error)
            return None
        self._failure = None
        self._exits.close_at_exit(self._close_now)
        return dispatcher

    def _new_dispatcher(self) -> "Dispatcher":
        from liftgate.agent.shadow import dispatch, funnel
        from liftgate.design.project import Folder

        folder = Folder.locate(Path(self._project) if self._project else None)
        # A worker may have another working directory.
        self._project = folder.root
        try:
            return dispatch.Dispatcher(folder, self._name)
        except Exception as error:
            # Without a readable design, or a writable folder, the warning is all there can be.
            with suppress(Exception):
                funnel.record_failed_start(folder, self._name, _reason(error))
            raise

    def _close_now(self) -> None:
        self.close(drain=False)

    def _fail(self, error: Exception) -> None:
        self._failure = _reason(error)
        _warnings.warning("The shadow %s has stopped. %s", self._name, self._failure)


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, LiftgateError) else f"{type(error).__name__}: {error}"


def production_run(answer: str | Answer | None, latency_ms: float | None) -> dict[str, Any]:
    given = answer if isinstance(answer, Answer) else Answer(answer or "")
    return {
        "model_calls": list(given.model_calls),
        "tool_calls": list(given.tool_calls),
        "output": given.output,
        "status": "error" if answer is None else "ok",
        "latency_ms": latency_ms and float(latency_ms),
    }
