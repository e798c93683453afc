"""promptfoo's JSON output. A variant is a prompt with a provider."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from liftgate.design.digests import digest
from liftgate.logs.importers.runs import Invocation, Names, as_text, instant

PROVIDER_ERROR = 2
LONGEST_LABEL = 60


def read(path: Path, names: Names) -> Iterator[Invocation]:
    document = json.loads(path.read_bytes())
    summary = document["results"] if isinstance(document["results"], dict) else document
    results, ts, experiment = summary["results"], instant(summary["timestamp"]), names.experiment or path.stem
    is_alone = len(set(map(_variant, results))) == 1
    repeats: Counter[tuple[str, str]] = Counter()
    for position, result in enumerate(results):
        arm = names.arm if names.arm and is_alone else ": ".join(filter(None, [names.arm, _variant(result)]))
        test, response, grading = (result.get(key) or {} for key in ("testCase", "response", "gradingResult"))
        case_id = f"{test.get('description') or 'case'} #{digest(result.get('vars'), test.get('assert'))[:6]}"
        repeats[arm, case_id] += 1
        # `error` is also filled when an assertion fails.
        crashed = result.get("failureReason") == PROVIDER_ERROR or bool(result.get("error") and not grading)
        run = Invocation(digest("promptfoo", ts, result.get("id") or position, experiment, arm))
        usage = response.get("tokenUsage") or {}
        is_cached = response.get("cached") or (usage.get("cached") and not usage.get("prompt"))
        # A reply from promptfoo's cache says nothing of what it costs or how long it takes.
        paid = {
            "input_tokens": usage.get("prompt"),
            "output_tokens": usage.get("completion"),
            "cost_usd": result.get("cost") or None,
        }
        status = "error" if crashed else "ok"
        run.add(
            "model_calls", ts=ts, model_version=result["provider"]["id"], status=status, **({} if is_cached else paid)
        )
        if not crashed:
            run.add("scores", grader="promptfoo", ts=ts, score=result.get("score"), rationale=grading.get("reason"))
        run.add(
            "trials",
            experiment=experiment,
            arm=arm,
            case_id=case_id,
            trial=repeats[arm, case_id],
            ts=ts,
            status=status,
            score=float(result["success"]),
            latency_ms=None if is_cached else result.get("latencyMs"),
            input=as_text(result.get("vars")),
            output=as_text(response.get("output")),
            rationale=grading.get("reason") or result.get("error"),
            variant_digest=digest(_template(summary, result), result["provider"]["id"]),
        )
        yield run


def _variant(result: dict[str, Any]) -> str:
    label, provider = " ".join(result["prompt"]["label"].split()), result["provider"]
    if len(label) > LONGEST_LABEL:
        label = f"{label[:LONGEST_LABEL]} #{digest(label)[:6]}"
    return f"{label} / {provider.get('label') or provider['id']}"


def _template(summary: dict[str, Any], result: dict[str, Any]) -> str:
    """A result's own prompt has its case filled in."""
    label = result["prompt"]["label"]
    return str(next((one["raw"] for one in summary.get("prompts") or [] if one["label"] == label), label))
