"""What a cost metric says when a price is missing or guessed."""

from collections.abc import Iterable

from liftgate.decide.wording import listed

NO_MODEL = "calls that name no model"
UNKNOWN_USAGE_FIX = (
    "Such a call is `unfinished`, or lacks a count, or names a model and logs 0 for its tokens or its cost. "
    "Log the counts, or map their columns in liftgate.yaml. For a model that has no output, price its output at 0. "
    "To replace a cost of 0 by that of the tokens, set `computed: {cost_usd: 'nullif(cost_usd, 0)'}` under "
    "logs.model_calls. If the arms lack the same, say so under `accept: {unknown_usage: REASON}`."
)


def no_price(models: Iterable[str | None]) -> str:
    names = _names(models)
    fix = 'Add it under `prices` in liftgate.yaml, where "*" stands for any other.'
    fix += " If it is there, give it a price without `from` and `above_input_tokens` too."
    if any(name.endswith("service_tier: unknown") for name in names):
        fix += " The tier is unknown where a span dropped attributes, so raise the tracer's limit on those."
    if NO_MODEL in names:
        fix += " If another column has the model, map it to model_version there."
    return f"There is no price for {listed(names)}. {fix}"


def default_priced(models: Iterable[str | None]) -> str:
    # All are named, because any of them may be the dear one.
    return f'The price of "*" was used for {", ".join(_names(models))}.'


def _names(models: Iterable[str | None]) -> list[str]:
    return sorted({model or NO_MODEL for model in models})
