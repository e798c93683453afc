"""The sums of a case, for a sequential run, which must know when to stop before the warehouse has seen it.

These only stop the run. The published decision comes from the model `case_sums`, and a test holds the two together.
"""

from collections.abc import Sequence
from itertools import compress

from liftgate.decide.golden_sets.evidence import CaseSums, GraderSums
from liftgate.design.costs import cost_of_what_is_logged, lacks_cost, lacks_tokens, price_name
from liftgate.design.fields import fold
from liftgate.evals.ledger import Row
from liftgate.evals.runner import Runner


def case_sums(runner: Runner, trials: Sequence[Row]) -> CaseSums:
    """Of one arm's trials of one case."""
    settings, mark = runner.project.settings, runner.design.pass_mark
    is_ok = [settings.of_log("trials").is_ok(trial["status"]) for trial in trials]
    called = [runner.ledger.calls_of("model_calls", trial) for trial in trials]
    models = [call for calls in called for call in calls]
    tools = [call for trial in trials for call in runner.ledger.calls_of("tool_calls", trial)]

    def graded(among: Sequence[Row], grader: str | None) -> GraderSums:
        scores = [score for trial in among if (score := runner.score(trial, grader)) is not None]
        passes, losses = sum(score >= mark for score in scores), sum(1 - score >= mark for score in scores)
        return GraderSums(len(scores), passes, losses, sum(scores))

    plain, answered = graded(trials, None), list(compress(trials, is_ok))
    unpriced = (price_name(call) for call in models if cost_of_what_is_logged(settings, call) is None)
    return CaseSums(
        trials=len(trials),
        scored=plain.scored,
        passes=plain.passes,
        score=plain.score,
        graded=len(answered) if runner.design.grader else 0,
        errors=len(trials) - len(answered),
        retried=sum(bool(trial.get("retries")) for trial in trials),
        timed=len(trials),
        latency_ms=sum(trial["latency_ms"] for trial in trials),
        model_calls=len(models),
        without_calls=sum(ok and not calls for ok, calls in zip(is_ok, called, strict=True)),
        failed_without_calls=sum(not ok and not calls for ok, calls in zip(is_ok, called, strict=True)),
        calls_without_tokens=sum(lacks_tokens(settings, call) for call in models),
        calls_without_cost=sum(lacks_cost(settings, call) for call in models),
        cost_usd=sum(cost_of_what_is_logged(settings, call) or 0 for call in models),
        unpriced_model=min(unpriced, default=None),
        tokens=sum((call.get("input_tokens") or 0) + (call.get("output_tokens") or 0) for call in models),
        tool_calls=len(tools),
        tool_errors=sum(not settings.of_log("tool_calls").is_ok(call.get("status")) for call in tools),
        draw=trials[0].get("draw"),
        draw_prior=trials[0].get("draw_prior"),
        graders={fold(grader.name): graded(answered, grader.name) for grader in runner.graders if answered},
    )
