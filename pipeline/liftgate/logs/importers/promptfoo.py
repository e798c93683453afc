"""promptfoo's JSON output. A variant is a prompt with a provider."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from liftgate.design.digests import digest
from liftgate.logs.ids import as_uuid
from liftgate.logs.importers.runs import (
    UNANSWERED,
    Importing,
    Invocation,
    as_text,
    input_with_cache,
    instant,
    is_providers_fault,
)

PROVIDER_ERROR = 2
LONGEST_LABEL = 60
RUN_VARIABLES = ("sessionId", "sessionIds", "_conversation")


def read(path: Path, importing: Importing) -> Iterator[Invocation]:
    document = json.loads(path.read_bytes())
    summary = document["results"] if isinstance(document["results"], dict) else document
    results, ts, experiment = summary["results"], instant(summary["timestamp"]), importing.experiment or path.stem
    columns = _columns(results)
    random_variables = _random_variables(results)
    repeats: Counter[tuple[str, str]] = Counter()
    for position, result in enumerate(results):
        column = columns[_column(result)]
        arm = importing.arm if importing.arm and len(columns) == 1 else ": ".join(filter(None, [importing.arm, column]))
        test, response, grading = (result.get(key) or {} for key in ("testCase", "response", "gradingResult"))
        given = {name: value for name, value in (result.get("vars") or {}).items() if name not in random_variables}
        case_id = f"{test.get('description') or 'case'} #{digest(result.get('vars') and given, test.get('assert'))[:6]}"
        repeats[arm, case_id] += 1
        # `error` is also filled when an assertion fails.
        crashed = result.get("failureReason") == PROVIDER_ERROR or bool(result.get("error") and not grading)
        if crashed and is_providers_fault(str(result.get("error"))):
            importing.passed_over[UNANSWERED] += 1
            continue
        run = Invocation(digest("promptfoo", ts, result.get("id") or position, experiment, arm))
        usage = response.get("tokenUsage") or {}
        is_cached = response.get("cached") or (usage.get("cached") and not usage.get("prompt"))
        # A reply from promptfoo's cache says nothing of what it costs or how long it takes.
        paid = _tokens(usage) | {"cost_usd": result.get("cost") or None}
        status = "error" if crashed else "ok"
        run.add(
            "model_calls", ts=ts, model_version=result["provider"]["id"], status=status, **({} if is_cached else paid)
        )
        if is_unscored := not crashed and _judge_failed(grading):
            importing.passed_over["the scores of results whose judge failed, which stay unscored"] += 1
        if not crashed:
            score = None if is_unscored else result.get("score")
            run.add("scores", grader="promptfoo", ts=ts, score=score, rationale=grading.get("reason"))
        run.add(
            "trials",
            experiment=experiment,
            arm=arm,
            case_id=case_id,
            trial=repeats[arm, case_id],
            ts=ts,
            status=status,
            score=None if is_unscored else float(result["success"]),
            latency_ms=None if is_cached else result.get("latencyMs"),
            input=as_text(result.get("vars") and given),
            output=as_text(response.get("output")),
            rationale=grading.get("reason") or result.get("error"),
            variant_digest=digest(_template(summary, result), result["provider"]["id"]),
        )
        yield run


def _random_variables(results: list[dict[str, Any]]) -> set[str]:
    """Return the variables that belong to a run and not to its case, such as the id of a session."""
    found, seen = set(RUN_VARIABLES), dict[tuple[object, str], object]()
    for result in results:
        for name, value in (result.get("vars") or {}).items():
            # The results of one test share its number, whichever prompt they are of.
            differs = "testIdx" in result and seen.setdefault((result["testIdx"], name), value) != value
            written = (result.get("testCase") or {}).get("vars")
            is_added = written is not None and name not in written and as_uuid(str(value))
            if differs or is_added or name.startswith("__"):
                found.add(name)
    return found


def _judge_failed(grading: dict[str, Any]) -> bool:
    """promptfoo counts that as a failed assertion."""
    parts = filter(None, grading.get("componentResults") or ())
    return bool((grading.get("metadata") or {}).get("graderError")) or any(map(_judge_failed, parts))


def _tokens(usage: dict[str, Any]) -> dict[str, int | None]:
    given, output, details = usage.get("prompt"), usage.get("completion"), usage.get("completionDetails") or {}
    read, written = details.get("cacheReadInputTokens"), details.get("cacheCreationInputTokens")
    if given is not None and output is not None:
        # A provider's counts may leave out the cache or the reasoning. The total shows which.
        cache, reasoning, total = (read or 0) + (written or 0), details.get("reasoning") or 0, usage.get("total")
        given = input_with_cache(given, cache, output, reasoning, total)
        output += reasoning if total == given + output + reasoning else 0
    return {"input_tokens": given, "cached_tokens": read, "cache_write_tokens": written, "output_tokens": output}


def _column(result: dict[str, Any]) -> tuple[str, int | None]:
    return _variant(result), result.get("promptIdx")


def _columns(results: list[dict[str, Any]]) -> dict[tuple[str, int | None], str]:
    """Their names. Two can have one prompt and one provider, and differ only in its settings."""
    columns = set(map(_column, results))
    uses = Counter(name.casefold() for name, _ in columns)
    return {
        (name, at): name if uses[name.casefold()] == 1 else f"{name} (column {(at or 0) + 1})" for name, at in columns
    }


def _variant(result: dict[str, Any]) -> str:
    label, provider = " ".join(result["prompt"]["label"].split()), result["provider"]
    if len(label) > LONGEST_LABEL:
        label = f"{label[:LONGEST_LABEL]} #{digest(label)[:6]}"
    return f"{label} / {provider.get('label') or provider['id']}"


def _template(summary: dict[str, Any], result: dict[str, Any]) -> str:
    """A result's own prompt has its case filled in."""
    label = result["prompt"]["label"]
    return str(next((prompt["raw"] for prompt in summary.get("prompts") or [] if prompt["label"] == label), label))
