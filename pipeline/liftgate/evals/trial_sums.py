"""The sums of one trial, for a sequential run, which must know when to stop before the warehouse has seen it.

These only stop the run. The published decision comes from the mart `draw_sums`, and a test holds the two together.
"""

from collections.abc import Sequence

from liftgate.decide.golden_sets.evidence import CaseSums
from liftgate.design.costs import cost_of_what_is_logged, lacks_cost, lacks_tokens
from liftgate.design.settings import Settings
from liftgate.evals.ledger import Row
from liftgate.evals.runner import Runner


def trial_sums(runner: Runner, trial: Row) -> CaseSums:
    settings, score = runner.project.settings, runner.score(trial)
    is_ok = settings.of_log("trials").is_ok(trial["status"])
    models, tools = (runner.ledger.calls_of(log, trial) for log in ("model_calls", "tool_calls"))
    return CaseSums(
        trials=1,
        scored=score is not None,
        passes=score is not None and score >= runner.design.pass_mark,
        score=score or 0,
        errors=not is_ok,
        timed=1,
        latency_ms=trial["latency_ms"],
        model_calls=len(models),
        without_calls=is_ok and not models,
        failed_without_calls=not is_ok and not models,
        calls_without_tokens=sum(lacks_tokens(settings, call) for call in models),
        calls_without_cost=sum(lacks_cost(settings, call) for call in models),
        cost_usd=sum(cost_of_what_is_logged(settings, call) or 0 for call in models),
        unpriced_model=_unpriced_model(settings, models),
        tokens=sum((call.get("input_tokens") or 0) + (call.get("output_tokens") or 0) for call in models),
        tool_calls=len(tools),
        tool_errors=sum(not settings.of_log("tool_calls").is_ok(call.get("status")) for call in tools),
        draw_prior=trial["draw_prior"],
    )


def _unpriced_model(settings: Settings, calls: Sequence[Row]) -> str | None:
    unpriced = (call.get("model_version") or "" for call in calls if cost_of_what_is_logged(settings, call) is None)
    return min(unpriced, default=None)
