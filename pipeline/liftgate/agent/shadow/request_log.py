"""Feeding a shadow from a JSON Lines file, for services in any language."""

import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from liftgate.agent.answer import Answer
from liftgate.agent.shadow.dispatch import Dispatcher
from liftgate.agent.shadow.tee import production_run
from liftgate.design.digests import digest
from liftgate.design.fields import fold
from liftgate.errors import LiftgateError
from liftgate.logs.importers.runs import as_text, instant


def feed(dispatcher: Dispatcher, path: Path, on_line: Callable[[int], None]) -> int:
    """Returns how many lines were new. A file is known by its first line, so one that grew goes on from its end."""
    first = next(_requests(path), None)
    # Read through once, so that a bad line stops it before anything is spent.
    total, source = sum(1 for _ in _requests(path)), digest(first and first[0], dispatcher.design.candidate_digest)
    done = int(dispatcher.funnel.total("lines", source))
    for number, request in enumerate(islice(_requests(path), done, total)):
        if dispatcher.funnel.stopped:
            return number
        on_line(done + number)
        dispatcher.offer(*request, wait=True)
        dispatcher.funnel.add("lines", 1, source)
    return max(total - done, 0)


def _requests(path: Path) -> Iterator[tuple[object, dict[str, Any], dict[str, Any], object, datetime]]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip(b"\xef\xbb\xbf \t\r\n"):
                    row = json.loads(line)
                    calls = [[dict(call) for call in row.get(log) or []] for log in ("model_calls", "tool_calls")]
                    is_ok = fold(str(row.get("status") or "ok")) == "ok"
                    answer = Answer(as_text(row["output"]) or "", *calls) if is_ok else None
                    ts = instant(row["ts"]) if row.get("ts") else datetime.now(UTC)
                    yield (
                        row["request_id"],
                        dict(row["request"]),
                        production_run(answer, row.get("latency_ms")),
                        row.get("user_id"),
                        ts,
                    )
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                cause = f"it lacks {error}" if isinstance(error, KeyError) else type(error).__name__
                fix = "Write one object a line, with request_id, request, output and an ISO ts."
                raise LiftgateError(f"{path}, line {number}: is not a request ({cause}). {fix}") from None
