"""Feeding a shadow from a JSON Lines file, for services in any language."""

import json
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from liftgate.agent.answer import Answer
from liftgate.agent.shadow.dispatch import Dispatcher
from liftgate.agent.shadow.tee import production_run
from liftgate.design.digests import digest
from liftgate.design.fields import choices, fold
from liftgate.design.shadow import ShadowDesign
from liftgate.errors import LiftgateError
from liftgate.logs.importers.runs import as_text
from liftgate.logs.values import as_instant


def feed(dispatcher: Dispatcher, path: Path, on_line: Callable[[int], None]) -> int:
    """Returns how many lines were new. A file is known by its first line, so one that grew goes on from its end."""
    total, first = _survey(dispatcher.design, path)
    source = digest(first, dispatcher.design.harness)
    done = int(dispatcher.funnel.total("lines", source))
    for number, request in enumerate(islice(_requests(path), done, total)):
        if dispatcher.funnel.stopped:
            return number
        on_line(done + number)
        dispatcher.offer(*request, wait=True)
        dispatcher.funnel.add("lines", 1, source)
    return max(total - done, 0)


def _survey(design: ShadowDesign, path: Path) -> tuple[int, object]:
    """How many requests there are, and the first one's id. Any fault stops it before a line counts as read."""
    total, first, days, fields = 0, None, set[date](), set[str]()
    for id_, request, *_, ts in _requests(path):
        total, first = total + 1, first if total else id_
        days.add(ts.astimezone(UTC).date())
        fields.update(request)
    if total and not any(design.start <= day <= design.end for day in days):
        raise LiftgateError(
            f"{path}: its requests are from {min(days)} to {max(days)}, and the shadow runs from {design.start} to "
            f"{design.end}. Change `start` and `end` in the design."
        )
    if total and not fields.intersection(design.fields):
        raise LiftgateError(
            f"{path}: no request has any of the design's `fields`. {choices(design.fields[0], sorted(fields))}"
        )
    return total, first


def _requests(path: Path) -> Iterator[tuple[object, dict[str, Any], dict[str, Any], object, datetime]]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip(b"\xef\xbb\xbf \t\r\n"):
                    row = json.loads(line)
                    calls = [[dict(call) for call in row.get(log) or []] for log in ("model_calls", "tool_calls")]
                    is_ok = fold(str(row.get("status") or "ok")) == "ok"
                    answer = Answer(as_text(row["output"]) or "", *calls) if is_ok else None
                    ts = as_instant(row["ts"]) if row.get("ts") else datetime.now(UTC)
                    request_id, request = row["request_id"], dict(row["request"])
                    yield request_id, request, production_run(answer, row.get("latency_ms")), row.get("user_id"), ts
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                cause = f"it lacks {error}" if isinstance(error, KeyError) else type(error).__name__
                fix = "Write one object a line, with request_id, request, output and an ISO ts."
                raise LiftgateError(f"{path}, line {number}: is not a request ({cause}). {fix}") from None
