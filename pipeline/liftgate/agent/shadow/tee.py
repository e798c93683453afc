"""Copying requests to a candidate, from inside a service."""

import atexit
import os
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from liftgate.agent.answer import Answer


class Shadow:
    """Runs the shadow that experiments/NAME.yaml declares. Make one in each process, after any fork."""

    def __init__(self, name: str, *, project: str | os.PathLike[str] | None = None) -> None:
        from liftgate.agent.shadow.dispatch import Dispatcher
        from liftgate.design.project import Folder

        self._dispatcher = Dispatcher(Folder.locate(Path(project) if project else None), name)
        atexit.register(self.close, drain=False)

    @property
    def stopped(self) -> str | None:
        """Why the shadow has stopped, if it has."""
        return self._dispatcher.funnel.stopped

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

        Each of the answer's tool calls has `tool`, `arguments` and `result`. `user_id` is only there to be redacted.
        """
        try:
            production = production_run(answer, latency_ms)
            self._dispatcher.offer(request_id, request, production, user_id, datetime.now(UTC), wait=False)
        except Exception as error:
            self._dispatcher.funnel.stop(f"The privacy filter could not read a request ({type(error).__name__}).")

    def close(self, *, drain: bool = True) -> None:
        """Finish what is queued, or without `drain` count it as expired. At exit it is the latter."""
        atexit.unregister(self.close)
        self._dispatcher.close(drain=drain)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def production_run(answer: str | Answer | None, latency_ms: float | None) -> dict[str, Any]:
    given = answer if isinstance(answer, Answer) else Answer(answer or "")
    calls = {"model_calls": list(given.model_calls), "tool_calls": list(given.tool_calls)}
    return calls | {
        "output": given.output,
        "status": "error" if answer is None else "ok",
        "latency_ms": latency_ms and float(latency_ms),
    }
