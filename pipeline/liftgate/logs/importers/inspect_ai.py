"""Inspect's logs: .eval, which is a ZIP, and .json."""

import json
import math
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from backports.zstd import zipfile

from liftgate.design.digests import digest
from liftgate.errors import LiftgateError
from liftgate.logs.importers.runs import UNANSWERED, Importing, Invocation, as_text, instant, is_providers_fault

GRADES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
ATTACHMENT, SCORING = "attachment://", {"scorer", "scorers"}
Json = dict[str, Any]


def read(path: Path, importing: Importing) -> Iterator[Invocation]:
    header, samples = _open(path)
    spec = header["eval"]
    experiment, arm = importing.experiment or spec["task"].rpartition("/")[2], importing.arm or spec["model"]
    steps = (header.get("plan") or {}).get("steps"), spec.get("model_generate_config"), spec.get("task_args")
    variant = digest(spec["model"], steps)
    for sample in samples:
        error = (sample.get("error") or {}).get("message")
        if error and header.get("status") == "cancelled" and "Cancelled" in error:
            importing.passed_over["cancelled samples"] += 1
            continue
        if error and is_providers_fault(error):
            importing.passed_over[UNANSWERED] += 1
            continue
        # A retry keeps its task's id. After the agent's own failure it is one more trial, or retries would hide those.
        run = Invocation(digest("inspect", spec["task_id"], sample["id"], sample["epoch"], not error, experiment, arm))
        events = sample.get("events") or (sample.get("transcript") or {}).get("events") or []
        began = instant(events[0]["timestamp"] if events else spec["created"])
        agent_events, scoring_seconds = _without_scoring(events)
        _add_calls(run, sample, agent_events if events else None, began)
        scores = list(_scores(sample))
        for grader, score, rationale in scores:
            run.add("scores", grader=grader, ts=began, score=score, rationale=rationale)
        _, score, rationale = scores[0] if scores else (None, None, None)
        # The working time leaves out waits for a rate limit or for a free connection.
        seconds = sample.get("working_time") or sample.get("total_time")
        is_cached = any(map(_is_cached, agent_events))
        choices = (sample.get("output") or {}).get("choices")
        asked = _content(sample["input"], sample)
        run.add(
            "trials",
            experiment=experiment,
            arm=arm,
            case_id=sample["id"],
            trial=sample["epoch"],
            ts=began,
            status="error" if error else "ok",
            score=score,
            latency_ms=None if seconds is None or is_cached else 1000 * max(seconds - scoring_seconds, 0),
            input=asked,
            expected_output=as_text(_resolved(sample.get("target"), sample)),
            output=_content(choices[0]["message"]["content"], sample) if choices else None,
            rationale=error or rationale,
            variant_digest=variant,
            case_digest=digest(asked, sample.get("target")),
        )
        yield run


def _open(path: Path) -> tuple[Json, Iterator[Json]]:
    if not zipfile.is_zipfile(path):
        log = json.loads(path.read_bytes())
        return log, iter(log.get("samples") or [])

    def members(*starts: str) -> Iterator[Json]:
        try:
            with zipfile.ZipFile(path) as archive:
                # A sample that was retried is in the archive twice, and the later one counts.
                for name in sorted(set(archive.namelist()), key=lambda name: name != "header.json"):
                    if name.startswith(starts):
                        yield json.loads(archive.read(name))
        except zipfile.BadZipFile as error:
            raise LiftgateError(f"{path}: is a damaged archive ({error}). Export it again.") from None

    return next(members("header.json", "_journal/start.json"), {}), members("samples/")


def _content(value: Any, sample: Json) -> str:
    """Text, parts of a message, or whole messages."""
    if isinstance(value, str):
        return str(_resolved(value, sample))
    return "\n".join(filter(None, (_content(part.get("content") or part.get("text") or "", sample) for part in value)))


def _resolved(value: Any, sample: Json) -> Any:
    """Inspect keeps each long text once, and refers to it everywhere else."""
    if isinstance(value, dict):
        return {key: _resolved(part, sample) for key, part in value.items()}
    if isinstance(value, list):
        return [_resolved(part, sample) for part in value]
    if isinstance(value, str) and value.startswith(ATTACHMENT):
        return (sample.get("attachments") or {}).get(value.removeprefix(ATTACHMENT), value)
    return value


def _scores(sample: Json) -> Iterator[tuple[str, float | None, str | None]]:
    for scorer, score in (sample.get("scores") or {}).items():
        value = score["value"]
        parts = {f"{scorer}/{key}": part for key, part in value.items()} if isinstance(value, dict) else {scorer: value}
        for grader, part in parts.items():
            yield grader, _number(part), _resolved(score.get("explanation"), sample)


def _number(value: Any) -> float | None:
    try:
        number = float(GRADES.get(value.lower(), value) if isinstance(value, str) else value)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) else None


def _add_calls(run: Invocation, sample: Json, events: list[Json] | None, began: datetime) -> None:
    for position, event in enumerate(events or ()):
        # Calls in one instant keep their order.
        ts = instant(event.get("completed") or event["timestamp"]) + timedelta(microseconds=position)
        status = "error" if event.get("error") else "ok"
        if event["event"] == "tool":
            arguments = as_text(_resolved(event.get("arguments"), sample))
            run.add("tool_calls", ts=ts, tool=event["function"], status=status, arguments=arguments)
        elif event["event"] == "model":
            output = event.get("output") or {}
            run.add(
                "model_calls",
                ts=ts,
                model_version=output.get("model") or event["model"],
                status=status,
                **_usage(None if _is_cached(event) else output.get("usage")),
            )
    if events is None:
        for model, usage in (sample.get("model_usage") or {}).items():
            run.add("model_calls", ts=began, model_version=model, **_usage(usage))


def _is_cached(event: Json) -> bool:
    """A reply from Inspect's cache says nothing of what it costs or how long it takes."""
    return event.get("cache") == "read"


def _without_scoring(events: list[Json]) -> tuple[list[Json], float]:
    """The agent's own events, and the seconds that the scorers took. With several attempts, they also run between."""
    kept, seconds, opened = [], 0.0, None
    for event in events:
        is_step = event["event"] == "step"
        begins = event["event"] == "span_begin" or (is_step and event.get("action") != "end")
        if opened is None and begins and (event.get("type") in SCORING or event.get("name") == "scorers"):
            opened = event
        elif opened is None:
            kept += [event, *_without_scoring(event.get("events") or [])[0]]
        elif event is events[-1] or (
            (event["event"] == "span_end" or (is_step and not begins))
            and event.get(key := "name" if is_step else "id") == opened.get(key)
        ):
            ended = instant(event.get("completed") or event["timestamp"])
            seconds, opened = seconds + (ended - instant(opened["timestamp"])).total_seconds(), None
    return kept, seconds


def _usage(usage: Json | None) -> Json:
    if not usage:
        return {}
    read, written = (usage.get(f"input_tokens_cache_{kind}") or 0 for kind in ("read", "write"))
    given, output, total = usage["input_tokens"], usage["output_tokens"], usage.get("total_tokens")
    # Cache reads and writes are outside the input count, except in older logs of OpenAI, whose total shows it.
    is_included = total == given + output and given >= read and not written
    input_tokens = given if is_included else given + read + written
    if (reasoning := usage.get("reasoning_tokens")) and total == input_tokens + output + reasoning:
        output += reasoning
    return {
        "input_tokens": input_tokens,
        "cached_tokens": read,
        "cache_write_tokens": written,
        "output_tokens": output,
        "cost_usd": usage.get("total_cost"),
    }
